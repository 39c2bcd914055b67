package storage

import (
	"math"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// stagedBatches wait for Write. They touch no other state of the log until they
// are written, so dropping them is all that a rollback takes.
type stagedBatches struct {
	batches [][]byte
	// parts is room for a write of some of them, and its padding.
	parts [][]byte
	// previous has, for each batch, the index of its producer's batch before, or -1.
	previous []int
	// latest has the index of each producer's last batch.
	latest map[int64]int
	// standings has the producers whose transactions these batches open or end. opened is how many more they leave open.
	standings map[int64]standing
	opened    int
	// copied says that they come from a leader or a mirror.
	copied bool
}

func (s *stagedBatches) add(b codec.Batch) {
	previous := s.latestOf(b.ProducerID())
	if b.ProducerID() >= 0 && !b.IsControl() {
		if s.latest == nil {
			s.latest = map[int64]int{}
		}
		s.latest[b.ProducerID()] = len(s.batches)
	}
	s.batches, s.previous = append(s.batches, b), append(s.previous, previous)
}

func (s *stagedBatches) latestOf(producerID int64) int {
	if i, found := s.latest[producerID]; found {
		return i
	}
	return -1
}

func (s *stagedBatches) drop() {
	clear(s.batches)
	clear(s.parts)
	clear(s.latest)
	clear(s.standings)
	s.batches, s.previous, s.opened, s.copied = s.batches[:0], s.previous[:0], 0, false
}

// stagedEnd returns where the log will end once the staged batches are written.
func (l *Log) stagedEnd() (endOffset int64, lastEpoch int32) {
	if count := len(l.staged.batches); count > 0 {
		last := codec.Batch(l.staged.batches[count-1])
		return last.NextOffset(), last.LeaderEpoch()
	}
	return l.active.endOffset, l.epochs.last()
}

// Stage checks the sequence of a producer's batch, stamps it in place and keeps
// it for Write, until which b must not change. For a duplicate it stages nothing
// and returns the offset of the original, which may itself only be staged.
func (l *Log) Stage(b codec.Batch, leaderEpoch int32) (baseOffset int64, duplicate bool, err error) {
	return l.StageVerified(b, leaderEpoch, 0)
}

// StageVerified is Stage for a batch that may open the transaction of that number. With 0 it can only join one.
func (l *Log) StageVerified(b codec.Batch, leaderEpoch int32, number int64) (baseOffset int64, duplicate bool, err error) {
	endOffset, err := l.checkEpoch(leaderEpoch)
	if err != nil {
		return codec.NoOffset, false, err
	}
	if b.ProducerID() >= 0 {
		if baseOffset, duplicate, err = l.checkProducer(b, number); duplicate || err != nil {
			return baseOffset, duplicate, err
		}
	}
	l.stageAt(b, endOffset, leaderEpoch, number)
	return endOffset, false, nil
}

// StageAsFirst is Stage for a batch that Stage has just refused as NeverStored. Its
// sequence becomes its producer's first. The caller knows that it overtakes no other.
func (l *Log) StageAsFirst(b codec.Batch, leaderEpoch int32, number int64) (baseOffset int64) {
	baseOffset, _ = l.stagedEnd()
	l.stageAt(b, baseOffset, leaderEpoch, number)
	return baseOffset
}

// checkEpoch returns the offset of the next batch, if one of that epoch may be added.
func (l *Log) checkEpoch(leaderEpoch int32) (endOffset int64, err error) {
	if err := l.writable(); err != nil {
		return codec.NoOffset, err
	}
	endOffset, lastEpoch := l.stagedEnd()
	if leaderEpoch < max(0, lastEpoch) {
		return codec.NoOffset, errcode.Errorf(errcode.StaleLeaderEpoch, "a batch of leader epoch %d cannot follow one of epoch %d", leaderEpoch, lastEpoch)
	}
	return endOffset, nil
}

func (l *Log) checkSequence(b codec.Batch) (originalOffset int64, duplicate bool, err error) {
	if b.BaseSequence() < 0 {
		return codec.NoOffset, false, errcode.Errorf(errcode.OutOfOrderSequence, "producer %d sent the negative sequence %d", b.ProducerID(), b.BaseSequence())
	}
	latest := l.staged.latestOf(b.ProducerID())
	if latest < 0 {
		if offset, found := l.producers.original(b); found {
			return offset, true, nil
		}
		return codec.NoOffset, false, l.checkNext(b)
	}
	last := codec.Batch(l.staged.batches[latest])
	err = checkSuccessor(b, last.ProducerEpoch(), last.LastSequence())
	if err == nil || b.ProducerEpoch() != last.ProducerEpoch() {
		return codec.NoOffset, false, err
	}
	for i := latest; i >= 0; i = l.staged.previous[i] {
		if earlier := codec.Batch(l.staged.batches[i]); earlier.ProducerEpoch() == b.ProducerEpoch() && sent(earlier).repeatedBy(b) {
			return earlier.BaseOffset(), true, nil
		}
	}
	if offset, found := l.producers.original(b); found {
		return offset, true, nil
	}
	return codec.NoOffset, false, err
}

// StageCopy keeps a leader's batch for Write. The batch is stamped already, and
// after compaction it may be empty or leave a gap. Its CRC is the caller's to check.
func (l *Log) StageCopy(b codec.Batch) error {
	endOffset, err := l.checkEpoch(b.LeaderEpoch())
	if err != nil {
		return err
	}
	if !follows(b, endOffset) {
		return errcode.Errorf(errcode.OffsetOutOfRange, "a batch of offsets %d to %d cannot follow a log that ends at %d", b.BaseOffset(), b.LastOffset(), endOffset)
	}
	l.staged.add(b)
	l.staged.copied = true
	return nil
}

// maxOffset leaves room to add to any offset without overflow.
const maxOffset = math.MaxInt64 / 2

// follows reports whether b has offsets, and all of them from endOffset on.
func follows(b codec.Batch, endOffset int64) bool {
	return b.BaseOffset() >= endOffset && b.BaseOffset() < maxOffset && b.NextOffset() > b.BaseOffset()
}
