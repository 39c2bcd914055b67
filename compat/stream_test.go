package compat

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A streamer is a client that runs for as long as a test does things to the cluster.
// If it gives up, it aborts the test.
type streamer interface {
	// startProducer starts an idempotent producer.
	startProducer(c *cluster, topic string) producer
	// follow reads in the group of the topic's name.
	follow(c *cluster, topic string, read func(value string))
}

type producer struct {
	send func(value string)
	// finish waits until all is acknowledged.
	finish func()
}

// stream is a producer that sends rising numbers, and a consumer that notes them.
type stream struct {
	*cluster
	topic       string
	producer    producer
	stopSending func()
	sent        atomic.Int64
	read        sync.Map
}

func (c *cluster) startStream(client streamer, topic string) *stream {
	s := &stream{cluster: c, topic: topic, producer: client.startProducer(c, topic)}
	s.stopSending = c.background(func(ctx context.Context) {
		for n := 0; ctx.Err() == nil; n++ {
			s.producer.send(number(n))
			s.sent.Add(1)
			time.Sleep(5 * time.Millisecond)
		}
	})
	return s
}

func (s *stream) note(value string) { s.read.Store(value, true) }

// awaitRead waits until the consumer has all that was sent so far, and some more.
func (s *stream) awaitRead() { s.awaitReadUntil(int(s.sent.Load()) + 20) }

func (s *stream) awaitReadUntil(count int) {
	s.until(func() bool {
		return !slices.ContainsFunc(numbers(0, count), func(value string) bool {
			_, read := s.read.Load(value)
			return !read
		})
	})
}

func (s *stream) storedCount() (count int) {
	ends, err := kadm.NewClient(s.franz()).ListEndOffsets(s.ctx, s.topic)
	require.NoError(s.t, err)
	require.NoError(s.t, ends.Error())
	ends.Each(func(end kadm.ListedOffset) { count += int(end.Offset) })
	return count
}

// finish ends the producer, checks the order within each partition, and returns the stored values, sorted.
func (s *stream) finish() (stored []string) {
	s.stopSending()
	s.producer.finish()
	latest := map[int32]string{}
	for _, record := range franzPoll(s.cluster, s.franz(kgo.ConsumeTopics(s.topic)), s.storedCount()) {
		value := string(record.Value)
		require.Greater(s.t, value, latest[record.Partition], "partition %d, offset %d", record.Partition, record.Offset)
		stored, latest[record.Partition] = append(stored, value), value
	}
	slices.Sort(stored)
	return stored
}
