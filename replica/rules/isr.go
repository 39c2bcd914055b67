package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// heartbeatsPerLag sets how long an idle Pull waits for its empty answer, which
// carries the commit point and shows the follower that the link is alive.
const heartbeatsPerLag = 5

// follower is what a leader knows of another replica.
type follower struct {
	// member has epoch 0 until the first Pull.
	member codec.Member
	pull   codec.Pull
	// matched says that the log of pull is a prefix of the leader's. Only then
	// is its SyncedOffset an ack.
	matched bool

	pulledAt      time.Time
	answeredRound int64
	heartbeatDue  bool
	toldStart     int64
	toldOffset    int64
	quiescence

	// caughtUpAt is the last time at which the leader had no more than the
	// follower has now. It becomes goalAt once goalOffset is synced.
	caughtUpAt time.Time
	goalOffset int64
	goalAt     time.Time

	// applying is set by each Pull and cleared by a proposal, so that a replica
	// that has since died is proposed at most once.
	applying bool
}

func (f *follower) ackedOffset() int64 {
	if !f.matched {
		return 0
	}
	return min(f.pull.SyncedOffset, f.pull.From.Offset)
}

func (l *Leader) follower(id int32) *follower {
	for i := range l.followers {
		if l.followers[i].member.ID == id {
			return &l.followers[i]
		}
	}
	return nil
}

func (l *Leader) takePull(pull *codec.Pull, now time.Time) Effects {
	f := l.follower(pull.Follower.ID)
	if f == nil || pull.Follower.Epoch < f.member.Epoch {
		return 0
	}
	if pull.Follower != f.member {
		// A restarted broker may have lost its disk: its former acks are void.
		*f = follower{member: pull.Follower, caughtUpAt: f.caughtUpAt}
	}
	if pull.Sequence <= f.pull.Sequence {
		return 0
	}
	if pull.Round > f.pull.Round {
		f.pulledAt, f.heartbeatDue, f.quiescence = now, false, quiescence{}
	}
	shared := l.EpochEnd(pull.From.Epoch)
	f.pull = *pull
	f.matched = shared.Epoch == pull.From.Epoch && pull.From.Offset <= shared.Offset
	f.applying = f.matched
	l.noteProgress(f, now)
	return 0
}

func (l *Leader) noteProgress(f *follower, now time.Time) {
	acked := f.ackedOffset()
	if !f.matched || acked < f.goalOffset {
		return
	}
	if acked >= l.endOffset {
		f.caughtUpAt = now
	} else if f.goalAt.After(f.caughtUpAt) {
		f.caughtUpAt = f.goalAt
	}
	f.goalOffset, f.goalAt = l.endOffset, now
}

// leastSynced is the offset that all of members have on disk.
func (l *Leader) leastSynced(members []codec.Member) int64 {
	least := l.syncedOffset
	for _, member := range members {
		if member == l.term.State.Leader {
			continue
		}
		f := l.follower(member.ID)
		if f == nil || f.member != member {
			return 0
		}
		least = min(least, f.ackedOffset())
	}
	return least
}

// maybeAdmit proposes the followers that have all that may be committed, and
// have reached this epoch: a shorter one could be elected and cut what it lacks.
func (l *Leader) maybeAdmit() Effects {
	// A drain that has just dropped a follower must not wait for it again.
	if l.proposedISR != nil || l.phase == draining && l.HasMinISR() {
		return 0
	}
	var admitted []codec.Member
	for i := range l.followers {
		f := &l.followers[i]
		formerSelf := func(m codec.Member) bool { return m.ID == f.member.ID }
		if f.applying && f.ackedOffset() >= max(l.watermark.Offset, l.inherited.EndOffset) &&
			!slices.ContainsFunc(l.term.State.ISR, formerSelf) {
			f.applying, f.caughtUpAt = false, f.pulledAt
			admitted = append(admitted, f.member)
		}
	}
	if admitted == nil {
		return 0
	}
	l.proposedISR = slices.Concat(l.term.State.ISR, admitted)
	return SendReport
}

