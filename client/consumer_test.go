package client_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestSeekLandsInsideABatch(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{Linger: time.Hour, Compression: "zstd"})
	began := time.Now().Truncate(time.Second)
	values := numbered(0, 100)
	for i, value := range values {
		require.NoError(t, p.Send(ctx, &client.Record{Value: []byte(value), Timestamp: began.Add(time.Duration(i) * time.Second)}, nil))
	}
	require.NoError(t, p.Flush(ctx))

	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	for _, seek := range []struct {
		to     client.Position
		offset int
	}{
		{client.AtOffset(37), 37}, {client.Start(), 0}, {client.Last(20), 80}, {client.Last(1000), 0},
		{client.AtTime(began.Add(41500 * time.Millisecond)), 42}, {client.AtTime(time.Time{}), 0},
	} {
		require.NoError(t, k.Seek(ctx, partitionOfT(0), seek.to))
		require.Equal(t, values[seek.offset:seek.offset+2], pollValues(t, k, 2))
		require.Equal(t, values[seek.offset+2:seek.offset+5], pollValues(t, k, 3))
		at, _ := k.Progress(partitionOfT(0))
		require.EqualValues(t, seek.offset+5, at.Offset)
		require.EqualValues(t, 100, at.HighWatermark)
	}
	for _, end := range []client.Position{client.End(), client.AtTime(began.Add(time.Hour))} {
		require.NoError(t, k.Seek(ctx, partitionOfT(0), end))
		produceValues(t, c, 0, "new")
		require.Equal(t, []string{"new"}, pollValues(t, k, 1))
	}
}

func TestRecordsOfOnePollDoNotShareInflatedMemory(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 1000, Compression: "lz4"})
	values := numbered(0, 3000)
	sendValues(t, p, 0, values...)
	require.NoError(t, p.Flush(testContext(t)))
	require.Equal(t, values, storedValues(t, c, 0))
}

// With one batch to a Poll, a program that commits after each would never catch up.
func TestOnePollTakesManySmallCompressedBatchesButFewLargeOnes(t *testing.T) {
	for valueBytes, want := range map[int]int{500: 10, 100 << 10: 3} {
		t.Run(fmt.Sprint(valueBytes), func(t *testing.T) {
			_, c := startTopic(t, 1, nil)
			p := newProducer(t, c, client.ProducerConfig{Compression: "snappy"})
			value := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, valueBytes) }
			for n := range 10 {
				_, err := p.SendSync(testContext(t), &client.Record{Value: value(n)})
				require.NoError(t, err)
			}
			k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
			var records []client.Record
			for len(records) == 0 {
				var err error
				records, err = k.Poll(testContext(t), 0)
				require.NoError(t, err)
			}
			require.Len(t, records, want)
			for n, record := range records {
				require.Equal(t, value(n), record.Value)
			}
		})
	}
}

func TestPauseKeepsThePositionAndOtherPartitionsFlow(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	produceValues(t, c, 0, numbered(0, 10)...)
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	require.Equal(t, numbered(0, 4), pollValues(t, k, 4))
	require.True(t, k.Buffered())

	k.Pause(partitionOfT(0))
	produceValues(t, c, 1, "other")
	require.Equal(t, []string{"other"}, pollValues(t, k, 1))
	require.True(t, k.Assignment()[partitionOfT(0)].Paused)
	k.Resume(partitionOfT(0))
	require.Equal(t, numbered(4, 10), pollValues(t, k, 6))
}

