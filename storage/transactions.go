package storage

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// forgottenMarker, as the sequence of a marker, says that its producer was forgotten
// afterwards. Compaction writes it. Any other marker has the sequence -1.
const forgottenMarker = -2

// transactions is what a log remembers of one producer's transactions.
type transactions struct {
	// firstOffset is that of the open transaction, or NoOffset.
	firstOffset, sinceMillis int64
	// markerOffset is that of the last marker, or NoOffset.
	markerOffset int64
	marker       codec.StoredMarker
}

var noTransactions = transactions{
	firstOffset: codec.NoOffset, markerOffset: codec.NoOffset,
	marker: codec.StoredMarker{Marker: codec.Marker{CoordinatorEpoch: codec.NoEpoch}, FirstOffset: codec.NoOffset},
}

func (p *producer) transactions() transactions {
	if p == nil || p.transactional == nil {
		return noTransactions
	}
	return *p.transactional
}

func (p *producer) isOpen() bool {
	return p != nil && p.transactional != nil && p.transactional.firstOffset != codec.NoOffset
}

// lastOffset is where the latest batch or marker that is remembered begins.
func (p *producer) lastOffset() int64 {
	t := p.transactions()
	offset := max(t.firstOffset, t.markerOffset)
	if len(p.window) > 0 {
		offset = max(offset, p.latest().baseOffset)
	}
	return offset
}

// recordTransactional remembers a marker, or a batch of a transaction.
func (ps *producers) recordTransactional(b codec.Batch, nowMillis int64) {
	p := ps.touch(b.ProducerID(), nowMillis)
	if p.transactional == nil {
		p.transactional = new(noTransactions)
	}
	if b.IsControl() {
		ps.recordMarker(p, b)
		return
	}
	if p.epoch != b.ProducerEpoch() {
		ps.presumeAborted(p, b) // Its marker was lost, and its records must not join the next.
		p.epoch, p.window = b.ProducerEpoch(), p.window[:0]
	}
	if !p.isOpen() {
		p.transactional.firstOffset, p.transactional.sinceMillis = b.BaseOffset(), nowMillis
		ps.open = append(ps.open, p)
	}
	if b.BaseSequence() != forgottenSequence {
		p.remember(b)
	} else {
		ps.forgottenMillis = max(ps.forgottenMillis, sentMillis(b))
	}
}

func (ps *producers) recordMarker(p *producer, b codec.Batch) {
	marker, ok := b.Marker()
	if ok && marker.CoordinatorEpoch == codec.NoEpoch {
		ps.presumeAborted(p, b)
	}
	ps.closeTransaction(p)
	if b.ProducerEpoch() > p.epoch {
		p.epoch, p.window = b.ProducerEpoch(), p.window[:0]
	}
	if p.transactional.markerOffset = b.BaseOffset(); ok {
		p.transactional.marker = marker
	}
	if b.BaseSequence() == forgottenMarker {
		ps.forget(p)
	}
}

func (ps *producers) closeTransaction(p *producer) {
	if p.isOpen() {
		i := slices.Index(ps.open, p)
		ps.open = slices.Delete(ps.open, i, i+1)
		p.transactional.firstOffset, p.transactional.sinceMillis = codec.NoOffset, 0
	}
}

// presumeAborted closes a transaction by a batch that no coordinator's decision stands behind. A leader
// that was replaced unawares may lack a marker that exists, so this counts only once b is committed.
func (ps *producers) presumeAborted(p *producer, b codec.Batch) {
	if !p.isOpen() {
		return
	}
	var earlier []span
	if ps.presumed != nil {
		earlier = (*ps.presumed)[max(len(*ps.presumed)+1-MaxOpenTransactions, 0):]
	}
	ps.presumed = new(append(earlier, span{p.transactional.firstOffset, b.NextOffset(), Lost}))
	ps.closeTransaction(p)
}

// hasTransactions reports whether any remembered producer has had one.
func (ps *producers) hasTransactions() bool {
	for p := ps.liveliest; p != nil; p = p.quieter {
		if p.transactional != nil {
			return true
		}
	}
	return false
}

// keepOnlyOpen follows a replay that has passed over holes. No sequence can be trusted
// then, but an open transaction must still hold the stable offset back.
func (ps *producers) keepOnlyOpen(highestID int64) {
	for _, p := range ps.byID {
		if p.window = nil; !p.isOpen() {
			ps.forget(p)
		}
	}
	ps.forgottenID = max(ps.forgottenID, highestID)
}

