package storage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

const (
	// maxProducers is how many producers a log remembers. One more displaces
	// the one that has been silent longest.
	maxProducers = 4096
	// producerExpiry is how long a silent producer is remembered.
	producerExpiry = 24 * time.Hour
	// forgottenSequence in a batch says that its producer was forgotten.
	// Compaction writes it, so that a copy of the log forgets that producer too.
	forgottenSequence = -1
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

	// The rest is not stored. forgottenMillis is at least the timestamps of all
	// forgotten producers, and of all that were read from a file.
	forgottenMillis int64
	// refusedEpochs has the epoch in which each unknown producer was first refused.
	refusedEpochs map[int64]int16
}

type producer struct {
	id                                  int64
	epoch                               int16
	lastWriteMillis, maxTimestampMillis int64
	// window has the latest batches, oldest first, and at least one.
	window            []sentBatch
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
	p := ps.byID[id]
	if b.BaseSequence() == forgottenSequence {
		ps.forgottenID, ps.forgottenMillis = max(ps.forgottenID, id), max(ps.forgottenMillis, sentMillis(b))
		if p != nil {
			ps.forget(p)
		}
		for b.ProducerEpoch() == everyProducer && ps.quietest != nil {
			ps.forget(ps.quietest)
		}
		return
	}
	if p == nil {
		p = &producer{id: id}
		ps.admit(p)
	} else if p != ps.liveliest {
		ps.unlink(p)
		ps.link(p)
	}
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.window = b.ProducerEpoch(), p.window[:0]
	}
	if len(p.window) == codec.ProducerWindow {
		p.window = slices.Delete(p.window, 0, 1)
	}
	p.window = append(p.window, sent(b))
	p.lastWriteMillis, p.maxTimestampMillis = nowMillis, max(p.maxTimestampMillis, sentMillis(b))
}

func (ps *producers) admit(p *producer) {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	if len(ps.byID) >= maxProducers {
		ps.forget(ps.quietest)
	}
	delete(ps.refusedEpochs, p.id)
	ps.byID[p.id] = p
	ps.link(p)
}

func (ps *producers) forget(p *producer) {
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
	for ps.quietest != nil && elapsed(producerExpiry, ps.quietest.lastWriteMillis, nowMillis) {
		ps.forget(ps.quietest)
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

func (ps *producers) append(dst []byte) []byte {
	dst = appendFields(dst, ps.forgottenID, int64(len(ps.byID)))
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		p := ps.byID[id]
		dst = appendFields(dst, id, int64(p.epoch), p.lastWriteMillis, int64(len(p.window)))
		for _, s := range p.window {
			dst = appendFields(dst, int64(s.baseSequence)<<32|int64(uint32(s.lastSequence)), s.baseOffset)
		}
	}
	return dst
}

func parseProducers(in *fields) producers {
	ps := producers{forgottenID: in.next()}
	count := in.count(6)
	in.Require(count <= maxProducers && ps.forgottenID >= codec.NoProducer)
	var all []*producer
	for i := 0; i < count && !in.Failed(); i++ {
		p := &producer{id: in.next(), epoch: int16(in.next()), lastWriteMillis: in.next(), window: make([]sentBatch, in.count(2))}
		for j := range p.window {
			sequences := in.next()
			p.window[j] = sentBatch{int32(sequences >> 32), int32(sequences), in.next()}
		}
		if in.Require(p.id >= 0 && (i == 0 || p.id > all[i-1].id) && len(p.window) > 0 && len(p.window) <= codec.ProducerWindow) {
			all = append(all, p)
		}
	}
	slices.SortStableFunc(all, func(a, b *producer) int { return cmp.Compare(a.latest().baseOffset, b.latest().baseOffset) })
	ps.byID = make(map[int64]*producer, len(all))
	for _, p := range all {
		ps.admit(p)
	}
	return ps
}
