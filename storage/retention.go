package storage

import (
	"errors"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// boundsFlushInterval is the time between two flushes of the synced position.
const boundsFlushInterval = 5 * time.Second

// RetentionStart returns the start offset that retention asks for, at most
// committed. It goes by whole segments, and by the broker's clock: records'
// timestamps play no part.
func (l *Log) RetentionStart(committed int64) int64 {
	nowMillis := l.now().UnixMilli()
	l.mu.Lock()
	m, active, settings, keptBytes := l.manifest, l.active, l.settings, l.closedBytes+l.active.sizeBytes
	l.mu.Unlock()
	startOffset := m.startOffset
	if !settings.Deletes() {
		return min(startOffset, committed)
	}
	for s := range m.segments() {
		limit := active.endOffset
		if s == &m.active {
			s = &active
		} else {
			limit = m.limitOf(s)
		}
		keptBytes -= s.sizeBytes
		tooMuch := settings.RetentionBytes >= 0 && keptBytes >= settings.RetentionBytes && s != &active
		if limit > committed || !tooMuch && !elapsed(settings.RetentionTime, s.lastWriteMillis, nowMillis) {
			break
		}
		startOffset = max(startOffset, limit)
	}
	return min(startOffset, committed)
}

// elapsed reports whether a period is over. One that is Unlimited never ends.
func elapsed(period time.Duration, sinceMillis, nowMillis int64) bool {
	return period >= 0 && nowMillis-sinceMillis >= period.Milliseconds()
}

// Trim durably raises the start offset, to at most EndOffset, and removes the
// segments that lie wholly below it. It needs no free space, except to replace
// the active segment: if there is none, Maintain does that later.
func (l *Log) Trim(startOffset int64) error {
	if startOffset > l.active.endOffset {
		return errcode.Errorf(errcode.OffsetOutOfRange, "cannot trim to offset %d: the log ends at %d", startOffset, l.active.endOffset)
	}
	if err := l.Failure(); err != nil || startOffset <= l.StartOffset() {
		return err
	}
	if err := l.prepareToWrite(); err != nil {
		return err
	}
	if err := l.Sync(); err != nil {
		return err
	}
	if err := l.storeStartBound(startOffset); err != nil {
		return err
	}
	if err := l.dropBelow(startOffset); err != nil {
		return err
	}
	if l.halted != nil {
		return nil
	}
	return l.rollIfDue(l.now().UnixMilli())
}

func (l *Log) dropBelow(startOffset int64) error {
	l.structure.Lock()
	defer l.structure.Unlock()
	return l.fail(l.publishAnd(l.manifest.trimmed(startOffset), nil, l.takeOverTrimmed))
}

// rollIfDue closes an active segment that is wholly trimmed, or old. One that
// takes a trickle of writes would otherwise never expire or be compacted.
func (l *Log) rollIfDue(nowMillis int64) error {
	startOffset, since := l.StartOffset(), l.active.firstWriteMillis
	due := startOffset >= l.active.endOffset || elapsed(l.settings.SegmentTime, since, nowMillis) ||
		l.settings.Deletes() && elapsed(l.settings.RetentionTime, since, nowMillis) ||
		l.settings.Compact && !l.settings.MaxCompactionLag.Allows(nowMillis-since)
	if !due || l.active.sizeBytes == 0 {
		return nil
	}
	err := l.roll()
	if errors.Is(err, errcode.DiskFull) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.dropBelow(startOffset)
}

// Idle reports whether Maintain has nothing to do but watch the clock.
func (l *Log) Idle() bool {
	return l.file == nil && l.halted == nil && len(l.spares) == 0 && !l.boundsDirty.Load() && l.indexesInUse.empty()
}

// Maintain does a log's maintenance. Call it about once a second; on an idle log it
// makes no system call.
func (l *Log) Maintain() error {
	l.indexesInUse.releaseIdle()
	if err := l.Failure(); err != nil || l.halted != nil {
		_ = l.dropSpares() // A start removes what is left.
		return err
	}
	l.syncBacklog()
	nowMillis := l.now().UnixMilli()
	l.mu.Lock()
	l.producers.expire(nowMillis)
	l.mu.Unlock()
	l.forgetOldRuns(nowMillis)
	if err := errors.Join(l.expireSpares(nowMillis), l.rollIfDue(nowMillis)); err != nil {
		return err
	}
	// A busy log would outdate its recovery point at once, so it writes few.
	if l.active.sizeBytes == l.maintainedBytes || l.turnCame(busyRecoveryPointInterval, l.recoveryPointMillis, nowMillis) {
		l.recoveryPointMillis = nowMillis
		l.saveRecoveryPointWhileQuiet()
	}
	l.maintainedBytes = l.active.sizeBytes
	switch {
	case !l.boundsDirty.Load() && len(l.staged.batches) == 0:
		l.staged = stagedBatches{}
	case l.boundsDirty.Load() && l.turnCame(boundsFlushInterval, l.boundsFlushedMillis, nowMillis):
		l.boundsFlushedMillis = nowMillis
		return l.flushBounds()
	}
	return nil
}

// turnCame is true once in each interval, at a moment that is the log's own. Work that
// waits for the disk would otherwise stop the writers of all partitions at once.
func (l *Log) turnCame(interval time.Duration, sinceMillis, nowMillis int64) bool {
	const turnStepMillis = 500
	shiftMillis := (int64(l.partition.Topic[0]) + int64(l.partition.Index)) * turnStepMillis
	return (nowMillis+shiftMillis)/interval.Milliseconds() != (sinceMillis+shiftMillis)/interval.Milliseconds()
}
