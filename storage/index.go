package storage

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
)

// A batch gets an index entry if it follows a gap, or starts at least
// indexIntervalBytes after the last entry. So the offsets between two entries
// are consecutive, and the index vouches for every base offset.
//
//	0        8          16                      24         32
//	+--------+----------+-----------------------+----------+
//	| offset | position | max timestamp earlier | checksum |
//	+--------+----------+-----------------------+----------+
const (
	indexIntervalBytes = 4096
	indexEntryBytes    = 32
)

// errMismatch says that a segment and its index disagree. A scan tells which is wrong.
var errMismatch = errors.New("a segment does not match its index")

type indexEntry struct {
	offset, position int64
	// earlierMaxMillis is the latest timestamp in the segment before position.
	earlierMaxMillis int64
}

// An index has no header. Its version is the seed of each entry's checksum.
var indexFormat = feature.NewFormat("index", feature.Level1)

// checksum also covers the entry's place, so that none is valid elsewhere.
func (e indexEntry) checksum(s *segment, slot int64, version int64) int64 {
	sum := uint64(version)
	for _, value := range [...]int64{s.baseOffset, s.number, slot, e.offset, e.position, e.earlierMaxMillis} {
		sum = mix(sum, value)
	}
	return int64(sum)
}

// check returns errMismatch unless some version gives the entry this checksum.
func (e indexEntry) check(s *segment, slot int64, checksum int64) error {
	for version := int64(1); version <= math.MaxUint8; version++ {
		if e.checksum(s, slot, version) == checksum {
			return indexFormat.Check(version)
		}
	}
	return errMismatch
}

// index is a file of entries, followed by recent ones that are not yet in it.
type index struct {
	file   *indexFile
	recent []indexEntry
}

func newIndex() index { return index{file: &indexFile{}} }

// indexFile is mapped while it is being read. All copies of a segment share it.
type indexFile struct {
	mu      sync.Mutex
	mapping vfs.Mapping
	// rebuilt stands in for a file that could not be repaired, as on a full disk.
	rebuilt []indexEntry
	// listed says that the file is in its log's indexesInUse.
	used, listed, retired bool
	scratch               [indexEntryBytes]byte
}

func (f *indexFile) unmap() {
	if f.mapping != nil {
		_ = f.mapping.Close() // Only a bad address makes munmap fail.
		f.mapping = nil
	}
}

// releaseIfIdle unmaps a file that was not read since the last call, and
// reports whether it is now released. It does not wait for a reader.
func (f *indexFile) releaseIfIdle() bool {
	if !f.mu.TryLock() {
		return false
	}
	defer f.mu.Unlock()
	if f.used {
		f.used = false
		return false
	}
	f.unmap()
	f.rebuilt, f.listed = nil, false
	return true
}

// use keeps the file from the next release, and has a later one see to it. The caller holds f.mu.
func (f *indexFile) use(list *indexList) {
	if f.used = true; !f.listed {
		f.listed = true
		list.mu.Lock()
		defer list.mu.Unlock()
		list.files = append(list.files, f)
	}
}

// indexList has the indexes that hold memory, so that maintenance need not visit all.
type indexList struct {
	mu    sync.Mutex
	files []*indexFile
}

func (list *indexList) releaseIdle() {
	list.mu.Lock()
	files := list.files
	list.files = nil
	list.mu.Unlock()
	files = slices.DeleteFunc(files, (*indexFile).releaseIfIdle)
	list.mu.Lock()
	defer list.mu.Unlock()
	list.files = append(files, list.files...)
}

func (list *indexList) empty() bool {
	list.mu.Lock()
	defer list.mu.Unlock()
	return len(list.files) == 0
}

// retire unmaps the file for good.
func (f *indexFile) retire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unmap()
	f.retired = true
}

func (s *segment) storedEntries() int64 { return s.indexEntries - int64(len(s.index.recent)) }

// indexReader looks up one segment's entries. It reports a bad one once, in err.
type indexReader struct {
	log     *Log
	segment *segment
	err     error
}

// entry returns the entry in a slot. The segment's start stands before the
// first, and its end after the last.
func (r *indexReader) entry(slot int64) indexEntry {
	s := r.segment
	switch {
	case slot < 0:
		return indexEntry{s.baseOffset, 0, math.MinInt64}
	case slot >= s.indexEntries || r.err != nil:
		return indexEntry{s.endOffset, s.sizeBytes, s.maxTimestampMillis}
	case slot >= s.storedEntries():
		return s.index.recent[slot-s.storedEntries()]
	}
	entry, err := r.load(slot)
	r.err = err
	return entry
}

