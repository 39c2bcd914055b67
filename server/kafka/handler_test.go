package kafka_test

import (
	"encoding/binary"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/server/kafka"
)

func TestRepliesKeepTheOrderOfRequests(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1)
	// The fetch waits for the bytes of both produces, which finish before it.
	fetch := fetchRequest(12, "t", 0)
	fetch.MaxWaitMillis, fetch.MinBytes = 600_000, int32(2*len(batchOf("a")))
	unanswered, answered, versions := produceRequest(9, "t", batchOf("a")), produceRequest(9, "t", batchOf("b")), &kmsg.ApiVersionsRequest{}
	unanswered.Acks = 0
	for _, request := range []kmsg.Request{fetch, unanswered, answered, versions} {
		s.send(request)
	}
	require.Equal(t, []string{"a", "b"}, valuesOf(t, receive[*kmsg.FetchResponse](s, fetch).Topics[0].Partitions[0].RecordBatches))
	require.EqualValues(t, 1, receive[*kmsg.ProduceResponse](s, answered).Topics[0].Partitions[0].BaseOffset)
	receive[*kmsg.ApiVersionsResponse](s, versions)
}

func TestFetchLimits(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	large := strings.Repeat("x", 4<<20)
	s.produce(s.createTopic("t", 1), batchOf(large))
	first := fetchRequest(12, "t", 0)
	first.MaxBytes = 1
	require.Equal(t, []string{large}, valuesOf(t, ask[*kmsg.FetchResponse](s, first).Topics[0].Partitions[0].RecordBatches))

	idle := fetchRequest(12, "t", 1)
	idle.MaxWaitMillis = 10
	require.Empty(t, ask[*kmsg.FetchResponse](s, idle).Topics[0].Partitions[0].RecordBatches)
}

func TestAFetchReadsPastBatchesThatCompactionEmptied(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1, "cleanup.policy", "compact", "segment.ms", "1")
	// Compaction keeps a producer's last batch, even if it is empty.
	superseded := batchOf("key")
	superseded.SetProducer(ask[*kmsg.InitProducerIDResponse](s, &kmsg.InitProducerIDRequest{}).ProducerID, 0, 0)
	s.produce("t", superseded)
	s.until(func() bool {
		s.produce("t", batchOf("key"))
		oldest := codec.Batch(ask[*kmsg.FetchResponse](s, fetchRequest(12, "t", 0)).Topics[0].Partitions[0].RecordBatches)
		return oldest.BaseOffset() > 0 || oldest.RecordCount() == 0
	})
	oneBatch := fetchRequest(12, "t", 0)
	oneBatch.MaxBytes = 1
	require.Equal(t, []string{"key"}, valuesOf(t, ask[*kmsg.FetchResponse](s, oneBatch).Topics[0].Partitions[0].RecordBatches))
}

func TestTheEmptiedEndOfALogIsKeptFromOldVersions(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1, "cleanup.policy", "compact", "segment.ms", "1", "delete.retention.ms", "1")
	var tombstone codec.BatchBuilder
	tombstone.Reset(nil)
	tombstone.Add(recordMillis, []byte("key"), nil, nil)
	s.produce("t", tombstone.Finish(codec.CompressionNone, codec.NoProducer, -1, -1))
	fetch := func(version int16) kmsg.FetchResponseTopicPartition {
		return ask[*kmsg.FetchResponse](s, fetchRequest(version, "t", 0)).Topics[0].Partitions[0]
	}
	s.until(func() bool { return codec.Batch(fetch(11).RecordBatches).RecordCount() == 0 })

	withheld := fetch(10)
	s.expectCode(errcode.OK, withheld.ErrorCode)
	require.Empty(t, withheld.RecordBatches)
	s.produce("t", batchOf("later"))
	require.Equal(t, []string{"later"}, valuesOf(t, fetch(4).RecordBatches))
}

func TestAFloodWithoutAcksIsSlowedAndLosesNothing(t *testing.T) {
	const count = 1000
	b := startBroker(t, server.Config{MemoryBytes: 32 << 20})
	flood, s := b.dial(t), b.dial(t)
	request := produceRequest(7, s.createTopic("t", 1), batchOf(strings.Repeat("x", 32<<10)))
	request.Acks = 0
	for range count {
		flood.send(request)
	}
	require.NoError(t, flood.Close())
	s.until(func() bool { return s.listOffset(6, "t", 0, codec.TimeEnd).Offset == count })
}

// The rounds would use up the budgets for requests and replies if they kept their charges.
func TestLargeRequestsAndRepliesGiveTheirMemoryBack(t *testing.T) {
	s := startBroker(t, server.Config{MemoryBytes: 32 << 20}).dial(t)
	s.produce(s.createTopic("t", 1), batchOf("a"))
	request := &kmsg.MetadataRequest{Version: 9}
	for n := range 10_000 {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(strings.Repeat("x", 100) + strconv.Itoa(n))})
	}
	for range 8 {
		require.Len(t, ask[*kmsg.MetadataResponse](s, request).Topics, len(request.Topics))
	}
	require.Equal(t, []string{"a"}, valuesOf(t, ask[*kmsg.FetchResponse](s, fetchRequest(12, "t", 0)).Topics[0].Partitions[0].RecordBatches))
}

