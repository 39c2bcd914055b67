package storage

import (
	"math"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// checkSuccessor decides whether b may follow its producer's latest batch.
func checkSuccessor(b codec.Batch, epoch int16, lastSequence int32) error {
	expected := (lastSequence + 1) & math.MaxInt32
	switch {
	case b.ProducerEpoch() < epoch:
		return staleEpoch(b, epoch)
	case b.ProducerEpoch() > epoch:
		expected = 0
	}
	if b.BaseSequence() != expected {
		return errcode.Errorf(errcode.OutOfOrderSequence, "producer %d sent sequence %d, but the next is %d", b.ProducerID(), b.BaseSequence(), expected)
	}
	return nil
}

func staleEpoch(b codec.Batch, epoch int16) error {
	return errcode.Errorf(errcode.StaleProducerEpoch, "producer %d sent epoch %d, but has reached epoch %d", b.ProducerID(), b.ProducerEpoch(), epoch)
}

// original returns the offset of the batch that b repeats, if any.
func (ps *producers) original(b codec.Batch) (baseOffset int64, found bool) {
	if p := ps.byID[b.ProducerID()]; p != nil && p.epoch == b.ProducerEpoch() {
		for _, earlier := range p.window {
			if earlier.repeatedBy(b) {
				return earlier.baseOffset, true
			}
		}
	}
	return codec.NoOffset, false
}

// checkNext decides whether b, which repeats no remembered batch, is its producer's next.
func (l *Log) checkNext(b codec.Batch) error {
	id := b.ProducerID()
	switch p := l.producers.byID[id]; {
	case p != nil && len(p.window) > 0:
		return checkSuccessor(b, p.epoch, p.latest().lastSequence)
	case p.isOpen() && p.epoch == b.ProducerEpoch():
		return errcode.Errorf(errcode.MustAbort, "damage has hidden the sequence of producer %d in its open transaction; abort that", id)
	case p != nil && (p.epoch != b.ProducerEpoch() || id > l.producers.forgottenID):
		return checkSuccessor(b, p.epoch, -1) // A marker began the epoch.
	// An open transaction is never forgotten, so no batch of this one is stored.
	case b.IsTransactional() && b.BaseSequence() == 0:
		return nil
	case b.IsTransactional():
		return &errcode.ProducerError{Err: unknownProducer(b), StartOffset: l.StartOffset(), NeverStored: true}
	}
	if err := l.producers.checkUnknown(b); err != nil {
		return &errcode.ProducerError{Err: err, StartOffset: l.StartOffset(), NeverStored: b.ProducerID() > l.producers.forgottenID}
	}
	return nil
}

// checkUnknown takes a batch from a producer that is not remembered only if it is
// a first one, and cannot be the retry of one that is stored. A retry has the id and
// the timestamps of its original, so it lies within both bounds of what was forgotten.
// Timestamps prove nothing if the leader replaces them.
// A producer that was refused may start again in a higher epoch: it has been told.
func (ps *producers) checkUnknown(b codec.Batch) error {
	id, first := b.ProducerID(), b.BaseSequence() == 0
	mayBeStored := id <= ps.forgottenID && (b.HasAppendTime() || b.MaxTimestamp() <= ps.forgottenMillis)
	refusedEpoch, refused := ps.refusedEpochs[id]
	if first && (!mayBeStored || refused && b.ProducerEpoch() > refusedEpoch) {
		return nil
	}
	if ps.refusedEpochs == nil || len(ps.refusedEpochs) >= maxProducers {
		ps.refusedEpochs = map[int64]int16{} // Those that are dropped are only refused once more.
	}
	if !refused {
		ps.refusedEpochs[id] = b.ProducerEpoch()
	}
	if mayBeStored {
		return errcode.Errorf(errcode.ForgottenProducer,
			"producer %d may have been forgotten, so an earlier attempt at this batch may be stored; go on from sequence 0 in a higher epoch", id)
	}
	return unknownProducer(b)
}

func unknownProducer(b codec.Batch) error {
	return errcode.Errorf(errcode.UnknownProducer,
		"producer %d sent sequence %d, but is not known here; send its earlier batches first, or go on from sequence 0 in a higher epoch", b.ProducerID(), b.BaseSequence())
}

// latestMillisUpTo bounds the timestamps of all batches up to the end of last. Those
// that have left the log are taken to be no later than the broker's clock was after them.
func (l *Log) latestMillisUpTo(m *manifest, last *segment) int64 {
	latestMillis := int64(math.MinInt64)
	for s := range m.segments() {
		if s.baseOffset >= last.baseOffset {
			s = last
		}
		if s.sizeBytes > 0 {
			latestMillis = max(latestMillis, s.maxTimestampMillis, s.lastWriteMillis)
		}
	}
	if latestMillis == math.MinInt64 {
		return l.now().UnixMilli()
	}
	return latestMillis
}
