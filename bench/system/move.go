package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// movePollInterval is how late the end of a move may be seen.
const movePollInterval = 20 * time.Millisecond

var (
	// Kafka3Moving is Kafka3, set up to copy logs as fast as it can. It has no throttle.
	Kafka3Moving = System{Name: "kafka-x3-tuned", Durability: "written, not synced", Peer: true, NeedsWarmup: true, Replicas: 3, start: startMovingKafka, driver: franz{}}
	// Kafka3MovingSync is the same nodes, with topics that sync each write.
	Kafka3MovingSync = syncing(Kafka3Moving, "synced")
)

func startMovingKafka(ctx context.Context, server *Server, options Options) error {
	return server.startKafkaWith(ctx, options, slices.Concat(kafkaProperties, []string{
		"num.replica.fetchers=2", "replica.fetch.max.bytes=4194304", "replica.fetch.response.max.bytes=16777216",
		// A new follower's first fetch may come before its leader knows of it. By default that costs a second.
		"replica.fetch.backoff.ms=10",
	}))
}

// Rotate moves each partition, which has one replica, to the next broker, with no limit on the rate.
// It returns once the server lists no move.
func (t *KeyedTopic) Rotate(ctx context.Context, unpace func() error) error {
	before, err := t.replicas(ctx)
	if err != nil {
		return err
	}
	var request kadm.AlterPartitionAssignmentsReq
	var asked kadm.TopicsSet
	wanted := make([]int32, len(before))
	for partition, broker := range before {
		wanted[partition] = broker%int32(len(t.server.Addrs)) + 1
		request.Assign(t.Name, int32(partition), wanted[partition:partition+1])
		asked.Add(t.Name, int32(partition))
	}
	started, err := t.admin.AlterPartitionAssignments(ctx, request)
	if err := errors.Join(err, started.Error(), unpace()); err != nil {
		return fmt.Errorf("move the topic %s: %w", t.Name, err)
	}
	t.wanted = wanted
	return Await(ctx, movePollInterval, func() error {
		moving, err := t.admin.ListPartitionReassignments(ctx, asked)
		if err == nil && len(moving[t.Name]) > 0 {
			err = fmt.Errorf("%d partitions are still moving", len(moving[t.Name]))
		}
		return err
	})
}

// AwaitRotated waits until the metadata shows the last Rotate, and fails if it never does.
func (t *KeyedTopic) AwaitRotated(ctx context.Context) error {
	return Await(ctx, pollInterval, func() error {
		now, err := t.replicas(ctx)
		if err == nil && !slices.Equal(now, t.wanted) {
			err = fmt.Errorf("the partitions are on the brokers %v, and not %v", now, t.wanted)
		}
		return err
	})
}

func (t *KeyedTopic) replicas(ctx context.Context) ([]int32, error) {
	topics, err := t.admin.ListTopics(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	var brokers []int32
	for _, partition := range topics[t.Name].Partitions.Sorted() {
		brokers = append(brokers, partition.Replicas...)
	}
	return brokers, nil
}

// Unpacer returns what lifts the pace of the moves under way. Kafka's have none, and its protocol cannot ask for that.
func (s *Server) Unpacer(ctx context.Context) (func() error, error) {
	if s.Cluster == nil {
		return func() error { return nil }, nil
	}
	admin, err := s.Dial(ctx)
	return func() error {
		_, err := admin.PaceMoves(ctx, client.Unpaced)
		return err
	}, err
}

// AddBroker starts one more broker of EchoLog's cluster, which lasts until Close.
func (s *Server) AddBroker(ctx context.Context) error {
	broker, err := harness.StartBroker(ctx, s.Cluster.BrokerOptions(int32(len(s.Brokers)+1)))
	if err != nil {
		return err
	}
	s.OnClose(func() { _ = broker.Close() }) // It has no directory of its own to remove.
	s.Brokers = append(slices.Clip(s.Brokers), broker)
	return nil
}
