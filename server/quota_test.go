package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

// At this rate one large value is hours of debt, so a wait ends only when the test lifts the quota.
const trickle int64 = 10

var largeValue = strings.Repeat("x", 100_000)

// quotaBench is a broker with the topic orders, and a caller that has no quota.
type quotaBench struct {
	*server.Server
	t         *testing.T
	neighbour wire
	orders    codec.PartitionID
}

func newQuotaBench(t *testing.T) quotaBench {
	t.Parallel()
	s := start(t, configFor(t))
	w := greet(t, s.Addr())
	return quotaBench{s, t, w, w.createTopic("orders", 1, nil)}
}

// limit changes the quota of the client id that Kafka's requests have in these tests.
func (q quotaBench) limit(change codec.QuotaChange) {
	change.ClientID = codec.QuotaName{Scope: codec.QuotaNamed, Name: "tester"}
	ask[codec.Empty](q.neighbour, codec.TypeChangeQuota, change)
}

func (q quotaBench) dial() (c *client.Client, throttles chan time.Duration) {
	throttles = make(chan time.Duration, 100)
	c, err := client.Dial(q.t.Context(), client.Config{Brokers: []string{q.Addr()}, ClientID: "tester", OnThrottle: func(wait time.Duration) { throttles <- wait }})
	require.NoError(q.t, err)
	q.t.Cleanup(func() { c.Close() })
	return c, throttles
}

func (q quotaBench) awaitMetric(line string) {
	require.Eventually(q.t, func() bool {
		page, err := harness.Get(q.t.Context(), "http://"+q.MetricsAddr()+"/metrics")
		return err == nil && strings.Contains(page, "\n"+line+"\n")
	}, patience, 10*time.Millisecond, line)
}

func TestAThrottledProducerWaitsAloneAndLosesNothing(t *testing.T) {
	q := newQuotaBench(t)
	q.limit(codec.QuotaChange{ProduceRate: new(trickle)})
	c, throttles := q.dial()
	producer, err := c.NewProducer(t.Context(), "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	_, err = producer.SendSync(t.Context(), &client.Record{Value: []byte(largeValue)})
	require.NoError(t, err)
	require.InDelta(t, 10_000, (<-throttles).Seconds(), 100)

	acks := make(chan client.Ack, 1)
	require.NoError(t, producer.Send(t.Context(), &client.Record{Value: []byte("held")}, func(ack client.Ack, err error) {
		if err != nil {
			t.Error(err)
		}
		acks <- ack
	}))
	q.awaitMetric("echolog_connections_parked 1")
	require.EqualValues(t, 1, q.neighbour.produce(q.orders, "passes"))

	q.limit(codec.QuotaChange{ProduceRate: new(int64)})
	require.EqualValues(t, 2, (<-acks).Offset)
}

func TestANewConnectionDoesNotEscapeTheDebtOfItsCaller(t *testing.T) {
	q := newQuotaBench(t)
	q.limit(codec.QuotaChange{ProduceRate: new(trickle)})
	request := kafkaProduce("orders", -1, batchOf(codec.CompressionNone, largeValue))
	for _, want := range []errcode.Code{errcode.OK, errcode.TimedOut} {
		w := connect(t, q.Addr())
		reply := askKafka[*kmsg.ProduceResponse](w, request)
		require.EqualValues(t, want, reply.Topics[0].Partitions[0].ErrorCode)
		require.InDelta(t, 10_000_000, reply.ThrottleMillis, 100_000)
		w.Close()
	}
	require.EqualValues(t, 1, q.neighbour.produce(q.orders, "second"))

	// Nobody would send a refused batch with no ack again.
	connect(t, q.Addr()).sendKafka(kafkaProduce("orders", 0, batchOf(codec.CompressionNone, "unacknowledged")))
	require.Eventually(t, func() bool {
		return askKafka[*kmsg.ListOffsetsResponse](connect(t, q.Addr()), kafkaListOffsets("orders", codec.TimeEnd, 1)).Topics[0].Partitions[0].Offset == 3
	}, patience, 10*time.Millisecond)
}

func TestAThrottledReaderGetsSmallRepliesAndWaitsAlone(t *testing.T) {
	q := newQuotaBench(t)
	for range 3 {
		q.neighbour.produce(q.orders, largeValue)
	}
	q.limit(codec.QuotaChange{ConsumeRate: new(trickle)})
	w := connect(t, q.Addr())
	reply := askKafka[*kmsg.FetchResponse](w, kafkaFetch("orders", 0, 1))
	require.Less(t, len(reply.Topics[0].Partitions[0].RecordBatches), 2*len(largeValue))
	require.InDelta(t, 10_000_000, reply.ThrottleMillis, 100_000)

	// Had the second fetch been served at once, it would lack what the neighbour writes.
	w.sendKafka(kafkaFetch("orders", 3, 1))
	q.neighbour.produce(q.orders, "later")
	q.neighbour.send(codec.TypeFetch, new(fetchOf(0, 1<<20, q.orders)).Append(nil))
	require.Greater(t, q.neighbour.receiveFetched()[0].BatchBytes(), 3*len(largeValue))
	q.limit(codec.QuotaChange{ConsumeRate: new(int64)})
	reply = receiveKafka[*kmsg.FetchResponse](w, kafkaFetch("orders", 3, 1))
	require.Contains(t, string(reply.Topics[0].Partitions[0].RecordBatches), "later")
	require.Zero(t, reply.ThrottleMillis)
}

func TestANativeConsumerHearsOfItsThrottle(t *testing.T) {
	q := newQuotaBench(t)
	q.neighbour.produce(q.orders, largeValue)
	q.limit(codec.QuotaChange{ConsumeRate: new(trickle)})
	c, throttles := q.dial()
	consumer, err := c.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	defer consumer.Close()
	require.NoError(t, consumer.Subscribe(t.Context(), "orders", client.Start()))
	require.InDelta(t, 10_000, (<-throttles).Seconds(), 100)

	// A released client has not asked for the notice, and must not get it.
	old := connect(t, q.Addr())
	ask[codec.HelloReply](old, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ClientID: "tester"})
	q.limit(codec.QuotaChange{ProduceRate: new(trickle)})
	require.EqualValues(t, 1, old.produce(q.orders, largeValue))
}

func TestConnectionsPastAQuotaAreRefusedInBothProtocols(t *testing.T) {
	q := newQuotaBench(t)
	q.limit(codec.QuotaChange{Connections: new(int64(1))})
	first := connect(t, q.Addr())
	askKafka[*kmsg.ListOffsetsResponse](first, kafkaListOffsets("orders", codec.TimeEnd, 1))

	kafka := connect(t, q.Addr())
	kafka.sendKafka(kafkaProduce("orders", -1, batchOf(codec.CompressionNone, "refused")))
	kafka.requireClosed()
	native := connect(t, q.Addr())
	ask[codec.HelloReply](native, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ClientID: "tester"})
	_, err := native.call(codec.TypeMetadata, []byte("{}"))
	require.ErrorContains(t, err, "a quota of 1 connections")
	native.requireClosed()
	q.awaitMetric("echolog_quota_refused_connections_total 2")
	require.Zero(t, q.neighbour.produce(q.orders, "first"))

	first.Close()
	require.Eventually(t, func() bool {
		w := connect(t, q.Addr())
		ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ClientID: "tester"})
		_, err := w.call(codec.TypeMetadata, []byte("{}"))
		return err == nil
	}, patience, 10*time.Millisecond)
}
