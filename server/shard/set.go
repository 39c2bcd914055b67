// Package shard runs a coordinator's rules over a compacted internal topic. Groups
// and transactions both use it. It is not a public API.
//
// The leader of each partition loads it into a Machine, and feeds that one request at
// a time. The Machine changes at once, and gives its records and replies to an Outbox,
// which sends a reply only when the records before it are committed. A write that
// fails may yet commit, so after a failure the Machine is dropped and loaded anew.
package shard

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// Broker is what a Set needs of its broker, and the seam for faults.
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

// Machine is the state of one partition. One goroutine calls it.
type Machine interface {
	// Restore applies the next record of the log, and keeps no view of it.
	Restore(record Record, storedAt time.Time) error
	// Resume follows the last Restore.
	Resume()
	// Tick is due at WakeAt, unless that is zero.
	Tick()
	WakeAt() time.Time
}

// Config describes a Set.
type Config struct {
	Broker Broker
	Topic  codec.CreateTopicRequest
	// Subject is what messages call the thing that is coordinated, such as "group".
	Subject string
	Logger  *slog.Logger
}

// topicIn returns nil also while a topic of that name is a user's.
func (c *Config) topicIn(view *zkmeta.View) *zkmeta.Topic {
	if !naming.IsInternalAt(view.FeatureLevel, c.Topic.Name) {
		return nil
	}
	return view.Topics[c.Topic.Name]
}

func (c *Config) errMoved() error {
	return errcode.Errorf(errcode.NotCoordinator, "this broker does not coordinate the %s now; find its coordinator again", c.Subject)
}

// Set is the shards of the partitions that its broker leads. Its methods are for any goroutine.
type Set[M Machine, Reply any] struct {
	config     Config
	newMachine func(*Outbox[Reply]) M
	stop       context.CancelFunc
	closed     <-chan struct{}
	tasks      sync.WaitGroup

	// placement is replaced whole, by follow alone.
	placement atomic.Pointer[placement[M, Reply]]
	// creating admits one attempt at a time to create the topic.
	creating chan struct{}
}

// placement is the shards of one view, by partition; nil where another broker leads.
type placement[M Machine, Reply any] struct {
	topic  *zkmeta.Topic
	shards []*Shard[M, Reply]
	// replaced is closed when a newer placement is in force.
	replaced chan struct{}
}

// Start returns a Set that follows the broker's leaderships until Close.
func Start[M Machine, Reply any](config Config, newMachine func(*Outbox[Reply]) M) *Set[M, Reply] {
	ctx, stop := context.WithCancel(context.Background())
	c := &Set[M, Reply]{config: config, newMachine: newMachine, stop: stop, closed: ctx.Done(), creating: make(chan struct{}, 1)}
	c.placement.Store(&placement[M, Reply]{replaced: make(chan struct{})})
	c.tasks.Go(func() { c.follow(ctx) })
	return c
}

// Close sends waiting requests away with a retriable error, and ends all goroutines.
func (c *Set[M, Reply]) Close() {
	c.stop()
	c.tasks.Wait()
}

func (c *Set[M, Reply]) follow(ctx context.Context) {
	for {
		changed := c.config.Broker.ViewChanged()
		c.place(ctx, c.config.Broker.View())
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// place runs one shard for each leader epoch that this broker has in view.
func (c *Set[M, Reply]) place(ctx context.Context, view *zkmeta.View) {
	former := c.placement.Load()
	next := &placement[M, Reply]{topic: c.config.topicIn(view), replaced: make(chan struct{})}
	if next.topic != nil {
		next.shards = make([]*Shard[M, Reply], len(next.topic.Partitions))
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
		s := newShard(ctx, partitionLog{Config: &c.config, id: id, leaderEpoch: state.LeaderEpoch}, c.newMachine)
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

func (p *placement[M, Reply]) shard(partition int) *Shard[M, Reply] {
	if partition >= len(p.shards) {
		return nil
	}
	return p.shards[partition]
}

// current returns a placement that is as new as the broker's view, so that a
// client which was just sent here is not sent away again.
func (c *Set[M, Reply]) current(ctx context.Context) (*placement[M, Reply], error) {
	for {
		p := c.placement.Load()
		if p.topic == c.config.topicIn(c.config.Broker.View()) {
			return p, nil
		}
		select {
		case <-p.replaced:
		case <-c.closed:
			return nil, c.config.errMoved()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Led returns the shards that run here. It never waits.
func (c *Set[M, Reply]) Led() []*Shard[M, Reply] { return c.placement.Load().led() }

// Current is Led as of the broker's latest view.
func (c *Set[M, Reply]) Current(ctx context.Context) ([]*Shard[M, Reply], error) {
	p, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return p.led(), nil
}

func (p *placement[M, Reply]) led() []*Shard[M, Reply] {
	return slices.DeleteFunc(slices.Clone(p.shards), func(s *Shard[M, Reply]) bool { return s == nil })
}

// Of returns the shard that has a key, if it runs here.
func (c *Set[M, Reply]) Of(ctx context.Context, key Key) (*Shard[M, Reply], error) {
	p, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	if p.topic != nil {
		if s := p.shards[key.Partition(len(p.shards))]; s != nil {
			return s, nil
		}
	}
	return nil, c.config.errMoved()
}
