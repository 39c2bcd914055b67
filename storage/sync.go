package storage

import (
	"sync"
)

// pendingSync is a sync that has begun, and that any goroutine may carry out.
type pendingSync struct {
	// begun is the writer's. It lasts from BeginSync to FinishSync.
	begun bool

	// mu is held while the disk works, so a second caller waits for the first.
	mu     sync.Mutex
	due    bool
	covers extent
	err    error
}

// Sync makes all written batches durable. An error is the log's Failure.
func (l *Log) Sync() error {
	if err := l.endPendingSync(); err != nil || !l.unsynced {
		return err
	}
	l.unsynced = false
	if err := l.fail(l.syncActive(l.active.extent)); err != nil {
		return err
	}
	l.saveRecoveryPointIfBehind(maxReplayBytes)
	return nil
}

// BeginSync is the first third of a Sync that lets the writer go on meanwhile.
// Until FinishSync, the writer may call only Stage, StageCopy, Write and Sync.
func (l *Log) BeginSync() {
	s := &l.pending
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = l.Failure()
	s.begun, s.due, s.covers = true, l.unsynced && s.err == nil, l.active.extent
	l.unsynced = false
}

// AwaitSync makes durable what was written before BeginSync. It is for any
// goroutine, and repeats its answer until the next BeginSync.
func (l *Log) AwaitSync() error {
	s := &l.pending
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due {
		s.due, s.err = false, withCode(l.syncActive(s.covers))
	}
	return s.err
}

// FinishSync ends what BeginSync began. An error is the log's Failure.
func (l *Log) FinishSync() error {
	// A recovery point needs a moment at which all is synced, which load may never leave.
	if l.active.sizeBytes-l.recoveryPointBytes < maxReplayBytes {
		return l.endPendingSync()
	}
	err := l.Sync()
	if err == nil {
		l.saveRecoveryPointIfBehind(maxReplayBytes)
	}
	return err
}

// endPendingSync comes before any other sync of the active file: the kernel
// reports a failed write to only one of two, and the other would seem to succeed.
func (l *Log) endPendingSync() error {
	if !l.pending.begun {
		return l.Failure()
	}
	l.pending.begun = false
	return l.fail(l.AwaitSync())
}

// syncActive runs beside the writer, which keeps the file and era until it has ended.
func (l *Log) syncActive(covers extent) error {
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.mu.Lock()
	l.syncedOffset = covers.endOffset
	era, segmentNumber := l.era, l.active.number
	l.mu.Unlock()
	// The data is safe without the bound, which a copy-on-write volume may have no room for.
	if err := l.storeSyncedBound(era, segmentNumber, covers); !IsPassing(err) {
		return err
	}
	return nil
}
