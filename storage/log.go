package storage

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage/vfs"
)

// Log is one partition's records.
//
// Stage, StageMarker, StageCopy, Write, WriteBacklog, Sync, AwaitSynced, Truncate, Trim, Reset, Configure, Maintain,
// Idle, Salvage, ReleaseFiles, Reopen and Close belong to one goroutine at a time, the
// writer. The other methods are for any goroutine; of those, only Read,
// OffsetForTime, Base, Compact, Scrub, Compare, CopyRange, Mend and GiveUp wait for the disk.
//
// The writer does not wait for readers. A reader copies what it needs under mu,
// reads, and starts again if the structure has changed under it.
type Log struct {
	fs        vfs.FS
	dir       *Dir
	partition codec.PartitionID
	path      string
	now       func() time.Time

	// structure is held from reading the manifest to publishing its successor.
	structure sync.Mutex
	// settling is held across a sync of the active segment: the kernel reports a failed
	// write to only one of two syncs at once, and the other would seem to succeed.
	settling sync.Mutex
	// rewriting is held, shared, by each rewrite. Nobody waits for it.
	rewriting sync.RWMutex

	// mu guards what readers see, and is never held across I/O. Since only the
	// writer changes settings, active, epochs and file, it reads those without.
	mu       sync.Mutex
	manifest *manifest
	tail
	progress
	settings    settings.Values
	closedBytes int64
	// progressed is signalled when progress or the failure may have changed.
	progressed                sync.Cond
	onSynced                  func()
	settleWanted, settlerRuns bool
	// surveys has the segments with known holes, by number.
	surveys map[int64]*survey
	// unstoredLedgers are those with holes, and those that the disk did not take.
	unstoredLedgers map[ledgerKey]*ledger
	cache           pageCache

	// claim is guarded by the journal's mu.
	claim claim

	failure    atomic.Pointer[error]
	nextNumber atomic.Int64
	// unstableOffset is where the oldest open transaction begins, or maxOffset.
	unstableOffset atomic.Int64
	// presumed is that of the producers, for readers without mu.
	presumed atomic.Pointer[[]span]
	// internal says that this is a log of committed offsets or of transactions.
	internal     atomic.Bool
	indexesInUse indexList
	// boundsDirty says that the bounds file has a change that is not synced.
	boundsDirty atomic.Bool

	// The rest is the writer's, which lends the bounds to whoever holds settling.
	staged     stagedBatches
	spares     []spare
	boundsFile vfs.File
	// rescuedBounds is what recovery could read of the bounds, and nil if that was all.
	rescuedBounds []byte
	// storedIdentity is what the identity file durably holds. It is nil until the
	// file has been read, and empty after a failure has left that in doubt.
	storedIdentity *Identity
	// identityStored, unless nil, will tell whether storedIdentity has come true.
	identityStored chan error
	lowestMinISR   int32
	partial        bool
	// preparedToWrite says that what was found at open is known to be durable; see prepareToWrite.
	preparedToWrite, hasManifest bool
	// eraSpent says that the journal may have entries of this era past the end; see leaveSpentEra.
	eraSpent            bool
	boundsFlushedMillis int64
	// maintainedBytes is the size of the active segment at the last Maintain.
	maintainedBytes, recoveryPointMillis int64
	// recoveryPointCostBytes is the size of the last recovery point that was written.
	recoveryPointCostBytes int64
	// syncDeferred says that nobody has yet been asked to sync the last write.
	syncDeferred bool
	// mediumPeriod is for journalLoad.
	mediumPeriod int64
	boundScratch [syncedBoundBytes]byte
}

// tail is the end of a log, which changes with every batch.
type tail struct {
	era    int64
	active segment
	// file is nil while the log is idle; see openFiles.
	file      vfs.File
	epochs    Epochs
	producers producers
	// ledger is that of the active segment. It is incomplete in a halted log.
	ledger *ledger
	// allocatedBytes is the size of the file, and paddedBytes the end of the zeros that this process wrote.
	allocatedBytes, paddedBytes int64
	recoveryPointBytes          int64
	// These say how far, and when, the last write-back went.
	writtenBackBytes, writtenBackMillis int64
	// halted is set while damage keeps anything from being added.
	halted *halt
}

func (t *tail) add(b codec.Batch, nowMillis int64) {
	t.active.add(b, nowMillis)
	if b.LeaderEpoch() > t.epochs.last() {
		// In place, so that a new epoch does not cost a copy of all before it.
		t.epochs = append(t.epochs, codec.EpochStart{Epoch: b.LeaderEpoch(), Offset: b.BaseOffset()})
	}
	t.producers.record(b, nowMillis)
	if b.IsTransactional() {
		t.ledger = t.ledger.with(b, t.active.baseOffset)
	}
}

func (l *Log) pathOf(name string) string { return filepath.Join(l.path, name) }

// StartOffset is the first offset that consumers may read.
func (l *Log) StartOffset() int64 { return l.currentManifest().startOffset }

// FirstOffset is the base of the oldest segment, at most StartOffset.
func (l *Log) FirstOffset() int64 { return l.currentManifest().first().baseOffset }

// CleanedOffset is an offset below which no record supersedes another.
func (l *Log) CleanedOffset() int64 { return l.currentManifest().cleanOffset() }

// PurgedOffset is the offset below which tombstones may be gone. It is durable
// and visible by the time that they go.
func (l *Log) PurgedOffset() int64 { return l.currentManifest().purgedOffset }

func (l *Log) currentManifest() *manifest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.manifest
}

// EndOffset follows the last written batch.
func (l *Log) EndOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active.endOffset
}

// SyncedOffset follows the last batch that would outlast a power loss.
func (l *Log) SyncedOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncedOffset
}

// Bytes is the size of all batches.
func (l *Log) Bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closedBytes + l.active.sizeBytes
}

// Epochs returns the history of the written batches and of the record before FirstOffset.
func (l *Log) Epochs() Epochs {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.epochs.since(l.manifest.first().baseOffset))
}

// Close syncs the log, and leaves it so that opening it needs no sync and no
// replay. It closes the files whatever else fails.
func (l *Log) Close() error {
	if l.isClosed() {
		return nil
	}
	var err error
	if l.Failure() == nil && l.halted == nil {
		err = l.finishWriting()
	}
	l.awaitIdentity()
	l.settleOrOwe()
	l.structure.Lock()
	defer l.structure.Unlock()
	l.failure.Store(&errClosed)
	for s := range l.manifest.segments() {
		s.index.file.retire()
	}
	return withCode(errors.Join(err, l.closeFiles()))
}

func (l *Log) finishWriting() error {
	if err := errors.Join(l.Sync(), l.dropSpares()); err != nil {
		return err
	}
	l.saveRecoveryPointIfBehind(1)
	if err := l.cutToSize(); err != nil {
		return err
	}
	if l.boundsDirty.Load() {
		return l.flushBounds()
	}
	return nil
}
