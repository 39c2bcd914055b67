package tree

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// PartitionState is what the controller has decided about a partition.
type PartitionState struct {
	// Replicas are broker ids; the first is the preferred leader.
	Replicas    []int32      `json:"replicas"`
	Leader      codec.Member `json:"leader"`
	LeaderEpoch int32        `json:"leader_epoch"`
	// ISR includes the leader. ISRVersion rises with each decision about it.
	ISR        []codec.Member `json:"isr"`
	ISRVersion int32          `json:"isr_version"`
	// Elected is the checkpoint at which LeaderEpoch began.
	Elected codec.Checkpoint `json:"elected"`
	// Offline says why there is no leader.
	Offline string `json:"offline,omitempty"`

	// The rest needs feature level 2.

	// Move is nil unless the partition is moving. Replicas then has the old and the new ones.
	Move *Move `json:"move,omitempty"`
	// Generation and CountChosen are as in codec.Placement.
	Generation  int64           `json:"generation,omitempty"`
	CountChosen bool            `json:"count_chosen,omitempty"`
	Former      []FormerReplica `json:"former,omitempty"`
}

// Topic is what the controller has decided about a topic. It is immutable once shared.
type Topic struct {
	Name       string
	ID         codec.TopicID
	Settings   settings.Values
	Partitions []PartitionState
	// Reassigned is as in TopicRecord.
	Reassigned []int32
}

// Metadata returns the topic as clients are told of it.
func (t *Topic) Metadata() codec.TopicMetadata {
	partitions := make([]codec.PartitionMetadata, len(t.Partitions))
	for i, state := range t.Partitions {
		partitions[i] = codec.PartitionMetadata{
			Leader:      state.Leader.ID,
			LeaderEpoch: state.LeaderEpoch,
			Replicas:    state.Replicas,
			ISR:         brokerIDs(state.ISR),
			Offline:     state.Offline,
		}
		if state.Move != nil {
			partitions[i].MovingTo = state.Move.To
			partitions[i].Copying = slices.DeleteFunc(slices.Clone(state.Replicas), func(id int32) bool { return !state.Copying(id) })
		}
	}
	return codec.TopicMetadata{
		Name:          t.Name,
		ID:            t.ID,
		Internal:      naming.IsInternal(t.Name),
		Settings:      settings.Format(t.Settings),
		Partitions:    partitions,
		MaxBatchBytes: t.Settings.MaxBatchBytes,
	}
}

func brokerIDs(members []codec.Member) []int32 {
	ids := make([]int32, len(members))
	for i, member := range members {
		ids[i] = member.ID
	}
	return ids
}

// Rebuilding reports whether a partition was found on a broker's disk after
// the store was lost, and has had no leader since. Its checkpoint is unknown,
// and so are its replicas until one of them has reported it.
func Rebuilding(state PartitionState) bool { return state.LeaderEpoch == codec.NoEpoch }
