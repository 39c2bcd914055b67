package storage

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// OpenLog creates a log or recovers it. Damage is not an error here: see Holes.
// Of closed segments it reads only the names. Several goroutines call now.
func (d *Dir) OpenLog(id Identity, now func() time.Time) (*Log, error) {
	l := d.newLog(id.Partition, now)
	if err := l.open(id); err != nil {
		_ = l.fail(err)
		return nil, errors.Join(withCode(err), l.Close())
	}
	return l, nil
}

func (d *Dir) newLog(id codec.PartitionID, now func() time.Time) *Log {
	l := &Log{fs: d.fs, dir: d, partition: id, path: d.logPath(id), now: now, manifest: newManifest()}
	l.progressed.L, l.cache.wantedOffset = &l.mu, math.MaxInt64
	return l
}

// noTime is the clock for work on which the time has no bearing.
func noTime() time.Time { return time.Time{} }

func (l *Log) open(id Identity) error {
	if err := l.dir.payDebt(id.Partition); err != nil {
		return err
	}
	if err := l.fs.MkdirAll(l.path); err != nil {
		return err
	}
	names, err := l.fs.List(l.path)
	if err != nil {
		return err
	}
	if slices.Contains(names, identityName) {
		stored, err := l.dir.readIdentity(id.Partition)
		if isNewer(err) {
			return err
		}
		l.lowestMinISR, l.partial = stored.lowestMinISR(), stored.Partial
	}
	synced, err := l.load(names)
	if err != nil {
		return err
	}
	if err := l.replaceUnreadableBounds(); err != nil {
		return err
	}
	if !l.halted.lostManifest() {
		if err := l.finishRecovery(names, synced.sizeBytes); err != nil {
			return err
		}
	}
	// A full disk must not keep a log from being read and trimmed.
	if err := l.Configure(id); !IsPassing(err) {
		return err
	}
	return nil
}

// load works out the log's state from its files, and changes none of them. It
// returns how much of the active segment was known to be synced.
func (l *Log) load(names []string) (synced extent, err error) {
	m, lost, err := l.readManifest(names)
	if err != nil {
		return synced, err
	}
	n, err := l.readBounds(m)
	if err != nil {
		return synced, err
	}
	if lost != nil {
		m.era, lost.trimmedOffset = n.latestEra+1, n.trimmedOffset
	} else {
		m = m.trimmed(n.startOffset)
	}
	nextEra := l.dir.journal.nextEra.Load()
	if l.eraSpent = l.hasManifest && nextEra > 0; !l.hasManifest {
		m.era = max(m.era, nextEra) // The journal may have entries of a former log in this place.
	}
	l.nextNumber.Store(max(l.nextNumber.Load(), m.nextNumber))
	l.boundsDirty.Store(n.startsDiffer)
	active := m.active
	active.extent = n.synced
	x := expectation{synced: n.synced, history: m.epochs, historyEnd: active.baseOffset}
	end, err := l.replayAround(m, &active, &x)
	if err != nil {
		return synced, err
	}
	if lost != nil {
		end.halted = lost
	}
	for s := range l.manifest.segments() {
		s.index.file.retire()
	}
	m.loads = l.manifest.loads + 1
	l.show(m, bytesOf(m.closed), &end)
	l.rememberActive()
	for _, s := range m.closed {
		if _, listed := slices.BinarySearch(names, s.name()); !listed {
			l.reportDamage(m, &DamageError{File: l.pathOf(s.name()), Offset: s.baseOffset, Until: s.endOffset, Reason: errMissing.Error()})
		}
	}
	return x.synced, nil
}

func (l *Log) readManifest(names []string) (*manifest, *halt, error) {
	data, _, err := readSealed(l.fs, l.pathOf(manifestName))
	if err == nil {
		var m *manifest
		if m, err = parseManifest(data); err == nil {
			err = l.loadLists(m)
		}
		if err == nil {
			l.hasManifest = true
			return m, nil, nil
		}
	}
	if !unusable(err) {
		return nil, nil, err
	}
	return l.standInManifest(names, errors.Is(err, fs.ErrNotExist))
}

// standInManifest is for a log that never got a manifest, since it was never
// written, or else has lost it. The second is halted with its files untouched.
func (l *Log) standInManifest(names []string, absent bool) (*manifest, *halt, error) {
	m := newManifest()
	var strays []segment
	for _, name := range names {
		baseOffset, number, ok := parseFileName(name, segmentSuffix)
		if !ok {
			continue
		}
		s := segment{baseOffset: baseOffset, number: number, snapshotNumber: number, highestProducerID: codec.NoProducer, gaps: true, index: newIndex()}
		sc, err := l.openScanner(&s)
		if err != nil {
			return nil, nil, err
		}
		sc.close()
		s.extent = extent{sizeBytes: sc.sizeBytes, endOffset: maxOffset, lastEpoch: math.MaxInt32, lastWriteMillis: l.now().UnixMilli()}
		strays, m.nextNumber = append(strays, s), max(m.nextNumber, number+1)
	}
	if len(strays) == 1 && strays[0].sizeBytes == 0 && strays[0].number == 0 {
		strays = nil
	}
	if absent && len(strays) == 0 {
		return m, nil, nil
	}
	if len(strays) > 0 {
		m.startOffset = strays[0].baseOffset
	}
	m.active.baseOffset, m.active.extent = m.startOffset, emptyExtent(m.startOffset)
	m.active.number, m.active.snapshotNumber = m.nextNumber, m.nextNumber
	m.nextNumber++
	damage := &DamageError{File: l.pathOf(manifestName), Offset: m.startOffset, Reason: "the list of segments is missing or unreadable"}
	return m, &halt{damage: damage, strays: strays}, nil
}

