package storage

import (
	"slices"
	"sort"

	"github.com/echolog/echolog/codec"
)

const (
	// stretchBytes is how much a read of a damaged segment takes at a time.
	stretchBytes = 64 << 10
	// maxSuspects bounds the batches that are doubted one by one. Past it, all are.
	maxSuspects = 1024

	errSuspect flaw = "an offset or leader epoch has changed, here or nearby"
)

// survey is a map of a segment: which stretches of its file are sound batches, and
// which are holes. A hole is synced bytes that are no longer the batches that were
// written. Surveys are never stored, since the damage is its own record.
type survey struct {
	segment segment
	// stretches cover the segment's bytes in order, and its offsets but for a gap before a hole.
	stretches []stretch
	holes     []*DamageError
	// epochs is the history up to the segment's end. It gives a doubtful hole the
	// epoch that precedes it, so an epoch never seems to end before it does.
	epochs Epochs
	// doubts are the holes in which the epoch changes at an unknown offset.
	doubts []codec.OffsetRange
	// These are of the sound batches alone.
	batchEpochs     Epochs
	stamps          uint64
	hasTransactions bool
}

// stretch is a run of sound batches, or a hole.
type stretch struct {
	position, endPosition int64
	offset, endOffset     int64
	stamps                uint64
	// damage is set for a hole, and so is the highest epoch that it may have had.
	damage    *DamageError
	lastEpoch int32
	// oneBatch says that the hole is one batch, which begins at offset, and then perhaps a gap.
	oneBatch bool
}

// covers reports whether sv can say where an offset of its segment is.
func (sv *survey) covers(offset int64) bool {
	return sv != nil && len(sv.stretches) > 0 && offset < sv.segment.endOffset
}

func (sv *survey) offsetsInHoles() (count int64) {
	for _, hole := range sv.holes {
		count += hole.Until - hole.Offset
	}
	return count
}

func (sv *survey) holding(offset int64) *stretch {
	return &sv.stretches[sort.Search(len(sv.stretches)-1, func(i int) bool { return sv.stretches[i].endOffset > offset })]
}

// visit checks that data still is the sound stretch, and only then passes on its batches.
func (s *stretch) visit(data []byte, visit func(codec.Batch) error) error {
	var stamps uint64
	err := eachBatch(data, func(b codec.Batch) error {
		stamps = withStamps(stamps, b)
		return b.CheckCRC()
	})
	if err != nil || stamps != s.stamps {
		return errMismatch
	}
	return eachBatch(data, visit)
}

// read is visit, with the stretch's bytes from its file.
func (s *stretch) read(sc *scanner, visit func(codec.Batch) error) error {
	data, err := sc.bytesAt(s.position, int(s.endPosition-s.position))
	if err != nil {
		return err
	}
	return s.visit(data, visit)
}

func eachBatch(data []byte, visit func(codec.Batch) error) error {
	for len(data) > 0 {
		b, rest, err := codec.NextBatch(data)
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// before returns the stretches that begin below an offset.
func (sv *survey) before(offset int64) []stretch {
	return slices.Clip(sv.stretches[:sort.Search(len(sv.stretches), func(i int) bool { return sv.stretches[i].offset >= offset })])
}
