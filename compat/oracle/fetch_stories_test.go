package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func eachPartition(request *kmsg.FetchRequest, edit func(*kmsg.FetchRequestTopicPartition)) *kmsg.FetchRequest {
	for _, topic := range request.Topics {
		for index := range topic.Partitions {
			edit(&topic.Partitions[index])
		}
	}
	return request
}

func waiting(millis, minBytes int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis, request.MinBytes = millis, minBytes
	return request
}

func inEpoch(current, lastFetched int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	return eachPartition(request, func(p *kmsg.FetchRequestTopicPartition) {
		p.CurrentLeaderEpoch, p.LastFetchedEpoch = current, lastFetched
	})
}

var fetchStories = []story{
	{"offsets", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.readBack("an empty log", t)
		s.write(t, 0, batchOf("a", "b", "c"), batchOf("d", "e"))
		for _, offset := range []int64{0, 1, 3, 5, 6, -1, -2, 1<<63 - 1} {
			s.ask(fmt.Sprint("from offset ", offset), s.fetch(place{t, 0, offset}))
		}
		for _, level := range []int8{1, 2} {
			s.ask(fmt.Sprint("isolation level ", level), edited(s.fetch(place{t, 0, 3}), func(r *kmsg.FetchRequest) { r.IsolationLevel = level }))
		}
		s.ask("read_committed at the end", edited(s.fetch(place{t, 0, 5}), func(r *kmsg.FetchRequest) { r.IsolationLevel = 1 }))
		s.ask("from a rack", edited(s.fetch(place{t, 0, 3}), func(r *kmsg.FetchRequest) { r.Rack = "r1" }))
		s.trim(t, 4)
		for _, offset := range []int64{0, 3, 4} {
			s.ask(fmt.Sprint("after a trim to 4, from offset ", offset), s.fetch(place{t, 0, offset}))
		}
	}},
	{"partitions", on(kmsg.Fetch), func(s *scene) {
		a, b := s.topic("a", 2), s.topic("b", 1)
		s.write(a, 1, batchOf("a"), batchOf("b"))
		s.write(b, 0, batchOf("c"))
		s.ask("three partitions", s.fetch(place{b, 0, 0}, place{a, 1, 0}, place{a, 0, 0}))
		s.ask("unknown partitions beside a known one", s.fetch(place{a, -1, 0}, place{a, 1, 0}, place{a, 2, 0}))
		s.ask("an unknown topic beside a known one", s.fetch(place{s.name("absent"), 0, 0}, place{b, 0, 0}))
		s.ask("a bad name", s.fetch(place{s.name("a b"), 0, 0}))
		s.ask("an empty name and id", edited(s.fetch(place{"", 0, 0}), func(r *kmsg.FetchRequest) { r.Topics[0].TopicID = [16]byte{} }))
		s.ask("one partition twice", s.fetch(place{a, 1, 0}, place{a, 1, 1}))
		s.ask("one topic in two entries", s.fetch(place{a, 0, 0}, place{b, 0, 0}, place{a, 1, 0}))
		s.ask("a topic without partitions", edited(s.fetch(place{a, 0, 0}), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions = nil }))
		stale := s.fetch(place{b, 0, 0})
		s.dropTopic(b)
		s.ask("a deleted topic", stale)
		s.topic("b", 1)
		s.ask("a topic that was created again", stale)
	}},
	{"limits", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 2)
		b := batchOf(strings.Repeat("x", 100))
		size := int32(len(b.bytes()))
		s.write(t, 0, b, b, b)
		s.write(t, 1, b, b)
		try := func(step string, total, each int32, first int64) {
			request := eachPartition(s.fetch(place{t, 0, first}, place{t, 1, 0}), func(p *kmsg.FetchRequestTopicPartition) { p.PartitionMaxBytes = each })
			request.MaxBytes = total
			s.ask(step, request)
		}
		try("one batch of each partition", 1<<20, size, 0)
		try("a batch and a half of each partition", 1<<20, size+size/2, 0)
		try("four batches in all", 4*size, 1<<20, 0)
		try("three batches and a half in all", 3*size+size/2, 1<<20, 0)
		for _, limit := range []int32{1, 0, -1} {
			try(fmt.Sprint(limit, " bytes of each partition"), 1<<20, limit, 0)
			try(fmt.Sprint(limit, " bytes in all"), limit, 1<<20, 0)
		}
		try("1 byte, and the first partition has nothing", 1, 1, 3)
		try("no limits", 1<<31-1, 1<<31-1, 0)
	}},
	{"a large reply", on(kmsg.Fetch).newest(), func(s *scene) {
		t := s.topic("t", 1)
		b := batchOf(strings.Repeat("x", 900_000))
		s.write(t, 0, b, b, b, b, b, b)
		request := eachPartition(s.fetch(place{t, 0, 0}), func(p *kmsg.FetchRequestTopicPartition) { p.PartitionMaxBytes = 50 << 20 })
		got := s.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
		s.note("a reply holds over 4 MiB", fmt.Sprint(len(got) > 4<<20))
	}},
	{"waits", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 2)
		s.ask("a wait that runs out", waiting(50, 1, s.fetch(place{t, 0, 0})))
		s.ask("a negative wait", waiting(-1, 1, s.fetch(place{t, 0, 0})))
		s.ask("a wait for no bytes", waiting(longMillis, 0, s.fetch(place{t, 0, 0})))
		s.ask("a wait for negative bytes", waiting(longMillis, -1, s.fetch(place{t, 0, 0})))
		s.ask("a wait for no partitions", waiting(50, 1, s.fetch()))
		s.ask("an error ends a wait", waiting(longMillis, 1, s.fetch(place{t, 0, 0}, place{t, 1, 9})))
		first := s.begin(waiting(longMillis, 1, s.fetch(place{t, 0, 0}, place{t, 1, 0})))
		b := batchOf("a")
		second := s.begin(waiting(longMillis, int32(len(b.bytes()))+1, s.fetch(place{t, 1, 0})))
		s.write(t, 1, b)
		first.answer("a write ends a wait")
		s.ask("too few bytes when the wait runs out", waiting(50, 1<<19, s.fetch(place{t, 1, 0})))
		s.write(t, 1, b)
		second.answer("the second write brings enough bytes")
	}},
	{"leader epochs", on(kmsg.Fetch).from(9), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a", "b"))
		for _, epoch := range []int32{0, 1, -2} {
			s.ask(fmt.Sprint("current epoch ", epoch), inEpoch(epoch, -1, s.fetch(place{t, 0, 0})))
		}
		s.ask("the last fetched epoch agrees", inEpoch(0, 0, s.fetch(place{t, 0, 2})))
		s.ask("the last fetched epoch ends earlier", inEpoch(0, 0, s.fetch(place{t, 0, 5})))
		s.ask("the last fetched epoch is unknown", inEpoch(0, 3, s.fetch(place{t, 0, 1})))
	}},
	{"zstd", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a").compressed(zstd))
		s.readBack("a zstd batch", t)
	}},
	{"a client that claims to be a replica", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a"))
		for _, id := range []int32{-2, 7} {
			s.ask(fmt.Sprint("replica id ", id), edited(s.fetch(place{t, 0, 0}), func(r *kmsg.FetchRequest) {
				if r.ReplicaID = id; s.version >= 15 {
					r.ReplicaState.ID = id
				}
			}))
		}
	}},
}

