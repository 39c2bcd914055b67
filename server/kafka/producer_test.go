package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

func numbered(value string, id int64, sequence int32) codec.Batch {
	batch := batchOf(value)
	batch.SetProducer(id, 0, sequence)
	return batch
}

// pipeline sends all batches to topic t before it reads a reply.
func (s *session) pipeline(version int16, batches ...codec.Batch) (results []kmsg.ProduceResponseTopicPartition) {
	for _, batch := range batches {
		s.send(produceRequest(version, "t", batch))
	}
	for range batches {
		results = append(results, receive[*kmsg.ProduceResponse](s, produceRequest(version, "t")).Topics[0].Partitions[0])
	}
	return results
}

func (s *session) expectCodes(results []kmsg.ProduceResponseTopicPartition, want ...errcode.Code) {
	s.t.Helper()
	var got []errcode.Code
	for _, result := range results {
		got = append(got, errcode.Code(result.ErrorCode))
	}
	require.Equal(s.t, want, got)
}

func TestAProducerBeginsInMidSequenceOnlyWithItsOldestBatch(t *testing.T) {
	const again = errcode.NotLeader
	b := startBroker(t, server.Config{})
	s := b.dial(t)
	s.createTopic("t", 1)
	first, second, third := numbered("first", 7, 40), numbered("second", 7, 41), numbered("third", 7, 42)
	damaged := numbered("first", 7, 40)
	damaged[len(damaged)-2]++

	// The first batch is at another broker. Then it fails here, and still none may pass it.
	s.expectCodes(s.pipeline(9, second), again)
	s.expectCodes(s.pipeline(9, third), again)
	s.expectCodes(s.pipeline(9, damaged, second, third), errcode.CorruptBatch, again, again)
	s.expectCodes(b.dial(t).pipeline(9, second), again)
	s.expectCodes(s.pipeline(9, first, second, third), errcode.OK, errcode.OK, errcode.OK)
	s.expectCodes(s.pipeline(9, first), errcode.OK)
	stored := ask[*kmsg.FetchResponse](s, fetchRequest(12, "t", 0)).Topics[0].Partitions[0].RecordBatches
	require.Equal(t, []string{"first", "second", "third"}, valuesOf(t, stored))
}

// librdkafka gives up at OUT_OF_ORDER_SEQUENCE_NUMBER for its oldest batch.
func TestAForgottenProducerIsToldSoWithTheStartOffset(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1)
	var batches []codec.Batch
	for id := range int64(4097) {
		if batches = append(batches, numbered("v", id, 0)); id%256 == 0 {
			s.pipeline(9, batches...)
			batches = nil
		}
	}
	for range 2 {
		refused := s.pipeline(8, numbered("v", 0, 1))[0]
		s.expectCode(errcode.UnknownProducer, refused.ErrorCode)
		require.Zero(t, refused.LogStartOffset)
	}
}

func TestAProduceReplyHasTheStartOffsetAndTheAppendTime(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1, "message.timestamp.type", "LogAppendTime", "cleanup.policy", "compact,delete")
	s.produce("t", batchOf("a", "b"))
	trim := []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}
	s.expectCode(errcode.OK, ask[*kmsg.DeleteRecordsResponse](s, &kmsg.DeleteRecordsRequest{Topics: trim}).Topics[0].Partitions[0].ErrorCode)

	before := time.Now().UnixMilli()
	stored := s.pipeline(9, numbered("c", 7, 0))[0]
	require.EqualValues(t, 1, stored.LogStartOffset)
	require.GreaterOrEqual(t, stored.LogAppendTime, before)
	s.until(func() bool { return time.Now().UnixMilli() > stored.LogAppendTime })
	require.Equal(t, stored, s.pipeline(9, numbered("c", 7, 0))[0])
	require.GreaterOrEqual(t, s.listOffset(6, "t", 0, before).Timestamp, before)

	var keyless codec.BatchBuilder
	keyless.Reset(nil)
	keyless.Add(recordMillis, []byte("key"), nil, nil)
	keyless.Add(recordMillis, nil, nil, nil)
	batch := keyless.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
	for _, version := range []int16{8, 9} {
		refused := s.pipeline(version, batch)[0]
		s.expectCode(errcode.InvalidRecord, refused.ErrorCode)
		require.Equal(t, []int64{1, -1}, []int64{refused.LogStartOffset, refused.LogAppendTime})
		require.Len(t, refused.ErrorRecords, 1)
		require.EqualValues(t, 1, refused.ErrorRecords[0].RelativeOffset)
	}
}

func TestZstdNeedsAVersionThatKnowsIt(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1)
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(recordMillis, nil, []byte(strings.Repeat("x", 1000)), nil)
	batch := builder.Finish(codec.CompressionZstd, codec.NoProducer, -1, -1)
	s.expectCodes(s.pipeline(6, batch), errcode.UnsupportedCompression)
	s.expectCodes(s.pipeline(7, batch), errcode.OK)
}
