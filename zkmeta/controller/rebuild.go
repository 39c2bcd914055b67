package controller

import (
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

const rebuildReason = "the metadata is being rebuilt from the brokers' disks"

func (e InventoryFound) applyTo(c *Controller) {
	if c.inventories[e.Path] {
		return
	}
	c.inventories[e.Path] = true
	for _, stored := range e.Inventory.Partitions {
		c.register(stored)
	}
	c.writes.inventories = append(c.writes.inventories, e.Path)
}

// register adds what a log's identity tells, and overrules nothing decided
// since. The cluster's limits do not apply: these logs exist already.
func (c *Controller) register(stored tree.StoredPartition) {
	id := stored.Partition
	if !plausible(stored) {
		c.notice("partition %d of topic %s has an impossible identity on disk, and stays there unregistered", id.Index, id.Topic)
		return
	}
	t := c.topics[id.Topic]
	if t == nil {
		t = c.addTopic(tree.TopicRecord{ID: id.Topic, Name: c.freeName(stored), Settings: stored.Settings})
		c.notice("topic %q is registered again from a broker's disk", t.record.Name)
	}
	if t.record.Deleted() {
		// It may have been deleted before any disk had told of these replicas.
		holders := slices.Concat(t.record.RemoveFrom, stored.Replicas)
		if stored.Placement != nil && plausibleReplicas(stored.Placement.Replicas) {
			holders = append(holders, stored.Placement.Replicas...)
		}
		t.record.RemoveFrom = slices.Compact(slices.Sorted(slices.Values(holders)))
		c.writes.touchTopic(t)
		return
	}
	for int32(len(t.partitions)) < max(stored.Partitions, id.Index+1) {
		c.openElection(c.growTopic(t, tree.PartitionState{
			Leader: codec.NoMember, LeaderEpoch: codec.NoEpoch, Elected: emptyLog, Offline: rebuildReason,
		}))
	}
	p := t.partitions[id.Index]
	if !tree.Rebuilding(p.state) {
		return
	}
	if merged := settings.KeepingMost(t.record.Settings, stored.Settings); merged != t.record.Settings {
		t.record.Settings = merged
		c.writes.touchTopic(t)
	}
	if !c.adoptPlacement(p, stored.Placement) && len(p.state.Replicas) == 0 {
		c.assignRebuilt(p, slices.Clone(stored.Replicas))
	}
	if p.state.Generation > 0 {
		c.noteFormer(p, stored.Replicas)
	}
}

func (c *Controller) assignRebuilt(p *partition, replicas []int32) {
	p.state.Replicas = replicas
	c.revokeLeader(p, rebuildReason)
}

func plausible(stored tree.StoredPartition) bool {
	return naming.CheckTopic(stored.Topic) == nil &&
		stored.Partition.Index >= 0 && stored.Partition.Index < tree.MaxTopicPartitions && stored.Partitions <= tree.MaxTopicPartitions &&
		plausibleReplicas(stored.Replicas)
}

// freeName keeps both of two topics with one name, as when a broker was down
// while the first was deleted. No disk says which is the later.
func (c *Controller) freeName(stored tree.StoredPartition) string {
	if c.names[stored.Topic] == nil {
		return stored.Topic
	}
	name := fmt.Sprintf("%.200s.%s", stored.Topic, stored.Partition.Topic)
	c.notice("two topics on the brokers' disks are named %q; the one found later is kept as %q", stored.Topic, name)
	return name
}
