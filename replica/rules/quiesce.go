package rules

import (
	"slices"
	"time"
)

// A follower that has everything is quiesced: its Pull stays open at the leader, and neither
// sends anything until there is news. A replica with nothing to time can then do without Ticks.

// quiescedPatience is how seldom a quiesced follower pulls, in case that its leader has dropped the Pull.
const quiescedPatience = time.Minute

// quiescence lasts until the follower's next Round.
type quiescence struct {
	// quiesced says that the follower was told not to repeat this Round's Pull.
	quiesced bool
	// repeatAt is when an answer that has used the Round up is taken for lost.
	repeatAt time.Time
}

func (l *Leader) mayQuiesce(f *follower) bool {
	return f.pull.MayQuiesce && f.heartbeatDue && f.matched && l.inISR(f.member) &&
		f.ackedOffset() == l.endOffset && l.committed.Offset == l.endOffset
}

func (l *Leader) tickHeartbeat(f *follower, now time.Time) {
	interval := l.term.MaxLag / heartbeatsPerLag
	switch {
	case !f.quiesced:
		f.heartbeatDue = now.Sub(f.pulledAt) >= interval
	case f.pull.Round > f.answeredRound || !l.inISR(f.member):
	case f.repeatAt.IsZero():
		f.repeatAt = now.Add(interval)
	case !now.Before(f.repeatAt):
		// The follower does not know that it was answered, and so would not ask again.
		f.repeatAt = time.Time{}
		l.PutBack(f.member.ID)
	}
}

func (l *Leader) tellQuiesced() {
	for i := range l.followers {
		f := &l.followers[i]
		f.heartbeatDue = f.heartbeatDue || f.quiesced
	}
}

// Doze follows a Tick. It reports whether the next ones may be left out, until any other event.
func (l *Leader) Doze() bool {
	awaited := func(f follower) bool {
		return !f.quiesced || f.pull.Round == f.answeredRound || l.due(&f) || !l.inISR(f.member)
	}
	_, unconfirmed := l.Report()
	preferred := l.term.State.Replicas[0] == l.term.State.Leader.ID
	l.dozed = !unconfirmed && preferred && l.phase == leading && !l.leaving && !slices.ContainsFunc(l.followers, awaited)
	return l.dozed
}

// Quiesced reports whether the follower expects no heartbeat.
func (f *Follower) Quiesced() bool { return f.quiesced }
