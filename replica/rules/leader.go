package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Term is what a leader is given for one epoch.
type Term struct {
	Partition codec.PartitionID
	State     tree.PartitionState
	MinISR    int32
	// MaxLag is how long a follower may trail and stay in the ISR.
	MaxLag time.Duration
	// Alone is the single broker, whose synced position is its checkpoint. It stores
	// only a partition's first one, so that a log that vanishes is not taken for a new one.
	Alone bool
}

// Leader is one partition's leader for one epoch.
//
// Invariant: committed <= watermark <= syncedOffset <= endOffset, and none goes back.
type Leader struct {
	term Term
	// inherited is the log as the epoch began. All after it is of this epoch.
	inherited Log

	endOffset    int64
	syncedOffset int64
	appending    bool

	// watermark is the checkpoint asked for; committed is the one confirmed.
	watermark codec.Checkpoint
	committed codec.Checkpoint
	// anyStored says that the controller has a checkpoint past offset 0.
	anyStored bool

	// proposedISR is in flight to the controller until the ISR's version rises.
	proposedISR []codec.Member
	followers   []follower
	// dozed says that Ticks may have been left out, from a time when every follower had caught up.
	dozed bool

	handover
}

// NewLeader begins a term on a log that Holds the checkpoint of the election.
func NewLeader(term Term, log Log, now time.Time) *Leader {
	l := &Leader{term: term, inherited: log, endOffset: log.EndOffset, syncedOffset: log.EndOffset, anyStored: term.State.Elected.Offset > 0}
	// The single broker's log may start past its stored checkpoint.
	start := max(term.State.Elected.StartOffset, log.StartOffset)
	offset := max(term.State.Elected.Offset, start)
	l.committed = codec.Checkpoint{Offset: offset, Epoch: l.EpochAt(offset - 1), StartOffset: start}
	l.watermark = l.committed
	for _, id := range term.State.Replicas {
		if id != term.State.Leader.ID {
			l.followers = append(l.followers, follower{member: codec.Member{ID: id}, caughtUpAt: now})
		}
	}
	return l
}

// Step applies one event.
func (l *Leader) Step(event Event) Effects {
	var effects Effects
	switch event := event.(type) {
	case Appending:
		l.appending = true
	case Written:
		l.appending, l.endOffset = false, event.End.Offset
	case Synced:
		l.syncedOffset = min(event.Offset, l.endOffset)
	case PullArrived:
		effects = l.takePull(&event.Pull, event.Now)
	case Confirmed:
		effects = l.takeConfirmation(&event.Confirmation)
	case Reassigned:
		l.term.MinISR = event.MinISR
		effects = l.takeISR(event.State.ISR, event.State.ISRVersion)
		l.takeReplicas(&event.State, event.Now)
	case Trim:
		effects = l.raiseStart(event.StartOffset)
	case Compacted:
		l.tellQuiesced()
	case HandOver:
		l.takeHandOver(event.Now)
	case Failed:
		effects = l.resign()
	case Tick:
		effects = l.tick(event)
	}
	// The watermark comes first, or a follower that was just removed for holding it back would have it.
	effects |= l.maybeRaiseWatermark() | l.maybeAdmit()
	return effects | l.maybeCommitAlone() | l.maybeFinishDrain() | l.maybeAnswer()
}

func (l *Leader) tick(tick Tick) Effects {
	effects := l.tickFollowers(tick.Now) | l.tickHandover(tick)
	// Reports can be lost with their controller, so they repeat until confirmed.
	if _, unconfirmed := l.Report(); unconfirmed {
		effects |= SendReport
	}
	return effects
}

// maybeRaiseWatermark waits for the ISR as it is and as proposed, since the
// controller may have written either.
func (l *Leader) maybeRaiseWatermark() Effects {
	if !l.HasMinISR() {
		return 0
	}
	offset := min(l.leastSynced(l.term.State.ISR), l.leastSynced(l.proposedISR))
	if offset <= l.watermark.Offset {
		return 0
	}
	l.watermark.Offset, l.watermark.Epoch = offset, l.EpochAt(offset-1)
	return SendReport
}

func (l *Leader) raiseStart(startOffset int64) Effects {
	if startOffset <= l.watermark.StartOffset {
		return 0
	}
	l.watermark.StartOffset = startOffset
	return SendReport
}

