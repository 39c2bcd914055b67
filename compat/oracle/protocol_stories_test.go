package oracle

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in a request's frame.
const (
	keyAt         = 4
	versionAt     = 6
	correlationAt = 8
	clientIDAt    = 12
)

func withInt16(frame []byte, at int, value int16) []byte {
	frame = slices.Clone(frame)
	binary.BigEndian.PutUint16(frame[at:], uint16(value))
	return frame
}

func apiVersions(software, release string) *kmsg.ApiVersionsRequest {
	return edited(kmsg.NewPtrApiVersionsRequest(), func(r *kmsg.ApiVersionsRequest) {
		r.ClientSoftwareName, r.ClientSoftwareVersion = software, release
	})
}

// blank returns a request that names nothing, and would get a reply.
func (s *scene) blank(api kmsg.Key) kmsg.Request {
	request := api.Request()
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		request.Acks = 1
	case *kmsg.ApiVersionsRequest:
		return apiVersions("oracle", "1")
	case *kmsg.DescribeTopicPartitionsRequest:
		request.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.name("absent")}}
	case *kmsg.OffsetFetchRequest:
		return s.fetchOffsets(s.name("g"), []partitions{})
	case *kmsg.OffsetCommitRequest:
		request.Group = s.name("g")
	case *kmsg.FindCoordinatorRequest:
		request.CoordinatorKey = s.name("g")
	case *kmsg.DescribeACLsRequest:
		return anyACL()
	case *kmsg.DescribeClientQuotasRequest:
		request.Strict = true // Or it would list the quotas of other stories.
	case *kmsg.InitProducerIDRequest:
		s.producerID()
	}
	return request
}

// protocolStories cover what is the same for every API.
func protocolStories(ours *side) []story {
	stories := slices.Clone(framingStories)
	for _, api := range slices.Sorted(maps.Keys(ours.versions)) {
		stories = append(stories, story{"malformed", on(api).forAnyAPI(), func(s *scene) {
			request := s.blank(api)
			frame := s.frame(request)
			header := len(frame) - len(request.AppendTo(nil))
			all := func(step string, frame []byte) {
				s.askRaw(step, frame, request)
				s.replies[len(s.replies)-1].ownOnly = true
			}
			all("a request that names nothing", frame)
			all("bytes after the request", sized(append(slices.Clone(frame), 1, 2, 3)))
			if len(frame) > header {
				all("a request without its last byte", sized(slices.Clone(frame[:len(frame)-1])))
				all("a request without a body", sized(slices.Clone(frame[:header])))
			}
			if request.IsFlexible() {
				unknownTag := []byte{1, 99, 2, 0xab, 0xcd}
				all("an unknown tag in the header", sized(slices.Concat(frame[:header-1], unknownTag, frame[header:])))
				all("an unknown tag in the body", sized(slices.Concat(frame[:len(frame)-1], unknownTag)))
				all("a tag longer than the request", sized(slices.Concat(frame[:len(frame)-1], unknownTag[:4])))
			}
		}})
		if api != kmsg.ApiVersions {
			stories = append(stories, story{"versions that are not advertised", on(api).newest().forAnyAPI(), func(s *scene) {
				request := s.blank(api)
				frame, own := s.frame(request), s.side.versions[api]
				// Kafka has versions under way that it does not advertise yet, and refuses those too.
				s.askRaw("the version after the side's last", withInt16(frame, versionAt, own.max+1), request)
				s.askRaw("the version before the side's first", withInt16(frame, versionAt, own.min-1), request)
				s.askRaw("version 32767", withInt16(frame, versionAt, 1<<15-1), request)
			}})
		}
	}
	return append(stories, story{"APIs that we lack", on(kmsg.ApiVersions).newest(), func(s *scene) {
		for api := range kmsg.Key(kmsg.MaxKey + 1) {
			if _, served := ours.versions[api]; served || api.Request() == nil {
				continue
			}
			request := api.Request()
			frame := frameOf(request)
			if s.side.isKafka { // It gets an API that its brokers lack.
				frame = withInt16(frame, keyAt, int16(kmsg.BrokerHeartbeat))
			}
			s.askRaw("an API that the side lacks", frame, request)
		}
	}})
}

