package broker

import (
	"context"
	"sync"

	"github.com/echolog/echolog/codec"
)

// compactors is how many partitions are compacted at once. They share the memory for it.
const compactors = 2

// compactor gives no topic more than one of the goroutines that run it, so that
// however large a topic is, and however many partitions it has, the others go on.
type compactor struct {
	broker *Broker

	mu     sync.Mutex
	topics map[codec.TopicID]bool
}

func (b *Broker) startCompactors(ctx context.Context) {
	c := &compactor{broker: b, topics: map[codec.TopicID]bool{}}
	for range compactors {
		b.maintenance.Go(func() { every(ctx, maintenanceInterval, c.sweep) })
	}
}

func (c *compactor) sweep(ctx context.Context) {
	config := &c.broker.config
	for id, p := range c.broker.Cluster().Partitions {
		if !c.claim(id.Topic) {
			continue
		}
		err := p.Compact(ctx, int(config.Memory.CompactionBytes/compactors))
		c.release(id.Topic)
		if err != nil && ctx.Err() == nil {
			config.Logger.Warn("compaction failed, and will be tried again", "error", err)
		}
	}
}

func (c *compactor) claim(topic codec.TopicID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	free := !c.topics[topic]
	c.topics[topic] = true
	return free
}

func (c *compactor) release(topic codec.TopicID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.topics, topic)
}
