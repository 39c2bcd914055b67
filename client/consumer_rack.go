package client

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// leaderTime is how long a partition is read from its leader after a follower has failed it.
const leaderTime = 5 * time.Second

// nearest turns a partition's leader into the replica to read from, given the racks of the live brokers.
//
// A follower may not yet know of the latest commit. So the leader is asked for the bounds
// first, and a caller that stops at the end misses nothing that was committed before it began.
func (k *Consumer) nearest(p *consumedPartition, from leader, view *topicView, racks map[int32]string, now time.Time) wanted {
	partition, rack := &view.Partitions[p.Partition], k.config.Rack
	// A leader that states no rack may run the first release, which knows nothing of this.
	if rack == "" || racks[partition.Leader] == rack || racks[partition.Leader] == "" || now.Before(p.leaderUntil) {
		return wanted{partition: p, from: from}
	}
	near := slices.DeleteFunc(slices.Clone(partition.ISR), func(id int32) bool { return racks[id] != rack || view.addresses[id] == "" })
	switch {
	case len(near) == 0:
		return wanted{partition: p, from: from}
	case p.highWatermark == codec.NoOffset:
		return wanted{partition: p, from: from, source: leadersBounds}
	}
	from.address = view.addresses[near[int(p.Partition)%len(near)]]
	return wanted{partition: p, from: from, source: followersRecords}
}

// source is what a fetch asks of whom.
type source int8

const (
	leadersRecords source = iota
	leadersBounds
	followersRecords
)

// racks is nil for a consumer that states none.
func (k *Consumer) racks() map[int32]string {
	if k.config.Rack == "" {
		return nil
	}
	d := &k.client.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	racks := make(map[int32]string, len(d.brokers))
	for _, broker := range d.brokers {
		racks[broker.ID] = broker.Rack
	}
	return racks
}
