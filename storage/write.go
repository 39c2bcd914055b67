package storage

import (
	"errors"
	"fmt"

	"github.com/echolog/echolog/codec"
)

const (
	// A write ends in zeros, up to a multiple of some step between these; see paddedEnd.
	minPaddingStep = 4 << 10
	maxPaddingStep = 64 << 10
	// A large group is written in steps, so that the disk takes one while the next is copied.
	writeStepBytes = 2 << 20
	// Logs leave a part of the volume free, so that on a full disk there is
	// room for metadata, and in half of that part for committed offsets and markers.
	maxHeadroomBytes = 64 << 20
	headroomDivisor  = 32
)

func (l *Log) writable() error {
	if l.halted != nil && l.Failure() == nil {
		return l.halted.damage
	}
	return l.Failure()
}

// Write writes all staged batches, with one writev unless they are many or a segment fills up.
// On failure it drops them, and EndOffset tells whether some were kept. Unless
// the log then has a Failure, the next Write may succeed. See also SyncInBackground.
func (l *Log) Write() error { return l.write(false) }

// WriteBacklog is Write for batches whose sync nobody waits for. They are synced with
// the next Write, by AwaitSynced or Maintain, or for the next recovery point.
func (l *Log) WriteBacklog() error { return l.write(true) }

