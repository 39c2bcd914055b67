package broker

import (
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// redirect is for a reader that states its rack (KIP-392). A leader elsewhere sends it to a
// follower in that rack, and a broker there that cannot serve it sends it back.
func (f *fetch) redirect(wanted *codec.FetchPartition, result *codec.Fetched) {
	b := f.broker
	switch inRack := f.request.Rack == b.config.Self.Rack; {
	case inRack && errors.Is(result.Err, errcode.NotLeader):
		// After an error some clients would ask this broker again for as long as the leader stays the same.
		if leader, _, known := b.Leader(wanted.Partition, 0); known && leader.ID != b.config.Self.ID {
			result.Err, result.ReadFrom = nil, leader.ID
		}
	case !inRack && result.Err == nil && wanted.Offset <= result.HighWatermark:
		result.ReadFrom = b.followerIn(f.request.Rack, wanted.Partition)
	}
}

// followerIn returns a sound member of the ISR, which has all that is committed, or 0.
func (b *Broker) followerIn(rack string, id codec.PartitionID) int32 {
	cluster := b.Cluster()
	state := cluster.state(id)
	if state == nil {
		return 0
	}
	var near []int32
	for _, member := range state.ISR {
		broker := cluster.Brokers[member.ID]
		if broker.Rack == rack && broker.Member == member && slices.Contains(state.Wanted(), member.ID) && !b.lessFit(member.ID) {
			near = append(near, member.ID)
		}
	}
	if len(near) == 0 {
		return 0
	}
	return near[int(id.Index)%len(near)]
}
