package storage

import (
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

const (
	// maxProducers is how many producers a log remembers. One more displaces
	// the one that has been silent longest, and has no open transaction.
	maxProducers = 4096
	// producerExpiry is how long a silent producer is remembered.
	producerExpiry = 24 * time.Hour
	// forgottenSequence in a batch says that its producer was forgotten.
	// Compaction writes it, so that a copy of the log forgets that producer too.
	forgottenSequence = -1
	// withTransactions is the version of a snapshot or a recovery point that tells of any.
	withTransactions = 2
)

// producers is what a log remembers of its idempotent producers.
type producers struct {
	byID map[int64]*producer
	// forgottenID is the highest id ever dropped from byID. Ids rise with time, so
	// an unknown producer above it is new, and one at or below it may not be.
	forgottenID int64
	// quietest and liveliest are the ends of a list in order of last batch. That is
	// an order of offsets, so every replica displaces the same producer.
	quietest, liveliest *producer
	// open has those with an open transaction, in order of its first offset.
	open []*producer
	// presumed has the latest transactions that presumeAborted closed, in that order. It is not stored.
	presumed *[]span

	// Nor is the rest. forgottenMillis is at least the timestamps of all
	// forgotten producers, and of all that were read from a file.
	forgottenMillis int64
	// refusedEpochs has the epoch in which each unknown producer was first refused.
	refusedEpochs map[int64]int16
}

type producer struct {
	id                                  int64
	epoch                               int16
	lastWriteMillis, maxTimestampMillis int64
	// window has the epoch's latest batches, oldest first. It is empty only if transactional is set.
	window            []sentBatch
	transactional     *transactions
	quieter, livelier *producer
}

type sentBatch struct {
	baseSequence, lastSequence int32
	baseOffset                 int64
}

func sent(b codec.Batch) sentBatch {
	return sentBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset()}
}

// sentMillis bounds the timestamps with which b's producer sent it.
func sentMillis(b codec.Batch) int64 {
	if b.HasAppendTime() {
		return math.MaxInt64
	}
	return b.MaxTimestamp()
}

func (s sentBatch) repeatedBy(b codec.Batch) bool {
	return s.baseSequence == b.BaseSequence() && s.lastSequence == b.LastSequence()
}

func (p *producer) latest() sentBatch { return p.window[len(p.window)-1] }

// record remembers a batch that is in the log.
func (ps *producers) record(b codec.Batch, nowMillis int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	if b.IsTransactional() {
		ps.recordTransactional(b, nowMillis)
		return
	}
	if b.BaseSequence() == forgottenSequence {
		ps.forgottenID, ps.forgottenMillis = max(ps.forgottenID, id), max(ps.forgottenMillis, sentMillis(b))
		if p := ps.byID[id]; p != nil && !p.isOpen() {
			ps.forget(p)
		}
		for b.ProducerEpoch() == everyProducer && ps.quietest != nil {
			ps.forget(ps.quietest)
		}
		return
	}
	p := ps.touch(id, nowMillis)
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.window = b.ProducerEpoch(), p.window[:0]
	}
	p.remember(b)
}

// touch makes a producer the liveliest, and admits it if it is new.
func (ps *producers) touch(id, nowMillis int64) *producer {
	p := ps.byID[id]
	if p == nil {
		p = &producer{id: id}
		ps.admit(p)
	} else if p != ps.liveliest {
		ps.unlink(p)
		ps.link(p)
	}
	p.lastWriteMillis = nowMillis
	return p
}

func (p *producer) remember(b codec.Batch) {
	if len(p.window) == codec.ProducerWindow {
		p.window = slices.Delete(p.window, 0, 1)
	}
	p.window = append(p.window, sent(b))
	p.maxTimestampMillis = max(p.maxTimestampMillis, sentMillis(b))
}

func (ps *producers) admit(p *producer) {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	if len(ps.byID) >= maxProducers {
		displaced := ps.quietest
		for displaced.isOpen() && displaced.livelier != nil {
			displaced = displaced.livelier
		}
		ps.forget(displaced)
	}
	delete(ps.refusedEpochs, p.id)
	ps.byID[p.id] = p
	ps.link(p)
}

func (ps *producers) forget(p *producer) {
	ps.closeTransaction(p)
	delete(ps.byID, p.id)
	ps.unlink(p)
	ps.forgottenID, ps.forgottenMillis = max(ps.forgottenID, p.id), max(ps.forgottenMillis, p.maxTimestampMillis)
}

// link makes p the liveliest.
func (ps *producers) link(p *producer) {
	if p.quieter, p.livelier = ps.liveliest, nil; p.quieter == nil {
		ps.quietest = p
	} else {
		p.quieter.livelier = p
	}
	ps.liveliest = p
}

func (ps *producers) unlink(p *producer) {
	if p.quieter == nil {
		ps.quietest = p.livelier
	} else {
		p.quieter.livelier = p.livelier
	}
	if p.livelier == nil {
		ps.liveliest = p.quieter
	} else {
		p.livelier.quieter = p.quieter
	}
}

func (ps *producers) expire(nowMillis int64) {
	for p := ps.quietest; p != nil && elapsed(producerExpiry, p.lastWriteMillis, nowMillis); p = p.livelier {
		// A mirror may have nothing to copy for any time.
		if !p.isOpen() && p.id != codec.MirrorProducer {
			ps.forget(p)
		}
	}
}

// highestID is the highest producer id ever seen, or NoProducer.
func (ps *producers) highestID() int64 {
	highest := ps.forgottenID
	for id := range ps.byID {
		highest = max(highest, id)
	}
	return highest
}
