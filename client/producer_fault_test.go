package client_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// batchPerRecord makes every record a batch of its own.
var batchPerRecord = client.ProducerConfig{BatchBytes: 1, BatchesInFlight: 5}

func TestLostAcksOfFiveBatchesGetTheFirstOffsets(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	p := newProducer(t, c, batchPerRecord)
	values := numbered(0, 6)
	_, err := p.SendSync(ctx, valueRecord(values[0]))
	require.NoError(t, err)

	lost := 0
	b.onReply(codec.TypeProduce, func([]byte) verdict {
		lost++
		return verdict{drop: lost < 5, cut: lost == 5}
	})
	var offsets []int64
	for _, value := range values[1:] {
		require.NoError(t, p.Send(ctx, valueRecord(value), func(ack client.Ack, _ error) { offsets = append(offsets, ack.Offset) }))
	}
	require.NoError(t, p.Flush(ctx))
	require.Equal(t, []int64{1, 2, 3, 4, 5}, offsets)
	require.Equal(t, values, storedValues(t, c, 0))
}

func TestRandomFaultsStoreEachRecordOnceInOrder(t *testing.T) {
	b, c := startTopic(t, 3, nil)
	random := rand.New(rand.NewPCG(1, 2))
	b.onRequest(codec.TypeProduce, func([]byte) verdict {
		if random.IntN(25) == 0 {
			return refuseProduce(errcode.NotLeader)
		}
		return verdict{cut: random.IntN(40) == 0}
	})
	b.onReply(codec.TypeProduce, func([]byte) verdict { return verdict{cut: random.IntN(25) == 0} })
	fetches := 0
	b.onReply(codec.TypeFetch, func([]byte) verdict {
		fetches++ // There may be too few for chance to cut one.
		return verdict{cut: fetches == 1 || random.IntN(3) == 0}
	})

	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 500, BatchesInFlight: codec.ProducerWindow, Compression: "snappy"})
	values := numbered(0, 2000)
	for chunk := range slices.Chunk(values, 100) {
		for partition := range int32(3) {
			sendValues(t, p, partition, chunk...)
		}
	}
	require.NoError(t, p.Flush(testContext(t)))
	for partition := range int32(3) {
		require.Equal(t, values, storedValues(t, c, partition))
	}
}

func TestAcksNoneNeverStoresTwice(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	random := rand.New(rand.NewPCG(3, 4))
	b.onRequest(codec.TypeProduce, func([]byte) verdict { return verdict{cut: random.IntN(100) == 0} })
	p := newProducer(t, c, client.ProducerConfig{Acks: client.AcksNone, BatchBytes: 1})
	sendValues(t, p, 0, numbered(0, 2000)...)
	require.NoError(t, p.Flush(testContext(t)))
	var stored []string
	eventually(t, func() bool { stored = storedValues(t, c, 0); return len(stored) > 0 })
	slices.Sort(stored)
	require.Equal(t, stored, slices.Compact(slices.Clone(stored)))
}

func TestProducerAndConsumerRideThroughRestarts(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 1000})
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	values := numbered(0, 6000)
	for chunk := range slices.Chunk(values, 2000) {
		sendValues(t, p, 0, chunk[:1000]...)
		b.stop()
		sendValues(t, p, 0, chunk[1000:]...)
		b.start()
	}
	require.NoError(t, p.Flush(testContext(t)))
	require.Equal(t, values, pollValues(t, k, len(values)))
	require.Equal(t, values, storedValues(t, c, 0))
}

func TestSecondBatchWaitsForTheFirstToBeTaken(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	var sequences []int32
	b.onRequest(codec.TypeProduce, func(body []byte) verdict {
		request, err := codec.ParseProduceRequest(body)
		assert.NoError(t, err)
		if sequences = append(sequences, codec.Batch(request.Batch).BaseSequence()); len(sequences) <= 2 {
			return refuseProduce(errcode.NotEnoughReplicas)
		}
		return verdict{}
	})
	p := newProducer(t, c, batchPerRecord)
	sendValues(t, p, 0, "a", "b", "c")
	require.NoError(t, p.Flush(testContext(t)))
	b.locked(func() { require.Equal(t, []int32{0, 0, 0, 1, 2}, sequences) })
	require.Equal(t, []string{"a", "b", "c"}, storedValues(t, c, 0))
}

