package jvm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// observer sets up and reads back a cluster, EchoLog or Kafka, with a client that is not under test.
type observer struct {
	t     *testing.T
	addrs []string
	franz *kgo.Client
	admin *kadm.Client
	await func(check func() error)
}

func (c *cluster) observe(t *testing.T, addrs []string) *observer {
	t.Helper()
	o := &observer{t: t, addrs: addrs, await: c.until}
	o.franz = o.connect()
	t.Cleanup(o.franz.Close)
	o.admin = kadm.NewClient(o.franz)
	return o
}

func (o *observer) connect(options ...kgo.Opt) *kgo.Client {
	o.t.Helper()
	franz, err := kgo.NewClient(append(options, kgo.SeedBrokers(o.addrs...), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(100*time.Millisecond))...)
	require.NoError(o.t, err)
	return franz
}

// createTopics gives each a replica on every broker.
func (o *observer) createTopics(configs map[string]*string, topics ...string) {
	o.t.Helper()
	created, err := o.admin.CreateTopics(o.t.Context(), partitions, int16(len(o.addrs)), configs, topics...)
	require.NoError(o.t, errors.Join(err, created.Error()))
	// Apache Kafka answers before its brokers know the topics.
	for _, topic := range topics {
		o.ends(topic)
	}
}

// ends returns the high watermark of each partition.
func (o *observer) ends(topic string) []int64 {
	o.t.Helper()
	return o.offsets(topic, o.admin.ListEndOffsets)
}

func (o *observer) offsets(topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (offsets []int64) {
	o.t.Helper()
	o.await(func() error {
		listed, err := list(o.t.Context(), topic)
		if err := errors.Join(err, listed.Error()); err != nil {
			return fmt.Errorf("offsets of %s: %w", topic, err)
		}
		offsets = make([]int64, len(listed[topic]))
		listed.Each(func(l kadm.ListedOffset) { offsets[l.Partition] = l.Offset })
		return expect(len(offsets) > 0, "%s has no partitions", topic)
	})
	return offsets
}

// committed returns a group's offset in each partition of a topic, or 0 where it has none.
func (o *observer) committed(group, topic string) []int64 {
	o.t.Helper()
	offsets := make([]int64, len(o.ends(topic)))
	o.await(func() error {
		fetched, err := o.admin.FetchOffsets(o.t.Context(), group)
		for partition, commit := range fetched[topic] {
			offsets[partition] = commit.At
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}

func (o *observer) awaitCommitPast(group, topic string, records int64) {
	o.t.Helper()
	o.await(func() error {
		committed := o.committed(group, topic)
		return expect(sum(committed) > records, "%s has committed %v in %s, not past %d records", group, committed, topic, records)
	})
}

// topicLog is the records of a topic, by partition and offset.
type topicLog [][]*kgo.Record

// read returns all records of a topic that is neither compacted nor trimmed.
func (o *observer) read(topic string) topicLog {
	o.t.Helper()
	ends := o.ends(topic)
	reader := o.connect(kgo.ConsumeTopics(topic))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	log := make(topicLog, len(ends))
	for partition, end := range ends {
		for int64(len(log[partition])) < end {
			fetches := reader.PollFetches(ctx)
			require.NoError(o.t, fetches.Err(), "reading %s up to %v", topic, ends)
			for record := range fetches.RecordsAll() {
				require.EqualValues(o.t, len(log[record.Partition]), record.Offset, "a gap in %s-%d", topic, record.Partition)
				log[record.Partition] = append(log[record.Partition], record)
			}
		}
	}
	return log
}

// produce stores a record once, in the background.
func (o *observer) produce(record *kgo.Record) {
	o.franz.Produce(o.t.Context(), record, func(_ *kgo.Record, err error) {
		if err != nil && o.t.Context().Err() == nil {
			o.t.Errorf("produce to %s: %v", record.Topic, err)
		}
	})
}

func (o *observer) flush() {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	require.NoError(o.t, o.franz.Flush(ctx))
}

// produceNumber is a sink for feed.
func (o *observer) produceNumber(topic string) func(int) {
	return func(n int) {
		o.produce(&kgo.Record{Topic: topic, Key: []byte(keyOf(n)), Value: []byte(strconv.Itoa(n))})
	}
}

// keys are enough to reach every partition. Number n has the key n modulo keys.
const keys = 12

func keyOf(n int) string { return fmt.Sprintf("key-%d", n%keys) }

// brisk keeps requests in flight, and leaves the processors to the programs.
const brisk = 4 * time.Millisecond

// feed hands rising numbers to a sink.
type feed struct {
	next   atomic.Int64
	cancel context.CancelFunc
	done   chan struct{}
}

func (c *cluster) feed(first int, interval time.Duration, sink func(n int)) *feed {
	ctx, cancel := context.WithCancel(c.t.Context())
	f := &feed{cancel: cancel, done: make(chan struct{})}
	f.next.Store(int64(first))
	go func() {
		defer close(f.done)
		for ; ctx.Err() == nil; time.Sleep(interval) {
			sink(int(f.next.Add(1)) - 1)
		}
	}()
	c.t.Cleanup(func() {
		// A sink may be blocked on the input of a program.
		for _, p := range c.programs {
			p.kill()
		}
		f.stop()
	})
	return f
}

// stop returns the first number that was not fed.
func (f *feed) stop() int {
	f.cancel()
	<-f.done
	return int(f.next.Load())
}

func sum(offsets []int64) (total int64) {
	for _, offset := range offsets {
		total += offset
	}
	return total
}