func TestPausingDuringPollsNeitherLosesNorRepeats(t *testing.T) {
	const partitions, count = 50, 10_000
	_, c := startTopic(t, partitions, nil)
	ctx, cancel := context.WithCancel(testContext(t))
	p := newProducer(t, c, client.ProducerConfig{BufferBytes: 1 << 20, Compression: "snappy"})
	for _, value := range numbered(0, count) {
		require.NoError(t, p.Send(ctx, &client.Record{Key: []byte(value), Value: []byte(value)}, nil))
	}
	k := subscribe(t, c, client.ConsumerConfig{FetchBytes: 20_000, BufferBytes: 50_000}, client.Start())

	polled := make(chan struct{}, 1)
	var meddling sync.WaitGroup
	defer meddling.Wait()
	defer cancel()
	meddling.Go(func() {
		for random := rand.New(rand.NewPCG(5, 6)); ctx.Err() == nil; {
			select {
			case <-polled:
				partition := partitionOfT(random.Int32N(partitions))
				k.Pause(partition)
				k.Resume(partition)
			case <-ctx.Done():
			}
		}
	})
	var next [partitions]int64
	for total := 0; total < count; {
		polled <- struct{}{}
		records, err := k.Poll(ctx, 37)
		require.NoError(t, err)
		for _, record := range records {
			require.Equal(t, next[record.Partition], record.Offset)
			require.Equal(t, record.Key, record.Value)
			next[record.Partition]++
		}
		total += len(records)
	}
}

func TestAssignmentChangesWhileRunning(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	produceValues(t, c, 0, numbered(0, 10)...)
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	pollValues(t, k, 1)

	createTopic(t, c, client.TopicSpec{Name: "u"})
	other := client.TopicPartition{Topic: "u"}
	require.NoError(t, k.Assign(ctx, map[client.TopicPartition]client.Position{other: client.End()}))
	k.Unassign(partitionOfT(0), partitionOfT(9))
	p, err := c.NewProducer(ctx, "u", client.ProducerConfig{})
	require.NoError(t, err)
	sendValues(t, p, 0, "from u")
	require.Equal(t, []string{"from u"}, pollValues(t, k, 1))

	require.ErrorContains(t, k.Seek(ctx, partitionOfT(0), client.Start()), "not assigned")
	require.ErrorIs(t, k.Subscribe(ctx, "missing", client.Start()), client.ErrUnknownTopic)
	require.ErrorIs(t, k.Assign(ctx, map[client.TopicPartition]client.Position{
		partitionOfT(0): client.Start(), partitionOfT(1): client.AtOffset(0),
	}), client.ErrUnknownPartition)
	require.Len(t, k.Assignment(), 1)
}

func TestBusyPartitionDoesNotStarveTheOthers(t *testing.T) {
	const partitions, each = 4, 100
	_, c := startTopic(t, partitions, nil)
	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 1})
	for partition := range int32(partitions) {
		for range each {
			sendValues(t, p, partition, fmt.Sprint(partition, strings.Repeat(".", 1000)))
		}
	}
	require.NoError(t, p.Flush(testContext(t)))
	k := subscribe(t, c, client.ConsumerConfig{FetchBytes: 500}, client.Start())
	counts := map[byte]int{}
	for _, value := range pollValues(t, k, each) {
		counts[value[0]]++
	}
	require.Len(t, counts, partitions)
}

func TestConsumerThatStopsPollingStopsFetching(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 4000})
	values := numbered(0, 20_000)
	sendValues(t, p, 0, values...)
	require.NoError(t, p.Flush(testContext(t)))

	const fetchBytes, bufferBytes = 8000, 32_000
	k := subscribe(t, c, client.ConsumerConfig{FetchBytes: fetchBytes, BufferBytes: bufferBytes}, client.Start())
	eventually(t, func() bool { return k.BufferedBytes() >= bufferBytes })
	require.Equal(t, values, storedValues(t, c, 0), "another consumer has the time to read it all")
	require.Less(t, k.BufferedBytes(), bufferBytes+2*fetchBytes)
	require.Equal(t, values, pollValues(t, k, len(values)))
	require.Zero(t, k.BufferedBytes())
}

