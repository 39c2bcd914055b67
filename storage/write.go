package storage

import (
	"errors"
	"fmt"

	"github.com/echolog/echolog/codec"
)

const (
	// Preallocation doubles a segment, by steps within these bounds.
	minGrowthBytes = 4 << 10
	maxGrowthBytes = 64 << 20
	// Logs leave a part of the volume free, so that on a full disk there is
	// room for metadata, and in half of that part for committed offsets.
	maxHeadroomBytes = 64 << 20
	headroomDivisor  = 32
)

func (l *Log) writable() error {
	if l.halted != nil && l.Failure() == nil {
		return l.halted.damage
	}
	return l.Failure()
}

// Write writes all staged batches, with one writev unless a segment fills up.
// On failure it drops them, and EndOffset tells whether some were kept. Unless
// the log then has a Failure, the next Write may succeed. See also SyncInBackground.
func (l *Log) Write() error {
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
		case count == 0:
			err = l.roll()
		case gaps && !l.active.gaps:
			err = l.allowGaps()
		default:
			err = l.writeToActive(rest[:count], sizeBytes)
			rest = rest[count:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fitting describes the first batches that fit in the active segment. Any one
// batch fits in an empty segment.
func (l *Log) fitting(batches [][]byte) (count int, sizeBytes int64, gaps bool) {
	endOffset := l.active.endOffset
	for _, data := range batches {
		if position := l.active.sizeBytes + sizeBytes; position > 0 && position+int64(len(data)) > l.settings.SegmentBytes {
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

func (l *Log) writeToActive(batches [][]byte, sizeBytes int64) error {
	position, journaled := l.active.sizeBytes, l.takesJournal(len(batches), sizeBytes)
	if err := l.Failure(); err != nil {
		return err
	}
	if position+sizeBytes > l.allocatedBytes {
		if err := l.preallocate(position + sizeBytes); err != nil {
			return l.failUnlessPassing(err)
		}
	}
	if err := l.file.WriteVectorAt(batches, position); err != nil {
		// Whole batches may have landed, and must not come back behind later ones.
		l.allocatedBytes = position
		if cutErr := errors.Join(l.file.Truncate(position), l.settleEvenIf(true)); cutErr != nil {
			return l.fail(errors.Join(err, cutErr))
		}
		return l.failUnlessPassing(err)
	}
	nowMillis := l.now().UnixMilli()
	l.mu.Lock()
	for _, b := range batches {
		l.add(b, nowMillis)
	}
	l.mu.Unlock()
	l.syncSoon(batches, position, journaled)
	return nil
}

// preallocate grows the active segment ahead of its data, so that most syncs
// have no new size to write.
func (l *Log) preallocate(neededBytes int64) error {
	spareBytes, err := l.spareBytes(neededBytes - l.allocatedBytes)
	if err != nil {
		return err
	}
	// A log takes only a share of what is left, so that others can go on too.
	growthBytes := min(max(l.allocatedBytes, minGrowthBytes), maxGrowthBytes, spareBytes/4)
	targetBytes := max(neededBytes, min(l.allocatedBytes+growthBytes, l.settings.SegmentBytes))
	if err := l.file.Allocate(l.allocatedBytes, targetBytes-l.allocatedBytes); err != nil {
		return err
	}
	l.allocatedBytes = targetBytes
	return nil
}

// spareBytes returns the space that this log may take, if it is at least neededBytes.
func (l *Log) spareBytes(neededBytes int64) (int64, error) {
	return l.dir.spareBytes(l.path, neededBytes, l.internal.Load())
}

func (d *Dir) spareBytes(path string, neededBytes int64, internal bool) (int64, error) {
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

func (l *Log) releasePreallocation() error {
	if l.allocatedBytes == l.active.sizeBytes {
		return nil
	}
	if err := l.openFiles(); err != nil {
		return err
	}
	l.allocatedBytes = l.active.sizeBytes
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
	if err := l.releasePreallocation(); err != nil {
		return err
	}
	full := l.tail
	l.flushIndex(&full.active)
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
	file, err := l.fs.OpenWritable(l.pathOf(s.name()))
	if err != nil {
		return tail{}, l.failUnlessPassing(err)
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
	return tail{active: s, file: file, epochs: epochs, producers: ps}, nil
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
