package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/echolog/echolog/replica"
)

// compactors is how many partitions are compacted at once. They share the memory for it.
const compactors = 2

// spareCompactors stand in for those whose log hangs. They are few, since each of those keeps its memory.
const spareCompactors = 2

// compactor gives no topic more than one of the goroutines that run it, so that
// however large a topic is, and however many partitions it has, the others go on.
type compactor struct {
	broker *Broker

	mu   sync.Mutex
	busy []*replica.Partition
}

func (b *Broker) startCompactors(ctx context.Context) {
	c := &compactor{broker: b}
	for range compactors {
		b.maintenance.Go(func() { every(ctx, maintenanceInterval, c.sweep) })
	}
	for range spareCompactors {
		b.maintenance.Go(func() { every(ctx, maintenanceInterval, c.sweepIfHung) })
	}
}

func (c *compactor) sweepIfHung(ctx context.Context) {
	if c.broker.DiskHang() != nil {
		c.sweep(ctx)
	}
}

func (c *compactor) sweep(ctx context.Context) {
	config := &c.broker.config
	for _, p := range c.broker.Cluster().compacted {
		if !c.claim(p) {
			continue
		}
		err := p.Compact(ctx, int(config.Memory.CompactionBytes/compactors))
		c.release(p)
		if err != nil && ctx.Err() == nil {
			config.Logger.Warn("compaction failed, and will be tried again", "error", err)
		}
	}
}

func (c *compactor) claim(p *replica.Partition) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	working := 0
	for _, other := range c.busy {
		switch {
		case other == p:
			return false
		case hangs(other):
		case other.ID().Topic == p.ID().Topic:
			return false
		default:
			working++
		}
	}
	if working >= compactors || hangs(p) {
		return false
	}
	c.busy = append(c.busy, p)
	return true
}

func (c *compactor) release(p *replica.Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = slices.DeleteFunc(c.busy, func(other *replica.Partition) bool { return other == p })
}

func hangs(p *replica.Partition) bool {
	select {
	case <-p.Unreadable():
		return true
	default:
		return false
	}
}
