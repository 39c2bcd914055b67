package client_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

func TestRecordsArriveAsSentUnderEveryCompression(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	at := time.UnixMilli(1_700_000_000_123)
	sent := []client.Record{
		{Timestamp: at, Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 500), Headers: []client.Header{
			{Key: []byte("h"), Value: []byte("1")}, {Key: []byte("h"), Value: nil},
		}},
		{Timestamp: at.Add(-time.Hour), Key: []byte{}, Value: []byte{}},
		{Timestamp: at.Add(time.Hour), Headers: []client.Header{{Key: []byte("other"), Value: []byte{}}}},
	}
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	var offset int64
	for _, compression := range []client.Compression{"", "none", "gzip", "snappy", "lz4", "zstd"} {
		p := newProducer(t, c, client.ProducerConfig{Compression: compression, Linger: time.Hour})
		for i := range sent {
			require.NoError(t, p.Send(ctx, &sent[i], nil))
		}
		require.NoError(t, p.Flush(ctx))
		var got []client.Record
		for len(got) == 0 {
			var err error
			got, err = k.Poll(ctx, 0)
			require.NoError(t, err)
		}
		want := slices.Clone(sent)
		for i := range want {
			want[i].Topic, want[i].Offset = "t", offset
			offset++
		}
		require.Equal(t, want, got, compression)
	}
}

func TestEveryAckLevelStoresInOrder(t *testing.T) {
	_, c := startTopic(t, 3, nil)
	ctx := testContext(t)
	values := numbered(0, 5000)
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	for partition, acks := range []client.Acks{client.AcksAll, client.AcksLeader, client.AcksNone} {
		p := newProducer(t, c, client.ProducerConfig{Acks: acks, BatchBytes: 2000, BufferBytes: 20_000})
		var offsets, want []int64
		for i, value := range values {
			var done func(client.Ack, error)
			if i%3 == 1 {
				want = append(want, int64(i))
				done = func(ack client.Ack, err error) {
					assert.NoError(t, err)
					offsets = append(offsets, ack.Offset)
				}
			}
			require.NoError(t, p.SendTo(ctx, int32(partition), valueRecord(value), done))
		}
		require.NoError(t, p.Flush(ctx))
		if acks == client.AcksNone {
			want = slices.Repeat([]int64{-1}, len(want))
		}
		require.Equal(t, want, offsets)
		require.EqualValues(t, len(values), p.Stored())
		require.Equal(t, values, pollValues(t, k, len(values)))
	}
}

func TestConcurrentSendersKeepTheirOwnOrder(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{})
	ctx := testContext(t)
	const senders, each = 8, 25
	want := make([]string, senders*each)
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				value := fmt.Sprint(sender, "/", i)
				ack, err := p.SendSync(ctx, valueRecord(value))
				if assert.NoError(t, err) {
					want[ack.Offset] = value
				}
			}
		})
	}
	sending.Wait()
	require.Equal(t, want, storedValues(t, c, 0))
}

func TestKeysStayTogetherAndOtherRecordsSpread(t *testing.T) {
	_, c := startTopic(t, 4, nil)
	p := newProducer(t, c, client.ProducerConfig{})
	keyed, keyless := map[int32]int{}, map[int32]int{}
	for range 8 {
		ack, err := p.SendSync(testContext(t), valueRecord("v"))
		require.NoError(t, err)
		keyless[ack.Partition]++
		ack, err = p.SendSync(testContext(t), &client.Record{Key: []byte("foobar")})
		require.NoError(t, err)
		keyed[ack.Partition]++
	}
	require.Equal(t, map[int32]int{0: 2, 1: 2, 2: 2, 3: 2}, keyless)
	require.Equal(t, map[int32]int{2: 8}, keyed)
}

func TestManyPartitionsDoNotEachFillAWindowWithSmallBatches(t *testing.T) {
	const partitions, window = 20, 4
	b, c := startTopic(t, partitions, nil)
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{BatchesInFlight: window})
	for partition := range int32(partitions) {
		sendValues(t, p, partition, "known to the leader")
	}
	require.NoError(t, p.Flush(ctx))

	batches := 0
	b.onRequest(codec.TypeProduce, func([]byte) verdict {
		batches++
		return verdict{drop: true}
	})
	awaitBatches := func(count int) {
		eventually(t, func() (reached bool) {
			b.locked(func() { reached = batches >= count })
			return reached
		})
	}
	for partition := range int32(partitions - 1) {
		sendValues(t, p, partition, "leaves at once")
		awaitBatches(int(partition) + 1)
		if partition >= window {
			sendValues(t, p, partition, "waits for company")
		}
	}
	sendValues(t, p, partitions-1, "leaves at once")
	awaitBatches(partitions)
	b.locked(func() { require.Equal(t, partitions, batches) })
}

