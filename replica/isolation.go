package replica

import (
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/storage"
)

// maxAbortedRanges bounds those of one read, which ends early if it has more.
const maxAbortedRanges = 1024

// isolation sifts the batches of one read.
type isolation struct {
	partition *Partition
	request   ReadRequest
	judge     storage.Judge

	aborted []codec.AbortedRange
	// listed has the producers whose range in aborted has yet to meet its marker.
	listed map[int64]bool
	// skipped is an empty batch in place of the last, if that was left out.
	skipped codec.Batch
	// ended says that no further batch may be sent, and err why, if a fault is the cause.
	ended bool
	err   error
}

// isolate leaves of the pieces from first on what the request may see. They end before
// the first batch whose outcome is not known. With an error, none is left.
func (p *Partition) isolate(request *ReadRequest, judge storage.Judge, into *Batches, first int) ([]codec.AbortedRange, error) {
	if request.Raw && request.Uncommitted || !anyTransactional(into.Pieces[first:]) {
		return nil, nil
	}
	s := isolation{partition: p, request: *request, judge: judge}
	into.sift(first, s.keeps)
	if s.skipped != nil {
		owner := buffer.Get(len(s.skipped))
		copy(owner.B, s.skipped)
		into.add(owner.B, owner)
	}
	if len(into.Pieces) > first {
		return s.aborted, nil
	}
	return nil, s.err
}

func anyTransactional(pieces [][]byte) bool {
	for _, piece := range pieces {
		for len(piece) > 0 {
			batch, rest, err := codec.NextBatch(piece)
			if err != nil || batch.IsTransactional() {
				return err == nil
			}
			piece = rest
		}
	}
	return false
}

// sift keeps those batches of the pieces from first on that keeps accepts. A piece of
// several is a read's own, so they move within it. One that the tail shares is a single batch.
func (b *Batches) sift(first int, keeps func(codec.Batch) bool) {
	count := first
	for i := first; i < len(b.Pieces); i++ {
		piece := b.Pieces[i]
		read, kept := 0, 0
		_ = eachBatch(piece, func(batch codec.Batch) error { // They were checked as they were read.
			if keeps(batch) {
				if kept < read {
					copy(piece[kept:], batch)
				}
				kept += len(batch)
			}
			read += len(batch)
			return nil
		})
		b.Pieces[i], b.Bytes = piece[:kept], b.Bytes-len(piece)+kept
		if kept > 0 {
			b.Pieces[count], b.Pieces[i] = b.Pieces[i], b.Pieces[count]
			b.owners[count], b.owners[i] = b.owners[i], b.owners[count]
			count++
		}
	}
	b.Keep(count)
}

func (s *isolation) keeps(batch codec.Batch) bool {
	if s.ended {
		return false
	}
	outcome, fromOffset := storage.Committed, codec.NoOffset
	if !s.request.Uncommitted && !batch.IsControl() {
		outcome, fromOffset, s.err = s.outcomeOf(batch)
	}
	switch {
	case s.err != nil || outcome == storage.Undecided:
		s.ended = true
		return false
	case s.request.Raw:
		return s.list(batch, outcome, fromOffset)
	case outcome == storage.Committed && !batch.IsControl():
		s.skipped = nil
		return true
	}
	s.skipped = codec.EmptyBatch(batch.BaseOffset(), batch.NextOffset(), batch.LeaderEpoch(), batch.MaxTimestamp())
	return false
}

func (s *isolation) outcomeOf(batch codec.Batch) (storage.Outcome, int64, error) {
	if outcome, fromOffset, ok := s.judge.OutcomeInMemory(batch); ok {
		return outcome, fromOffset, nil
	}
	// A search that hangs is left behind, so it shares nothing with the reply.
	judge, header := s.judge, slices.Clone(batch[:codec.BatchHeaderBytes])
	var outcome storage.Outcome
	var fromOffset int64
	var judgeErr error
	if err := s.partition.askDisk(func() error {
		outcome, fromOffset, judgeErr = judge.Outcome(header)
		return nil
	}); err != nil {
		return storage.Undecided, codec.NoOffset, err
	}
	if s.judge = judge; errors.Is(judgeErr, storage.ErrReadAgain) {
		return storage.Undecided, codec.NoOffset, judgeErr
	}
	return outcome, fromOffset, s.partition.noteReadError(judgeErr)
}

// list notes the range that a Raw reader needs to pass over a batch, and reports whether there was room.
func (s *isolation) list(batch codec.Batch, outcome storage.Outcome, fromOffset int64) bool {
	id, aborts := batch.ProducerID(), outcome != storage.Committed
	if marker, ok := batch.Marker(); ok {
		aborts, fromOffset = !marker.Commit && marker.FirstOffset != codec.NoOffset, marker.FirstOffset
	}
	if aborts && !s.listed[id] {
		if s.ended = len(s.aborted) == maxAbortedRanges; s.ended {
			return false
		}
		if s.listed == nil {
			s.listed = map[int64]bool{}
		}
		s.aborted, s.listed[id] = append(s.aborted, codec.AbortedRange{ProducerID: id, FirstOffset: fromOffset}), true
	}
	if batch.IsControl() {
		delete(s.listed, id)
	}
	// No marker will end this range, so the reply does.
	s.ended = outcome == storage.Lost
	return true
}
