package tree

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// MovePhase is how far a move has come. The numbers are stored.
type MovePhase int8

const (
	// Queued waits for its turn. The partition lacks some of its new replicas.
	Queued MovePhase = iota
	// Copying has both the old replicas and the new, and waits until the old ones can go.
	Copying
	// HandingOver waits for a leader that is to go to make way.
	HandingOver
)

// Move takes a partition from one list of replicas to another. It is immutable once shared.
type Move struct {
	// From is what a cancel returns to. A cancelled move has the same To.
	From  []int32   `json:"from"`
	To    []int32   `json:"to"`
	Phase MovePhase `json:"phase"`
	// RateBytes is as in codec.MoveRequest.
	RateBytes int64 `json:"rate_bytes,omitempty"`
	// Holders is the size of the ISR when the move was asked for.
	Holders int32 `json:"holders"`
}

// FormerReplica is a broker that a partition has left, and that may still have its files.
type FormerReplica struct {
	ID int32 `json:"id"`
	// LeaderEpoch is the one in which it was removed.
	LeaderEpoch int32 `json:"leader_epoch"`
}

// Wanted returns the replicas that the partition has once its move, if any, is done.
func (s *PartitionState) Wanted() []int32 {
	if s.Move != nil {
		return s.Move.To
	}
	return s.Replicas
}

// Adding returns the replicas that the move adds, whether or not it has begun.
func (s *PartitionState) Adding() []int32 {
	if s.Move == nil {
		return nil
	}
	return Without(s.Move.To, s.Move.From)
}

// Removing returns the replicas that go when the move is done.
func (s *PartitionState) Removing() []int32 { return Without(s.Replicas, s.Wanted()) }

// InSync reports whether a broker is in the ISR.
func (s *PartitionState) InSync(broker int32) bool {
	return slices.ContainsFunc(s.ISR, func(m codec.Member) bool { return m.ID == broker })
}

// Copying reports whether a broker has a replica that a move added, and that is not in sync.
func (s *PartitionState) Copying(broker int32) bool {
	return s.Move != nil && slices.Contains(s.Replicas, broker) && !slices.Contains(s.Move.From, broker) && !s.InSync(broker)
}

// SafeOnNewReplicas reports whether a moving partition would have, on its new replicas alone,
// as many holders of the checkpoint as it had before the move. Each member of the ISR is one.
func (s *PartitionState) SafeOnNewReplicas(minISR int32) bool {
	outOfSync := func(id int32) bool { return !s.InSync(id) }
	if s.Move.Phase == Queued || slices.ContainsFunc(s.Adding(), outOfSync) {
		return false
	}
	if len(s.Removing()) == 0 {
		return true
	}
	needed := int(max(s.Move.Holders, minISR))
	if len(s.Move.To) < len(s.Move.From) {
		// One that goes may hold the checkpoint outside the ISR, and no new one takes its place.
		needed = len(s.Move.To)
	}
	return len(slices.DeleteFunc(slices.Clone(s.Move.To), outOfSync)) >= min(needed, len(s.Move.To))
}

// UnderReplicated reports whether a replica is out of sync, other than one that is Copying.
func (s *PartitionState) UnderReplicated() bool {
	return slices.ContainsFunc(s.Replicas, func(id int32) bool { return !s.InSync(id) && !s.Copying(id) })
}

// Placement returns what the replicas' disks keep of s.
func (s *PartitionState) Placement() codec.Placement {
	placement := codec.Placement{Generation: s.Generation, Replicas: s.Replicas, CountChosen: s.CountChosen}
	if s.Move != nil {
		placement.From, placement.To = s.Move.From, s.Move.To
	}
	return placement
}

// Without returns a new list of the brokers that are not among others.
func Without(brokers, others []int32) (rest []int32) {
	for _, id := range brokers {
		if !slices.Contains(others, id) {
			rest = append(rest, id)
		}
	}
	return rest
}