func TestNothingIsStoredPastAFailureUntilFlushReportsIt(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	config := batchPerRecord
	config.Linger = time.Hour
	p := newProducer(t, c, config)
	b.onRequest(codec.TypeProduce, always(verdict{cut: true}))
	var outcomes []error
	for _, value := range numbered(0, 10) {
		require.NoError(t, p.Send(ctx, valueRecord(value), func(ack client.Ack, err error) {
			assert.Equal(t, err != nil, ack.Offset == -1)
			outcomes = append(outcomes, err)
		}))
	}
	b.awaitFaults(t)
	b.onRequest(codec.TypeProduce, func(body []byte) verdict {
		request, _ := codec.ParseProduceRequest(body)
		if batch := codec.Batch(request.Batch); batch.BaseSequence() == 2 && batch.ProducerEpoch() == 0 {
			return refuseProduce(errcode.InvalidRecord)
		}
		return verdict{}
	})

	<-p.Failed()
	require.ErrorIs(t, p.Send(ctx, valueRecord("refused"), nil), client.ErrInvalidRecord)
	require.ErrorIs(t, p.Flush(ctx), client.ErrInvalidRecord)
	require.Len(t, outcomes, 10)
	require.Equal(t, []error{nil, nil}, outcomes[:2])
	require.NotErrorIs(t, outcomes[2], client.ErrAborted)
	for _, err := range outcomes[3:] {
		require.ErrorIs(t, err, client.ErrAborted)
		require.ErrorIs(t, err, client.ErrInvalidRecord)
	}

	sendValues(t, p, 0, "afterwards")
	require.NoError(t, p.Flush(ctx))
	require.EqualValues(t, 2, p.Stored())
	require.Equal(t, append(numbered(0, 2), "afterwards"), storedValues(t, c, 0))
}

func TestFailureOfSendSyncNeedsNoFlush(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{})
	b.onRequest(codec.TypeProduce, onNth(1, refuseProduce(errcode.InvalidRecord)))
	ack, err := p.SendSync(testContext(t), valueRecord("refused"))
	require.ErrorIs(t, err, client.ErrInvalidRecord)
	require.EqualValues(t, -1, ack.Offset)
	ack, err = p.SendSync(testContext(t), valueRecord("stored"))
	require.NoError(t, err)
	require.Zero(t, ack.Offset)
}

func TestTimeoutCarriesTheLastCause(t *testing.T) {
	b, _ := startTopic(t, 1, nil)
	p := newProducer(t, dialWithTimeout(t, b.Addr(), 2*time.Second), client.ProducerConfig{})
	b.onRequest(codec.TypeProduce, always(refuseProduce(errcode.DiskFull)))
	_, err := p.SendSync(testContext(t), valueRecord("v"))
	require.ErrorIs(t, err, client.ErrTimeout)
	require.ErrorIs(t, err, client.ErrDiskFull)
	require.ErrorContains(t, err, `topic "t" partition 0`)
}

// loseTail acknowledges a batch that the broker never sees, as a leader does
// whose successor lacks it.
var loseTail = verdict{answer: codec.AppendProduceReply(nil, 1, nil)}

func TestProducerGoesOnAfterItsAcknowledgedTailIsLost(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	config := batchPerRecord
	config.Acks = client.AcksLeader
	p := newProducer(t, c, config)
	b.onRequest(codec.TypeProduce, onNth(2, loseTail))
	values := numbered(0, 20)
	sendValues(t, p, 0, values...)
	require.NoError(t, p.Flush(testContext(t)))
	require.Equal(t, slices.Delete(values, 1, 2), storedValues(t, c, 0))
}

func TestBatchThatTwoLeadersMayHoldFails(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{Acks: client.AcksLeader})
	b.onRequest(codec.TypeProduce, onNth(2, loseTail))
	for _, value := range []string{"stored", "lost"} {
		_, err := p.SendSync(ctx, valueRecord(value))
		require.NoError(t, err)
	}

	// Each restart raises the leader epoch, after the batch went unanswered.
	firstEpoch, seen := int32(-1), map[int16]bool{}
	b.onRequest(codec.TypeProduce, func(body []byte) verdict {
		request, _ := codec.ParseProduceRequest(body)
		producerEpoch := codec.Batch(request.Batch).ProducerEpoch()
		if firstEpoch < 0 {
			firstEpoch = request.LeaderEpoch
		}
		seen[producerEpoch] = true
		return verdict{cut: request.LeaderEpoch == firstEpoch || producerEpoch > 0}
	})
	sendValues(t, p, 0, "in doubt")
	for producerEpoch := range int16(2) {
		eventually(t, func() (sent bool) {
			b.locked(func() { sent = seen[producerEpoch] })
			return sent
		})
		b.stop()
		b.start()
	}
	require.ErrorContains(t, p.Flush(ctx), "might store it twice")
}

