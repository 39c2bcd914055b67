package kafka_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

const (
	errSessionNotFound   errcode.Code = 70
	errWrongSessionEpoch errcode.Code = 71
	errUnknownTopicID    errcode.Code = 100
	errWrongSessionKind  errcode.Code = 106
)

// reader is a consumer of one topic, with a fetch session.
type reader struct {
	*session

	version   int16
	topic     string
	topicID   [16]byte
	id, epoch int32
}

func (s *session) topicID(name string) [16]byte { return s.metadata(12, name, false).TopicID }

func (s *session) newReader(version int16, topic string) *reader {
	return &reader{session: s, version: version, topic: topic, topicID: s.topicID(topic)}
}

// next returns the session's next request, which moves partition n to the nth offset unless that is negative.
func (r *reader) next(offsets ...int64) *kmsg.FetchRequest {
	request := fetchRequest(r.version, r.topic, offsets...)
	request.SessionID, request.SessionEpoch, request.Topics[0].TopicID = r.id, r.epoch, r.topicID
	named := request.Topics[0].Partitions[:0]
	for _, p := range request.Topics[0].Partitions {
		if p.FetchOffset >= 0 {
			named = append(named, p)
		}
	}
	request.Topics[0].Partitions = named
	r.epoch++
	return request
}

// news describes each partition of the reply.
func (r *reader) news(request *kmsg.FetchRequest) (lines []string) {
	r.t.Helper()
	response := receive[*kmsg.FetchResponse](r.session, request)
	r.expectCode(errcode.OK, response.ErrorCode)
	r.id = response.SessionID
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				lines = append(lines, fmt.Sprintf("%d: error %d", p.Partition, p.ErrorCode))
			} else {
				lines = append(lines, fmt.Sprintf("%d: %d-%d %v", p.Partition, p.LogStartOffset, p.HighWatermark, valuesOf(r.t, p.RecordBatches)))
			}
		}
	}
	return lines
}

func (r *reader) expect(request *kmsg.FetchRequest, lines ...string) {
	r.t.Helper()
	r.send(request)
	require.ElementsMatch(r.t, lines, r.news(request))
}

func TestAFetchSessionTellsOnlyWhatIsNew(t *testing.T) {
	b := startBroker(t, server.Config{})
	for _, version := range []int16{7, 12, 13, 18} {
		writer := b.dial(t)
		topic := writer.createTopic(fmt.Sprint("news-", version), 3)
		writer.produce(topic, batchOf("a"))
		r := b.dial(t).newReader(version, topic)
		r.expect(r.next(0, 0, 0), "0: 0-1 [a]", "1: 0-0 []", "2: 0-0 []")
		require.NotZero(t, r.id)
		r.expect(r.next(), "0: 0-1 [a]") // The reader has not moved.
		r.expect(r.next(1))

		waiting := r.next()
		waiting.MaxWaitMillis = int32(4 * patience.Milliseconds())
		r.send(waiting)
		writer.produce(topic, batchOf("b"))
		require.Equal(t, []string{"0: 0-2 [b]"}, r.news(waiting))

		ask[*kmsg.DeleteRecordsResponse](writer, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}},
		}}})
		r.expect(r.next(2), "0: 1-2 []")
		r.expect(r.next(-1, 9), "1: error 1")
		r.expect(r.next(), "1: error 1")
		r.expect(r.next(-1, 0), "1: 0-0 []")

		writer.produce(topic, batchOf("c"), batchOf("d"))
		forgetting := r.next()
		forgetting.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: r.topicID, Partitions: []int32{0}}}
		r.expect(forgetting, "1: 0-1 [d]")
		r.expect(r.next(2, 1), "0: 1-3 [c]")

		forgetting = r.next()
		forgetting.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: r.topicID, Partitions: []int32{0, 1, 2}}}
		r.expect(forgetting)
		require.Zero(t, r.id, "a session with no partitions ends")
	}
}

func TestRecordsThatDidNotFitComeWithTheNextFetch(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	r := s.newReader(12, s.createTopic("tight", 2))
	r.expect(r.next(0, 0), "0: 0-0 []", "1: 0-0 []")
	s.produce("tight", batchOf("a"), batchOf("a"))
	tight := r.next()
	tight.MaxBytes = 1
	r.send(tight)
	if first := r.news(tight); slices.Contains(first, "0: 0-1 [a]") {
		require.ElementsMatch(t, []string{"0: 0-1 [a]", "1: 0-1 []"}, first)
		r.expect(r.next(1), "1: 0-1 [a]")
	} else {
		require.ElementsMatch(t, []string{"0: 0-1 []", "1: 0-1 [a]"}, first)
		r.expect(r.next(-1, 1), "0: 0-1 [a]")
	}
}

