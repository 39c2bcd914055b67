// Package rules decides what happens to the transactional ids of one partition of
// the transactions topic. It has no clock, I/O or randomness: equal events give
// equal effects. It is not a public API.
//
// A step changes the state at once, and returns the records that make the change
// durable. Records are numbered from 1, in the order in which a Shard returns them.
// The driver keeps two promises in return:
//
//   - It sends a reply or a marker only once the record that it names is committed,
//     and all before that.
//   - A write that fails may yet commit. So after any failure it throws the Shard
//     away, and restores a new one once the log's tail is committed.
package rules

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// Ticket pairs a reply with its request. The driver picks it; 0 is no request.
type Ticket uint64

// Event is one of the types below.
type Event interface{ apply(*Shard, Ticket) }

type (
	// Init gives a transactional id to its caller.
	Init struct {
		codec.InitTransactionsRequest
		// FreshID is set in answer to Reply.NeedsID.
		FreshID *int64
	}
	// Enlist begins a transaction if need be, and adds to it; or it only verifies.
	Enlist codec.EnlistRequest
	// End decides the open transaction.
	End struct {
		codec.EndTransactionRequest
		FreshID *int64
	}
	// Abort is an operator's. To the producer it looks like a timeout.
	Abort codec.TransactionRequest
	// Marked says which participants have their marker committed, and which do not exist.
	Marked struct {
		TransactionalID string
		Marker          codec.Marker
		Done, Absent    []codec.Participant
	}
	// Claim asks which of these transactions the Shard is going to end.
	Claim []codec.Suspect
	// Resume follows the last Restore.
	Resume struct{}
	// Tick lets time pass. It is due at WakeAt.
	Tick struct{}
)

// Effects are what the driver must do after a step.
type Effects struct {
	Records    []Record
	Replies    []Reply
	Deliveries []Delivery
	Decisions  []Decision
}

// Reply answers one request. Of the fields after Err, the one for its event is set.
type Reply struct {
	Ticket      Ticket
	AfterRecord int
	Err         error
	// NeedsID asks for the request again, with an unused producer id that maps to this Shard.
	NeedsID     bool
	Producer    codec.Producer
	Number      int64
	Description codec.TransactionDescription
	Claimed     []bool
}

// Delivery asks that a marker be sent until Marked events have named each participant.
type Delivery struct {
	AfterRecord     int
	TransactionalID string
	Marker          codec.Marker
	To              []codec.Participant
}

// Decision tells the metrics and the log that a transaction has ended.
type Decision struct {
	AfterRecord     int
	TransactionalID string
	Cause           Cause
}

// Cause is why a transaction ended. All but Committed are aborts.
type Cause uint8

// The causes, and their count.
const (
	Committed Cause = iota
	ByProducer
	ByTimeout
	ByFencing
	ByOperator
	Causes
)

func (c Cause) String() string {
	return [Causes]string{"commit", "producer", "timeout", "fenced", "operator"}[c]
}

// Shard is the transactional ids of one partition of the transactions topic.
type Shard struct {
	maxTimeout time.Duration
	ids        map[string]*holder
	// byProducer has every producer id that a holder may still write a marker for.
	byProducer map[int64]*holder
	// Each holder is in one of these: busy while it has something to time or to finish,
	// and else idle, where the longest unused comes first.
	busy map[string]*holder
	idle list.List

	// participants counts those of open and ending transactions, and owed those of debts.
	participants, owed int
	held, records      int
	// wakeAt is at or before every deadline, and zero if there is none.
	wakeAt time.Time

	// now and effects belong to the step in progress.
	now     time.Time
	effects Effects
}

// NewShard returns a Shard with no ids, which lets a transaction last up to maxTimeout.
func NewShard(maxTimeout time.Duration) *Shard {
	return &Shard{maxTimeout: maxTimeout, ids: make(map[string]*holder), byProducer: make(map[int64]*holder), busy: make(map[string]*holder)}
}

// Step applies one event. Each ticket is answered exactly once, by a later step if the
// request has to wait for markers. The Shard keeps the event's slices.
func (s *Shard) Step(now time.Time, ticket Ticket, event Event) Effects {
	s.now, s.effects = now, Effects{}
	event.apply(s, ticket)
	return s.effects
}

// WakeAt is when the next Tick is due, and zero if none is.
func (s *Shard) WakeAt() time.Time { return s.wakeAt }

func (s *Shard) watch(deadline time.Time) {
	if s.wakeAt.IsZero() || deadline.Before(s.wakeAt) {
		s.wakeAt = deadline
	}
}

// due reports whether a deadline has come, and else sees to it that a Tick will be due then.
func (s *Shard) due(deadline time.Time) bool {
	if s.now.Before(deadline) {
		s.watch(deadline)
		return false
	}
	return true
}

// reply waits only for the records of its own id, so that producers do not slow each other.
func (s *Shard) reply(h *holder, r Reply) {
	if r.AfterRecord = s.records; h != nil {
		r.AfterRecord = h.lastRecord
	}
	s.effects.Replies = append(s.effects.Replies, r)
}

func (s *Shard) write(record Record) {
	s.records++
	s.effects.Records = append(s.effects.Records, record)
}

func byName(holders map[string]*holder) []*holder {
	sorted := make([]*holder, 0, len(holders))
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		sorted = append(sorted, holders[name])
	}
	return sorted
}