// replay returns the end that the log has if s is its last segment, and holds
// no batch that ends after untilOffset. The result has no file. A recovery point
// may raise what x says was synced.
func (l *Log) replay(m *manifest, s *segment, x *expectation, untilOffset int64) (tail, error) {
	sc, err := l.openScanner(s)
	if err != nil {
		return tail{}, err
	}
	defer sc.close()
	end := tail{era: m.era, active: s.emptied(), allocatedBytes: sc.sizeBytes}
	c, err := l.readRecoveryPoint(m, s)
	if err != nil {
		return tail{}, err
	}
	if c != nil && c.extent.sizeBytes > x.synced.sizeBytes {
		x.synced = c.extent
	}
	if c != nil && c.extent.endOffset <= untilOffset && c.extent.sizeBytes <= sc.sizeBytes {
		end.active.extent, end.epochs, end.producers, end.recoveryPointBytes = c.extent, c.epochs, c.producers, c.extent.sizeBytes
		end.ledger = c.ledger
	} else {
		end.epochs = x.history.before(s.baseOffset)
		if end.producers, err = l.producersAt(m, s); err != nil {
			return tail{}, err
		}
	}
	end.producers.forgottenMillis = max(end.producers.forgottenMillis, l.latestMillisUpTo(m, &end.active))
	nowMillis := l.now().UnixMilli()
	err = sc.scan(&end.active, x, func(b codec.Batch) error {
		switch {
		case b.NextOffset() > untilOffset:
			return errStop
		case end.active.sizeBytes < x.synced.sizeBytes:
			end.add(b, x.synced.lastWriteMillis)
			end.active.firstWriteMillis = x.synced.firstWriteMillis
		default:
			end.add(b, nowMillis)
		}
		return nil
	})
	damage, damaged := errors.AsType[*DamageError](err)
	if errors.Is(err, errStop) || damaged && damage.Offset >= untilOffset {
		err = nil
	}
	return end, err
}

// finishRecovery finishes what a crash interrupted. After a clean close it does nothing.
func (l *Log) finishRecovery(names []string, syncedBytes int64) error {
	leftovers := l.manifest.leftovers(names)
	if l.allocatedBytes == syncedBytes && len(leftovers) == 0 && !l.boundsDirty.Load() {
		return nil
	}
	if err := l.openFiles(); err != nil {
		return err
	}
	// A sync that failed leaves pages readable but clean, so the batches that
	// are not known to be synced are written again.
	keptBytes := l.active.sizeBytes - syncedBytes
	if _, err := io.Copy(io.NewOffsetWriter(l.file, syncedBytes), io.NewSectionReader(l.file, syncedBytes, keptBytes)); err != nil {
		return err
	}
	// The sync comes before the cut, since a file of the recorded size is taken as
	// clean. If a power loss undoes the cut, the same flaw ends the log again.
	if err := l.syncFindings(); err != nil {
		return err
	}
	if err := l.cutToSize(); err != nil {
		return err
	}
	if l.boundsDirty.Load() {
		if err := l.storeStartBound(l.manifest.startOffset); err != nil && !errors.Is(err, errcode.DiskFull) {
			return err
		}
	}
	if keptBytes > 0 {
		if err := l.failUnlessPassing(l.storeSyncedBound(l.era, l.active.number, l.active.extent)); err != nil && !errors.Is(err, errcode.DiskFull) {
			return err
		}
	}
	return errors.Join(l.closeFiles(), l.remove(leftovers...))
}

// syncFindings makes durable what open found, which a killed process may have
// left in the page cache alone.
func (l *Log) syncFindings() error {
	return l.fail(errors.Join(l.file.Sync(), l.boundsFile.Sync(), l.fs.SyncDir(l.path)))
}

// prepareToWrite runs before each change to a log. Putting its files and syncs off
// until the first is what makes thousands of logs quick to create and to open.
func (l *Log) prepareToWrite() error {
	if err := l.openFiles(); err != nil || l.preparedToWrite {
		return err
	}
	if err := l.reserveBounds(); err != nil {
		return l.failUnlessPassing(err)
	}
	var err error
	if l.hasManifest || l.halted != nil {
		err = l.syncFindings()
	} else {
		err = l.establish()
	}
	l.preparedToWrite = err == nil
	return err
}

// establish makes a new log durable.
func (l *Log) establish() error {
	if err := l.rewriteIdentity(); err != nil {
		return l.failUnlessPassing(err)
	}
	identity, err := l.fs.OpenWritable(l.pathOf(identityName))
	if err != nil {
		return l.failUnlessPassing(err)
	}
	if err := errors.Join(identity.Sync(), identity.Close(), l.fs.SyncDir(filepath.Dir(l.path)), l.fs.SyncDir(l.dir.topicsPath())); err != nil {
		return l.fail(err)
	}
	err = l.amend(func(*manifest) error { return nil })
	l.hasManifest = err == nil
	return err
}