func TestASessionNoticesATopicThatIsCreatedAgain(t *testing.T) {
	b := startBroker(t, server.Config{})
	admin := b.dial(t)
	admin.createTopic("again", 1)
	byName, byID := b.dial(t).newReader(12, "again"), b.dial(t).newReader(13, "again")
	byName.expect(byName.next(0), "0: 0-0 []")
	byID.expect(byID.next(0), "0: 0-0 []")

	ask[*kmsg.DeleteTopicsResponse](admin, &kmsg.DeleteTopicsRequest{TopicNames: []string{"again"}})
	byName.expect(byName.next(), "0: error 3")
	admin.produce(admin.createTopic("again", 1), batchOf("new"))
	byName.expect(byName.next(), "0: 0-1 [new]")
	byID.expect(byID.next(), "0: error 100")
	require.NotEqual(t, byID.topicID, admin.topicID("again"))
}

func TestAFetchOutOfStepWithItsSessionIsRefused(t *testing.T) {
	b := startBroker(t, server.Config{})
	s := b.dial(t)
	r := s.newReader(12, s.createTopic("steps", 1))
	r.expect(r.next(0), "0: 0-0 []")
	refused := func(on *session, want errcode.Code, change func(*kmsg.FetchRequest)) {
		request := r.next()
		r.epoch--
		change(request)
		s.expectCode(want, ask[*kmsg.FetchResponse](on, request).ErrorCode)
	}
	refused(s, errWrongSessionEpoch, func(request *kmsg.FetchRequest) { request.SessionEpoch++ })
	refused(s, errWrongSessionKind, func(request *kmsg.FetchRequest) { request.Version = 13 })
	refused(s, errSessionNotFound, func(request *kmsg.FetchRequest) { request.SessionID++ })
	refused(b.dial(t), errSessionNotFound, func(*kmsg.FetchRequest) {})
	r.expect(r.next())
	refused(s, errcode.OK, func(request *kmsg.FetchRequest) { request.SessionEpoch = -1 })
	refused(s, errSessionNotFound, func(*kmsg.FetchRequest) {})
}

func TestSessionsAreDeclinedPastTheirMemoryAndEndWithTheirConnections(t *testing.T) {
	b := startBroker(t, server.Config{MemoryBytes: 64 << 20})
	b.dial(t).createTopic("wide", 1)
	// Half of a sixth of the memory holds some 10,000 partitions, real or not.
	open := func() *reader {
		r := b.dial(t).newReader(12, "wide")
		request := r.next(make([]int64, 6000)...)
		r.send(request)
		require.Len(t, r.news(request), 6000)
		return r
	}
	first := open()
	require.NotZero(t, first.id)
	require.Zero(t, open().id)
	first.expectCode(errSessionNotFound, ask[*kmsg.FetchResponse](first.session, first.next(make([]int64, codec.MaxFetchPartitions)...)).ErrorCode)

	second := open()
	require.NotZero(t, second.id)
	require.NoError(t, second.Close())
	first.until(func() bool { return open().id != 0 })
}

// BenchmarkIdleFetch is one round trip of a consumer that has read 1,000 partitions to their ends.
func BenchmarkIdleFetch(b *testing.B) {
	const partitions = 1000
	s := startBroker(b, server.Config{}).dial(b)
	r := s.newReader(18, s.createTopic("idle", partitions))
	b.Run("without a session", func(b *testing.B) {
		request := r.next(make([]int64, partitions)...)
		request.SessionEpoch = -1
		b.ReportAllocs()
		for b.Loop() {
			require.Len(b, ask[*kmsg.FetchResponse](s, request).Topics[0].Partitions, partitions)
		}
	})
	b.Run("in a session", func(b *testing.B) {
		r.epoch = 0
		r.id = ask[*kmsg.FetchResponse](s, r.next(make([]int64, partitions)...)).SessionID
		b.ReportAllocs()
		for b.Loop() {
			r.expect(r.next())
		}
	})
}