var framingStories = []story{
	{"the client's software", on(kmsg.ApiVersions), func(s *scene) {
		s.ask("a plain request", apiVersions("oracle", "1.0-rc.1"))
		s.ask("no software name", apiVersions("", "1"))
		s.ask("a space in the software name", apiVersions("an oracle", "1"))
		s.ask("a software version that ends in a dot", apiVersions("oracle", "1."))
	}},
	{"a version from the future", on(kmsg.ApiVersions).newest(), func(s *scene) {
		frame := s.frame(apiVersions("oracle", "1"))
		s.askRaw("ApiVersions 99", withInt16(frame, versionAt, 99), kmsg.NewPtrApiVersionsRequest())
		s.ask("the connection stays open", metadata())
		s.askRaw("ApiVersions -1", withInt16(frame, versionAt, -1), kmsg.NewPtrApiVersionsRequest())
	}},
	{"bad frames", on(kmsg.Metadata).from(1), func(s *scene) {
		request := metadata()
		frame := s.frame(request)
		header := len(frame) - len(request.AppendTo(nil))
		s.askRaw("an empty frame", []byte{0, 0, 0, 0}, request)
		s.askRaw("a negative length", []byte{0xff, 0xff, 0xff, 0xfe, 0, 3, 0, 1}, request)
		s.askRaw("a frame of 2 GiB", append([]byte{0x7f, 0xff, 0xff, 0xff}, frame[4:]...), request)
		s.askRaw("half a header", sized(slices.Clone(frame[:correlationAt+2])), request)
		s.askRaw("an unknown API", withInt16(frame, keyAt, 999), request)
		s.askRaw("a client id longer than the frame", withInt16(frame, clientIDAt, 1000), request)
		huge := []byte{0x7f, 0xff, 0xff, 0xff}
		if request.IsFlexible() {
			huge = []byte{0xff, 0xff, 0xff, 0xff, 0x07}
		}
		s.askRaw("a list of two billion", sized(slices.Concat(frame[:header], huge)), request)
		s.askRaw("a TLS handshake", append([]byte{22, 3, 1, 0, 200, 1, 0, 0, 196, 3, 3}, make([]byte, 194)...), request)
	}},
	{"headers", on(kmsg.Metadata).from(1), func(s *scene) {
		request := metadata()
		s.frame(request)
		s.askRaw("a null client id", kmsg.NewRequestFormatter().AppendRequest(nil, request, 1), request)
		for _, id := range []string{"", "\xff\x00 é"} {
			s.askRaw(fmt.Sprintf("the client id %q", id), kmsg.NewRequestFormatter(kmsg.FormatterClientID(id)).AppendRequest(nil, request, 1), request)
		}
		s.askRaw("a negative correlation id", formatter.AppendRequest(nil, request, -5), request)
	}},
	{"replies keep the order of their requests", on(kmsg.Produce).newest(), func(s *scene) {
		t := s.topic("t", 1)
		requests := []kmsg.Request{
			edited(s.fetch(place{t, 0, 0}), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].Partition = 5 }),
			s.produce(t, 0, batchOf("a")), metadata(t), s.produce(t, 0, batchOf("b")), listOffsets(place{t, 0, latest}),
		}
		var sent []pending
		for index, request := range requests {
			s.frame(request)
			sent = append(sent, s.send(s.conn(), formatter.AppendRequest(nil, request, int32(index)), request))
		}
		for index, p := range sent[:4] {
			p.answer(fmt.Sprint("pipelined request ", index))
		}
		sent[4].read() // It may overtake the write before it, whose acknowledgement nobody has seen.
	}},
	{"SASL on a plain listener", on(kmsg.ApiVersions).newest(), func(s *scene) {
		for version := range int16(2) {
			request := &kmsg.SASLHandshakeRequest{Version: version, Mechanism: "PLAIN"}
			s.send(s.dial(), frameOf(request), request).answer("a SASL handshake")
		}
		request := &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00user\x00password")}
		s.send(s.dial(), frameOf(request), request).answer("SASL credentials")
	}},
}
