package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// A planned handover loses nothing, or does not happen. The leader takes no more
// batches, and asks for an election only once all that it has is committed: any
// replica that can then be elected has what acks=1 acknowledged.

const (
	// drainTime is how long a leader that makes way waits for its tail to commit.
	drainTime = 2 * time.Second
	// yieldDelay is how long the preferred replica must be in the ISR to get leadership
	// back, so that a broker that keeps failing does not. It also follows a drain that failed.
	yieldDelay = 3 * time.Second
	// holdTime is how long new batches wait for the successor. It is short, since a Kafka client
	// gets its replies in order, and so those for other partitions wait too. The next Tick ends the wait.
	holdTime = 400 * time.Millisecond
)

type phase int8

const (
	leading  phase = iota
	draining       // takes no more batches, and commits those it has
	resigned       // has asked for an election
)

// handover is how far a leader is with making way.
type handover struct {
	phase                 phase
	drainUntil, holdUntil time.Time
	// yieldAt is when to begin a drain, and zero while there is no reason to.
	yieldAt time.Time
	// leaving says that HandOver came in this term, and urged that it came since drainUntil was set.
	leaving, urged bool
}

func (l *Leader) takeHandOver(now time.Time) {
	l.beginDrain(now)
	l.leaving, l.urged = true, true
}

func (l *Leader) beginDrain(now time.Time) {
	if l.phase == leading && l.HasSuccessor() {
		l.phase, l.drainUntil, l.holdUntil, l.yieldAt = draining, now.Add(drainTime), now.Add(holdTime), time.Time{}
	}
}

// Holding reports whether new batches should wait for the handover's outcome. A refusal
// that names the next leader sends a client straight there, and any other makes it pause.
func (l *Leader) Holding(now time.Time) bool { return l.phase != leading && now.Before(l.holdUntil) }

func (l *Leader) tickHandover(tick Tick) Effects {
	switch {
	case l.phase == leading:
		l.maybeYield(tick)
	case l.phase != draining || !tick.Now.After(l.drainUntil):
	case l.urged && l.HasSuccessor():
		l.urged, l.drainUntil = false, tick.Now.Add(drainTime)
		return l.dropFollowersWithoutTail()
	default:
		l.phase = leading
	}
	return 0
}

func (l *Leader) maybeYield(tick Tick) {
	preferred := l.follower(l.term.State.Replicas[0])
	switch {
	case !l.leaving && (preferred == nil || !l.inISR(preferred.member) || tick.PreferredUnfit):
		l.yieldAt = time.Time{}
	case l.yieldAt.IsZero():
		l.yieldAt = tick.Now.Add(yieldDelay)
	case !tick.Now.Before(l.yieldAt) && l.tailWouldCommit(tick.Now):
		l.beginDrain(tick.Now)
	}
}

// tailWouldCommit spares producers a drain that is bound to fail.
func (l *Leader) tailWouldCommit(now time.Time) bool {
	trails := func(f follower) bool { return l.inISR(f.member) && now.Sub(f.caughtUpAt) > drainTime }
	return l.committed.Offset == l.endOffset || l.HasMinISR() && !slices.ContainsFunc(l.followers, trails)
}

// dropFollowersWithoutTail is for a leader that cannot wait for MaxLag, if the others are enough to commit.
func (l *Leader) dropFollowersWithoutTail() Effects {
	kept := slices.DeleteFunc(slices.Clone(l.term.State.ISR), func(m codec.Member) bool {
		return l.leastSynced([]codec.Member{m}) < l.syncedOffset
	})
	if l.proposedISR != nil || len(kept) == l.ISRSize() || len(kept) < int(l.term.MinISR) {
		return 0
	}
	l.proposedISR = kept
	return SendReport
}

func (l *Leader) maybeFinishDrain() Effects {
	if l.phase != draining || l.appending || l.committed.Offset < l.endOffset {
		return 0
	}
	if !l.HasSuccessor() {
		l.phase = leading
		return 0
	}
	return l.resign()
}

func (l *Leader) resign() Effects {
	if l.phase == resigned {
		return 0
	}
	l.phase = resigned
	return SendReport
}
