package storage

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/echolog/echolog/codec"
)

const (
	segmentSuffix  = ".log"
	indexSuffix    = ".index"
	ledgerSuffix   = ".ledger"
	snapshotSuffix = ".producers"
)

// segment describes a file of batches. It is a value: a copy goes on describing
// the prefix that it described, however the file grows.
type segment struct {
	baseOffset int64
	// number tells this file from every other that the log has had.
	number int64
	// snapshotNumber is the number of the segment that first began at baseOffset.
	snapshotNumber int64
	// highestProducerID is as of baseOffset. With NoProducer there is no snapshot.
	highestProducerID int64
	// gaps says that a batch may start above the end of the one before.
	gaps bool
	extent
	index index
}

// extent sums up a segment's batches.
type extent struct {
	sizeBytes, endOffset int64
	// stamps is a checksum of the base offsets and leader epochs, which the
	// batches' own CRCs leave out.
	stamps             uint64
	lastEpoch          int32
	maxTimestampMillis int64
	// The write times are on the broker's clock.
	firstWriteMillis, lastWriteMillis int64
	indexEntries, indexedPosition     int64
}

const (
	extentFields  = 9
	segmentFields = 5 + extentFields
)

func emptyExtent(baseOffset int64) extent {
	return extent{endOffset: baseOffset, lastEpoch: codec.NoEpoch, maxTimestampMillis: math.MinInt64}
}

// emptied returns s as it was before its first batch.
func (s *segment) emptied() segment {
	empty := *s
	empty.extent, empty.index.recent = emptyExtent(s.baseOffset), nil
	return empty
}

// add accounts for a batch at the end of the file.
func (s *segment) add(b codec.Batch, nowMillis int64) {
	if b.BaseOffset() != s.endOffset || s.sizeBytes-s.indexedPosition >= indexIntervalBytes {
		s.indexEnd(b.BaseOffset())
	}
	if s.sizeBytes == 0 {
		s.firstWriteMillis = nowMillis
	}
	s.sizeBytes += int64(len(b))
	s.endOffset, s.lastEpoch, s.lastWriteMillis = b.NextOffset(), b.LeaderEpoch(), nowMillis
	s.maxTimestampMillis = max(s.maxTimestampMillis, b.MaxTimestamp())
	s.stamps = withStamps(s.stamps, b)
}

// indexEnd adds an entry for what is written next.
func (s *segment) indexEnd(baseOffset int64) {
	s.index.recent = append(s.index.recent, indexEntry{baseOffset, s.sizeBytes, s.maxTimestampMillis})
	s.indexEntries++
	s.indexedPosition = s.sizeBytes
}

func withStamps(sum uint64, b codec.Batch) uint64 {
	return mix(mix(sum, b.BaseOffset()), int64(b.LeaderEpoch()))
}

// mix folds a value into a checksum. It is one-to-one in each argument, so a
// change to any single value always changes the result.
func mix(sum uint64, value int64) uint64 {
	sum = (sum ^ uint64(value)) * 0x9e3779b97f4a7c15
	return sum ^ sum>>32
}

func fileName(baseOffset, number int64, suffix string) string {
	return fmt.Sprintf("%020d-%d%s", baseOffset, number, suffix)
}

func parseFileName(name, suffix string) (baseOffset, number int64, ok bool) {
	stem, ok := strings.CutSuffix(name, suffix)
	left, right, _ := strings.Cut(stem, "-")
	base, baseErr := strconv.ParseUint(left, 10, 62)
	count, countErr := strconv.ParseUint(right, 10, 62)
	return int64(base), int64(count), ok && baseErr == nil && countErr == nil
}

func (s *segment) name() string       { return fileName(s.baseOffset, s.number, segmentSuffix) }
func (s *segment) indexName() string  { return fileName(s.baseOffset, s.number, indexSuffix) }
func (s *segment) ledgerName() string { return fileName(s.baseOffset, s.number, ledgerSuffix) }
func (s *segment) snapshotName() string {
	return fileName(s.baseOffset, s.snapshotNumber, snapshotSuffix)
}

// ownNames leaves out the snapshot, which a segment shares with its rewrites.
func (s *segment) ownNames() []string  { return []string{s.name(), s.indexName(), s.ledgerName()} }
func (s *segment) fileNames() []string { return append(s.ownNames(), s.snapshotName()) }

func (e *extent) append(dst []byte) []byte {
	return appendFields(dst, e.sizeBytes, e.endOffset, int64(e.stamps), int64(e.lastEpoch), e.maxTimestampMillis,
		e.firstWriteMillis, e.lastWriteMillis, e.indexEntries, e.indexedPosition)
}

func parseExtent(in *fields) extent {
	e := extent{
		sizeBytes: in.next(), endOffset: in.next(), stamps: uint64(in.next()), lastEpoch: int32(in.next()), maxTimestampMillis: in.next(),
		firstWriteMillis: in.next(), lastWriteMillis: in.next(), indexEntries: in.next(), indexedPosition: in.next(),
	}
	in.Require(e.indexedPosition >= 0 && e.indexedPosition <= e.sizeBytes && e.indexEntries >= 0 && e.indexEntries <= e.sizeBytes)
	return e
}

func (s *segment) append(dst []byte) []byte {
	var gaps int64
	if s.gaps {
		gaps = 1
	}
	return s.extent.append(appendFields(dst, s.baseOffset, s.number, s.snapshotNumber, s.highestProducerID, gaps))
}

func parseSegment(in *fields) segment {
	s := segment{
		baseOffset: in.next(), number: in.next(), snapshotNumber: in.next(), highestProducerID: in.next(),
		gaps: in.next() != 0, extent: parseExtent(in), index: newIndex(),
	}
	in.Require(s.baseOffset >= 0 && s.endOffset >= s.baseOffset && s.number >= 0 && s.snapshotNumber >= 0)
	return s
}

func appendSegments(dst []byte, segments []segment) []byte {
	dst = appendFields(dst, int64(len(segments)))
	for i := range segments {
		dst = segments[i].append(dst)
	}
	return dst
}

func parseSegments(in *fields) []segment {
	segments := make([]segment, in.count(segmentFields))
	for i := range segments {
		segments[i] = parseSegment(in)
	}
	return segments
}
