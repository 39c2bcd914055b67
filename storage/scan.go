package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

const minScanWindowBytes, scanWindowBytes = 4 << 10, 1 << 20

// flaw says why the bytes at some position are not the next batch. Whether that
// is damage or a torn write depends on whether they were synced.
type flaw string

func (f flaw) Error() string { return string(f) }

const errMissing flaw = "the file is missing"

// Flaws of the fields that a batch's CRC leaves out.
const (
	errOffsetOrder flaw = "the batch's offsets are out of order"
	errEpochOrder  flaw = "the batch's leader epoch is out of order"
)

const unreadablePrefix = "the disk cannot read it: "

func unreadable(cause error) flaw {
	errno, _ := errors.AsType[syscall.Errno](cause)
	return flaw(unreadablePrefix + errno.Error())
}

func isUnreadable(err error) bool {
	found, _ := errors.AsType[flaw](err)
	return strings.HasPrefix(string(found), unreadablePrefix)
}

// scanner reads the batches of a file through a window.
type scanner struct {
	path string
	// file is nil, and sizeBytes 0, if the file is absent, which says why.
	file           vfs.File
	absent         flaw
	sizeBytes      int64
	window         []byte
	windowPosition int64
}

type opener func(path string) (vfs.File, error)

func (l *Log) openScanner(s *segment) (*scanner, error) {
	return newScanner(l.fs.Open, l.pathOf(s.name()))
}

func newScanner(open opener, path string) (*scanner, error) {
	sc := &scanner{path: path}
	file, err := open(path)
	if cannotRead(err) {
		file, err = open(path) // One failure proves nothing.
	}
	if errors.Is(err, fs.ErrNotExist) {
		sc.absent = errMissing
		return sc, nil
	}
	if cannotRead(err) {
		sc.absent = unreadable(err)
		return sc, nil
	}
	if err != nil {
		return nil, err
	}
	sc.file = file
	if sc.sizeBytes, err = file.Size(); err != nil {
		sc.close()
		return nil, err
	}
	return sc, nil
}

func (sc *scanner) close() {
	if sc.file != nil {
		_ = sc.file.Close() // It was only read.
	}
}

// bytesAt returns a view that lasts until the next call.
func (sc *scanner) bytesAt(position int64, count int) ([]byte, error) {
	var known []byte
	if start := position - sc.windowPosition; start >= 0 && start <= int64(len(sc.window)) {
		if known = sc.window[start:]; count <= len(known) {
			return known[:count], nil
		}
	}
	if sc.file == nil {
		return nil, sc.absent
	}
	if position+int64(count) > sc.sizeBytes {
		return nil, flaw("the file ends before the batch does")
	}
	// Reading ahead starts small, since most tails that recovery scans are.
	aheadBytes := min(max(2*cap(sc.window), minScanWindowBytes), scanWindowBytes)
	wanted := max(count, int(min(int64(aheadBytes), sc.sizeBytes-position)))
	if wanted > cap(sc.window) {
		sc.window = make([]byte, wanted)
	}
	kept := copy(sc.window[:wanted], known)
	read, err := sc.file.ReadAt(sc.window[kept:wanted], position+int64(kept))
	if read += kept; read < count && cannotRead(err) {
		// The bad sector may lie in what was read ahead, or the error may pass.
		// Reading to the end of a sector spares a search from meeting it again at the next byte.
		sectorEnd := (position + int64(count) + sectorBytes - 1) / sectorBytes * sectorBytes
		read, err = sc.file.ReadAt(sc.window[:min(wanted, int(sectorEnd-position))], position)
	}
	sc.window, sc.windowPosition = sc.window[:read], position
	switch {
	case read >= count:
		return sc.window[:count], nil
	case errors.Is(err, io.EOF):
		// The file has shrunk, and a search should not ask for each of the missing bytes.
		sc.sizeBytes = position + int64(read)
		return nil, flaw("the file ends before the batch does")
	case cannotRead(err):
		return nil, unreadable(err)
	}
	return nil, err
}

// sizeAt returns the size that the batch at a position claims.
func (sc *scanner) sizeAt(position int64) (int, error) {
	header, err := sc.bytesAt(position, codec.BatchHeaderBytes)
	if err != nil {
		return 0, err
	}
	sizeBytes, err := codec.BatchSize(header)
	if err != nil {
		return 0, flaw("the batch's length is impossible")
	}
	return sizeBytes, nil
}

