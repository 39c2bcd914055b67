// Package group coordinates consumer groups and keeps their committed offsets,
// for both protocols. It is not a public API.
//
// A group belongs to one partition of naming.OffsetsTopic, and that partition's
// leader coordinates it. Package rules decides; this package stores what was
// decided, and answers once that is committed.
package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/server/shard"
)

const (
	// requestTimeout bounds every request but Join and Sync.
	requestTimeout = shard.RequestTimeout
	scrapeTimeout  = 250 * time.Millisecond
)

// Broker is what a Coordinator needs of its broker, and the seam for faults.
type Broker = shard.Broker

// offsetsTopic leaves its replica count to the controller. Its segments are small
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
	shards *shard.Set[*machine, rules.Reply]
	stop   context.CancelFunc
	tasks  sync.WaitGroup

	catalogs       catalogCache
	expiredOffsets atomic.Int64
}

// Start returns a Coordinator that follows b's leaderships until Close.
func Start(b Broker, config Config) *Coordinator {
	ctx, stop := context.WithCancel(context.Background())
	c := &Coordinator{broker: b, config: config.withDefaults(), stop: stop}
	c.shards = shard.Start(shard.Config{Broker: b, Topic: offsetsTopic, Subject: "group", Logger: config.Logger}, c.newMachine)
	c.tasks.Go(func() { c.sweepDeletedTopics(ctx) })
	c.tasks.Go(func() { c.expireRegularly(ctx) })
	return c
}

// Close sends waiting requests away with a retriable error, and ends all goroutines.
func (c *Coordinator) Close() {
	c.stop()
	c.shards.Close()
	c.tasks.Wait()
}

func (c *Coordinator) shardOf(ctx context.Context, group string) (*groupShard, error) {
	if err := naming.CheckGroup(group); err != nil {
		return nil, err
	}
	return c.shards.Of(ctx, shard.KeyOf(group))
}

// Find returns the coordinator of a group. The first call in a cluster's life
// creates the offsets topic.
func (c *Coordinator) Find(ctx context.Context, listener int, request codec.GroupRequest) (codec.BrokerAddress, error) {
	if err := naming.CheckGroup(request.Group); err != nil {
		return codec.BrokerAddress{}, err
	}
	return c.shards.Find(ctx, listener, shard.KeyOf(request.Group))
}
