package storage

import (
	"errors"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/echolog/echolog/codec"
)

const (
	manifestName = "manifest"
	// manifestWithEditLog is the version of a manifest whose lists are in an edit log.
	manifestWithEditLog = 2
)

// manifest is a log's structure. Once committed it is never changed in place.
type manifest struct {
	// era rises whenever batches leave the end of the log. It voids the bounds,
	// the recovery point, and any read or compaction under way.
	era        int64
	nextNumber int64

	startOffset, purgedOffset int64
	// cleanedOffset is how far compaction has come: below it, no key occurs twice.
	cleanedOffset int64
	tombstones    []tombstoneMark

	// epochs covers the closed segments.
	epochs Epochs
	// closed shares its memory with earlier manifests. Only a roll appends to it.
	closed []segment
	// active has an extent that is synced, but may be far behind.
	active segment

	// edits is set by commit.
	edits editLog
	// loads counts the recoveries of this Log, and is not stored. Reopen may drop
	// batches too, but cannot begin an era, since that needs room on the disk.
	loads int64
}

// voids reports whether batches may have left the end of the log since an earlier manifest.
func (m *manifest) voids(earlier *manifest) bool {
	return m.era != earlier.era || m.loads != earlier.loads
}

func newManifest() *manifest {
	first := segment{highestProducerID: codec.NoProducer, extent: emptyExtent(0), index: newIndex()}
	return &manifest{nextNumber: 1, active: first}
}

func (m *manifest) first() *segment {
	if len(m.closed) > 0 {
		return &m.closed[0]
	}
	return &m.active
}

func (m *manifest) segments() iter.Seq[*segment] {
	return func(yield func(*segment) bool) {
		for i := range m.closed {
			if !yield(&m.closed[i]) {
				return
			}
		}
		yield(&m.active)
	}
}

// closedBelow returns the closed segments that start below an offset.
func (m *manifest) closedBelow(offset int64) []segment {
	count := sort.Search(len(m.closed), func(i int) bool { return m.closed[i].baseOffset >= offset })
	return m.closed[:count:count]
}

// holding returns the segment for an offset that is at least the first.
func (m *manifest) holding(offset int64) *segment {
	if offset >= m.active.baseOffset {
		return &m.active
	}
	return &m.closed[len(m.closedBelow(offset+1))-1]
}

// limitOf returns the offset at which the segment after a closed one starts.
func (m *manifest) limitOf(s *segment) int64 {
	if next := len(m.closedBelow(s.baseOffset + 1)); next < len(m.closed) {
		return m.closed[next].baseOffset
	}
	return m.active.baseOffset
}

func (m *manifest) has(s *segment) bool {
	return s.baseOffset >= m.first().baseOffset && m.holding(s.baseOffset).number == s.number
}

// trimmed returns m without the segments that lie wholly below startOffset.
func (m *manifest) trimmed(startOffset int64) *manifest {
	next := *m
	next.startOffset = max(m.startOffset, startOffset)
	next.closed = m.closed[len(m.closedBelow(m.holding(next.startOffset).baseOffset)):]
	next.epochs = m.epochs.since(next.first().baseOffset)
	return &next
}

// cutTo returns the manifest of the next era, in which the log ends with active.
func (m *manifest) cutTo(closed []segment, active segment, epochs Epochs) *manifest {
	next := *m
	next.era++
	next.closed, next.active, next.epochs = closed, active, epochs.before(active.baseOffset)
	next.startOffset = min(max(m.startOffset, next.first().baseOffset), active.endOffset)
	next.uncleanFrom(active.endOffset)
	return &next
}

// uncleanFrom takes back what compaction has achieved from an offset on.
func (m *manifest) uncleanFrom(offset int64) {
	m.cleanedOffset = min(m.cleanedOffset, offset)
	m.tombstones = slices.Clone(m.tombstones)
	for i := range m.tombstones {
		m.tombstones[i].untilOffset = min(m.tombstones[i].untilOffset, offset)
	}
}

// encode gives two copies, so that one bad sector does not cost the whole log.
func (m *manifest) encode() []byte {
	version := 1
	if m.edits.sizeBytes > 0 {
		version = manifestWithEditLog
	}
	data := appendFields(beginSeal(nil, kindManifest, version), m.era, m.nextNumber, m.startOffset, m.purgedOffset, m.cleanedOffset, int64(len(m.tombstones)))
	for _, mark := range m.tombstones {
		data = appendFields(data, mark.untilOffset, mark.cleanedMillis)
	}
	if version == manifestWithEditLog {
		data = append(appendFields(m.active.append(data), m.edits.number, m.edits.sizeBytes), m.edits.latest...)
	} else {
		data = m.active.append(appendSegments(m.epochs.append(data), m.closed))
	}
	return slices.Repeat(finishSeal(data), 2)
}

