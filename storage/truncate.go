package storage

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/storage/vfs"
)

// Truncate removes the batches that end after an offset, along with any damage
// from there on and whatever is staged. The log is synced on return. It never
// ends below FirstOffset, and StartOffset falls with the end if need be.
//
// Holes below the offset stay, and so does every sound batch among them.
func (l *Log) Truncate(offset int64) error {
	l.staged.drop()
	if err := l.Sync(); err != nil {
		return err
	}
	switch lost := l.halted.lostManifest(); {
	case lost && offset > l.halted.damage.Offset:
		return l.halted.damage
	case !lost && offset >= l.active.endOffset:
		return nil
	}
	for _, doubt := range l.doubts() {
		// A log must know the epoch in which it ends.
		if doubt.From < offset && offset <= doubt.Until {
			offset = doubt.From
		}
	}
	if err := l.prepareToWrite(); err != nil {
		return err
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	m := l.manifest
	offset = max(offset, m.first().baseOffset)
	last := m.holding(offset)
	if last == &m.active {
		last = &l.active
	}
	x := expectation{synced: last.extent, history: l.epochs, historyEnd: last.endOffset}
	end, err := l.replay(m, last, &x, offset)
	_, damaged := errors.AsType[*DamageError](err)
	if sv := l.surveyOf(last); damaged || sv != nil && sv.holes[0].Offset < offset {
		return l.truncateAround(offset)
	}
	if err != nil {
		return withCode(err)
	}
	if err := l.cutIndex(&end.active); err != nil {
		return l.failUnlessPassing(err)
	}
	end.active.index.file = newIndex().file
	if end.file, err = l.fs.OpenWritable(l.pathOf(last.name())); err != nil {
		return l.failUnlessPassing(err)
	}
	// The manifest goes first: were the file cut first, a crash would leave
	// less than was recorded as synced, which is damage.
	replaced := last.index.file
	if err := l.beginEra(m.cutTo(m.closedBelow(last.baseOffset), end.active, end.epochs), &end); err != nil {
		return err
	}
	replaced.retire()
	return nil
}

// beginEra makes end the end of the log, and removes all that lies past it. The
// caller holds l.structure.
func (l *Log) beginEra(next *manifest, end *tail) error {
	_ = l.dropSpares() // A start removes what is left.
	end.allocatedBytes, end.paddedBytes, end.recoveryPointBytes = end.active.sizeBytes, 0, 0
	hadLostManifest := l.halted.lostManifest()
	if err := l.switchTo(next, end); err != nil {
		return err
	}
	l.eraSpent = false
	l.rememberActive()
	if err := cutTail(l.file, l.active.sizeBytes); err != nil {
		return l.fail(err)
	}
	l.saveRecoveryPointWhileQuiet()
	if !hadLostManifest {
		return nil
	}
	// Such a log did not finish its recovery when it was opened.
	names, err := l.fs.List(l.path)
	if err == nil {
		err = errors.Join(l.remove(next.leftovers(names)...), l.fs.SyncDir(l.path))
	}
	return l.fail(err)
}

// cutTail durably shortens a segment. It first spoils the header at the cut: if
// the process is killed after the cut, the next takes the file as clean, and the
// tail must not come back should the power then fail.
func cutTail(file vfs.File, sizeBytes int64) error {
	oldBytes, err := file.Size()
	if err == nil && oldBytes > sizeBytes {
		if _, err = file.WriteAt(make([]byte, min(codec.BatchHeaderBytes, oldBytes-sizeBytes)), sizeBytes); err == nil {
			err = file.Sync()
		}
	}
	if err != nil {
		return err
	}
	return cutSynced(file, sizeBytes)
}

// Base is all that a log holds besides its batches: enough for a copy of it to
// start at its first offset.
type Base struct {
	// Offset is the log's FirstOffset, and Epoch that of the record before it.
	Offset       int64
	Epoch        int32
	PurgedOffset int64
	// Producers is a snapshot at Offset, or empty if there never were any.
	Producers []byte
}

// Base describes where the log begins.
func (l *Log) Base() (Base, error) {
	for {
		m := l.currentManifest()
		first := m.first()
		ps, err := l.producersAt(m, first)
		if l.currentManifest() != m {
			continue
		}
		if err != nil {
			return Base{}, withCode(err)
		}
		base := Base{Offset: first.baseOffset, Epoch: m.epochs.At(first.baseOffset - 1), PurgedOffset: m.purgedOffset}
		if first.highestProducerID != codec.NoProducer {
			base.Producers = ps.snapshot()
		}
		return base, nil
	}
}

// Reset drops everything, and starts the log again at another log's Base.
func (l *Log) Reset(base Base) error {
	l.staged.drop()
	if err := l.Sync(); err != nil {
		return err
	}
	if base.Offset < 0 || base.Offset >= maxOffset {
		return errcode.Errorf(errcode.InvalidRequest, "a log cannot start at offset %d", base.Offset)
	}
	ps := producers{forgottenID: codec.NoProducer}
	if len(base.Producers) > 0 {
		var err error
		if ps, err = parseSnapshot(base.Producers); err != nil {
			return errcode.Errorf(errcode.InvalidRequest, "a producer snapshot is unusable: %v", err)
		}
	}
	ps.forgottenMillis = l.now().UnixMilli()
	var epochs Epochs
	if base.Epoch > codec.NoEpoch && base.Offset > 0 {
		epochs = Epochs{{Epoch: base.Epoch, Offset: base.Offset - 1}}
	}
	if err := l.prepareToWrite(); err != nil {
		return err
	}
	_ = l.dropSpares() // Their offsets may lie above the new start.
	end, err := l.startSegment(base.Offset, epochs, ps)
	if err != nil {
		return err
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	next := &manifest{era: l.era + 1, startOffset: base.Offset, purgedOffset: base.PurgedOffset, epochs: epochs, active: end.active}
	return l.beginEra(next, &end)
}