// batchAt returns the whole, CRC-checked batch at a position, or a flaw.
func (sc *scanner) batchAt(position int64) (codec.Batch, error) {
	sizeBytes, err := sc.sizeAt(position)
	if err != nil {
		return nil, err
	}
	data, err := sc.bytesAt(position, sizeBytes)
	if err != nil {
		return nil, err
	}
	b, _, err := codec.NextBatch(data)
	if err != nil {
		return nil, flaw("the batch's format is unknown")
	}
	if b.CheckCRC() != nil {
		return nil, flaw("the batch fails its CRC")
	}
	return b, nil
}

// expectation is what is known of a segment before it is scanned.
type expectation struct {
	// synced must be found whole. What follows it may be torn.
	synced extent
	// history has the epoch of every offset below historyEnd.
	history    Epochs
	historyEnd int64
}

// check judges the stamps of a batch at a position, given where the log ends before it.
func (x *expectation) check(b codec.Batch, position, endOffset int64, lastEpoch int32, gapAllowed bool) error {
	synced := position < x.synced.sizeBytes
	switch {
	case !follows(b, endOffset), !gapAllowed && b.BaseOffset() != endOffset, synced && b.NextOffset() > x.synced.endOffset:
		return errOffsetOrder
	case b.LeaderEpoch() < max(0, lastEpoch), synced && b.LeaderEpoch() > x.synced.lastEpoch,
		b.BaseOffset() < x.historyEnd && b.LeaderEpoch() != x.history.At(b.BaseOffset()):
		return errEpochOrder
	}
	return nil
}

// errStop ends a scan without a failure.
var errStop = errors.New("stop scanning")

// scan passes each batch after those of s to add, which must add it to s or fail.
// It ends at the first flaw: with a *DamageError if that lies in synced data.
func (sc *scanner) scan(s *segment, x *expectation, add func(codec.Batch) error) error {
	damageAt := func(e extent, reason error) error {
		return &DamageError{File: sc.path, Position: e.sizeBytes, Offset: e.endOffset, Until: x.synced.endOffset, Reason: reason.Error()}
	}
	start, trusted := s.extent, s.extent
	for {
		before := s.extent
		b, err := sc.batchAt(s.sizeBytes)
		if err == nil {
			err = x.check(b, s.sizeBytes, s.endOffset, max(s.lastEpoch, x.history.before(s.baseOffset).last()), s.gaps)
		}
		if found, flawed := errors.AsType[flaw](err); flawed {
			switch {
			case s.sizeBytes >= x.synced.sizeBytes:
				return nil
			case found == errOffsetOrder || found == errEpochOrder:
				return damageAt(trusted, found)
			}
			return damageAt(before, found)
		}
		if err == nil {
			err = add(b)
		}
		if err != nil {
			return err
		}
		// If the next batch is out of order after one that jumped, either may be at fault.
		trusted = s.extent
		if b.BaseOffset() != before.endOffset || b.BaseOffset() >= x.historyEnd && b.LeaderEpoch() > max(0, before.lastEpoch) {
			trusted = before
		}
		if before.sizeBytes < x.synced.sizeBytes && s.sizeBytes >= x.synced.sizeBytes && s.stamps != x.synced.stamps {
			return damageAt(start, fmt.Errorf("an offset or leader epoch before position %d has changed", s.sizeBytes))
		}
	}
}

// scanSegment checks all of a segment and visits its batches. It returns the
// segment as it found it, with a whole index in memory.
func (l *Log) scanSegment(s *segment, history Epochs, visit func(codec.Batch) error) (segment, error) {
	found := s.emptied()
	sc, err := l.openScanner(s)
	if err != nil {
		return found, err
	}
	defer sc.close()
	sc.sizeBytes = min(sc.sizeBytes, s.sizeBytes)
	x := expectation{synced: s.extent, history: history, historyEnd: s.endOffset}
	err = sc.scan(&found, &x, func(b codec.Batch) error {
		found.add(b, s.lastWriteMillis)
		if visit == nil {
			return nil
		}
		// A visitor wants the batches, so the entries need not pile up.
		found.index.recent = found.index.recent[:0]
		return visit(b)
	})
	return found, err
}