func TestAFailureWithoutAcksClosesTheConnection(t *testing.T) {
	b := startBroker(t, server.Config{})
	s, request := b.dial(t), produceRequest(9, "missing", batchOf("a"))
	request.Acks = 0
	s.send(request)
	s.expectEnd()
	require.Contains(t, b.log(), "unknown topic")
}

func TestTopicsAreCreatedOnFirstUseOnlyIfBothSidesAgree(t *testing.T) {
	s := startBroker(t, server.Config{AutoCreateTopics: true}).dial(t)
	s.expectCode(errcode.UnknownTopic, s.metadata(9, "declined", false).ErrorCode)
	require.NotEmpty(t, s.metadata(9, "asked", true).Partitions)
	require.NotEmpty(t, s.metadata(3, "implied", false).Partitions)
	s.expectCode(errcode.InvalidTopic, s.metadata(9, "..", true).ErrorCode)
}

func TestATooNewApiVersionsIsAnsweredInVersionZero(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.send(&kmsg.ApiVersionsRequest{Version: 99})
	response := receive[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{})
	s.expectCode(errcode.UnsupportedVersion, response.ErrorCode)
	require.Contains(t, response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 5})
	s.expectCode(errcode.OK, ask[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{Version: 4}).ErrorCode)
}

func TestWhatWeLackFailsFastAndIsLogged(t *testing.T) {
	b := startBroker(t, server.Config{})
	s := b.dial(t)
	s.createTopic("t", 1)
	transactional, old, wrongAcks := produceRequest(9, "t", batchOf("a")), produceRequest(9, "t", batchOf("a")), produceRequest(9, "t", batchOf("a"))
	codec.Batch(transactional.Topics[0].Partitions[0].Records).SetTransactional(true) // In a request without a transactional id.
	wrongAcks.Acks = 257
	old.Topics[0].Partitions[0].Records[16] = 1 // The magic byte.
	for want, request := range map[errcode.Code]*kmsg.ProduceRequest{transactionsDenied: transactional, errcode.InvalidRecord: old, errcode.InvalidAcks: wrongAcks} {
		s.expectCode(want, ask[*kmsg.ProduceResponse](s, request).Topics[0].Partitions[0].ErrorCode)
	}
	require.Zero(t, s.listOffset(6, "t", 0, codec.TimeEnd).Offset)

	tls := b.dial(t)
	_, err := tls.Write([]byte("\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"))
	require.NoError(t, err)
	_, err = io.ReadAll(tls)
	require.NoError(t, err)
	for _, lack := range []string{"message format", "TLS"} {
		require.Contains(t, b.log(), lack)
	}
}

func framed(frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

func TestBadRequestsCloseOnlyTheirConnectionAndStoreNothing(t *testing.T) {
	b := startBroker(t, server.Config{})
	bystander := b.dial(t)
	encode := func(request kmsg.Request) []byte { return new(kmsg.RequestFormatter).AppendRequest(nil, request, 1) }
	twoBatches := encode(produceRequest(7, bystander.createTopic("t", 2), batchOf("whole"), batchOf("cut")))
	for i, input := range [][]byte{
		framed([]byte{0}),
		framed(twoBatches[codec.LengthBytes : len(twoBatches)-1]),
		framed([]byte("\x7f\xff\x00\x00\x00\x00\x00\x01\xff\xff")),
		framed([]byte("\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff\x7f\xff\xff\xff")),
		encode(fetchRequest(3, "t", 0)),
		encode(produceRequest(13, "t", batchOf("no topic id"))),
		encode(produceRequest(14, "t", batchOf("a"))),
		encode(&kmsg.AddPartitionsToTxnRequest{Version: 4}),
		[]byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			s := b.dial(t)
			_, err := s.Write(input)
			require.NoError(t, err)
			_, err = io.ReadAll(s)
			require.NoError(t, err)
		})
	}
	bystander.produce("t", batchOf("first"))
	require.EqualValues(t, 1, bystander.listOffset(6, "t", 0, codec.TimeEnd).Offset)
}

// FuzzRequest sends one frame to a real broker, which must answer or close, and go on.
// Its coverage varies from run to run, so give it -fuzzminimizetime 1x.
func FuzzRequest(f *testing.F) {
	for _, frame := range kafka.Samples() {
		f.Add(frame)
	}
	b := startBroker(f, server.Config{})
	setUp := b.dial(f)
	setUp.awaitCoordinator(setUp.createTopic("text", 1))
	f.Fuzz(func(t *testing.T, frame []byte) {
		s := b.dial(t)
		_, err := s.Write(framed(frame))
		require.NoError(t, err)
		require.NoError(t, s.CloseWrite())
		_, err = io.ReadAll(s)
		require.NoError(t, err)
		require.NotContains(t, b.log(), "panic")
		ask[*kmsg.ApiVersionsResponse](b.dial(t), &kmsg.ApiVersionsRequest{})
	})
}
