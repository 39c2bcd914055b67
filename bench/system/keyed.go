package system

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const pollInterval = 100 * time.Millisecond

// Retention bounds each partition of a topic.
type Retention struct{ Bytes, SegmentBytes int64 }

// KeyedTopic is a topic that is made, written and read through the Kafka protocol
// alone, so that EchoLog and Kafka get the same requests.
type KeyedTopic struct {
	Name       string
	Partitions int

	server *Server
	admin  *kadm.Client
	// wanted has each partition's broker after the last Rotate.
	wanted []int32
}

func (s *Server) newAdmin() (*kadm.Client, error) {
	// The client answers from its cache for this long.
	client, err := connectFranz(s, kgo.MetadataMinAge(pollInterval))
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(time.Minute.Milliseconds()))
	return admin, nil
}

// CreateKeyed creates a topic with the system's number of replicas, and returns once all of them are in sync.
func (s *Server) CreateKeyed(ctx context.Context, partitions int, retention Retention) (*KeyedTopic, error) {
	admin, err := s.newAdmin()
	if err != nil {
		return nil, err
	}
	err = Await(ctx, pollInterval, func() error {
		brokers, err := admin.ListBrokers(ctx)
		if err == nil && len(brokers) < s.Replicas {
			err = errors.New("not all brokers have joined")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	configs := map[string]*string{
		"min.insync.replicas": new(strconv.Itoa(min(2, s.Replicas))),
		"retention.bytes":     new(strconv.FormatInt(retention.Bytes, 10)),
		"segment.bytes":       new(strconv.FormatInt(retention.SegmentBytes, 10)),
	}
	for name, value := range s.topicConfigs {
		configs[name] = &value
	}
	topic := &KeyedTopic{Name: fmt.Sprintf("keyed-%d", time.Now().UnixNano()), Partitions: partitions, server: s, admin: admin}
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(s.Replicas), configs, topic.Name); err != nil {
		return nil, fmt.Errorf("create the topic %s: %w", topic.Name, err)
	}
	return topic, Await(ctx, pollInterval, func() error {
		_, err := topic.Stored(ctx)
		return err
	})
}

// Stored returns the sum of the partitions' end offsets. It fails if a replica is
// out of sync, since a cluster that drops one has done less work.
func (t *KeyedTopic) Stored(ctx context.Context) (records int64, err error) {
	topics, err := t.admin.ListTopics(ctx, t.Name)
	if err != nil {
		return 0, err
	}
	for _, partition := range topics[t.Name].Partitions {
		if len(partition.ISR) < t.server.Replicas {
			return 0, fmt.Errorf("partition %d has only the replicas %v in sync", partition.Partition, partition.ISR)
		}
	}
	ends, err := t.admin.ListEndOffsets(ctx, t.Name)
	if err := errors.Join(err, ends.Error()); err != nil {
		return 0, err
	}
	if len(ends[t.Name]) != t.Partitions {
		return 0, fmt.Errorf("%d of %d partitions have an end offset", len(ends[t.Name]), t.Partitions)
	}
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
	return records, nil
}

// Clear deletes every topic, and returns once the server has done the work of that.
func (s *Server) Clear(ctx context.Context) error {
	defer s.Lend(s.System)()
	admin, err := s.newAdmin()
	if err != nil {
		return err
	}
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if _, err := admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("delete the topic %s: %w", name, err)
		}
		if err := s.awaitKafkaFilesGone(ctx, name); err != nil {
			return err
		}
	}
	return s.Settle(ctx)
}