func TestProducerFollowsARecreatedTopic(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{})
	send := func(value string) error {
		_, err := p.SendSync(ctx, valueRecord(value))
		return err
	}
	require.NoError(t, send("first topic"))
	require.NoError(t, c.DeleteTopic(ctx, "t"))
	require.ErrorIs(t, send("no topic"), client.ErrUnknownTopic)
	for _, value := range []string{"second topic", "third topic"} {
		createTopic(t, c, client.TopicSpec{Name: "t"})
		require.NoError(t, send(value))
		require.Equal(t, []string{value}, storedValues(t, c, 0))
		require.NoError(t, c.DeleteTopic(ctx, "t"))
	}
}

func TestForgottenProducersGoOnUnlessARetryMayBeStored(t *testing.T) {
	const remembered, senders = 4096, 64
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	idle, backdating := newProducer(t, c, batchPerRecord), newProducer(t, c, batchPerRecord)
	retrying := newProducer(t, c, batchPerRecord)
	backdated := func(value string) *client.Record {
		return &client.Record{Timestamp: time.UnixMilli(1), Value: []byte(value)}
	}
	for _, p := range []*client.Producer{idle, backdating, retrying} {
		_, err := p.SendSync(ctx, valueRecord("before"))
		require.NoError(t, err)
	}

	var displacing sync.WaitGroup
	for range senders {
		displacing.Go(func() {
			for range remembered / senders {
				other, err := c.NewProducer(ctx, "t", client.ProducerConfig{})
				if assert.NoError(t, err) {
					_, err = other.SendSync(ctx, valueRecord("other"))
					assert.NoError(t, err)
					other.Close()
				}
			}
		})
	}
	displacing.Wait()

	// A batch that is later than all that was forgotten cannot be stored, however often it is sent.
	b.onReply(codec.TypeProduce, onNth(1, verdict{cut: true}))
	sendValues(t, idle, 0, numbered(0, 10)...)
	require.NoError(t, idle.Flush(ctx))
	// Nor can one that is sent for the first time.
	_, err := backdating.SendSync(ctx, backdated("first attempt"))
	require.NoError(t, err)

	b.onReply(codec.TypeProduce, onNth(1, verdict{cut: true}))
	_, err = retrying.SendSync(ctx, backdated("in doubt"))
	require.ErrorIs(t, err, errcode.ForgottenProducer)
	_, err = retrying.SendSync(ctx, backdated("next"))
	require.NoError(t, err)
	require.Equal(t, append(numbered(0, 10), "first attempt", "next"), storedValues(t, c, 0)[3+remembered:])
}

func TestProducerTakesANewIDWhenItsEpochsRunOut(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{})
	p.UseLastEpoch()
	ids := map[int64]bool{}
	refuseSecond := onNth(2, refuseProduce(errcode.InvalidRecord))
	b.onRequest(codec.TypeProduce, func(body []byte) verdict {
		request, _ := codec.ParseProduceRequest(body)
		ids[codec.Batch(request.Batch).ProducerID()] = true
		return refuseSecond(body)
	})
	for _, value := range []string{"a", "refused", "b"} {
		_, err := p.SendSync(testContext(t), valueRecord(value))
		require.Equal(t, value == "refused", err != nil, err)
	}
	b.locked(func() { require.Len(t, ids, 2) })
	require.Equal(t, []string{"a", "b"}, storedValues(t, c, 0))
}

func TestFixedLeaderEpochIsSentAndNotRetried(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	b.stop()
	b.start()
	produceValues(t, c, 0, "a")
	topic, err := c.Topic(ctx, "t")
	require.NoError(t, err)
	epoch := topic.Partitions[0].LeaderEpoch
	for sent, want := range map[int32]error{epoch - 1: client.ErrStaleLeaderEpoch, epoch: nil, epoch + 1: client.ErrUnknownLeaderEpoch} {
		_, err := newProducer(t, c, client.ProducerConfig{LeaderEpoch: &sent}).SendSync(ctx, valueRecord("b"))
		require.ErrorIs(t, err, want)
	}
	require.Equal(t, []string{"a", "b"}, storedValues(t, c, 0))
}
