package storage

import (
	"maps"
	"slices"
	"sort"

	"github.com/echolog/echolog/codec"
)

// maxLedgerSpans bounds a ledger: a segment that has so many spans is closed.
const maxLedgerSpans = 8192

// Outcome is what became of a batch of a transaction.
type Outcome uint8

const (
	// Undecided is the outcome of an open transaction.
	Undecided Outcome = iota
	// Committed and Aborted are what the transaction's marker says.
	Committed
	Aborted
	// Lost says that the transaction is over and has no marker, which counts as an abort.
	Lost
)

// span is one producer's batches from an offset to before another, and their outcome.
type span struct {
	from, until int64
	outcome     Outcome
}

// ledger sums up the transactions of one segment, from that segment alone.
//
// A batch is committed if its producer's next marker commits, and names a first offset
// that is not above the batch. So a lost marker never lets a later one speak for its
// records. Commits are many, and those within the segment are the ones that a ledger
// leaves out. A nil ledger is an empty one.
type ledger struct {
	// hidden has, by producer and in order, the spans that ended here and did not commit.
	hidden map[int64][]span
	spans  int
	// unfinished has the offset from which a producer's batches have no marker here.
	unfinished map[int64]int64
	// endings has the transactions that began in an earlier segment, and ended here.
	endings map[int64]span
	// holes may hide more. A ledger that has any is never stored.
	holes []*DamageError
}

func newLedger() *ledger {
	return &ledger{hidden: map[int64][]span{}, unfinished: map[int64]int64{}, endings: map[int64]span{}}
}

// with accounts for the next batch of the segment that starts at baseOffset.
func (g *ledger) with(b codec.Batch, baseOffset int64) *ledger {
	if !b.IsTransactional() {
		return g
	}
	if g == nil {
		g = newLedger()
	}
	id := b.ProducerID()
	from, begun := g.unfinished[id]
	if !b.IsControl() {
		if !begun {
			g.unfinished[id] = b.BaseOffset()
		}
		return g
	}
	delete(g.unfinished, id)
	ended := spanEndedBy(b)
	if _, known := g.endings[id]; !known && ended.from < baseOffset {
		g.endings[id] = ended
	}
	if begun {
		g.hide(id, span{from, ended.from, Lost})
		if ended.from = max(ended.from, from); ended.outcome == Aborted {
			g.hide(id, ended)
		}
	}
	return g
}

func spanEndedBy(b codec.Batch) span {
	ended := span{b.BaseOffset(), b.BaseOffset(), Aborted}
	if marker, ok := b.Marker(); ok && marker.FirstOffset >= 0 {
		if ended.from = min(marker.FirstOffset, ended.until); marker.Commit {
			ended.outcome = Committed
		}
	}
	return ended
}

func (g *ledger) hide(producerID int64, r span) {
	if r.from < r.until {
		g.hidden[producerID] = append(g.hidden[producerID], r)
		g.spans++
	}
}

// firstHole returns the first that ends after an offset, or nil.
func (g *ledger) firstHole(offset int64) *DamageError {
	if g == nil {
		return nil
	}
	if i := slices.IndexFunc(g.holes, func(hole *DamageError) bool { return hole.Until > offset }); i >= 0 {
		return g.holes[i]
	}
	return nil
}

func (g *ledger) full() bool { return g != nil && g.spans >= maxLedgerSpans }

// find returns the span of a producer's batch. own says that the batch lies in this segment, and not in an earlier one.
func (g *ledger) find(producerID, offset int64, own bool) span {
	switch {
	case g == nil && own:
		return span{from: offset, outcome: Committed}
	case g == nil:
		return span{}
	case !own:
		ended, found := g.endings[producerID]
		if found && ended.from > offset {
			return span{from: offset, outcome: Lost}
		}
		return ended
	}
	if from, begun := g.unfinished[producerID]; begun && from <= offset {
		return span{}
	}
	spans := g.hidden[producerID]
	if i := sort.Search(len(spans), func(i int) bool { return spans[i].until > offset }); i < len(spans) && spans[i].from <= offset {
		return spans[i]
	}
	return span{from: offset, outcome: Committed}
}

func (g *ledger) append(dst []byte) []byte {
	if g == nil {
		return appendFields(dst, 0, 0, 0)
	}
	dst = appendFields(dst, int64(g.spans))
	for _, id := range slices.Sorted(maps.Keys(g.hidden)) {
		for _, r := range g.hidden[id] {
			dst = appendFields(dst, id, r.from, r.until, int64(r.outcome))
		}
	}
	dst = appendFields(dst, int64(len(g.endings)))
	for _, id := range slices.Sorted(maps.Keys(g.endings)) {
		r := g.endings[id]
		dst = appendFields(dst, id, r.from, r.until, int64(r.outcome))
	}
	dst = appendFields(dst, int64(len(g.unfinished)))
	for _, id := range slices.Sorted(maps.Keys(g.unfinished)) {
		dst = appendFields(dst, id, g.unfinished[id])
	}
	return dst
}

func parseLedger(in *fields) *ledger {
	g := newLedger()
	for range in.count(4) {
		id, r := parseSpan(in)
		earlier := g.hidden[id]
		in.Require(r.outcome != Committed && (len(earlier) == 0 || earlier[len(earlier)-1].until <= r.from))
		g.hide(id, r)
	}
	for range in.count(4) {
		id, r := parseSpan(in)
		g.endings[id] = r
	}
	for range in.count(2) {
		id := in.next()
		g.unfinished[id] = in.next()
	}
	return g
}

func parseSpan(in *fields) (producerID int64, r span) {
	producerID, r.from, r.until = in.next(), in.next(), in.next()
	outcome := in.next()
	in.Require(r.from >= 0 && r.from < r.until && outcome >= int64(Committed) && outcome <= int64(Lost))
	r.outcome = Outcome(outcome)
	return producerID, r
}
