package mirror

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// runBytes is what one append takes, unless a single batch is larger.
	runBytes = 1 << 20
	// maxRunsPerFetch bounds the appends that a vast gap needs at once. The next fetch goes on from there.
	maxRunsPerFetch = 1024
)

// A run is one append: committed batches, and the offsets around them that have no record.
type run struct {
	from, until int64
	batches     []byte
	records     int64
}

// sifter turns one partition of a fetch into runs. It reads only the batches' headers.
type sifter struct {
	// sentTo is where the runs begin, and then where they end.
	sentTo int64
	// witness is cleared once it is found.
	witness   *witness
	compacted bool

	runs []run
	// sawBatch says that the reply had a whole batch, of whatever kind.
	sawBatch bool
}

// sift leaves out markers, aborted and emptied batches, by moving the others up within data.
func (s *sifter) sift(data []byte, aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) error {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for kept, rest := 0, data; ; {
		b, err := wholeBatch(rest)
		if b == nil {
			return err
		}
		read := len(data) - len(rest)
		s.sawBatch, rest = true, rest[len(b):]
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		committed := !b.IsControl() && b.RecordCount() != 0 && (!b.IsTransactional() || !aborting[b.ProducerID()])
		if b.IsControl() {
			delete(aborting, b.ProducerID())
		}
		switch isNew, err := s.check(b, committed); {
		case err != nil:
			return err
		case !isNew:
		case !committed:
			if !s.skipTo(b.NextOffset()) {
				return nil
			}
		case !s.skipTo(b.BaseOffset()):
			return nil
		default:
			if kept < read {
				copy(data[kept:], b)
			}
			s.add(data[kept : kept+len(b)])
			kept += len(b)
		}
	}
}

// wholeBatch returns nil at the end of data, where Kafka may have cut a batch short.
func wholeBatch(data []byte) (codec.Batch, error) {
	b, _, err := codec.NextBatch(data)
	if errors.Is(err, errcode.UnsupportedFormat) {
		return nil, refusef("it has records in a format from before Kafka 0.11; remove them from the source with kafka-delete-records, or wait for its retention")
	}
	if size, sizeErr := codec.BatchSize(data); err == nil || len(data) < codec.BatchHeaderBytes || sizeErr == nil && size > len(data) {
		return b, nil
	}
	return nil, refusef("the source: %w", err)
}

// check reports whether a batch reaches past what was sent.
func (s *sifter) check(b codec.Batch, committed bool) (isNew bool, err error) {
	if !committed {
		err = b.CheckCRC() // The target checks the others.
	}
	if err != nil || b.BaseOffset() < 0 || b.NextOffset() <= b.BaseOffset() {
		return false, refusef("the source's batch at offset %d is damaged: %w", b.BaseOffset(), cmp.Or(err, error(errcode.CorruptBatch)))
	}
	if s.witness != nil && b.NextOffset() > s.witness.offset {
		if err := s.witness.check(b, committed, s.compacted); err != nil {
			return false, err
		}
		s.witness = nil
	}
	// A copy ends where a batch did, and no compaction joins batches.
	if isNew = b.NextOffset() > s.sentTo; isNew && committed && b.BaseOffset() < s.sentTo {
		return false, errDiverged(b.BaseOffset())
	}
	return isNew, nil
}

// skipTo makes a gap, and reports whether all of it fits in this fetch's runs.
func (s *sifter) skipTo(offset int64) bool {
	// Half of a run's offsets are kept for its last batch.
	const gapOffsets = codec.MaxMirrorOffsets / 2
	for s.sentTo < offset {
		if len(s.runs) == 0 || s.sentTo-s.last().from >= gapOffsets {
			if len(s.runs) >= maxRunsPerFetch {
				return false
			}
			s.runs = append(s.runs, run{from: s.sentTo})
		}
		s.sentTo = s.last().from + min(offset-s.last().from, gapOffsets)
		s.last().until = s.sentTo
	}
	return true
}

func (s *sifter) last() *run { return &s.runs[len(s.runs)-1] }

// add takes a batch that begins at sentTo, and lies right behind the one before it.
func (s *sifter) add(b []byte) {
	batch := codec.Batch(b)
	if len(s.runs) == 0 || batch.NextOffset()-s.last().from > codec.MaxMirrorOffsets || len(s.last().batches) > 0 && len(s.last().batches)+len(b) > runBytes {
		s.runs = append(s.runs, run{from: s.sentTo})
	}
	r := s.last()
	if len(r.batches) == 0 {
		r.batches = b
	} else {
		r.batches = r.batches[:len(r.batches)+len(b)]
	}
	s.sentTo, r.until, r.records = batch.NextOffset(), batch.NextOffset(), r.records+int64(batch.RecordCount())
}