func (l *Leader) tickFollowers(now time.Time) Effects {
	var lagging []int32
	for i := range l.followers {
		f := &l.followers[i]
		if l.dozed {
			f.caughtUpAt = now
		}
		l.noteProgress(f, now)
		l.tickHeartbeat(f, now)
		if now.Sub(f.caughtUpAt) > l.term.MaxLag {
			f.applying = false
			lagging = append(lagging, f.member.ID)
		}
	}
	l.dozed = false
	isLagging := func(m codec.Member) bool { return slices.Contains(lagging, m.ID) }
	if l.proposedISR != nil || !slices.ContainsFunc(l.term.State.ISR, isLagging) {
		return 0
	}
	l.proposedISR = slices.DeleteFunc(slices.Clone(l.term.State.ISR), isLagging)
	return SendReport
}

// takeISR ends the proposal in flight: it was either written, or is now too old to be.
func (l *Leader) takeISR(isr []codec.Member, version int32) Effects {
	if version <= l.term.State.ISRVersion {
		return 0
	}
	l.term.State.ISR, l.term.State.ISRVersion, l.proposedISR = isr, version, nil
	return ChangeISR
}

func (l *Leader) maybeAnswer() Effects {
	for i := range l.followers {
		if l.due(&l.followers[i]) {
			return SendAnswers
		}
	}
	return 0
}

func (l *Leader) due(f *follower) bool {
	return f.pull.Round > f.answeredRound &&
		(!f.matched || f.pull.From.Offset < l.endOffset || f.toldStart < l.committed.StartOffset || f.heartbeatDue ||
			f.pull.HasReaders && f.toldOffset < l.committed.Offset)
}

// AnswerDue reports whether the broker's Pull is due an answer.
func (l *Leader) AnswerDue(broker int32) bool {
	f := l.follower(broker)
	return f != nil && l.due(f)
}

// Answer uses up the broker's Pull, if it is due, and returns it with a verdict
// of Extend or Cut. A Quiesce leaves it open. The caller adds the batches.
func (l *Leader) Answer(broker int32) (pull codec.Pull, answer codec.Pulled, due bool) {
	if !l.AnswerDue(broker) {
		return pull, answer, false
	}
	f := l.follower(broker)
	f.toldStart, f.toldOffset = l.committed.StartOffset, l.committed.Offset
	answer = codec.Pulled{Partition: l.term.Partition, LeaderEpoch: l.Epoch(), From: f.pull.From, Committed: l.committed}
	if l.mayQuiesce(f) {
		f.quiescence, f.heartbeatDue, answer.Verdict = quiescence{quiesced: true}, false, codec.Quiesce
		return f.pull, answer, true
	}
	if f.answeredRound = f.pull.Round; !f.matched {
		answer.Verdict, answer.At = codec.Cut, l.EpochEnd(f.pull.From.Epoch)
	}
	return f.pull, answer, true
}

// PutBack makes the Pull that Answer has just used up due again.
func (l *Leader) PutBack(broker int32) {
	f := l.follower(broker)
	f.answeredRound, f.heartbeatDue = f.pull.Round-1, true
}

// MustRestart reports whether the follower of pull cannot go on from where it
// is: the leader's log begins later, or has lost tombstones that the follower
// has not seen, of values that it may have.
func MustRestart(pull *codec.Pull, firstOffset, purgedOffset int64) bool {
	return pull.From.Offset < firstOffset || pull.From.Offset < purgedOffset && pull.CopyMark != purgedOffset
}

// Lags says how far each replica is behind, in the order of assignment. It gives -1 for
// one that has not shown, in this epoch, a log that is a prefix of the leader's.
func (l *Leader) Lags() []codec.ReplicaLag {
	lags := make([]codec.ReplicaLag, len(l.term.State.Replicas))
	for i, id := range l.term.State.Replicas {
		lags[i] = codec.ReplicaLag{Broker: id, Offsets: -1}
		switch f := l.follower(id); {
		case f == nil:
			lags[i].Offsets = l.endOffset - l.syncedOffset
		case f.matched:
			lags[i].Offsets = l.endOffset - max(f.ackedOffset(), l.committed.StartOffset)
		}
	}
	return lags
}