func (r *indexReader) load(slot int64) (indexEntry, error) {
	f := r.segment.index.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.use(&r.log.indexesInUse)
	if slot < int64(len(f.rebuilt)) {
		return f.rebuilt[slot], nil
	}
	if f.mapping == nil || !f.mapping.Load(f.scratch[:], slot*indexEntryBytes) {
		// The file may have grown since it was mapped.
		switch err := f.remap(r.log.fs, r.log.pathOf(r.segment.indexName()), slot); {
		case IsPassing(err):
			return indexEntry{}, err
		case err != nil:
			return indexEntry{}, errMismatch
		}
	}
	in := decode.NewReader(f.scratch[:])
	entry := indexEntry{in.Int64(), in.Int64(), in.Int64()}
	return entry, entry.check(r.segment, slot, in.Int64())
}

// remap maps the file anew, and loads a slot into scratch. While the process is
// out of mappings it reads the slot instead, for that says nothing against the index.
func (f *indexFile) remap(fileSystem vfs.FS, path string, slot int64) error {
	f.unmap()
	if f.retired {
		return errMismatch
	}
	mapping, err := fileSystem.Map(path)
	if err != nil {
		return readFileAt(fileSystem.Open, path, f.scratch[:], slot*indexEntryBytes)
	}
	if f.mapping = mapping; !mapping.Load(f.scratch[:], slot*indexEntryBytes) {
		return errMismatch
	}
	return nil
}

// lastWhere returns the last slot whose entry passes a test that holds for a
// prefix of the index, or -1. A search that ends in recent entries stays off the file.
func (r *indexReader) lastWhere(passes func(indexEntry) bool) int64 {
	low, high := int64(-1), r.segment.indexEntries
	if recent := r.segment.index.recent; len(recent) > 0 && passes(recent[0]) {
		low = r.segment.storedEntries()
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; passes(r.entry(middle)) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// writeIndex stores entries from a slot on. An index is a cache, and is synced only for
// a segment with gaps: once that has a hole, nothing else vouches for its base offsets.
func (l *Log) writeIndex(s *segment, firstSlot int64, entries []indexEntry) error {
	if len(entries) == 0 {
		return nil
	}
	data := make([]byte, 0, len(entries)*indexEntryBytes)
	for i, e := range entries {
		data = appendFields(data, e.offset, e.position, e.earlierMaxMillis, e.checksum(s, firstSlot+int64(i), 1))
	}
	if !s.gaps {
		return writeCached(l.fs, l.pathOf(s.indexName()), data, firstSlot*indexEntryBytes)
	}
	return l.changeSynced(s.indexName(), func(file vfs.File) error {
		_, err := file.WriteAt(data, firstSlot*indexEntryBytes)
		return err
	})
}

// flushIndex moves the recent entries of s to its file. If they do not fit, they stay.
func (l *Log) flushIndex(s *segment) {
	if l.writeIndex(s, s.storedEntries(), s.index.recent) == nil {
		s.index.recent = nil
	}
}

// repairIndex stores the entries that a scan found, unless the segment has
// meanwhile been cut or removed.
func (l *Log) repairIndex(v *view, entries []indexEntry) {
	l.structure.Lock()
	defer l.structure.Unlock()
	if l.manifest.voids(v.manifest) || !l.manifest.has(&v.segment) || l.isClosed() {
		return
	}
	entries = entries[:min(int64(len(entries)), v.segment.storedEntries())]
	err := l.writeIndex(&v.segment, 0, entries)
	f := v.segment.index.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unmap()
	if err != nil {
		f.rebuilt = entries
		f.use(&l.indexesInUse)
	}
}

// cutIndex durably drops the stored entries that s no longer has. They have
// valid checksums, so they must not come back among later ones.
func (l *Log) cutIndex(s *segment) error {
	file, err := l.fs.OpenWritable(l.pathOf(s.indexName()))
	if err != nil {
		return err
	}
	sizeBytes, err := file.Size()
	if err == nil {
		err = cutSynced(file, min(sizeBytes, s.storedEntries()*indexEntryBytes))
	}
	return errors.Join(err, file.Close())
}
