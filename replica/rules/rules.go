// Package rules holds what a partition's leader and followers decide. It has no
// clock, socket or file: events go in through Step, and effects come out.
//
// This package is not a public Go API.
package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Effects is the set of things that the caller of Step must now do.
type Effects uint8

const (
	// SendReport: the leader has a Report for the controller.
	SendReport Effects = 1 << iota
	// SendAnswers: a follower's Pull is due an answer.
	SendAnswers
	// Commit: the commit point or the start offset moved.
	Commit
	// ChangeISR: the controller changed the ISR.
	ChangeISR
	// SendPull: the follower has a Pull for its leader.
	SendPull
)

// Has reports whether effect is in the set.
func (e Effects) Has(effect Effects) bool { return e&effect != 0 }

// Event is one of the types below. A role ignores those that are not for it.
type Event interface{ event() }

type (
	// Tick passes time, about twice a second.
	Tick struct {
		Now time.Time
		// PreferredUnfit says that the preferred replica's broker would lose an election that was held for it.
		PreferredUnfit bool
	}
	// Appending says that the leader has accepted batches and is writing them.
	Appending struct{}
	// Written says where the log ends now, synced or not.
	Written struct{ End codec.LogEnd }
	// Synced says that the log is on disk up to Offset. What is not yet Written does not count.
	Synced struct{ Offset int64 }
	// PullArrived brings the leader a Pull of its own epoch.
	PullArrived struct {
		Pull codec.Pull
		Now  time.Time
	}
	// Confirmed brings the controller's answer to a Report.
	Confirmed struct{ Confirmation codec.Confirmation }
	// Reassigned brings what the cluster's view says of the current epoch.
	Reassigned struct {
		State  tree.PartitionState
		MinISR int32
		Now    time.Time
	}
	// Trim asks for the log to start at StartOffset, which is committed.
	Trim struct{ StartOffset int64 }
	// HandOver asks the leader to commit what it has and make way, if another can lead.
	// For as long as it is repeated, a leader with a successor takes no batches.
	HandOver struct{ Now time.Time }
	// Failed says that the log cannot be trusted or written.
	Failed struct{}
	// Answered says that the follower has acted on an answer, or gave up on one.
	Answered struct {
		// AwaitsSync lets the next Round wait for the Pull that tells of the sync, if one is due.
		AwaitsSync bool
	}
	// Quiesced says that the follower has taken a Quiesce, and has no reason to pull again.
	Quiesced struct{}
	// Compacted says that the log's cleaned or purged offset has moved, which the other side goes by.
	Compacted struct{}
)

func (Tick) event()        {}
func (Appending) event()   {}
func (Written) event()     {}
func (Synced) event()      {}
func (PullArrived) event() {}
func (Confirmed) event()   {}
func (Reassigned) event()  {}
func (Trim) event()        {}
func (HandOver) event()    {}
func (Failed) event()      {}
func (Answered) event()    {}
func (Quiesced) event()    {}
func (Compacted) event()   {}

// Log is a synced log as the rules see it.
type Log struct {
	StartOffset int64
	EndOffset   int64
	Epochs      storage.Epochs
	// Holes are damaged offsets, and Doubts those of them whose epoch is unknown.
	Holes, Doubts []codec.OffsetRange
}

// End is the log's end with the epoch of its last record.
func (l Log) End() codec.LogEnd {
	return codec.LogEnd{Offset: l.EndOffset, Epoch: l.Epochs.At(l.EndOffset - 1)}
}

// Holds reports whether the log has every committed record. Length alone proves
// nothing: a longer log may end in a tail that a later leader replaced.
func (l Log) Holds(checkpoint codec.Checkpoint) bool {
	return checkpoint.Offset == 0 ||
		l.EndOffset >= checkpoint.Offset && l.Epochs.At(checkpoint.Offset-1) == checkpoint.Epoch
}

// CutOffset is how much of the log can stay, given where the leader's epochs up
// to leaders.Epoch end. One cut may not be enough; the next Pull shows that.
func (l Log) CutOffset(leaders codec.LogEnd) int64 {
	_, ownOffset := l.Epochs.End(leaders.Epoch, l.EndOffset)
	return min(ownOffset, leaders.Offset, l.EndOffset)
}
