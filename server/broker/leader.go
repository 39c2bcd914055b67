package broker

import (
	"context"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

// state returns nil if there is no such partition.
func (c *Cluster) state(id codec.PartitionID) *tree.PartitionState {
	topic := c.Topic(id.Topic)
	if topic == nil || id.Index < 0 || int(id.Index) >= len(topic.Partitions) {
		return nil
	}
	return &topic.Partitions[id.Index]
}

// Leader returns a partition's live leader, as one listener reaches it. A broker
// without its lease knows none, since its view may be old. It does not block.
func (b *Broker) Leader(id codec.PartitionID, listener int) (leader codec.BrokerAddress, leaderEpoch int32, known bool) {
	cluster := b.leaders.Load()
	if state := cluster.state(id); state != nil && b.Leased() {
		if live, found := cluster.Brokers[state.Leader.ID]; found && live.Member == state.Leader {
			return b.addressOf(live, listener), state.LeaderEpoch, true
		}
	}
	return codec.BrokerAddress{ID: codec.NoBroker}, codec.NoEpoch, false
}

// AwaitPreferredLeader returns once a partition's first replica leads it. It only waits:
// a leader makes way by itself, as soon as that replica has proved steady and nothing can be lost.
func (b *Broker) AwaitPreferredLeader(ctx context.Context, id codec.PartitionID) error {
	for {
		cluster := b.Cluster()
		state := cluster.state(id)
		if state == nil || len(state.Replicas) == 0 {
			return errcode.Errorf(errcode.UnknownTopic, "the topic was deleted meanwhile")
		}
		preferred, live := cluster.Brokers[state.Replicas[0]]
		switch {
		case !live || !slices.Contains(state.ISR, preferred.Member):
			return errcode.Errorf(errcode.LeaderNotAvailable, "broker %d is not in sync; it takes the lead by itself once it is", state.Replicas[0])
		case state.Leader == preferred.Member:
			return nil
		}
		select {
		case <-cluster.Replaced:
		case <-ctx.Done():
			return errcode.Errorf(errcode.TimedOut, "broker %d has not taken the lead yet; \"echolog cluster status\" shows whether it is fit to", preferred.ID)
		}
	}
}
