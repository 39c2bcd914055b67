package rules

import "github.com/echolog/echolog/codec"

// SoundEnd is how far a log may be acknowledged by a follower, or kept by a new
// leader. A hole in committed records does not count: other replicas can fill it. One
// in the tail does, since this may be the only copy, and nobody was promised it yet.
func (l Log) SoundEnd(committedOffset int64) int64 {
	for _, hole := range l.Holes {
		if from := max(hole.From, committedOffset); from < hole.Until {
			return from
		}
	}
	return l.EndOffset
}

// DoubtsBelow reports whether the epoch of some offset below a checkpoint is unknown.
// Such a log cannot lead others, for it could not tell where they part from it.
func (l Log) DoubtsBelow(checkpoint codec.Checkpoint) bool {
	return len(l.Doubts) > 0 && l.Doubts[0].From < checkpoint.Offset
}

// Endangers reports whether an answer to pull could make its follower drop records
// that lie in the leader's holes. A Restart does that. So does any answer to a
// follower that cutsAtDamage, as one does that cannot ask for a range.
func (l Log) Endangers(pull *codec.Pull, restart, cutsAtDamage bool) bool {
	for _, hole := range l.Holes {
		from := max(hole.From, l.StartOffset)
		if from < hole.Until && (restart && from < pull.From.Offset || cutsAtDamage && pull.From.Offset < hole.Until) {
			return true
		}
	}
	return false
}

// Borrow makes the follower pull from an earlier place in its log, until EndBorrow.
// That is how it gets a range from a leader that knows only pulls. It reports false
// until the leader has said that this log is a prefix of its own.
func (f *Follower) Borrow(from codec.LogEnd) (Effects, bool) {
	if !f.matched {
		return 0, false
	}
	f.borrowFrom = &from
	return f.nextRound(), true
}

// Borrowed reports whether answer is the one that Borrow waits for.
func (f *Follower) Borrowed(answer *codec.Pulled) bool {
	return f.borrowFrom != nil && answer.LeaderEpoch == f.pull.LeaderEpoch && answer.From == *f.borrowFrom
}

// EndBorrow goes back to pulling from the log's end.
func (f *Follower) EndBorrow() Effects {
	f.borrowFrom = nil
	return f.nextRound()
}

// AnswerAgain is for a leader that has mended a hole, at which followers may be waiting.
func (l *Leader) AnswerAgain() Effects {
	for i := range l.followers {
		if f := &l.followers[i]; f.matched && f.pull.From.Offset < l.endOffset {
			l.PutBack(f.member.ID)
		}
	}
	return l.maybeAnswer()
}