func (t transactions) append(dst []byte) []byte {
	var commit int64
	if t.marker.Commit {
		commit = 1
	}
	return appendFields(dst, t.firstOffset, t.sinceMillis, t.markerOffset, t.marker.Number, t.marker.FirstOffset, int64(t.marker.CoordinatorEpoch), commit)
}

// parseTransactions returns nil for a producer that has had none.
func parseTransactions(in *fields) *transactions {
	t := transactions{firstOffset: in.next(), sinceMillis: in.next(), markerOffset: in.next()}
	t.marker.Number, t.marker.FirstOffset, t.marker.CoordinatorEpoch, t.marker.Commit = in.next(), in.next(), int32(in.next()), in.next() != 0
	in.Require(t.firstOffset >= codec.NoOffset && t.markerOffset >= codec.NoOffset && t.markerOffset < maxOffset)
	if t.firstOffset == codec.NoOffset && t.markerOffset == codec.NoOffset {
		return nil
	}
	return &t
}

// publishStableOffset follows each change to the end of the log. The caller holds l.mu.
func (l *Log) publishStableOffset() {
	offset := int64(maxOffset)
	if len(l.producers.open) > 0 {
		offset = l.producers.open[0].transactional.firstOffset
	}
	// A halted log's producers are those from before its first hole.
	if l.halted != nil && (l.producers.hasTransactions() || !l.halted.lostManifest() && l.halted.survey.hasTransactions) {
		offset = min(offset, l.halted.damage.Offset) // Any transaction may have begun there.
	}
	l.presumed.Store(l.producers.presumed) // First, as StableOffset reads it last.
	l.unstableOffset.Store(offset)
}

// StableOffset lowers an offset to where the oldest open transaction begins, which may be below StartOffset.
func (l *Log) StableOffset(committed int64) int64 {
	offset := min(committed, l.unstableOffset.Load())
	if presumed := l.presumed.Load(); presumed != nil {
		for i := len(*presumed) - 1; i >= 0 && (*presumed)[i].until > committed; i-- {
			offset = min(offset, (*presumed)[i].from)
		}
	}
	return offset
}

// endedBelow is StableOffset, but also counts as open the transactions whose markers are
// not committed. A producer begins none before its last marker is, so only that one matters.
func (l *Log) endedBelow(committed int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	offset := l.StableOffset(committed)
	for p := l.producers.liveliest; p != nil && p.lastOffset() >= committed; p = p.quieter {
		if t := p.transactions(); t.markerOffset >= committed && t.marker.FirstOffset != codec.NoOffset {
			offset = min(offset, t.marker.FirstOffset)
		}
	}
	return offset
}

// InTransaction reports whether that epoch of a producer has an open transaction.
func (l *Log) InTransaction(producer codec.Producer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers.byID[producer.ID]
	return p.isOpen() && p.epoch == producer.Epoch
}

// OpenTransactionCount is the length of OpenTransactions.
func (l *Log) OpenTransactionCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.producers.open)
}

// OpenTransactions returns those that have no marker yet, oldest first.
func (l *Log) OpenTransactions() []codec.OpenTransaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	var open []codec.OpenTransaction
	for _, p := range l.producers.open {
		open = append(open, codec.OpenTransaction{
			Partition: l.partition, Producer: codec.Producer{ID: p.id, Epoch: p.epoch},
			FirstOffset: p.transactional.firstOffset, SinceMillis: p.transactional.sinceMillis,
		})
	}
	return open
}

// Producers returns those that are remembered, the one that has been silent longest first.
func (l *Log) Producers() []codec.ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	states := make([]codec.ProducerState, 0, len(l.producers.byID))
	for p := l.producers.quietest; p != nil; p = p.livelier {
		t := p.transactions()
		state := codec.ProducerState{
			Producer: codec.Producer{ID: p.id, Epoch: p.epoch}, LastSequence: -1, LastWriteMillis: p.lastWriteMillis,
			CoordinatorEpoch: t.marker.CoordinatorEpoch, FirstOffset: t.firstOffset,
		}
		if len(p.window) > 0 {
			state.LastSequence = p.latest().lastSequence
		}
		states = append(states, state)
	}
	return states
}
