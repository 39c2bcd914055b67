package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// reserve commits a transaction in the participants, and returns the producer of the next.
func (w *world) reserve(participants ...codec.Participant) codec.Producer {
	p := w.start()
	w.ok(add(p, participants...))
	p = w.ok(commit(p)).Producer
	w.mark()
	return p
}

func (w *world) recordsOf(event Event) int {
	before := len(w.log)
	w.ok(event)
	return len(w.log) - before
}

func TestABusyProducerWritesOnlyItsDecisions(t *testing.T) {
	w := newWorld(t)
	p := w.reserve(p0, p1)
	require.Zero(t, w.recordsOf(add(p, p0)))
	require.Equal(t, 1, w.recordsOf(add(p, group)), "it was not reserved")
	p = w.ok(commit(p)).Producer
	require.Equal(t, union([]codec.Participant{p0, group}, nil), w.mark().To, "what was only reserved gets no marker")
	require.Zero(t, w.recordsOf(add(p, p0, p1, group)))
}

func TestNothingIsReserved(t *testing.T) {
	for name, prepare := range map[string]func(*world) codec.Producer{
		"for an idle producer": func(w *world) codec.Producer {
			defer w.pass(settleTime)
			return w.reserve(p0)
		},
		"for the next producer": func(w *world) codec.Producer {
			w.reserve(p0)
			return w.start()
		},
		"before KIP-890": func(w *world) codec.Producer {
			p := w.start()
			w.ok(add(p, p0))
			w.ok(old(commit(p)))
			w.mark()
			return p
		},
		"after a large transaction": func(w *world) codec.Producer {
			var many []codec.Participant
			for index := range maxReserved + 1 {
				many = append(many, partition(index))
			}
			return w.reserve(many...)
		},
		"long after its last use": func(w *world) codec.Producer {
			p := w.reserve(p0)
			for range reservationRenewal {
				w.ok(add(p, p1))
				p = w.ok(commit(p)).Producer
				w.mark()
			}
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			require.Equal(t, 1, w.recordsOf(add(prepare(w), p0)))
		})
	}
}

func TestASuccessorEndsATransactionInAllThatWasReserved(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(*world, codec.Producer)
		commits bool
	}{
		"a commit":        {commits: true, end: func(w *world, p codec.Producer) { w.ok(commit(p)) }},
		"another write":   {commits: true, end: func(w *world, p codec.Producer) { w.ok(add(p, p1)); w.ok(commit(p)) }},
		"an older commit": {commits: true, end: func(w *world, p codec.Producer) { w.ok(old(commit(p))) }},
		"a timeout, by a clock that is behind the last": {end: func(w *world, p codec.Producer) {
			w.now = w.now.Add(-24 * time.Hour)
			require.True(w.t, w.claims(p, p0))
			w.pass(testTimeout)
		}},
		"an abort":        {end: func(w *world, p codec.Producer) { w.ok(abort(p)) }},
		"a new producer":  {end: func(w *world, _ codec.Producer) { w.held(initOf("a", nil)) }},
		"its own restart": {end: func(w *world, p codec.Producer) { w.held(initOf("a", &p)) }},
		"an operator":     {end: func(w *world, _ codec.Producer) { w.ok(Abort{TransactionalID: "a"}) }},
		"a timeout": {end: func(w *world, p codec.Producer) {
			require.True(w.t, w.claims(p, p0))
			w.pass(testTimeout)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			p := w.reserve(p0, p1)
			number := w.ok(add(p, p0)).Number
			w.failOver()
			w.mark()
			w.pass(settleTime)
			w.failOver()
			c.end(w, p)
			delivery := w.mark()
			require.Equal(t, []codec.Participant{p0, p1}, delivery.To)
			require.Equal(t, number, delivery.Marker.Number)
			require.Equal(t, c.commits, delivery.Marker.Commit)
		})
	}
}

func TestASuccessorOfAStoredTransactionAlsoCountsItsReservation(t *testing.T) {
	w := newWorld(t)
	p := w.reserve(p0)
	w.ok(add(p, p1))
	require.Zero(t, w.recordsOf(add(p, p0)))
	w.failOver()
	w.ok(commit(p))
	require.Equal(t, []codec.Participant{p0, p1}, w.mark().To)
}

func TestAFailoverDoesNotTimeOutAProducerThatBeganNothing(t *testing.T) {
	w := newWorld(t)
	p := w.reserve(p0)
	w.failOver()
	require.True(t, w.claims(after(p, -1), p0), "the last transaction still waits for its marker")
	w.mark()
	require.False(t, w.claims(after(p, -1), p0), "the same question, late")
	w.pass(2 * testTimeout)
	require.Equal(t, "CompleteCommit", w.state())
	require.Equal(t, p, w.ok(commit(after(p, -1))).Producer, "a repeat of the last commit")
	require.Equal(t, p, w.ok(initOf("a", new(after(p, -1)))).Producer, "a producer that missed its reply")
	w.refused(errcode.FencedProducer, add(after(p, -1), p0))
	require.Empty(t, w.deliveries)
	w.ok(add(p, p0))
	w.pass(testTimeout / 2)
	w.ok(commit(p))
}

func TestARenewedReservationOutlastsTheMarkersOfItsTransaction(t *testing.T) {
	w := newWorld(t)
	p := w.reserve(p0, p1)
	for range 2 * reservationRenewal {
		require.Zero(t, w.recordsOf(add(p, p0, p1)))
		p = w.ok(commit(p)).Producer
		w.mark()
	}
	restored(t, w.log)
}