func TestOutOfRangePolicies(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	produceValues(t, c, 0, numbered(0, 10)...)
	start, err := c.Trim(ctx, partitionOfT(0), client.Last(4))
	require.NoError(t, err)
	require.EqualValues(t, 6, start)

	k := subscribe(t, c, client.ConsumerConfig{}, client.AtOffset(2))
	for range 2 {
		require.ErrorIs(t, pollError(t, k), client.ErrOffsetOutOfRange)
	}
	require.NoError(t, k.Seek(ctx, partitionOfT(0), client.Start()))
	require.Equal(t, numbered(6, 10), pollValues(t, k, 4))

	for _, move := range []struct {
		policy   client.OutOfRange
		from, to int64
	}{{client.OutOfRangeNearest, 2, 6}, {client.OutOfRangeNearest, 99, 10}, {client.OutOfRangeEnd, 2, 10}} {
		var skips []client.Skip
		config := client.ConsumerConfig{OutOfRange: move.policy, OnSkip: func(s client.Skip) { skips = append(skips, s) }}
		k := subscribe(t, c, config, client.AtOffset(move.from))
		for len(skips) == 0 {
			records, err := k.Poll(ctx, 0)
			require.NoError(t, err)
			require.Empty(t, records)
		}
		require.Equal(t, []client.Skip{{TopicPartition: partitionOfT(0), From: move.from, To: move.to}}, skips)
		require.Equal(t, numbered(int(move.to), 10), pollValues(t, k, 10-int(move.to)))
	}
}

func TestRefusalWithStaleBoundsSkipsNothing(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, numbered(0, 10)...)
	overtaken := []codec.Fetched{{Err: errcode.OffsetOutOfRange, StartOffset: 0, HighWatermark: 10}}
	b.onRequest(codec.TypeFetch, onNth(1, verdict{answer: codec.AppendFetchReplyHead(codec.AppendStatus(nil, nil), overtaken)}))
	k := subscribe(t, c, client.ConsumerConfig{OutOfRange: client.OutOfRangeNearest}, client.Start())
	require.Equal(t, numbered(0, 10), pollValues(t, k, 10))
}

func TestRecreatedTopicIsReadFromItsStartOrRefused(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	produceValues(t, c, 0, numbered(0, 3)...)
	var skips []client.Skip
	following := subscribe(t, c, client.ConsumerConfig{
		OutOfRange: client.OutOfRangeEnd, OnSkip: func(s client.Skip) { skips = append(skips, s) },
	}, client.End())
	strict := subscribe(t, c, client.ConsumerConfig{}, client.End())
	following.Pause(partitionOfT(0), partitionOfT(1))

	require.NoError(t, c.DeleteTopic(testContext(t), "t"))
	require.ErrorIs(t, pollError(t, strict), client.ErrUnknownTopic)
	createTopic(t, c, client.TopicSpec{Name: "t"})
	produceValues(t, c, 0, numbered(10, 20)...)
	eventually(t, func() bool { return strings.Contains(pollError(t, strict).Error(), client.ErrTopicRecreated.Error()) })

	following.Resume(partitionOfT(0), partitionOfT(1))
	require.Equal(t, numbered(10, 20), pollValues(t, following, 10))
	require.Equal(t, []client.Skip{{TopicPartition: partitionOfT(0), From: 3, To: 0, Recreated: true}}, skips)
	require.Len(t, following.Assignment(), 1)
}

func TestSubscriptionNoticesAddedPartitions(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	k := subscribe(t, c, client.ConsumerConfig{}, client.End())
	other := dial(t, b.Addr())
	_, err := other.AlterTopic(testContext(t), "t", client.TopicChange{Partitions: 3})
	require.NoError(t, err)
	produceValues(t, other, 2, "a", "b")
	require.Equal(t, []string{"a", "b"}, pollValues(t, k, 2))
}

func TestCompactionGapsNeitherRepeatNorStall(t *testing.T) {
	_, c := startTopic(t, 1, map[string]string{"cleanup": "compact", "segment-bytes": "1KiB"})
	ctx := testContext(t)
	p := newProducer(t, c, client.ProducerConfig{Linger: time.Hour})
	const batches, each = 10, 50
	for batch := range batches {
		for i, value := range numbered(batch*each, (batch+1)*each) {
			key := "overwritten"
			if i == 10 && batch%3 == 0 {
				key = value
			}
			require.NoError(t, p.Send(ctx, &client.Record{Key: []byte(key), Value: []byte(value)}, nil))
		}
		require.NoError(t, p.Flush(ctx))
	}
	kept := []string{"record 000010", "record 000160", "record 000310"}
	eventually(t, func() bool { return strings.Join(storedValues(t, c, 0)[:3], "") == strings.Join(kept, "") })

	k := subscribe(t, c, client.ConsumerConfig{FetchBytes: 1}, client.AtOffset(11))
	require.Equal(t, kept[1:], pollValues(t, k, 2))
	require.NoError(t, k.Seek(ctx, partitionOfT(0), client.AtOffset(2*each)))
	require.Equal(t, kept[1:2], pollValues(t, k, 1))
}