func (l *Leader) maybeCommitAlone() Effects {
	if !l.term.Alone {
		return 0
	}
	return l.commit(l.watermark)
}

func (l *Leader) takeConfirmation(confirmation *codec.Confirmation) Effects {
	if confirmation.LeaderEpoch != l.Epoch() {
		return 0
	}
	l.anyStored = l.anyStored || confirmation.Checkpoint.Offset > 0
	return l.commit(confirmation.Checkpoint) | l.takeISR(confirmation.ISR, confirmation.ISRVersion)
}

// commit takes what is new in checkpoint, which may be a late copy.
func (l *Leader) commit(checkpoint codec.Checkpoint) Effects {
	before := l.committed
	if checkpoint.Offset > before.Offset {
		l.committed.Offset, l.committed.Epoch = checkpoint.Offset, checkpoint.Epoch
	}
	l.committed.StartOffset = max(before.StartOffset, checkpoint.StartOffset)
	if l.committed == before {
		return 0
	}
	return Commit
}

// Report returns the leader's word to the controller, if any of it is unconfirmed.
func (l *Leader) Report() (report codec.Report, unconfirmed bool) {
	report = codec.Report{
		Partition:   l.term.Partition,
		Leader:      l.term.State.Leader,
		LeaderEpoch: l.Epoch(),
		Watermark:   l.watermark,
		ProposedISR: l.proposedISR,
		ISRVersion:  l.term.State.ISRVersion,
		Resign:      l.phase == resigned,
	}
	unconfirmed = l.watermark != l.committed || report.ProposedISR != nil || report.Resign
	if l.term.Alone && l.anyStored {
		report.Watermark = l.term.State.Elected
	} else if l.term.Alone && l.watermark.Offset > 0 {
		unconfirmed = true
	}
	return report, unconfirmed
}

// Epoch is the leader epoch of this term.
func (l *Leader) Epoch() int32 { return l.term.State.LeaderEpoch }

// Committed is the latest confirmed checkpoint.
func (l *Leader) Committed() codec.Checkpoint { return l.committed }

// EndOffset is where the written log ends.
func (l *Leader) EndOffset() int64 { return l.endOffset }

// SyncedOffset is how much of the leader's own log is on disk.
func (l *Leader) SyncedOffset() int64 { return l.syncedOffset }

// Accepting reports whether the leader takes new batches.
func (l *Leader) Accepting() bool { return l.phase == leading }

// ISRSize counts the leader too.
func (l *Leader) ISRSize() int { return len(l.term.State.ISR) }

// HasMinISR reports whether enough replicas are in sync to commit.
func (l *Leader) HasMinISR() bool { return l.ISRSize() >= int(l.term.MinISR) }

// HasSuccessor reports whether another replica is in sync, and so could lead.
func (l *Leader) HasSuccessor() bool { return l.ISRSize() > 1 }

// EpochAt is the leader epoch in which offset was, or will be, written.
func (l *Leader) EpochAt(offset int64) int32 {
	if offset >= l.inherited.EndOffset {
		return l.Epoch()
	}
	return l.inherited.Epochs.At(offset)
}

// EpochEnd finds the latest epoch of the log that is not above epoch, and its end.
func (l *Leader) EpochEnd(epoch int32) codec.LogEnd {
	if epoch >= l.Epoch() {
		return codec.LogEnd{Offset: l.endOffset, Epoch: l.Epoch()}
	}
	found, offset := l.inherited.Epochs.End(epoch, l.inherited.EndOffset)
	return codec.LogEnd{Offset: offset, Epoch: found}
}

// PurgeOffset is where tombstones may go up to: nowhere while a replica is
// away, for it would keep the values that they hide. Nor past what a follower has
// cleaned: with its own tombstone damaged, nothing would say that such a value is dead.
func (l *Leader) PurgeOffset() int64 {
	if l.ISRSize() < len(l.term.State.Replicas) {
		return 0
	}
	offset := min(l.committed.Offset, l.leastSynced(l.term.State.ISR))
	for i := range l.followers {
		offset = min(offset, l.followers[i].pull.CleanedOffset)
	}
	return offset
}

func (l *Leader) inISR(member codec.Member) bool { return slices.Contains(l.term.State.ISR, member) }
