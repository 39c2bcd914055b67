package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// takeReplicas follows a move within the epoch. No broker leaves and comes back
// in one epoch, so what is known of a follower is always of its present log.
func (l *Leader) takeReplicas(state *tree.PartitionState, now time.Time) {
	urged := handingOver(state) && !handingOver(&l.term.State)
	l.term.State.Replicas, l.term.State.Move = state.Replicas, state.Move
	l.followers = slices.DeleteFunc(l.followers, func(f follower) bool { return !slices.Contains(state.Replicas, f.member.ID) })
	for _, id := range state.Replicas {
		if id != l.term.State.Leader.ID && l.follower(id) == nil {
			l.followers = append(l.followers, follower{member: codec.Member{ID: id}, caughtUpAt: now})
		}
	}
	// The successor has just vouched for itself, so only a second try waits for yieldDelay.
	if urged && l.phase == leading {
		l.yieldAt = now
		l.maybeYield(Tick{Now: now})
	}
}

func handingOver(state *tree.PartitionState) bool {
	return state.Move != nil && state.Move.Phase == tree.HandingOver
}

// Copying reports whether a follower is one that a move added, and is not yet in sync.
func (l *Leader) Copying(broker int32) bool { return l.term.State.Copying(broker) }

// CopiedOffset is how far a broker is known to have the log.
func (l *Leader) CopiedOffset(broker int32) int64 {
	if l.term.State.InSync(broker) {
		return l.endOffset
	}
	if f := l.follower(broker); f != nil && f.matched {
		return f.pull.From.Offset
	}
	return 0
}
