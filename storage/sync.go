package storage

import (
	"cmp"
	"time"
)

// A batch is written, then synced, then settled. It is synced once it would outlast
// a power loss, be it in the journal, and settled once its segment has been synced.
// A large group skips the journal, so one sync does both.

// progress is how far the active segment has come. l.mu guards it.
//
// Invariant: settledBytes <= syncedBytes <= active.sizeBytes.
type progress struct {
	// tails counts the times that the log got another end, which voids news of the former.
	tails                                   int64
	syncedOffset, syncedBytes, settledBytes int64
	// journaledBytes ends the last group that the journal has taken.
	journaledBytes int64
	// awaitingBatches are those that skipped the journal, and that no sync covers yet.
	awaitingBatches int
	// lastSettleBytes is how much the latest sync of the segment added.
	lastSettleBytes int64
	// settleErr stays until recovery, since a second sync would prove nothing.
	settleErr error
}

// SyncInBackground makes every later Write have its batches synced. Whenever
// SyncedOffset or Failure may have changed by that, some goroutine calls changed,
// which must not block. Call it once, before the first Write.
func (l *Log) SyncInBackground(changed func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onSynced = changed
}

// Sync settles all written batches. It never waits for the journal. An error is the log's Failure.
func (l *Log) Sync() error {
	if err := l.Failure(); err != nil {
		return err
	}
	if err := l.settle(); err != nil {
		return err
	}
	l.saveRecoveryPointIfBehind(maxReplayBytes)
	return nil
}

// AwaitSynced returns once all written batches are synced, or the log has a Failure.
func (l *Log) AwaitSynced() error {
	if l.onSynced == nil {
		return l.Sync()
	}
	l.syncBacklog()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.syncedBytes < l.active.sizeBytes && l.Failure() == nil {
		l.progressed.Wait()
	}
	return l.Failure()
}

func (l *Log) syncBacklog() {
	if l.syncDeferred && l.onSynced != nil {
		l.settleSoon()
	}
	l.syncDeferred = false
}

// allSynced and allSettled stay true until the writer writes.
func (l *Log) allSynced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncedBytes == l.active.sizeBytes
}

func (l *Log) allSettled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settledBytes == l.active.sizeBytes
}

// takesJournal decides the way of the next group. The journal can vouch for a group
// only when all before it is synced or journaled, so this may wait for a sync.
func (l *Log) takesJournal(batches int, sizeBytes int64) bool {
	j := l.dir.journal
	if l.onSynced == nil || l.dir.overFileLimit() || !j.takes(l, batches, sizeBytes) {
		return false
	}
	l.mu.Lock()
	follows := max(l.syncedBytes, l.journaledBytes) == l.active.sizeBytes
	syncsAreLarge := l.lastSettleBytes > j.load.limitBytes()
	l.mu.Unlock()
	// Without the wait, a busy log that has once missed the journal would never get back to it.
	return follows || !syncsAreLarge && l.AwaitSynced() == nil
}

// syncSoon has the batches that were just written at a position synced.
func (l *Log) syncSoon(batches [][]byte, position int64, journaled bool) {
	if journaled {
		group := journaledGroup{log: l, tails: l.tails, key: l.activeKey(), position: position, end: l.active.extent, batches: len(batches)}
		journaled = l.dir.journal.add(&group, batches)
	}
	l.mu.Lock()
	if journaled {
		l.journaledBytes = l.active.sizeBytes
	} else {
		l.awaitingBatches += len(batches)
	}
	l.mu.Unlock()
	if !journaled && l.onSynced != nil {
		l.settleSoon()
	}
}

func (l *Log) activeKey() segmentKey { return segmentKey{l.partition, l.era, l.active.number} }

// noteJournaled takes the journal's word that it has a group, and reports whether
// the log is synced up to its end now.
func (l *Log) noteJournaled(group *journaledGroup) (synced bool) {
	l.mu.Lock()
	current := group.tails == l.tails && l.settleErr == nil && l.Failure() == nil
	if synced = current && group.position <= l.syncedBytes; synced {
		l.raiseSynced(&group.end)
	}
	l.mu.Unlock()
	if current && !synced {
		l.settleSoon()
	}
	l.announce()
	return synced
}

func (l *Log) raiseSynced(to *extent) {
	if to.sizeBytes > l.syncedBytes {
		l.syncedBytes, l.syncedOffset = to.sizeBytes, to.endOffset
	}
}

func (l *Log) announce() {
	l.mu.Lock()
	changed := l.onSynced
	l.progressed.Broadcast()
	l.mu.Unlock()
	if changed != nil {
		changed()
	}
}

// settleSoon has the segment synced by another goroutine. There is no timer: a lone
// group is synced at once, and what is written meanwhile shares the next sync.
func (l *Log) settleSoon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settleWanted = true; !l.settlerRuns {
		l.settlerRuns = true
		l.dir.background.Go(l.runSettler)
	}
}

func (l *Log) runSettler() {
	for {
		l.dir.syncSlots.Enter()
		l.mu.Lock()
		l.settleWanted = false
		l.mu.Unlock()
		_ = l.settle() // It is the log's Failure.
		l.evict(&l.cache.written)
		l.dir.syncSlots.Leave()

		l.mu.Lock()
		again := l.settleWanted
		l.settlerRuns = again
		l.mu.Unlock()
		if !again {
			return
		}
	}
}

// settle syncs the active segment, and frees the journal of it. It is for any goroutine.
func (l *Log) settle() error { return l.settleEvenIf(false) }

// settleEvenIf is settle that, for a file that was cut, syncs though it has no new batch.
func (l *Log) settleEvenIf(cut bool) error {
	defer l.announce()
	l.settling.Lock()
	defer l.settling.Unlock()
	// The claim is taken first, so that the sync covers all that it stands for.
	claim := l.dir.journal.takeClaim(l)
	err := l.settleError()
	if err == nil {
		err = l.fail(l.syncActive(cut))
	}
	l.dir.journal.endClaim(l, claim, l.settleError() == nil)
	return cmp.Or(l.Failure(), err)
}

func (l *Log) settleError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settleErr
}

// syncActive runs beside the writer, which keeps the file and era while anything is not settled.
func (l *Log) syncActive(cut bool) error {
	l.mu.Lock()
	file, key, covers, batches := l.file, l.activeKey(), l.active.extent, l.awaitingBatches
	newBytes := covers.sizeBytes - l.settledBytes
	l.awaitingBatches = 0
	l.mu.Unlock()
	if newBytes == 0 && !cut {
		return nil
	}
	began := time.Now()
	err := file.Sync()
	l.dir.observeSync(time.Since(began), batches)
	// The data is safe without the bound, which a copy-on-write volume may have no room for.
	var boundErr error
	if err == nil {
		if boundErr = l.storeSyncedBound(key.era, key.number, covers); IsPassing(boundErr) {
			boundErr = nil
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settleErr = err; err == nil {
		l.settledBytes, l.lastSettleBytes = covers.sizeBytes, newBytes
		l.raiseSynced(&covers)
		l.noteSettled(&covers, newBytes)
	}
	return cmp.Or(err, boundErr)
}

// settleOrOwe comes before the files of a log that may have failed are given up.
func (l *Log) settleOrOwe() {
	if _ = l.settle(); l.settleError() != nil {
		l.settling.Lock()
		defer l.settling.Unlock()
		l.dir.journal.turnToDebt(l)
	}
}