func TestZeroTimestampMeansNow(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	before := time.Now().Truncate(time.Millisecond)
	produceValues(t, c, 0, "v")
	after := time.Now()
	records, err := subscribe(t, c, client.ConsumerConfig{}, client.Start()).Poll(testContext(t), 0)
	require.NoError(t, err)
	require.WithinRange(t, records[0].Timestamp, before, after)
}

func TestLingeringBatchLeavesByItself(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	_, err := newProducer(t, c, client.ProducerConfig{Linger: 30 * time.Millisecond}).SendSync(testContext(t), valueRecord("v"))
	require.NoError(t, err)
}

func TestRecordLargerThanEveryBufferComesBackWhole(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	large := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	p := newProducer(t, c, client.ProducerConfig{BufferBytes: 1 << 16})
	sendValues(t, p, 0, "before", string(large), "after")
	require.NoError(t, p.Flush(testContext(t)))
	k := subscribe(t, c, client.ConsumerConfig{FetchBytes: 100, BufferBytes: 100}, client.Start())
	require.True(t, slices.Equal([]string{"before", string(large), "after"}, pollValues(t, k, 3)))
}

func TestBadRecordIsRefusedAloneUntilTheTopicTakesIt(t *testing.T) {
	_, c := startTopic(t, 1, map[string]string{"max-batch-bytes": "64KiB"})
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{})
	longest := strings.Repeat("x", p.MaxRecordBytes())
	tooLong := valueRecord(longest + "xxxx")
	sendValues(t, p, 0, longest)
	require.ErrorIs(t, p.Send(ctx, tooLong, nil), client.ErrTooLarge)
	require.ErrorIs(t, p.SendTo(ctx, 1, valueRecord("v"), nil), client.ErrUnknownPartition)
	require.ErrorIs(t, p.SendTo(ctx, -1, valueRecord("v"), nil), client.ErrUnknownPartition)
	require.NoError(t, p.Flush(ctx))

	_, err := c.AlterTopic(ctx, "t", client.TopicChange{Partitions: 2, Settings: map[string]string{"max-batch-bytes": "1MiB"}})
	require.NoError(t, err)
	ack, err := p.SendSyncTo(ctx, 1, tooLong)
	require.NoError(t, err)
	require.Equal(t, client.Ack{Partition: 1, Offset: 0}, ack)
	require.EqualValues(t, 2, p.Partitions())
	require.EqualValues(t, 2, p.Stored())
}

func TestCompactedTopicNeedsKeys(t *testing.T) {
	_, c := startTopic(t, 1, map[string]string{"cleanup": "compact"})
	p := newProducer(t, c, client.ProducerConfig{Acks: client.AcksNone})
	require.ErrorIs(t, p.Send(testContext(t), valueRecord("v"), nil), client.ErrInvalidRecord)
}

func TestFullBufferBlocksSendUntilItsContextEnds(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	const bufferBytes = 64 << 10
	p := newProducer(t, c, client.ProducerConfig{BufferBytes: bufferBytes})
	b.onRequest(codec.TypeProduce, always(verdict{cut: true}))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var accepted []string
	for _, value := range numbered(0, bufferBytes) {
		if err := p.Send(ended, valueRecord(value), nil); err != nil {
			require.ErrorIs(t, err, context.Canceled)
			break
		}
		accepted = append(accepted, value)
	}
	require.Less(t, len(accepted)*len(accepted[0]), bufferBytes)
	b.awaitFaults(t)
	require.ErrorIs(t, p.Flush(ended), context.Canceled)
	require.Zero(t, p.Stored())

	b.onRequest(codec.TypeProduce, nil)
	require.NoError(t, p.Flush(testContext(t)))
	require.Equal(t, accepted, storedValues(t, c, 0))
}

func TestClosingFailsWhatIsUnacknowledged(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{})
	b.onRequest(codec.TypeProduce, always(verdict{drop: true}))
	var outcome error
	require.NoError(t, p.Send(ctx, valueRecord("v"), func(_ client.Ack, err error) { outcome = err }))
	b.awaitFaults(t)
	c.Close()
	require.ErrorIs(t, outcome, client.ErrClosed)
	require.ErrorIs(t, p.Send(ctx, valueRecord("v"), nil), client.ErrClosed)
	require.ErrorIs(t, p.Flush(ctx), client.ErrClosed)
}

func TestBadProducerConfigIsRefused(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	for cause, config := range map[string]client.ProducerConfig{
		"acks": {Acks: 7}, "brotli": {Compression: "brotli"}, "batch bytes": {BatchBytes: -1}, "buffer bytes": {BufferBytes: -1},
		"in flight": {BatchesInFlight: codec.ProducerWindow + 1}, "linger": {Linger: -1}, "epoch": {LeaderEpoch: new(int32(-1))},
	} {
		_, err := c.NewProducer(testContext(t), "t", config)
		require.ErrorContains(t, err, cause)
	}
	_, err := c.NewProducer(testContext(t), "missing", client.ProducerConfig{})
	require.ErrorIs(t, err, client.ErrUnknownTopic)
}