// fetchSession is a client's end of one.
type fetchSession struct {
	scene     *scene
	id, epoch int32
}

func inSession(id, epoch int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.SessionID, request.SessionEpoch = id, epoch
	return request
}

func (s *scene) openSession(places ...place) *fetchSession {
	response := s.ask("open a session", inSession(0, 0, s.fetch(places...))).(*kmsg.FetchResponse)
	return &fetchSession{s, response.SessionID, 0}
}

func (f *fetchSession) next(changed ...place) *kmsg.FetchRequest {
	f.epoch++
	return inSession(f.id, f.epoch, f.scene.fetch(changed...))
}

func (f *fetchSession) forget(topic string, indexes ...int32) *kmsg.FetchRequest {
	return edited(f.next(), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: f.scene.id(topic), Partitions: indexes}}
	})
}

var sessionStories = []story{
	{"a session tells only what is new", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 3)
		s.write(t, 0, batchOf("a"))
		f := s.openSession(place{t, 0, 0}, place{t, 1, 0})
		s.ask("the same records, since the offset has not moved", f.next())
		s.ask("nothing new", f.next(place{t, 0, 1}))
		s.write(t, 1, batchOf("b"))
		s.ask("a write to one partition", f.next())
		s.ask("a partition is added", f.next(place{t, 1, 1}, place{t, 2, 0}))
		s.trim(t, 1)
		s.ask("the log start has moved", f.next())
		s.ask("a partition is forgotten", f.forget(t, 1, 9))
		s.write(t, 1, batchOf("c"))
		s.ask("a write to the forgotten partition", f.next())
		request := waiting(longMillis, 1, f.next())
		wait := s.send(s.conn(), s.frame(request), request)
		s.meanwhile(func() { s.write(t, 2, batchOf("d")) })
		wait.answer("a write ends a session's wait")
		s.ask("the last partitions are forgotten", f.forget(t, 0, 2))
		s.ask("a session that was emptied", f.next())
	}},
	{"session epochs", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 1)
		start := place{t, 0, 0}
		f := s.openSession(start)
		s.ask("an epoch ahead", inSession(f.id, 2, s.fetch()))
		s.ask("the right epoch", f.next())
		s.ask("that epoch again", inSession(f.id, 1, s.fetch()))
		s.ask("an epoch of -2", inSession(f.id, -2, s.fetch()))
		s.ask("an unknown session", inSession(f.id^1<<20, 1, s.fetch(start)))
		s.ask("an epoch without a session", inSession(0, 1, s.fetch(start)))
		second := s.ask("replace the session", inSession(f.id, 0, s.fetch(start))).(*kmsg.FetchResponse).SessionID
		s.ask("the replaced session", f.next())
		s.ask("close the session", inSession(second, -1, s.fetch(start)))
		s.ask("the closed session", inSession(second, 1, s.fetch()))
		s.ask("close it again", inSession(second, -1, s.fetch(start)))
		s.begin(s.openSession(start).next()).answer("a session on another connection")
		s.ask("a session of no partitions", inSession(0, 0, s.fetch()))
	}},
	{"errors in a session", on(kmsg.Fetch).from(7), func(s *scene) {
		t, u := s.topic("t", 1), s.topic("u", 1)
		f := s.openSession(place{t, 0, 5}, place{t, 1, 0}, place{u, 0, 0}, place{s.name("absent"), 0, 0})
		s.ask("errors are told again", f.next())
		s.ask("an offset is corrected", f.next(place{t, 0, 0}))
		s.ask("the unknown topic is forgotten", f.forget(s.name("absent"), 0))
		s.dropTopic(u)
		s.ask("a session's topic is deleted", f.next())
		s.topic("u", 1)
		s.ask("a session's topic is created again", f.next())
	}},
	{"partitions take turns", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 3)
		f := s.openSession(place{t, 0, 0}, place{t, 1, 0}, place{t, 2, 0})
		for partition := range int32(3) {
			s.write(t, partition, batchOf("a"))
		}
		for turn := range 4 {
			s.ask(fmt.Sprint("room for one batch, turn ", turn), edited(f.next(), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
		}
	}},
	{"a session keeps to names or ids", on(kmsg.Fetch).newest(), func(s *scene) {
		f := s.openSession(place{s.topic("t", 1), 0, 0})
		request := edited(f.next(), func(r *kmsg.FetchRequest) { r.Version = 12 })
		s.askRaw("names in a session of ids", frameOf(request), request)
	}},
}
