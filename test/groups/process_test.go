package groups

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
)

const results = "results"

func TestProcessIsExactThroughTheDeathsOfCoordinatorsAndLeaders(t *testing.T) {
	s := newStory(t)
	_, err := s.client.CreateTopic(s.ctx, client.TopicSpec{Name: results, Partitions: partitions})
	require.NoError(t, err)
	stopProducing := s.produce()
	stops := []func() error{s.startProcess(), s.startProcess()}
	s.awaitFlow(2)

	for _, victim := range []func() int32{s.transactionCoordinator, s.coordinator, s.leaderOfResults} {
		broker := s.cluster.Broker(victim())
		broker.Kill()
		s.awaitFlow(2)
		require.NoError(t, broker.Start(s.ctx))
		require.Eventually(t, func() bool {
			cluster, err := s.client.Cluster(s.ctx)
			return err == nil && cluster.Healthy()
		}, testTimeout, 50*time.Millisecond)
	}

	stopProducing()
	final := s.await(func(g client.Group) bool { return all(g, func(p client.GroupPartition) bool { return p.Lag == 0 }) })
	for _, stop := range stops {
		require.ErrorIs(t, stop(), context.Canceled)
	}
	for i, values := range s.readResults() {
		require.Len(t, values, int(final.Partitions[i].HighWatermark), "partition %d", i)
		for offset, value := range values {
			require.Equal(t, strconv.Itoa(offset), value, "partition %d", i)
		}
	}
}

// startProcess copies each record to the next partition, whose leader is another broker.
func (s *story) startProcess() (stop func() error) {
	ctx, cancel := context.WithCancel(s.ctx)
	config := client.ProcessConfig{Input: client.GroupConfig{Group: group, Topics: []string{topic}}}
	stopped := make(chan error, 1)
	go func() {
		err := s.client.Process(ctx, config, func(ctx context.Context, record *client.Record, out client.Output) error {
			return out.SendTo(ctx, results, (record.Partition+1)%partitions, record)
		})
		if !errors.Is(err, context.Canceled) {
			s.t.Errorf("Process stopped: %v", err)
		}
		stopped <- err
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-stopped
	})
	s.t.Cleanup(func() { _ = stop() })
	return stop
}

// transactionCoordinator leads the partition of transactional ids that has the most writes.
func (s *story) transactionCoordinator() int32 {
	states, err := s.client.DescribeTopic(s.ctx, naming.TransactionsTopic)
	require.NoError(s.t, err)
	busiest := slices.MaxFunc(states.Partitions, func(a, b client.Partition) int { return int(a.EndOffset - b.EndOffset) })
	require.Positive(s.t, busiest.EndOffset)
	return busiest.Leader
}

func (s *story) leaderOfResults() int32 {
	described, err := s.client.Topic(s.ctx, results)
	require.NoError(s.t, err)
	return described.Partitions[0].Leader
}

// readResults reads each partition to its high watermark, which no open transaction may hide.
func (s *story) readResults() (values [partitions][]string) {
	ends, err := s.client.TopicOffsets(s.ctx, results, client.End().Uncommitted())
	require.NoError(s.t, err)
	consumer, err := s.client.NewConsumer(client.ConsumerConfig{})
	require.NoError(s.t, err)
	defer consumer.Close()
	require.NoError(s.t, consumer.Subscribe(s.ctx, results, client.Start()))
	for partition, end := range ends {
		for consumer.Assignment()[client.TopicPartition{Topic: results, Partition: int32(partition)}].Offset < end {
			records, err := consumer.Poll(s.ctx, 0)
			require.NoError(s.t, err)
			for _, record := range records {
				values[record.Partition] = append(values[record.Partition], string(record.Value))
			}
		}
	}
	return values
}
