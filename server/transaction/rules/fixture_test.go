package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

const (
	testTimeout    = time.Minute
	testMaxTimeout = 15 * time.Minute
)

var (
	p0, p1 = partition(0), partition(1)
	group  = codec.Participant{Group: "g"}
)

func partition(index int) codec.Participant {
	return codec.Participant{Partition: codec.PartitionID{Topic: codec.TopicID{7}, Index: int32(index)}}
}

// world is a Shard whose writes commit at once, and whose markers wait for the test.
type world struct {
	*Shard
	t          testing.TB
	now        time.Time
	log        []Record
	replies    map[Ticket]Reply
	deliveries []Delivery
	causes     []Cause
	lastTicket Ticket
	lastID     int64
}

func newWorld(t testing.TB) *world {
	return &world{Shard: NewShard(testMaxTimeout), t: t, now: time.UnixMilli(1_800_000_000_000), replies: make(map[Ticket]Reply)}
}

func (w *world) send(event Event) Ticket {
	w.lastTicket++
	effects := w.Step(w.now, w.lastTicket, event)
	w.log, w.deliveries = append(w.log, effects.Records...), append(w.deliveries, effects.Deliveries...)
	for _, reply := range effects.Replies {
		require.Zero(w.t, w.replies[reply.Ticket].Ticket, "answered twice")
		w.replies[reply.Ticket] = reply
	}
	for _, decision := range effects.Decisions {
		w.causes = append(w.causes, decision.Cause)
	}
	return w.lastTicket
}

func (w *world) replyTo(ticket Ticket) Reply {
	w.t.Helper()
	reply, found := w.replies[ticket]
	require.True(w.t, found, "the request is held")
	return reply
}

// do expects an answer at once. It brings a producer id if one is asked for.
func (w *world) do(event Event) Reply {
	w.t.Helper()
	reply := w.replyTo(w.send(event))
	if reply.NeedsID {
		w.lastID++
		return w.replyTo(w.send(withFreshID(event, w.lastID)))
	}
	return reply
}

func withFreshID(event Event, id int64) Event {
	if e, isInit := event.(Init); isInit {
		e.FreshID = &id
		return e
	}
	e := event.(End)
	e.FreshID = &id
	return e
}

func (w *world) ok(event Event) Reply {
	w.t.Helper()
	reply := w.do(event)
	require.NoError(w.t, reply.Err)
	return reply
}

func (w *world) refused(want error, event Event) {
	w.t.Helper()
	records := len(w.log)
	require.ErrorIs(w.t, w.do(event).Err, want)
	require.Len(w.t, w.log, records, "a refusal wrote")
}

func (w *world) held(event Event) Ticket {
	w.t.Helper()
	ticket := w.send(event)
	require.NotContains(w.t, w.replies, ticket)
	return ticket
}

// mark finishes the one delivery under way, at which the given participants do not exist.
func (w *world) mark(absent ...codec.Participant) Delivery {
	w.t.Helper()
	require.Len(w.t, w.deliveries, 1)
	d := w.deliveries[0]
	w.deliveries = nil
	w.send(Marked{TransactionalID: d.TransactionalID, Marker: d.Marker, Done: d.To, Absent: absent})
	return d
}

// pass ticks only when the Shard asks for it.
func (w *world) pass(duration time.Duration) {
	until := w.now.Add(duration)
	for !w.WakeAt().IsZero() && !w.WakeAt().After(until) {
		if w.WakeAt().After(w.now) {
			w.now = w.WakeAt()
		}
		w.send(Tick{})
	}
	w.now = until
}

func restored(t testing.TB, log []Record) *Shard {
	s := NewShard(testMaxTimeout)
	for _, record := range log {
		require.NoError(t, s.Restore(record))
	}
	return s
}

func (w *world) failOver() {
	w.Shard, w.deliveries = restored(w.t, w.log), nil
	w.send(Resume{})
}

func (w *world) state() string {
	description, _, err := w.Describe("a")
	require.NoError(w.t, err)
	return description.State
}

func (w *world) claims(p codec.Producer, where codec.Participant) bool {
	return w.ok(Claim{{Participant: where, ProducerID: p.ID, ProducerEpoch: p.Epoch}}).Claimed[0]
}

func initOf(id string, current *codec.Producer) Init {
	return Init{InitTransactionsRequest: codec.InitTransactionsRequest{TransactionalID: id, TimeoutMillis: int32(testTimeout.Milliseconds()), Current: current}}
}

// start and the following are about the id "a".
func (w *world) start() codec.Producer { return w.ok(initOf("a", nil)).Producer }

func add(p codec.Producer, participants ...codec.Participant) Enlist {
	return Enlist{TransactionRef: codec.TransactionRef{Producer: p}, Participants: participants, Add: true}
}

func verify(p codec.Producer, participants ...codec.Participant) Enlist {
	return Enlist{TransactionRef: codec.TransactionRef{Producer: p}, Participants: participants}
}

func end(p codec.Producer, commit bool) End {
	return End{EndTransactionRequest: codec.EndTransactionRequest{TransactionRef: codec.TransactionRef{TransactionalID: "a", Producer: p}, Commit: commit}}
}

func commit(p codec.Producer) End { return end(p, true) }
func abort(p codec.Producer) End  { return end(p, false) }

// old makes a request one from before KIP-890.
func old(e End) End {
	e.KeepEpoch = true
	return e
}

func after(p codec.Producer, epochs int16) codec.Producer {
	return codec.Producer{ID: p.ID, Epoch: p.Epoch + epochs}
}
