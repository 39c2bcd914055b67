package mirror

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Produce stores one batch. A record is "VALUE", "KEY=VALUE", or "KEY=" for a tombstone.
func (s *Side) Produce(topic string, partition int32, records ...string) {
	s.t.Helper()
	s.ProduceWith(s.admin, topic, partition, records...)
}

// ProduceWith is Produce through a client that may have a transaction.
func (s *Side) ProduceWith(client *kgo.Client, topic string, partition int32, texts ...string) {
	s.t.Helper()
	records := make([]*kgo.Record, len(texts))
	for i, text := range texts {
		// Times that are old and fall show a copy that takes its own.
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(text), Timestamp: time.Now().Add(-time.Duration(i+1) * time.Minute)}
		if key, value, keyed := strings.Cut(text, "="); keyed && value == "" {
			records[i].Key, records[i].Value = []byte(key), nil
		} else if keyed {
			records[i].Key, records[i].Value, records[i].Headers = []byte(key), []byte(value), []kgo.RecordHeader{{Key: "of", Value: []byte(key)}, {Key: "null"}}
		}
	}
	require.NoError(s.t, client.ProduceSync(s.ctx, records...).FirstErr())
}

// Transactor opens a client that has begun a transaction.
func (s *Side) Transactor(id string, options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client := s.Client(append(options, kgo.TransactionalID(id), kgo.TransactionTimeout(patience))...)
	require.NoError(s.t, client.BeginTransaction())
	return client
}

// End ends a client's transaction, and begins the next.
func (s *Side) End(client *kgo.Client, commit kgo.TransactionEndTry) {
	s.t.Helper()
	require.NoError(s.t, client.EndTransaction(s.ctx, commit))
	require.NoError(s.t, client.BeginTransaction())
}

// Mix writes to a partition with every compression, and in transactions that overlap. The
// records of those that abort have the word "aborted". It ends with a gap.
func (s *Side) Mix(topic string, partition int32) {
	s.t.Helper()
	padding := strings.Repeat("-", 300)
	first, second := s.Transactor(topic+"-first"), s.Transactor(topic+"-second", kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		record := func(key, value string) string { return fmt.Sprintf("%s=%s %d %s", key, value, i, padding) }
		s.ProduceWith(first, topic, partition, record("a", "aborted"), record("x", "aborted"))
		s.ProduceWith(second, topic, partition, record("a", "committed"), record(fmt.Sprint("b", i), "committed"))
		s.ProduceWith(s.Client(kgo.ProducerBatchCompression(codec)), topic, partition, record("c", "plain"), record(fmt.Sprint("d", i), "plain"), record("c", "plain"), "e=")
		s.End(second, kgo.TryCommit)
		s.End(first, kgo.TryAbort)
		// The producer that has just committed is the next to abort.
		first, second = second, first
	}
	s.AwaitStable(topic, partition)
}

// AwaitStable returns once the markers of the transactions that have ended are written.
func (s *Side) AwaitStable(topic string, partition int32) {
	s.t.Helper()
	s.Await(func() error {
		response, err := (&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}}).RequestWith(s.ctx, s.admin)
		if err != nil {
			return err
		}
		for _, producer := range response.Topics[0].Partitions[0].ActiveProducers {
			if producer.CurrentTxnStartOffset >= 0 {
				return fmt.Errorf("a transaction is open from offset %d", producer.CurrentTxnStartOffset)
			}
		}
		return nil
	})
}

// Feed writes numbered records to a topic's partitions, through any outage.
type Feed struct {
	acknowledged atomic.Int64
	stop         func()
}

// Feed starts one, whose first record has the number first.
func (s *Side) Feed(topic string, partitions int32, first int64) *Feed {
	const recordsPerRound = 30
	client, f := s.Client(), new(Feed)
	feeding, stop := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	f.acknowledged.Store(first)
	running.Go(func() {
		for next := first; feeding.Err() == nil; time.Sleep(5 * time.Millisecond) {
			var records []*kgo.Record
			for ; len(records) < recordsPerRound; next++ {
				records = append(records, &kgo.Record{Topic: topic, Partition: int32(next) % partitions, Value: fmt.Append(nil, next)})
			}
			if err := client.ProduceSync(s.ctx, records...).FirstErr(); err != nil {
				s.t.Errorf("feed %s: %v", topic, err)
				return
			}
			f.acknowledged.Store(next)
		}
	})
	f.stop = func() {
		stop()
		running.Wait()
	}
	s.t.Cleanup(f.stop)
	return f
}

// Stop returns the number after the last that was stored.
func (f *Feed) Stop() int64 {
	f.stop()
	return f.acknowledged.Load()
}