// parseManifest leaves the lists in an edit log for loadLists.
func parseManifest(data []byte) (*manifest, error) {
	in := unseal(data, kindManifest)
	if in.Failed() && in.newer == nil {
		in = unseal(data[len(data)/2:], kindManifest)
	}
	m := &manifest{era: in.next(), nextNumber: in.next(), startOffset: in.next(), purgedOffset: in.next(), cleanedOffset: in.next()}
	for range in.count(2) {
		m.tombstones = append(m.tombstones, tombstoneMark{in.next(), in.next()})
	}
	if in.version == manifestWithEditLog {
		m.active, m.edits = parseSegment(in), editLog{number: in.next(), sizeBytes: in.next(), latest: in.Rest()}
		in.Require(m.edits.number >= 0 && m.edits.sizeBytes > 0)
	} else {
		m.epochs, m.closed, m.active = parseEpochs(in), parseSegments(in), parseSegment(in)
		in.Require(m.check() == nil)
	}
	return m, in.finish()
}

// check returns errMalformed unless the lists are in order.
func (m *manifest) check() error {
	previous := &segment{baseOffset: -1}
	for s := range m.segments() {
		if s.baseOffset <= previous.baseOffset || s.baseOffset < previous.endOffset {
			return errMalformed
		}
		previous = s
	}
	if m.startOffset < m.first().baseOffset || !m.epochs.rising() {
		return errMalformed
	}
	return nil
}

// commit makes next the durable structure. The files that it names must be
// durable already. The caller holds l.structure, and then publishes next.
func (l *Log) commit(next *manifest) error {
	if err := l.Failure(); err != nil {
		return err
	}
	err := l.storeLists(next)
	if err == nil {
		next.nextNumber = l.nextNumber.Load()
		err = renameOver(l.fs, l.pathOf(manifestName), next.encode())
	}
	if err == nil {
		return l.fail(l.fs.SyncDir(l.path))
	}
	if err = l.failUnlessPassing(err); l.Failure() == nil {
		err = errors.Join(err, l.remove(next.edits.namesNotIn(&l.manifest.edits)...))
	}
	return err
}

// amend commits and publishes a change that leaves the active segment's batches alone.
func (l *Log) amend(change func(next *manifest) error) error {
	l.structure.Lock()
	defer l.structure.Unlock()
	next := *l.manifest
	if err := change(&next); err != nil {
		return err
	}
	if err := l.commit(&next); err != nil {
		return err
	}
	return l.publish(&next, nil)
}

// publish shows readers a new structure and, unless nil, a new end of the log.
// Then it removes the segments that have left. The caller holds l.structure.
func (l *Log) publish(next *manifest, end *tail) error {
	return l.publishAnd(next, end, func([]segment) {})
}

// publishAnd lets rescue see the closed segments that have left, before their files are removed.
func (l *Log) publishAnd(next *manifest, end *tail, rescue func(left []segment)) error {
	previous := l.manifest
	change := segmentEdit(previous.closed, next.closed)
	removed := change.removed(previous.closed)
	l.show(next, l.closedBytes-bytesOf(removed)+bytesOf(change.added), end)
	rescue(removed)

	err := l.remove(previous.edits.namesNotIn(&next.edits)...)
	removed = append(removed, previous.active)
	for i := range removed {
		s := &removed[i]
		if next.has(s) {
			continue
		}
		s.index.file.retire()
		err = errors.Join(err, l.remove(s.ownNames()...))
		if s.baseOffset < next.first().baseOffset || next.holding(s.baseOffset).snapshotNumber != s.snapshotNumber {
			err = errors.Join(err, l.remove(s.snapshotName()))
		}
	}
	return withCode(err)
}

func (l *Log) show(next *manifest, closedBytes int64, end *tail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.manifest, l.closedBytes = next, closedBytes
	if end != nil {
		l.tail = *end
		sizeBytes := end.active.sizeBytes
		l.progress = progress{tails: l.tails + 1, syncedOffset: end.active.endOffset, syncedBytes: sizeBytes, settledBytes: sizeBytes, lastSettleBytes: l.lastSettleBytes}
		l.unstoredLedgers = nil
		l.publishStableOffset()
	}
}

func bytesOf(segments []segment) (sizeBytes int64) {
	for i := range segments {
		sizeBytes += segments[i].sizeBytes
	}
	return sizeBytes
}

func (l *Log) remove(names ...string) error {
	var err error
	for _, name := range names {
		err = errors.Join(err, l.dir.watchdog.RemoveFile(l.pathOf(name)))
	}
	return err
}

// leftovers returns those of names that are files of ours but not part of m.
func (m *manifest) leftovers(names []string) []string {
	kept := make(map[string]bool, len(names))
	for _, name := range m.edits.fileNames() {
		kept[name] = true
	}
	for s := range m.segments() {
		for _, name := range s.fileNames() {
			kept[name] = true
		}
	}
	var left []string
	for _, name := range names {
		ours := slices.ContainsFunc([]string{segmentSuffix, indexSuffix, ledgerSuffix, snapshotSuffix}, func(suffix string) bool {
			_, _, ok := parseFileName(name, suffix)
			return ok
		})
		if !kept[name] && (ours || isEditLogName(name) || strings.HasSuffix(name, draftSuffix)) {
			left = append(left, name)
		}
	}
	return left
}
