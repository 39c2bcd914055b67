package check

import (
	"math"
	"sync"
)

// Transactions is what transactional producers, and readers of committed records, saw
// of any partitions and groups. No two of its records may share a value. A producer
// asks for a commit only once all that it sent is acknowledged. The zero value is
// empty, and all methods, those of its producers too, may be called from any goroutine.
type Transactions struct {
	mu sync.Mutex
	// clock numbers the events, so that one can be known to precede another.
	clock   moment
	holders map[string][]*Holder
	all     []*Transaction
	fetches []fetch
	stable  []stableRange
	answers []answer
}

type moment int64

const never moment = math.MaxInt64

func (h *Transactions) note(event func(now moment)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	event(h.clock)
}

// Holder is a producer that was given a transactional id.
type Holder struct {
	history  *Transactions
	fencedAt moment
}

// Taking notes that a new producer asks for a transactional id. Call granted once it
// has it. That fences all who were known to hold the id before it asked.
func (h *Transactions) Taking(id string) (granted func() *Holder) {
	var earlier []*Holder
	h.note(func(moment) { earlier = h.holders[id] })
	return func() *Holder {
		holder := &Holder{history: h, fencedAt: never}
		h.note(func(now moment) {
			for _, former := range earlier {
				former.fencedAt = min(former.fencedAt, now)
			}
			if h.holders == nil {
				h.holders = make(map[string][]*Holder)
			}
			h.holders[id] = append(h.holders[id], holder)
		})
		return holder
	}
}

// Transaction is one transaction, as its producer saw it.
type Transaction struct {
	holder *Holder
	name   string
	writes []*write
	inputs []input
	// askedAt is that of the first request to commit, and toldAt that of the outcome.
	askedAt, toldAt moment
	committed       bool
}

// Write is a record of a transaction. A tombstone has a Value too, which only names it.
type Write struct {
	Partition, Key, Value string
	Tombstone             bool
}

type write struct {
	Write
	of *Transaction
	// offset is -1 until it is acknowledged.
	offset int64
}

type input struct {
	source      string
	from, until int64
}

// Begin starts a transaction. Its name is for violations.
func (p *Holder) Begin(name string) *Transaction {
	t := &Transaction{holder: p, name: name, askedAt: never, toldAt: never}
	p.history.note(func(moment) { p.history.all = append(p.history.all, t) })
	return t
}

// Sent notes a record, once, however often it is retried.
func (t *Transaction) Sent(record Write) (acknowledged func(offset int64)) {
	w := &write{Write: record, of: t, offset: -1}
	t.holder.history.note(func(moment) { t.writes = append(t.writes, w) })
	return func(offset int64) { t.holder.history.note(func(moment) { w.offset = offset }) }
}

// Consumed notes that the transaction has processed the offsets [from, until) of a source,
// which is one partition of one group, and commits until there. A source begins at 0.
func (t *Transaction) Consumed(source string, from, until int64) {
	t.holder.history.note(func(moment) { t.inputs = append(t.inputs, input{source, from, until}) })
}

// Committing must precede the request to commit. Without it, a transaction must abort.
func (t *Transaction) Committing() {
	t.holder.history.note(func(now moment) { t.askedAt = min(t.askedAt, now) })
}

// Ended notes an outcome that the producer was told for certain.
func (t *Transaction) Ended(committed bool) {
	t.holder.history.note(func(now moment) { t.toldAt, t.committed = now, committed })
}

type fetch struct {
	reader, partition string
	from, until       int64
	records           []Record
	at                moment
}

// Read notes that a reader of committed records moved from one offset to another, and was given records on the way.
func (h *Transactions) Read(reader, partition string, from, until int64, records ...Record) {
	h.note(func(now moment) { h.fetches = append(h.fetches, fetch{reader, partition, from, until, records, now}) })
}

type stableRange struct {
	partition   string
	from, until int64
	at          moment
}

// Stable notes a partition's start and stable offset: the promise that all transactions between them have ended.
func (h *Transactions) Stable(partition string, from, until int64) {
	h.note(func(now moment) { h.stable = append(h.stable, stableRange{partition, from, until, now}) })
}

type answer struct {
	source      string
	offset      int64
	askedAt, at moment
}

// Asking notes a request for a source's stable offset. Call answered with it, which is 0 for no commit.
func (h *Transactions) Asking(source string) (answered func(offset int64)) {
	var askedAt moment
	h.note(func(now moment) { askedAt = now })
	return func(offset int64) {
		h.note(func(now moment) { h.answers = append(h.answers, answer{source, offset, askedAt, now}) })
	}
}

// Outcomes counts transactions by what their producers were told. An empty
// history passes every check, so a run should also require progress.
type Outcomes struct{ Committed, Aborted, Untold int }

// Outcomes returns the counts so far.
func (h *Transactions) Outcomes() (counts Outcomes) {
	h.note(func(moment) {
		for _, t := range h.all {
			switch {
			case t.toldAt == never:
				counts.Untold++
			case t.committed:
				counts.Committed++
			default:
				counts.Aborted++
			}
		}
	})
	return counts
}

// Ending is how things stand once the faults have stopped and every timeout has passed.
type Ending struct {
	Partitions []Partition
	// Offsets has each source's committed offset. One that is left out is at 0.
	Offsets map[string]int64
}

// Partition is what is left of one partition.
type Partition struct {
	Name      string
	Compacted bool
	// Patched says that a log may have been mended from a replica that had compacted another way.
	Patched bool
	// StableOffset and EndOffset are as its leader reports them.
	StableOffset, EndOffset int64
	Replicas                []MarkedLog
}

// MarkedLog is all that one replica holds from StartOffset on, aborted records and markers included.
type MarkedLog struct {
	Replica     string
	StartOffset int64
	Entries     []Marked
}

// Marked is a record of a transaction, or else the marker that ends its producer's records before it.
type Marked struct {
	Offset, ProducerID int64
	Value              string
	Marker             Marker
}

// Marker says how a transaction ended in one partition.
type Marker int8

// The kinds of Marked.
const (
	NoMarker Marker = iota
	CommitMarker
	AbortMarker
)