func (l *Log) write(backlog bool) error {
	defer l.staged.drop()
	if err := l.writable(); err != nil {
		return err
	}
	l.saveRecoveryPointIfBehind(maxReplayBytes)
	for rest := l.staged.batches; len(rest) > 0; {
		if err := l.prepareToWrite(); err != nil {
			return err
		}
		if err := l.leaveSpentEra(); err != nil {
			return err
		}
		count, sizeBytes, gaps := l.fitting(rest)
		var err error
		switch {
		case count == 0 || l.ledger.full():
			err = l.roll()
		case gaps && !l.active.gaps:
			err = l.allowGaps()
		default:
			err = l.writeToActive(rest[:count], sizeBytes, backlog)
			rest = rest[count:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fitting describes the first batches that fit in one write to the active segment. Any one
// batch fits in an empty segment.
func (l *Log) fitting(batches [][]byte) (count int, sizeBytes int64, gaps bool) {
	endOffset := l.active.endOffset
	for _, data := range batches {
		if position := l.active.sizeBytes + sizeBytes; position > 0 && position+int64(len(data)) > l.settings.SegmentBytes || sizeBytes >= writeStepBytes {
			break
		}
		b := codec.Batch(data)
		count, sizeBytes, gaps = count+1, sizeBytes+int64(len(b)), gaps || b.BaseOffset() != endOffset
		endOffset = b.NextOffset()
	}
	return count, sizeBytes, gaps
}

// allowGaps tells recovery that a jump in offsets here is not a sign of damage.
func (l *Log) allowGaps() error {
	err := l.amend(func(next *manifest) error {
		next.active.gaps = true
		return nil
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active.gaps = l.manifest.active.gaps
	return err
}

// writeToActive offers the journal only a whole group, since a later step would have to wait for the earlier.
func (l *Log) writeToActive(batches [][]byte, sizeBytes int64, backlog bool) error {
	position := l.active.sizeBytes
	journaled := !backlog && len(batches) == len(l.staged.batches) && l.takesJournal(len(batches), sizeBytes)
	if err := l.Failure(); err != nil {
		return err
	}
	parts, paddedBytes := batches, l.paddedEnd(position+sizeBytes, sizeBytes)
	if paddedBytes > l.allocatedBytes {
		if _, err := l.dir.roomFor(l.path, paddedBytes-l.allocatedBytes, l.internal.Load() || onlyMarkers(batches)); err != nil {
			return l.failUnlessPassing(err)
		}
	}
	if paddedBytes > l.paddedBytes {
		l.staged.parts = append(append(l.staged.parts[:0], batches...), zeros[:paddedBytes-position-sizeBytes])
		parts = l.staged.parts
	}
	write, uncached := l.file.WriteVectorAt, l.passesCacheBy(sizeBytes)
	if uncached {
		write = l.file.WriteUncachedAt
	}
	if err := write(parts, position); err != nil {
		// Whole batches may have landed, and must not come back behind later ones.
		l.allocatedBytes, l.paddedBytes = position, position
		if cutErr := errors.Join(l.file.Truncate(position), l.settleEvenIf(true)); cutErr != nil {
			return l.fail(errors.Join(err, cutErr))
		}
		return l.failUnlessPassing(err)
	}
	l.allocatedBytes, l.paddedBytes = max(l.allocatedBytes, paddedBytes), paddedBytes
	nowMillis := l.now().UnixMilli()
	l.mu.Lock()
	for _, b := range batches {
		l.add(b, nowMillis)
	}
	l.keepNumbers()
	l.publishStableOffset()
	l.cache.standby = l.staged.copied
	l.mu.Unlock()
	if l.syncDeferred = backlog; !backlog {
		l.syncSoon(batches, position, journaled)
	}
	if !uncached {
		l.writeBackIfDue(sizeBytes, nowMillis)
	}
	return nil
}

var zeros [maxPaddingStep + codec.BatchHeaderBytes]byte

// paddedEnd returns where the zeros must end that follow a write. They do three things.
// The small writes that come next find their pages ready, in one piece, and their syncs
// no new size. No part of a page is left that the kernel would have to read first. And
// in a file that was a spare, no old bytes can pass for the next batch.
func (l *Log) paddedEnd(endBytes, writeBytes int64) int64 {
	if endBytes+codec.BatchHeaderBytes <= l.paddedBytes {
		return l.paddedBytes
	}
	step := int64(minPaddingStep)
	for writeBytes <= maxSmallGroupBytes && step < min(endBytes, maxPaddingStep) {
		step *= 2
	}
	paddedBytes := (endBytes + codec.BatchHeaderBytes + step - 1) / step * step
	return max(endBytes, min(paddedBytes, max(l.settings.SegmentBytes, l.allocatedBytes)))
}

// roomFor returns the space that this log may take, if it is at least neededBytes.
func (l *Log) roomFor(neededBytes int64) (int64, error) {
	return l.dir.roomFor(l.path, neededBytes, l.internal.Load())
}

func (d *Dir) roomFor(path string, neededBytes int64, internal bool) (int64, error) {
	freeBytes, totalBytes, err := d.fs.Space(path)
	if err != nil {
		return 0, err
	}
	headroomBytes := min(maxHeadroomBytes, totalBytes/headroomDivisor)
	if internal {
		headroomBytes /= 2
	}
	if freeBytes-headroomBytes < neededBytes {
		return 0, diskFull(fmt.Errorf("the volume of %s has %d bytes free, of which %d are kept for metadata", d.path, freeBytes, headroomBytes))
	}
	return freeBytes - headroomBytes, nil
}

func (l *Log) cutToSize() error {
	if l.allocatedBytes == l.active.sizeBytes {
		return nil
	}
	if err := l.openFiles(); err != nil {
		return err
	}
	l.allocatedBytes, l.paddedBytes = l.active.sizeBytes, l.active.sizeBytes
	return l.fail(l.file.Truncate(l.active.sizeBytes))
}

// roll closes the active segment, which is not empty, and starts the next.
func (l *Log) roll() error {
	if err := l.prepareToWrite(); err != nil {
		return err
	}
	if err := l.Sync(); err != nil {
		return err
	}
	if err := l.cutToSize(); err != nil {
		return err
	}
	full := l.tail
	l.flushIndex(&full.active)
	if full.ledger != nil || len(full.producers.open) > 0 {
		l.storeLedger(&full.active, full.ledger)
	}
	end, err := l.startSegment(full.active.endOffset, full.epochs, full.producers)
	if err != nil {
		return err
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	next := *l.manifest
	end.epochs = end.epochs.since(next.first().baseOffset)
	next.closed = append(next.closed, full.active)
	next.active, next.epochs = end.active, end.epochs
	return l.switchTo(&next, &end)
}

// startSegment durably creates the files of an empty segment.
func (l *Log) startSegment(baseOffset int64, epochs Epochs, ps producers) (tail, error) {
	number := l.takeNumber()
	s := segment{
		baseOffset: baseOffset, number: number, snapshotNumber: number, highestProducerID: ps.highestID(),
		extent: emptyExtent(baseOffset), index: newIndex(),
	}
	allocatedBytes := l.useSpare(&s)
	file, err := l.fs.OpenWritable(l.pathOf(s.name()))
	if err != nil {
		return tail{}, l.failUnlessPassing(errors.Join(err, l.remove(s.name())))
	}
	if s.highestProducerID != codec.NoProducer {
		err = writeSynced(l.fs, l.pathOf(s.snapshotName()), ps.snapshot())
	}
	if err == nil {
		err = l.fs.SyncDir(l.path)
	}
	if err != nil {
		return tail{}, l.failUnlessPassing(errors.Join(err, file.Close(), l.remove(s.fileNames()...)))
	}
	return tail{active: s, file: file, epochs: epochs, producers: ps, allocatedBytes: allocatedBytes}, nil
}

func (l *Log) takeNumber() int64 { return l.nextNumber.Add(1) - 1 }

// switchTo commits a structure with another end, and takes over end.file. The
// caller holds l.structure.
func (l *Log) switchTo(next *manifest, end *tail) error {
	if err := l.commit(next); err != nil {
		// If the log has failed, the new manifest may be the one on disk.
		if l.Failure() == nil && !l.manifest.has(&end.active) {
			err = errors.Join(err, l.remove(end.active.name(), end.active.indexName()))
			if end.active.snapshotNumber == end.active.number {
				err = errors.Join(err, l.remove(end.active.snapshotName()))
			}
		}
		return errors.Join(err, end.file.Close())
	}
	previous := l.file
	end.era = next.era
	l.hasManifest = true
	return l.fail(errors.Join(l.publish(next, end), previous.Close()))
}
