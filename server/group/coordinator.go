// Package group coordinates consumer groups and keeps their committed offsets,
// for both protocols. It is not a public API.
//
// A group belongs to one partition of naming.OffsetsTopic, and that partition's
// leader coordinates it. Package rules decides; this package stores what was
// decided, and answers once that is committed.
package group

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// Broker is what a Coordinator needs of its broker, and the seam for faults.
type Broker interface {
	View() *zkmeta.View
	ViewChanged() <-chan struct{}
	SyncView(context.Context) error
	Metadata(ctx context.Context, listener int, request codec.MetadataRequest) codec.MetadataReply
	CreateTopic(context.Context, codec.CreateTopicRequest) (codec.TopicMetadata, error)
	PartitionStatus(codec.PartitionID) codec.PartitionStatus
	Fetch(context.Context, codec.FetchRequest) (partitions []codec.Fetched, release func())
	Produce(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger)
}

// offsetsTopic has the cluster's default replica count. Its segments are small
// because the newest is never compacted, and a coordinator reads all of it.
var offsetsTopic = codec.CreateTopicRequest{
	Name:       naming.OffsetsTopic,
	Partitions: 6,
	Settings: map[string]string{
		settings.Cleanup:       "compact",
		settings.SegmentBytes:  "1MiB",
		settings.TombstoneTime: "10m",
		settings.MaxBatchBytes: "32MiB",
	},
}

// Coordinator serves the groups of the partitions that its broker leads. Its
// methods may be called from any goroutine, and keep their requests' slices.
type Coordinator struct {
	broker Broker
	config Config
	stop   context.CancelFunc
	closed <-chan struct{}
	tasks  sync.WaitGroup

	// placement is replaced whole, by follow alone.
	placement atomic.Pointer[placement]
	// creating admits one attempt at a time to create the offsets topic.
	creating       chan struct{}
	catalogs       catalogCache
	expiredOffsets atomic.Int64
}

// placement is the shards of one view, by partition; nil where another broker leads.
type placement struct {
	topic  *zkmeta.Topic
	shards []*shard
	// replaced is closed when a newer placement is in force.
	replaced chan struct{}
}

// Start returns a Coordinator that follows b's leaderships until Close.
func Start(b Broker, config Config) *Coordinator {
	ctx, stop := context.WithCancel(context.Background())
	c := &Coordinator{broker: b, config: config.withDefaults(), stop: stop, closed: ctx.Done(), creating: make(chan struct{}, 1)}
	c.placement.Store(&placement{replaced: make(chan struct{})})
	c.tasks.Go(func() { c.follow(ctx) })
	c.tasks.Go(func() { c.sweepDeletedTopics(ctx) })
	c.tasks.Go(func() { c.expireRegularly(ctx) })
	return c
}

// Close sends waiting requests away with a retriable error, and ends all goroutines.
func (c *Coordinator) Close() {
	c.stop()
	c.tasks.Wait()
}

func (c *Coordinator) follow(ctx context.Context) {
	for {
		changed := c.broker.ViewChanged()
		c.place(ctx, c.broker.View())
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// place runs one shard for each leader epoch that this broker has in view.
func (c *Coordinator) place(ctx context.Context, view *zkmeta.View) {
	former := c.placement.Load()
	next := &placement{topic: view.Topics[naming.OffsetsTopic], replaced: make(chan struct{})}
	if next.topic != nil {
		next.shards = make([]*shard, len(next.topic.Partitions))
	}
	for i := range next.shards {
		state := next.topic.Partitions[i]
		if state.Leader != view.Self {
			continue
		}
		id := codec.PartitionID{Topic: next.topic.ID, Index: int32(i)}
		if s := former.shard(i); s != nil && s.log.id == id && s.log.leaderEpoch == state.LeaderEpoch {
			next.shards[i] = s
			continue
		}
		s := newShard(ctx, offsetsLog{broker: c.broker, id: id, leaderEpoch: state.LeaderEpoch}, c.config, &c.catalogs)
		c.tasks.Go(s.run)
		next.shards[i] = s
	}
	c.placement.Store(next)
	close(former.replaced)
	for i, s := range former.shards {
		if s != nil && s != next.shard(i) {
			s.stop()
		}
	}
}

func (p *placement) shard(partition int) *shard {
	if partition >= len(p.shards) {
		return nil
	}
	return p.shards[partition]
}

// current returns a placement that is as new as the broker's view, so that a
// client which was just sent here is not sent away again.
func (c *Coordinator) current(ctx context.Context) (*placement, error) {
	for {
		p := c.placement.Load()
		if p.topic == c.broker.View().Topics[naming.OffsetsTopic] {
			return p, nil
		}
		select {
		case <-p.replaced:
		case <-c.closed:
			return nil, errMoved
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Coordinator) shardOf(ctx context.Context, group string) (*shard, error) {
	if err := naming.CheckGroup(group); err != nil {
		return nil, err
	}
	p, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	if p.topic != nil {
		if s := p.shards[partitionOf(group, len(p.shards))]; s != nil {
			return s, nil
		}
	}
	return nil, errMoved
}

// partitionOf is part of the stored format: a group's records are found by it.
func partitionOf(group string, partitions int) int {
	return int(crc32.ChecksumIEEE([]byte(group)) % uint32(partitions))
}

// Find returns the coordinator of a group. The first call in a cluster's life
// creates the offsets topic.
func (c *Coordinator) Find(ctx context.Context, listener int, request codec.GroupRequest) (codec.BrokerAddress, error) {
	if err := naming.CheckGroup(request.Group); err != nil {
		return codec.BrokerAddress{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.createOffsetsTopic(ctx); err != nil {
		return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "topic %s cannot be created yet: %v", naming.OffsetsTopic, err)
	}
	metadata := c.broker.Metadata(ctx, listener, codec.MetadataRequest{Topics: []string{naming.OffsetsTopic}})
	topic := metadata.Topics[0]
	if topic.Err != nil {
		return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "topic %s: %v", naming.OffsetsTopic, topic.Err)
	}
	index := partitionOf(request.Group, len(topic.Partitions))
	for _, broker := range metadata.Brokers {
		if broker.ID == topic.Partitions[index].Leader {
			return broker, nil
		}
	}
	return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable,
		"partition %d of %s has no leader (%s)", index, naming.OffsetsTopic, cmp.Or(topic.Partitions[index].Offline, "one is being elected"))
}

func (c *Coordinator) createOffsetsTopic(ctx context.Context) error {
	exists := func() bool { return c.broker.View().Topics[naming.OffsetsTopic] != nil }
	if exists() {
		return nil
	}
	select {
	case c.creating <- struct{}{}:
		defer func() { <-c.creating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if exists() {
		return nil
	}
	if _, err := c.broker.CreateTopic(ctx, offsetsTopic); !errors.Is(err, errcode.TopicExists) {
		return err
	}
	return nil
}
