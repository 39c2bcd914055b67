package codec

// Rates of a move, beside real ones in bytes per second.
const (
	// DefaultRate is each leader's --move-rate. For a move under way, it keeps the rate that the move has.
	DefaultRate int64 = 0
	// Unpaced copies as fast as disks and network allow.
	Unpaced int64 = -1
)

// MoveRequest starts, replaces, re-paces and cancels moves: all of them, or none.
// A repeat of it changes nothing.
type MoveRequest struct {
	Moves []PartitionMove `json:"moves"`
	// RateBytes bounds, per second, what one broker sends for moves, and what one receives.
	RateBytes    int64 `json:"rate_bytes,omitempty"`
	ValidateOnly bool  `json:"validate_only,omitempty"`
}

// PartitionMove is one partition of a MoveRequest. With neither To nor Cancel, only the
// rate changes. That and Cancel do nothing to a partition that is not moving.
type PartitionMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// To are the replicas that it is to have, the preferred leader first.
	To []int32 `json:"to,omitempty"`
	// Cancel takes it back to the replicas that it had before its move.
	Cancel bool `json:"cancel,omitempty"`
}

// MoveProgress is how far a leader is with copying its log to the new replicas, summed over them.
type MoveProgress struct {
	BytesDone int64 `json:"bytes_done"`
	BytesLeft int64 `json:"bytes_left"`
	// RateBytes is the rate in force, or Unpaced.
	RateBytes int64 `json:"rate_bytes"`
}

// Placement is where a partition's replicas are. Each broker that has or had one of a
// moved partition keeps the latest that it knows, for when the metadata is lost.
type Placement struct {
	// Generation rises with each change, and is 0 for a partition that never moved.
	Generation int64   `json:"generation"`
	Replicas   []int32 `json:"replicas"`
	// From and To describe a move that is under way.
	From []int32 `json:"from,omitempty"`
	To   []int32 `json:"to,omitempty"`
	// CountChosen says that an operator has set the number of replicas.
	CountChosen bool `json:"count_chosen,omitempty"`
}

// Vouch is what a Probe asks of a replica that stays, before others are removed.
type Vouch int8

const (
	// VouchNone is any other Probe.
	VouchNone Vouch = iota
	// VouchKnown asks whether the replica knows of any damage.
	VouchKnown
	// VouchRead has it read its whole log first. Until then it does not answer.
	VouchRead
)
