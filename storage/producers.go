package storage

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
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
	// oldestMillis is at most every producer's last write.
	oldestMillis int64
}

type producer struct {
	epoch           int16
	lastWriteMillis int64
	// window has the latest batches, oldest first, and at least one.
	window []sentBatch
}

type sentBatch struct {
	baseSequence, lastSequence int32
	baseOffset                 int64
}

func sent(b codec.Batch) sentBatch {
	return sentBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset()}
}

func (s sentBatch) repeatedBy(b codec.Batch) bool {
	return s.baseSequence == b.BaseSequence() && s.lastSequence == b.LastSequence()
}

func (p *producer) latest() sentBatch { return p.window[len(p.window)-1] }

// checkSuccessor decides whether b may follow its producer's latest batch.
func checkSuccessor(b codec.Batch, epoch int16, lastSequence int32) error {
	expected := (lastSequence + 1) & math.MaxInt32
	switch {
	case b.ProducerEpoch() < epoch:
		return errcode.Errorf(errcode.StaleProducerEpoch, "producer %d sent epoch %d, but has reached epoch %d", b.ProducerID(), b.ProducerEpoch(), epoch)
	case b.ProducerEpoch() > epoch:
		expected = 0
	}
	if b.BaseSequence() != expected {
		return errcode.Errorf(errcode.OutOfOrderSequence, "producer %d sent sequence %d, but the next is %d", b.ProducerID(), b.BaseSequence(), expected)
	}
	return nil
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

// check decides whether b, which repeats no batch, is its producer's next.
func (ps *producers) check(b codec.Batch) error {
	if p := ps.byID[b.ProducerID()]; p != nil {
		return checkSuccessor(b, p.epoch, p.latest().lastSequence)
	}
	if b.ProducerID() <= ps.forgottenID {
		return nil
	}
	return checkSuccessor(b, b.ProducerEpoch(), -1)
}

// record remembers a batch that is in the log.
func (ps *producers) record(b codec.Batch, nowMillis int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	if b.BaseSequence() == forgottenSequence {
		ps.forget(id)
		return
	}
	p := ps.byID[id]
	if p == nil {
		p = ps.admit(id)
	}
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.window = b.ProducerEpoch(), p.window[:0]
	}
	if len(p.window) == codec.ProducerWindow {
		p.window = slices.Delete(p.window, 0, 1)
	}
	p.window, p.lastWriteMillis = append(p.window, sent(b)), nowMillis
	ps.oldestMillis = min(ps.oldestMillis, nowMillis)
}

func (ps *producers) admit(id int64) *producer {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	if len(ps.byID) >= maxProducers {
		// Silence is measured in offsets, so that every replica picks the same producer.
		quietestID, quietestOffset := id, int64(math.MaxInt64)
		for otherID, other := range ps.byID {
			if offset := other.latest().baseOffset; offset < quietestOffset {
				quietestID, quietestOffset = otherID, offset
			}
		}
		ps.forget(quietestID)
	}
	p := &producer{}
	ps.byID[id] = p
	return p
}

func (ps *producers) forget(id int64) {
	delete(ps.byID, id)
	ps.forgottenID = max(ps.forgottenID, id)
}

func (ps *producers) expire(nowMillis int64) {
	deadline := nowMillis - producerExpiry.Milliseconds()
	if ps.oldestMillis > deadline {
		return
	}
	ps.oldestMillis = nowMillis
	for id, p := range ps.byID {
		if p.lastWriteMillis <= deadline {
			ps.forget(id)
		} else {
			ps.oldestMillis = min(ps.oldestMillis, p.lastWriteMillis)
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
	for i := 0; i < count && !in.Failed(); i++ {
		id := in.next()
		p := ps.admit(id)
		p.epoch, p.lastWriteMillis = int16(in.next()), in.next()
		p.window = make([]sentBatch, in.count(2))
		in.Require(id >= 0 && len(p.window) > 0 && len(p.window) <= codec.ProducerWindow)
		for j := range p.window {
			sequences := in.next()
			p.window[j] = sentBatch{int32(sequences >> 32), int32(sequences), in.next()}
		}
	}
	return ps
}