func TestDamagedBatchIsNeverDelivered(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, "good")
	produceValues(t, c, 0, "damaged on the way")
	b.onReply(codec.TypeFetch, func(body []byte) verdict {
		if at := strings.Index(string(body), "damaged"); at >= 0 {
			body[at] ^= 1
		}
		return verdict{}
	})
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	require.Equal(t, []string{"good"}, pollValues(t, k, 1))
	require.ErrorIs(t, pollError(t, k), client.ErrCorruptBatch)
	b.onReply(codec.TypeFetch, nil)
	require.Equal(t, []string{"damaged on the way"}, pollValues(t, k, 1))
}

// The next fetch goes out before the CRC is checked, at the offset that the header gives.
func TestDamagedLastOffsetSkipsNothing(t *testing.T) {
	const lastOffsetDeltaAt = 23
	for name, flip := range map[string]byte{"past the end": 0x01, "before the start": 0x80} {
		t.Run(name, func(t *testing.T) {
			b, c := startTopic(t, 1, nil)
			produceValues(t, c, 0, "damaged on the way")
			b.onReply(codec.TypeFetch, func(body []byte) verdict {
				partitions, err := codec.ParseFetchReply(body[len(codec.AppendStatus(nil, nil)):])
				if err == nil && len(partitions[0].Batches) > 0 {
					partitions[0].Batches[0][lastOffsetDeltaAt] ^= flip
				}
				return verdict{}
			})
			k := subscribe(t, c, client.ConsumerConfig{
				OutOfRange: client.OutOfRangeEnd, OnSkip: func(s client.Skip) { t.Errorf("skipped: %+v", s) },
			}, client.Start())
			require.ErrorIs(t, pollError(t, k), client.ErrCorruptBatch)
			b.onReply(codec.TypeFetch, nil)
			require.Equal(t, []string{"damaged on the way"}, pollValues(t, k, 1))
		})
	}
}

func TestOnlyAMissingBrokerTimesAConsumerOut(t *testing.T) {
	b, _ := startTopic(t, 1, nil)
	const timeout = 2 * time.Second
	c := dialWithTimeout(t, b.Addr(), timeout)
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	idle, cancel := context.WithTimeout(t.Context(), timeout+time.Second)
	defer cancel()
	var err error
	for err == nil {
		_, err = k.Poll(idle, 0)
	}
	require.Equal(t, context.DeadlineExceeded, err)

	b.stop()
	err = pollError(t, k)
	require.ErrorIs(t, err, client.ErrTimeout)
	require.ErrorContains(t, err, b.Addr())
}

func TestBadConsumerConfigIsRefused(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	for cause, config := range map[string]client.ConsumerConfig{
		"fetch bytes": {FetchBytes: -1}, "buffer bytes": {BufferBytes: -1}, "out-of-range": {OutOfRange: 9},
	} {
		_, err := c.NewConsumer(config)
		require.ErrorContains(t, err, cause)
	}
}

func TestCloseEndsAWaitingPoll(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	go k.Close()
	require.ErrorIs(t, pollError(t, k), client.ErrClosed)
	require.ErrorIs(t, k.Subscribe(testContext(t), "t", client.Start()), client.ErrClosed)
}

func TestPositionReachesTheEndAcrossAGap(t *testing.T) {
	_, c := startTopic(t, 1, map[string]string{"cleanup": "compact", "segment-time": "1s", "tombstone-time": "1s"})
	p := newProducer(t, c, client.ProducerConfig{})
	for _, record := range []client.Record{{Key: []byte("a"), Value: []byte("kept")}, {Key: []byte("b"), Value: []byte("deleted")}, {Key: []byte("b")}} {
		_, err := p.SendSync(testContext(t), &record)
		require.NoError(t, err)
	}
	// storedValues returns only once its position has reached the high watermark.
	eventually(t, func() bool { return len(storedValues(t, c, 0)) == 1 })
}
