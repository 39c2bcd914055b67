package group

import (
	"context"
	"time"

	"github.com/echolog/echolog/server/group/rules"
)

// Offsets are checked ten times in a retention, within these bounds.
const (
	minExpiryInterval = 100 * time.Millisecond
	maxExpiryInterval = 10 * time.Minute
	// maxExpiryLines bounds the groups that one check of one shard names in the log.
	maxExpiryLines = 20
)

// OffsetsRetention returns how long unused offsets are kept, or 0 if they never expire. Unless
// the operator says so, they expire only in a cluster that had that rule from its first day.
func (c *Coordinator) OffsetsRetention() time.Duration {
	if c.config.OffsetsRetention == 0 && c.broker.View().ExpireOffsets {
		return defaultOffsetsRetention
	}
	return max(c.config.OffsetsRetention, 0)
}

// ExpiredOffsets counts the offsets that this Coordinator has removed for their age.
func (c *Coordinator) ExpiredOffsets() int64 { return c.expiredOffsets.Load() }

func (c *Coordinator) expireRegularly(ctx context.Context) {
	interval := maxExpiryInterval
	if retention := c.config.OffsetsRetention; retention > 0 {
		interval = min(max(retention/10, minExpiryInterval), maxExpiryInterval)
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.expire(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// expire leaves what fails to its next call.
func (c *Coordinator) expire(ctx context.Context) {
	retention := c.OffsetsRetention()
	if retention == 0 {
		return
	}
	for _, s := range c.shards.Led() {
		if s.CheckReplicas() != nil {
			continue
		}
		reply, _ := send(ctx, s, rules.ExpireOffsets(retention))
		for i, expiry := range reply.Expired {
			c.expiredOffsets.Add(int64(expiry.Offsets))
			if i < maxExpiryLines {
				s.Logger.Info("committed offsets expired", "group", expiry.Group, "offsets", expiry.Offsets, "retention", retention)
			}
		}
		if unnamed := len(reply.Expired) - maxExpiryLines; unnamed > 0 {
			s.Logger.Info("committed offsets of more groups expired", "groups", unnamed, "retention", retention)
		}
	}
}
