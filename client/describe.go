package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// NoBroker stands where there is no leader or controller.
const NoBroker int32 = -1

// Topic describes a topic.
type Topic struct {
	Name string
	// ID tells the topic from every earlier and later one of the same name.
	ID string
	// Internal marks a topic that only brokers write.
	Internal bool
	// Settings are those in force, defaults included.
	Settings   map[string]string
	Partitions []Partition
}

// Partition describes one partition of a topic.
type Partition struct {
	Partition   int32
	Leader      int32
	LeaderEpoch int32
	Replicas    []int32
	ISR         []int32
	// Offline says why there is no leader.
	Offline string
	// MovingTo is set during a move, while Replicas may have both the old and the new ones.
	// Copying are the new ones that are not yet in sync.
	MovingTo, Copying []int32

	// Only DescribeTopic and DescribeTopics set the rest, which a leader alone knows. The numbers
	// are otherwise -1. Records are readable from StartOffset up to
	// HighWatermark; those from there up to EndOffset are not yet committed.
	// StableOffset is where readers of committed transactions stop: at the
	// oldest open one, and otherwise at HighWatermark.
	StartOffset   int64
	StableOffset  int64
	HighWatermark int64
	EndOffset     int64
	Bytes         int64
	Lags          []ReplicaLag
	// Warnings tell of damage that the leader has yet to mend, and of replicas that differ from it.
	Warnings []string
	// Err is why the leader did not say.
	Err error
}

// ReplicaLag is how many offsets a replica's synced end is behind the leader's end.
type ReplicaLag struct {
	Broker  int32
	Offsets int64
}

func newTopic(metadata *codec.TopicMetadata) Topic {
	topic := Topic{Name: metadata.Name, ID: metadata.ID.String(), Internal: metadata.Internal, Settings: metadata.Settings}
	for index, p := range metadata.Partitions {
		topic.Partitions = append(topic.Partitions, Partition{
			Partition: int32(index), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: slices.Clone(p.Replicas), ISR: slices.Clone(p.ISR), Offline: p.Offline,
			MovingTo: slices.Clone(p.MovingTo), Copying: slices.Clone(p.Copying),
			StartOffset: -1, StableOffset: -1, HighWatermark: -1, EndOffset: -1, Bytes: -1,
		})
	}
	return topic
}

// Topics lists every topic by name, internal ones too, without asking leaders.
func (c *Client) Topics(ctx context.Context) ([]Topic, error) {
	reply, err := c.metadata(ctx, codec.MetadataRequest{AllTopics: true})
	if err != nil {
		return nil, err
	}
	topics := make([]Topic, len(reply.Topics))
	for i := range reply.Topics {
		topics[i] = newTopic(&reply.Topics[i])
	}
	return topics, nil
}

// Topic returns one topic, or ErrUnknownTopic, without asking its leaders.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	view, err := c.lookUp(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	return newTopic(&view.TopicMetadata), nil
}

const (
	// describeTimeout is how long DescribeTopic waits for a leader's answer.
	describeTimeout = 3 * time.Second
	// newLeaderGrace lets a leader that has just been named learn of it.
	newLeaderGrace = time.Second
)

// DescribeTopic is Topic with what each leader knows. It does not wait out a
// failover: a partition whose leader is down has its Err set.
func (c *Client) DescribeTopic(ctx context.Context, name string) (Topic, error) {
	var pause backoff
	for began := time.Now(); ; {
		view, err := c.lookUp(ctx, name)
		if err != nil {
			return Topic{}, err
		}
		topic := c.describe(ctx, view)[0]
		if time.Since(began) > newLeaderGrace || !slices.ContainsFunc(topic.Partitions, leaderIsNew) {
			return topic, ctx.Err()
		}
		if err := pause.wait(ctx); err != nil {
			return Topic{}, err
		}
	}
}

func leaderIsNew(p Partition) bool {
	return p.Offline == "" && errors.As(p.Err, new(errcode.Code))
}

// DescribeTopics is DescribeTopic for every topic. Each leader gets one request
// for each 4,096 partitions that it leads, whatever their topics.
func (c *Client) DescribeTopics(ctx context.Context) ([]Topic, error) {
	return c.describeTopics(ctx, codec.MetadataRequest{AllTopics: true})
}

// describeTopics leaves out the topics that are missing, or hidden from the caller.
func (c *Client) describeTopics(ctx context.Context, request codec.MetadataRequest) ([]Topic, error) {
	asked := time.Now()
	reply, err := c.metadata(ctx, request)
	if err != nil {
		return nil, err
	}
	addresses := addressesOf(reply.Brokers)
	var views []*topicView
	for _, topic := range reply.Topics {
		if topic.Err == nil {
			views = append(views, newTopicView(topic, addresses, asked))
		}
	}
	return c.describe(ctx, views...), ctx.Err()
}

// ledPartition is a partition whose leader is to fill it in.
type ledPartition struct {
	id codec.PartitionID
	*Partition
}

func (c *Client) describe(ctx context.Context, views ...*topicView) []Topic {
	topics := make([]Topic, len(views))
	led := map[string][]ledPartition{}
	for i, view := range views {
		topics[i] = newTopic(&view.TopicMetadata)
		for index := range topics[i].Partitions {
			partition := &topics[i].Partitions[index]
			to, err := view.leader(int32(index))
			if err != nil {
				partition.Err = err
				continue
			}
			led[to.address] = append(led[to.address], ledPartition{to.id, partition})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for address, all := range led {
		for partitions := range slices.Chunk(all, maxItemsPerCall) {
			asking.Go(func() { c.askStatus(ctx, address, partitions) })
		}
	}
	asking.Wait()
	return topics
}

func (c *Client) askStatus(ctx context.Context, address string, partitions []ledPartition) {
	ids := make([]codec.PartitionID, len(partitions))
	for i, partition := range partitions {
		ids[i] = partition.id
	}
	reply, err := call[codec.PartitionStatusReply](ctx, c, address, codec.TypePartitionStatus, codec.PartitionStatusRequest{Partitions: ids})
	if errors.Is(err, context.DeadlineExceeded) {
		err = unanswered(err)
	} else if err == nil && len(reply.Partitions) != len(ids) {
		err = errMiscount(len(ids), len(reply.Partitions))
	}
	for i, partition := range partitions {
		if partition.Err = err; err == nil {
			partition.setStatus(&reply.Partitions[i])
		}
	}
}

func (p *Partition) setStatus(status *codec.PartitionStatus) {
	if p.Err = status.Err.Err(); p.Err != nil {
		return
	}
	p.StartOffset, p.HighWatermark, p.EndOffset, p.Bytes = status.StartOffset, status.HighWatermark, status.EndOffset, status.Bytes
	p.Warnings = status.Warnings
	// The first release states no stable offset.
	if p.StableOffset = status.HighWatermark; status.OpenTransactions > 0 {
		p.StableOffset = status.StableOffset
	}
	for _, lag := range status.Lags {
		p.Lags = append(p.Lags, ReplicaLag(lag))
	}
}
