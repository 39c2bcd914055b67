//go:build overload

package overload

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

var soakTime = flag.Duration("soak", time.Minute, "how long TestSoak lasts")

const soakSamples = 30

// gauges are what must stay flat: each may grow by a tenth, and by its slack.
var gauges = []struct {
	name, metric string
	unit, slack  int
}{
	{"goroutines", goroutines, 1, 15},
	{"descriptors", descriptors, 1, 15},
	{"heap KiB", "go_memstats_next_gc_bytes", 1 << 10, 4 << 10}, // Twice the live heap, without the garbage.
	{"resident KiB", "process_resident_memory_bytes", 1 << 10, 8 << 10},
}

// soak is a steady, light mix of all that clients do.
type soak struct {
	cluster *harness.Cluster
	client  *client.Client
	workers sync.WaitGroup
	t       *testing.T
}

func TestSoak(t *testing.T) {
	s := &soak{t: t, cluster: harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: 15 * time.Second, ReplicaLag: 15 * time.Second})}
	var err error
	s.client, err = client.Dial(t.Context(), client.Config{Brokers: s.cluster.Addrs()})
	require.NoError(t, err)
	defer s.client.Close()
	_, err = s.client.CreateTopic(t.Context(), client.TopicSpec{Name: "steady", Partitions: 6, Settings: map[string]string{
		"segment-bytes": "128KiB", "retention-bytes": "512KiB",
	}})
	require.NoError(t, err)
	producer, err := s.client.NewProducer(t.Context(), "steady", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()

	ctx, cancel := context.WithCancel(t.Context())
	defer s.workers.Wait()
	defer cancel()
	s.every(ctx, 100*time.Millisecond, "produce", func(ctx context.Context, turn int) error { return produce(ctx, producer, turn) })
	s.every(ctx, time.Second, "long member", func(ctx context.Context, _ int) error { return s.takePart(ctx, 9*time.Second) })
	s.every(ctx, time.Second, "short member", func(ctx context.Context, _ int) error { return s.takePart(ctx, 2*time.Second) })
	s.every(ctx, 2*time.Second, "passing topic", s.passTopic)
	s.every(ctx, 200*time.Millisecond, "dropped connection", s.dropConnection)

	history := s.sample()
	cancel()
	s.workers.Wait()
	starts, err := s.client.TopicOffsets(t.Context(), "steady", client.Start())
	require.NoError(t, err)
	assert.NotContains(t, starts, int64(0), "retention never ran")
	for _, name := range slices.Sorted(maps.Keys(history)) {
		history[name].requireFlat(t, name)
	}
}

// every repeats work, with a rest in between, until ctx ends. No turn may fail.
func (s *soak) every(ctx context.Context, rest time.Duration, name string, work func(ctx context.Context, turn int) error) {
	s.workers.Go(func() {
		turn := 0
		for ; pause(ctx, rest); turn++ {
			if err := work(ctx, turn); err != nil && ctx.Err() == nil {
				s.t.Errorf("%s, turn %d: %v", name, turn, err)
				return
			}
		}
		s.t.Logf("%s: %d turns", name, turn)
	})
}

func produce(ctx context.Context, producer *client.Producer, turn int) error {
	for range 20 {
		if err := producer.SendTo(ctx, int32(turn)%producer.Partitions(), &client.Record{Value: make([]byte, 1<<10)}, nil); err != nil {
			return err
		}
	}
	return producer.Flush(ctx)
}

// takePart connects, joins the group, consumes for a while, and leaves.
func (s *soak) takePart(ctx context.Context, stay time.Duration) error {
	c, err := client.Dial(ctx, client.Config{Brokers: s.cluster.Addrs()})
	if err != nil {
		return err
	}
	defer c.Close()
	member, err := c.NewGroupConsumer(ctx, client.GroupConfig{
		Group: "soak", Topics: []string{"steady"}, Start: client.End(), ConsumerConfig: client.ConsumerConfig{OutOfRange: client.OutOfRangeNearest},
	})
	if err != nil {
		return err
	}
	staying, cancel := context.WithTimeout(ctx, stay)
	defer cancel()
	for err == nil {
		_, err = member.Poll(staying, 1000)
	}
	if staying.Err() != nil {
		err = nil
	}
	if left := member.Close(ctx); !errors.Is(left, client.ErrPartitionsLost) {
		err = errors.Join(err, left)
	}
	return err
}

// passTopic creates a topic of a new name, writes to it and deletes it.
func (s *soak) passTopic(ctx context.Context, turn int) error {
	name := fmt.Sprintf("passing-%d", turn)
	if _, err := s.client.CreateTopic(ctx, client.TopicSpec{Name: name, Partitions: 2}); err != nil {
		return err
	}
	producer, err := s.client.NewProducer(ctx, name, client.ProducerConfig{Compression: client.CompressionZstd})
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := produce(ctx, producer, turn); err != nil {
		return err
	}
	return s.client.DeleteTopic(ctx, name)
}

// dropConnection is a Kafka client that produces, and goes away in mid-request.
func (s *soak) dropConnection(ctx context.Context, turn int) error {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.cluster.Addrs()[turn%len(s.cluster.Brokers)])
	if err != nil {
		return err
	}
	defer socket.Close()
	steady := topic{name: "steady", partitions: 2}
	fetch := steady.kafkaFetch(2)
	_, err = socket.Write(slices.Concat(steady.kafkaProduce(codec.AcksAll, batchOf(100, codec.CompressionLZ4)), fetch, fetch[:len(fetch)/2]))
	return err
}

// series is the samples of one gauge of one broker.
type series struct {
	values []int
	slack  int
}

func (s *soak) sample() map[string]series {
	history := make(map[string]series)
	for n := 1; n <= soakSamples && !s.t.Failed(); n++ {
		time.Sleep(*soakTime / soakSamples)
		for _, b := range s.cluster.Brokers {
			text, err := b.Metrics(s.t.Context())
			require.NoError(s.t, err)
			line := fmt.Sprintf("%8v broker %d", (*soakTime * time.Duration(n) / soakSamples).Round(time.Second), b.ID())
			for _, gauge := range gauges {
				name, value := fmt.Sprintf("broker %d %s", b.ID(), gauge.name), metrics(text).peak(gauge.metric)/gauge.unit
				require.Positive(s.t, value, name)
				history[name] = series{append(history[name].values, value), gauge.slack}
				line += fmt.Sprintf("  %s %6d", gauge.name, value)
			}
			s.t.Log(line)
		}
	}
	require.False(s.t, s.t.Failed(), "the load failed")
	return history
}

// requireFlat compares the medians of the second and the last third. The first warms up.
func (s series) requireFlat(t *testing.T, name string) {
	third := len(s.values) / 3
	median := func(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }
	earlier, later := median(s.values[third:2*third]), median(s.values[2*third:])
	t.Logf("%s: %d, then %d", name, earlier, later)
	assert.LessOrEqual(t, later, earlier+earlier/10+s.slack, "%s grows", name)
}
