package storage

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/storage/vfs"
)

// view is a reader's copy of what it needs to read one segment.
type view struct {
	manifest *manifest
	segment  segment
	// file is nil for a closed segment and in an idle log, which each read opens for itself.
	file   vfs.File
	epochs Epochs
	// historyEnd is where epochs is certain up to.
	historyEnd int64
	// survey is nil unless the segment is known to have holes.
	survey *survey
	// limitOffset is where the next segment starts, or the log ends.
	limitOffset, endOffset int64
}

// viewOf fills v with the segment that holds an offset.
func (l *Log) viewOf(v *view, offset int64) error {
	if l.isClosed() {
		return errClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.manifest
	if first := m.first().baseOffset; offset < first {
		return errcode.Errorf(errcode.OffsetOutOfRange, "offset %d is below the log's first, %d", offset, first)
	}
	*v = view{manifest: m, segment: l.active, file: l.file, epochs: l.epochs, historyEnd: l.historyEnd(), limitOffset: l.active.endOffset, endOffset: l.active.endOffset}
	if s := m.holding(offset); s != &m.active {
		v.segment, v.file, v.limitOffset = *s, nil, m.limitOf(s)
	}
	v.survey = l.surveys[v.segment.number]
	return nil
}

// outdated reports whether the outcome of reading v must be thrown away: a
// success if the log was cut meanwhile, a failure after any change of structure.
func (l *Log) outdated(v *view, err error) bool {
	if err == nil {
		return l.currentManifest().voids(v.manifest)
	}
	return l.isClosed() || l.currentManifest() != v.manifest
}

// Read returns whole, checked batches, from the one that holds or follows from,
// that end at or before until. The first is returned even if it is larger than
// maxBytes. The result may stop at the end of a segment, but is empty only if no
// such batch exists. A read that begins in a hole fails with a *DamageError, and
// none reaches across one. The result lies within the last buffer that alloc returned.
func (l *Log) Read(from, until int64, maxBytes int, alloc func(sizeBytes int) []byte) ([]byte, error) {
	return l.read(readRequest{from: from, until: until, maxBytes: int64(max(0, maxBytes))}, alloc)
}

// ReadAhead is Read for a reader that reads ahead by itself. A large range that is
// not cached then passes the page cache by, which saves a third of the CPU.
func (l *Log) ReadAhead(from, until int64, maxBytes int, alloc func(sizeBytes int) []byte) ([]byte, error) {
	return l.read(readRequest{from: from, until: until, maxBytes: int64(max(0, maxBytes)), ahead: true}, alloc)
}

func (l *Log) read(request readRequest, alloc func(int) []byte) ([]byte, error) {
	var v view
	for {
		if err := l.viewOf(&v, request.from); err != nil {
			return nil, err
		}
		if request.from >= min(request.until, v.endOffset) {
			return nil, nil
		}
		data, resumeOffset, err := l.readSegment(&v, request, alloc)
		if errors.Is(err, errMismatch) {
			if err = l.rescan(&v); err == nil {
				data, resumeOffset, err = l.readSegment(&v, request, alloc)
			}
		}
		switch {
		case l.outdated(&v, err):
		case err != nil || len(data) > 0:
			return data, withCode(err)
		default:
			request.from = resumeOffset
		}
	}
}

type readRequest struct {
	from, until, maxBytes int64
	uncached, ahead       bool
}

// readSegment serves a request with one pread. If that yields no batch, as in a
// gap, resumeOffset is a later offset to go on from.
func (l *Log) readSegment(v *view, request readRequest, alloc func(int) []byte) (data []byte, resumeOffset int64, err error) {
	if request.from >= v.segment.endOffset {
		return nil, v.limitOffset, nil
	}
	if v.survey.covers(request.from) {
		return l.readAround(v, request, alloc)
	}
	entries := indexReader{log: l, segment: &v.segment}
	slot := entries.lastWhere(func(e indexEntry) bool { return e.offset <= request.from })
	first, second := entries.entry(slot), entries.entry(slot+1)
	stop := entries.stopPosition(first, second, request)
	if entries.err != nil {
		return nil, 0, entries.err
	}
	if stop == first.position {
		return nil, second.offset, nil
	}
	sizeBytes := int(stop - first.position)
	data = alloc(sizeBytes)[:sizeBytes]
	residence := vfs.Unknown
	if request.ahead && sizeBytes >= minStreamedBytes && l.dir.cacheWindowBytes > 0 {
		residence = l.fs.Residence(l.pathOf(v.segment.name()), stop-1)
	}
	uncached := request.uncached || residence == vfs.Cold
	if err := l.readAt(v, data, first.position, uncached); err != nil {
		return nil, 0, err
	}
	if !uncached && residence == vfs.Unknown { // A prefetch would keep the next read ahead from passing the cache by.
		l.prefetch(&v.segment, first, stop)
	}
	data, err = pickBatches(data, &entries, slot, v.epochs, request)
	return data, second.offset, err
}

// stopPosition bounds a read that starts at the entry first. It always takes in
// all up to second, and so the first wanted batch.
func (r *indexReader) stopPosition(first, second indexEntry, request readRequest) int64 {
	stop := r.segment.sizeBytes
	if request.until < r.segment.endOffset {
		stop = r.entry(r.lastWhere(func(e indexEntry) bool { return e.offset < request.until }) + 1).position
	}
	limit := min(first.position+indexIntervalBytes, second.position) + min(request.maxBytes, stop)
	if limit < stop {
		// A batch that ends an interval or more after the last entry ends at the next.
		last := r.entry(r.lastWhere(func(e indexEntry) bool { return e.position <= limit }))
		stop = min(limit, last.position+indexIntervalBytes)
	}
	return max(stop, second.position)
}

func (l *Log) readAt(v *view, dst []byte, position int64, uncached bool) (err error) {
	open := l.fs.Open
	if uncached {
		open, v.file = l.fs.OpenUncached, nil
	}
	if v.file != nil {
		_, err = v.file.ReadAt(dst, position)
	}
	// The writer may have released its file meanwhile.
	if v.file == nil || errors.Is(err, fs.ErrClosed) {
		err = readFileAt(open, l.pathOf(v.segment.name()), dst, position)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || cannotRead(err) {
		return errMismatch
	}
	return err
}

// pickBatches returns the wanted part of data, which starts at the entry in slot.
// It checks CRCs, offsets against the index, and epochs against the history.
func pickBatches(data []byte, entries *indexReader, slot int64, epochs Epochs, request readRequest) ([]byte, error) {
	first, next := entries.entry(slot), entries.entry(slot+1)
	runEnd := next.position
	expectedOffset, start, end := first.offset, 0, 0
	for end < len(data) {
		position := first.position + int64(end)
		if position == next.position {
			slot++
			expectedOffset, next = next.offset, entries.entry(slot+1)
		}
		b, _, err := codec.NextBatch(data[end:])
		sound := err == nil && entries.err == nil && b.BaseOffset() == expectedOffset && position+int64(len(b)) <= next.position &&
			b.LeaderEpoch() == epochs.At(expectedOffset)
		if sound && end > start && int64(end-start+len(b)) > request.maxBytes {
			break
		}
		if !sound || b.CheckCRC() != nil {
			// Past the first run a batch may just be cut off by the read. If it is
			// damaged instead, the read that starts with it will say so.
			if end == start && position < runEnd {
				return nil, cmp.Or(entries.err, errMismatch)
			}
			break
		}
		if b.NextOffset() > request.until {
			break
		}
		expectedOffset, end = b.NextOffset(), end+len(b)
		if expectedOffset <= request.from {
			start = end
		}
	}
	return data[start:end:end], entries.err
}

// rescan resolves a mismatch. If the segment is sound it repairs the index, and
// otherwise it surveys the segment. Either way v can then be read.
func (l *Log) rescan(v *view) error {
	if v.survey != nil {
		return l.surveyView(v, l.fs.Open)
	}
	found, err := l.scanSegment(&v.segment, v.epochs, nil)
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return l.surveyView(v, l.fs.Open)
	}
	if err == nil {
		l.repairIndex(v, found.index.recent)
		v.segment = found
	}
	return err
}
