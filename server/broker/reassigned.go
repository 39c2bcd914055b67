package broker

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// removeReassignedLogs removes the logs that "topic recover" gave to other brokers during a
// rebuild, while this one was away. A log that the view merely does not assign here stays:
// without the operator's word, it may be the only copy of acknowledged records.
func (b *Broker) removeReassignedLogs(ctx context.Context) {
	removed := map[codec.PartitionID]bool{}
	for ctx.Err() == nil {
		cluster := b.Cluster()
		var retry <-chan time.Time
		for id, topic := range cluster.reassignedAway {
			if removed[id] {
				continue
			}
			if !b.writers.awaitClosed(ctx, func(open codec.PartitionID) bool { return open == id }) {
				retry = time.After(maintenanceInterval)
				continue
			}
			found, err := b.config.Dir.RemoveLog(id)
			if removed[id] = err == nil; err != nil {
				retry = time.After(maintenanceInterval)
				b.config.Logger.Warn("removing a log that topic recover gave up failed, and will be tried again", "topic", topic, "partition", id.Index, "error", err)
			} else if found {
				b.config.Logger.Warn("removed a log that topic recover gave up", "topic", topic, "partition", id.Index)
			}
		}
		select {
		case <-cluster.Replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// reassignedAway yields the reassigned partitions that have no replica here, with their topics' names.
func (c *Cluster) reassignedAway(yield func(codec.PartitionID, string) bool) {
	for name, topic := range c.Topics {
		for _, index := range topic.Reassigned {
			away := checkIndex(topic, index) == nil && !slices.Contains(topic.Partitions[index].Replicas, c.Self.ID)
			if away && !yield(codec.PartitionID{Topic: topic.ID, Index: index}, name) {
				return
			}
		}
	}
}
