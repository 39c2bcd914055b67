package group

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/server/group/rules"
)

const (
	// warnPercent of either limit of a shard is also where the shipped alert fires.
	warnPercent  = 75
	warnInterval = time.Hour
)

// Usage is how much one partition of the offsets topic holds.
type Usage struct {
	Partition     int32
	Groups, Bytes int64
}

// Usage returns that of each partition that this broker coordinates. It never waits.
func (c *Coordinator) Usage() (usage []Usage) {
	for _, s := range c.shards.Led() {
		if m, loaded := s.Loaded(); loaded {
			usage = append(usage, Usage{Partition: s.Partition(), Groups: m.meter.groups.Load(), Bytes: m.meter.bytes.Load()})
		}
	}
	return usage
}

// A meter shows a shard's usage to other goroutines, and warns before a limit is reached.
type meter struct {
	logger        *slog.Logger
	groups, bytes atomic.Int64
	// warnedAt belongs to the shard's goroutine.
	warnedAt time.Time
}

func (m *meter) note(now time.Time, usage rules.Usage) {
	m.groups.Store(int64(usage.Groups))
	m.bytes.Store(int64(usage.Bytes))
	percent := max(100*usage.Groups/rules.MaxGroups, 100*usage.Bytes/rules.MaxShardBytes)
	if percent >= warnPercent && (m.warnedAt.IsZero() || now.Sub(m.warnedAt) >= warnInterval) {
		m.warnedAt = now
		m.logger.Warn("the room for groups and their offsets is running out, and at its end new ones are refused; delete unused groups, or set a shorter offsets-retention",
			"used_percent", percent, "groups", usage.Groups, "max_groups", rules.MaxGroups, "bytes", usage.Bytes, "max_bytes", rules.MaxShardBytes)
	}
}
