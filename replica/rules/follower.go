package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// Follower is one partition's follower for one leader epoch.
type Follower struct {
	// pull is always the next one to send, but for its Sequence.
	pull codec.Pull
	// patience is how long a Round may go unanswered. It exceeds the leader's heartbeat.
	patience time.Duration
	// waitingSince is zero until the first Tick of a Round.
	waitingSince time.Time
	// quiesced says that the leader keeps the Round open, and sends no heartbeat.
	quiesced bool

	// committed and purgeOffset are the leader's, as last heard.
	committed   codec.Checkpoint
	purgeOffset int64
	// matched says that the leader has taken this log for a prefix of its own.
	matched bool
	// borrowFrom, unless nil, is where to pull from instead of the log's end; see Borrow.
	borrowFrom *codec.LogEnd
}

// NewFollower begins to follow from a synced log. Its first Pull is ready.
func NewFollower(partition codec.PartitionID, self codec.Member, leaderEpoch int32, end codec.LogEnd, maxLag time.Duration) *Follower {
	return &Follower{
		pull: codec.Pull{
			Partition: partition, Follower: self, LeaderEpoch: leaderEpoch,
			Round: 1, From: end, SyncedOffset: end.Offset,
		},
		patience: 2 * maxLag / heartbeatsPerLag,
	}
}

// Resume goes on from a synced log that was recovered within the epoch. The counts
// carry on, since the leader ignores a Pull that is older than one it has seen.
func (f *Follower) Resume(end codec.LogEnd) {
	f.pull.From, f.pull.SyncedOffset, f.pull.CopyMark = end, end.Offset, 0
	f.committed, f.purgeOffset, f.matched = codec.Checkpoint{}, 0, false
	f.nextRound()
}

// Step applies one event.
func (f *Follower) Step(event Event) Effects {
	switch event := event.(type) {
	case Written:
		f.pull.From = event.End
		f.pull.SyncedOffset = min(f.pull.SyncedOffset, event.End.Offset)
	case Synced:
		if synced := min(event.Offset, f.pull.From.Offset); synced != f.pull.SyncedOffset {
			f.pull.SyncedOffset = synced
			return SendPull
		}
	case Failed:
		// If that was a Restart, the log is still the old one.
		f.pull.CopyMark = 0
	case Answered:
		if effects := f.nextRound(); !event.AwaitsSync || f.pull.SyncedOffset == f.pull.From.Offset {
			return effects
		}
	case Quiesced:
		f.quiesced = true
	case Compacted:
		return SendPull
	case Reassigned:
		if f.quiesced && !slices.Contains(event.State.ISR, f.pull.Follower) {
			return f.nextRound() // Only a Pull applies for the ISR.
		}
	case Tick:
		return f.tick(event.Now)
	}
	return 0
}

func (f *Follower) tick(now time.Time) Effects {
	if f.waitingSince.IsZero() {
		f.waitingSince = now
	}
	if waited := now.Sub(f.waitingSince); waited < f.patience || f.quiesced && waited < quiescedPatience {
		return 0
	}
	return f.nextRound()
}

func (f *Follower) nextRound() Effects {
	f.pull.Round++
	f.waitingSince, f.quiesced = time.Time{}, false
	return SendPull
}

// Pull returns the Pull to send now.
func (f *Follower) Pull() codec.Pull {
	f.pull.Sequence++
	pull := f.pull
	if f.borrowFrom != nil {
		// The mark keeps the leader from asking for a Restart, unless it has purged more since.
		pull.From, pull.SyncedOffset, pull.CopyMark = *f.borrowFrom, min(pull.SyncedOffset, f.borrowFrom.Offset), f.purgeOffset
	}
	return pull
}

// Accept reports whether answer is the current leader's word on the log as it
// is now. If so the caller acts on it, and then steps Written, and Answered or Quiesced.
func (f *Follower) Accept(answer *codec.Pulled) bool {
	if answer.LeaderEpoch != f.pull.LeaderEpoch || answer.From != f.pull.From {
		return false
	}
	if f.quiesced {
		f.quiesced, f.waitingSince = false, time.Time{} // Its patience begins now.
	}
	f.matched = answer.Verdict.Extends()
	switch answer.Verdict {
	case codec.Cut:
		return true
	case codec.Restart:
		f.pull.CopyMark, f.committed = answer.PurgedOffset, codec.Checkpoint{}
		return true
	case codec.Extend, codec.Quiesce:
		// Batches read before the Restart may hold values whose tombstones are gone.
		if answer.PurgedOffset < f.pull.CopyMark {
			return false
		}
		f.committed, f.purgeOffset = answer.Committed, answer.PurgedOffset
		return true
	}
	return false
}

// Committed is as much of the leader's checkpoint as this log is known to hold.
// It has no epoch.
func (f *Follower) Committed() codec.Checkpoint {
	synced := f.pull.SyncedOffset
	return codec.Checkpoint{Offset: min(f.committed.Offset, synced), StartOffset: min(f.committed.StartOffset, synced)}
}

// HasAllCommitted reports whether the synced log reaches the leader's checkpoint, as last heard.
func (f *Follower) HasAllCommitted() bool {
	return f.matched && f.pull.SyncedOffset >= f.committed.Offset
}

// PurgeOffset is where tombstones may go up to: no further than on the leader,
// which alone knows that every replica has them.
func (f *Follower) PurgeOffset() int64 { return min(f.purgeOffset, f.Committed().Offset) }
