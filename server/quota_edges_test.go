package server_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/secured"
)

// greetAsTester asks for notices of a throttle.
func (q quotaBench) greetAsTester() wire {
	w := connect(q.t, q.Addr())
	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ClientID: "tester", ThrottleTimes: true})
	return w
}

func (w wire) requireThrottleNotice(t *testing.T) {
	t.Helper()
	head := make([]byte, codec.LengthBytes+codec.HeaderBytes)
	_, err := io.ReadFull(w, head)
	require.NoError(t, err)
	header, _, err := codec.ParseHeader(head[codec.LengthBytes:])
	require.NoError(t, err)
	require.Equal(t, codec.TypeThrottled, header.Type)
	_, err = io.ReadFull(w, make([]byte, int(head[codec.LengthBytes-1])-codec.HeaderBytes))
	require.NoError(t, err)
}

func TestAThrottledProducerWithoutAcksLosesNothingWhenItLeaves(t *testing.T) {
	const count = 10
	q := newQuotaBench(t)
	q.limit(codec.QuotaChange{ProduceRate: new(trickle)})
	c, _ := q.dial()
	producer, err := c.NewProducer(t.Context(), "orders", client.ProducerConfig{Acks: client.AcksNone, BatchBytes: 1})
	require.NoError(t, err)
	for range count {
		require.NoError(t, producer.Send(t.Context(), &client.Record{Value: []byte(largeValue)}, nil))
	}
	left := make(chan error, 1)
	go func() {
		defer c.Close()
		left <- producer.Flush(t.Context())
	}()
	q.awaitMetric("echolog_connections_parked 1")
	require.Empty(t, left, "the broker has yet to read the batches")
	q.limit(codec.QuotaChange{ProduceRate: new(int64)})
	require.NoError(t, <-left)
	require.EqualValues(t, count, q.neighbour.produce(q.orders, "last"))
}

func TestANativeProducerCanTellItsQuotaFromAFault(t *testing.T) {
	q := newQuotaBench(t)
	q.limit(codec.QuotaChange{ProduceRate: new(trickle)})
	askKafka[*kmsg.ProduceResponse](connect(t, q.Addr()), kafkaProduce("orders", -1, batchOf(codec.CompressionNone, largeValue)))
	w := q.greetAsTester()
	w.send(codec.TypeProduce, produceBody(goodProduce(q.orders, "early")))
	w.requireThrottleNotice(t)
	_, err := codec.ParseProduceReply(w.receive())
	require.ErrorIs(t, err, errcode.OverQuota)
}

func TestANewReaderInDebtGetsItsWaitAndNoRecords(t *testing.T) {
	q := newQuotaBench(t)
	q.neighbour.produce(q.orders, largeValue)
	q.limit(codec.QuotaChange{ConsumeRate: new(trickle)})
	require.NotEmpty(t, askKafka[*kmsg.FetchResponse](connect(t, q.Addr()), kafkaFetch("orders", 0, 1)).Topics[0].Partitions[0].RecordBatches)

	// The session still owes what it has held back.
	kafka, request := connect(t, q.Addr()), kafkaFetch("orders", 0, 1)
	reply := askKafka[*kmsg.FetchResponse](kafka, request)
	require.Zero(t, len(reply.Topics[0].Partitions[0].RecordBatches))
	require.InDelta(t, 10_000_000, reply.ThrottleMillis, 100_000)

	native := q.greetAsTester()
	native.send(codec.TypeFetch, new(fetchOf(0, 1<<20, q.orders)).Append(nil))
	native.requireThrottleNotice(t)
	require.Zero(t, native.receiveFetched()[0].BatchBytes())

	q.limit(codec.QuotaChange{ConsumeRate: new(int64)})
	require.NotZero(t, reply.SessionID)
	request.SessionID, request.SessionEpoch, request.Topics = reply.SessionID, 1, nil
	require.Greater(t, len(askKafka[*kmsg.FetchResponse](kafka, request).Topics[0].Partitions[0].RecordBatches), len(largeValue))
}

func TestAUsersIdleConnectionsCountAgainstItsQuota(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	admin := g.admin()
	require.NoError(t, admin.CreateUser(t.Context(), "alice", "hers"))
	require.NoError(t, admin.ChangeQuota(t.Context(), client.QuotaSubject{User: client.DefaultName}, client.QuotaChange{Connections: new(int64(1))}))
	logIn := func(user, password string) (wire, error) {
		w := g.greetOverTLS()
		_, err := w.call(codec.TypeLogin, codec.AppendJSON(nil, codec.LoginRequest{Mechanism: "PLAIN", Message: "\x00" + user + "\x00" + password}))
		return w, err
	}
	_, err := logIn("alice", "hers")
	require.NoError(t, err)
	second, err := logIn("alice", "hers")
	require.ErrorContains(t, err, "a quota of 1 connections")
	second.requireClosed()
	_, err = logIn("admin", secured.AdminPassword)
	require.NoError(t, err)

	// With a certificate it counts from its greeting, and is a stranger until then.
	bob := g.TLS(g.Certify("bob", time.Hour))
	hello := []byte(`{"min_version":1,"max_version":1}`)
	first := g.connectWith(bob)
	g.awaitMetric("echolog_connections_awaiting_login", isPositive)
	_, err = first.call(codec.TypeHello, hello)
	require.NoError(t, err)
	g.awaitMetric("echolog_connections_awaiting_login", isZero)
	_, err = g.connectWith(bob).call(codec.TypeHello, hello)
	require.ErrorContains(t, err, "a quota of 1 connections")
}
