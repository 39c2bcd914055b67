package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestEachTransactionHasItsOwnEpochAndNumber(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	require.Equal(t, "Empty", w.state())
	require.EqualValues(t, 1, w.ok(add(first, p1, group)).Number)
	require.EqualValues(t, 1, w.ok(add(first, p0, p1)).Number)
	require.Equal(t, "Ongoing", w.state())

	second := w.ok(commit(first)).Producer
	require.Equal(t, after(first, 1), second)
	require.Equal(t, "PrepareCommit", w.state())
	require.Equal(t, second, w.ok(commit(first)).Producer, "a retry")
	w.refused(errcode.InvalidTransactionState, abort(first))
	d := w.mark()
	require.Equal(t, codec.Marker{Producer: second, Number: 1, Commit: true}, d.Marker)
	require.Equal(t, []codec.Participant{p0, p1, group}, d.To)
	require.Equal(t, len(w.log), d.AfterRecord, "no marker leaves before the decision is committed")
	require.Equal(t, "CompleteCommit", w.state())

	w.refused(errcode.InvalidTransactionState, commit(second))
	require.EqualValues(t, 2, w.ok(add(second, p0)).Number)
	for _, late := range []Event{commit(first), abort(first), add(first, p1), verify(first, p0), initOf("a", &first)} {
		w.refused(errcode.FencedProducer, late)
	}
	require.Equal(t, "Ongoing", w.state())
}

func TestAnAbortOfNothingShutsOutWritesOnTheirWay(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	require.Equal(t, after(first, 1), w.ok(abort(first)).Producer)
	require.Equal(t, after(first, 1), w.ok(abort(first)).Producer, "a retry")
	require.Empty(t, w.deliveries)
	w.refused(errcode.FencedProducer, add(first, p0))
}

func TestOldClientsKeepTheirEpochAndAreVerified(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.refused(errcode.InvalidTransactionState, old(abort(p)))
	w.refused(errcode.MustAbort, verify(p, p0))
	w.ok(add(p, p0))
	w.refused(errcode.MustAbort, verify(p, p1))
	require.EqualValues(t, 1, w.ok(verify(p, p0)).Number)

	require.Equal(t, p, w.ok(old(commit(p))).Producer)
	w.refused(errcode.MustAbort, verify(p, p0))
	require.Equal(t, codec.Marker{Producer: p, Number: 1, Commit: true}, w.mark().Marker)
	w.ok(old(commit(p)))
	w.refused(errcode.InvalidTransactionState, old(abort(p)))
	require.EqualValues(t, 2, w.ok(add(p, p0)).Number)
}

func TestTheNextTransactionIsStoredAtOnceButWaitsForTheMarkers(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.ok(add(p, p0))
	p = w.ok(commit(p)).Producer
	records := len(w.log)
	tooSlow := w.held(add(p, p1))
	w.pass(HoldTime)
	require.ErrorIs(t, w.replyTo(tooSlow).Err, errcode.ConcurrentTransactions)

	w.pass(2 * testTimeout)
	w.failOver()
	next := w.held(add(p, p1))
	require.Equal(t, []codec.Participant{p0}, w.mark().To)
	require.EqualValues(t, 2, w.replyTo(next).Number)
	require.Len(t, w.log, records+1, "nothing is written between the markers and the reply")
	w.pass(testTimeout - time.Millisecond)
	require.Equal(t, "Ongoing", w.state(), "the wait for the markers is not on its clock")
	w.failOver()
	require.Empty(t, w.deliveries, "that they are done was stored meanwhile")
}

func TestAReplyWaitsOnlyForTheRecordsOfItsOwnID(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	require.Equal(t, 2, w.ok(add(p, p0)).AfterRecord)
	w.ok(initOf("b", nil))
	require.Equal(t, 2, w.ok(verify(p, p0)).AfterRecord)
}

func TestASuccessorAbortsAndFences(t *testing.T) {
	w := newWorld(t)
	zombie := w.start()
	w.ok(add(zombie, p0))
	successor := w.held(initOf("a", nil))
	everything := []Event{commit(zombie), abort(zombie), old(commit(zombie)), add(zombie, p0), initOf("a", &zombie)}
	for _, event := range everything {
		w.refused(errcode.FencedProducer, event)
	}
	require.Equal(t, codec.Marker{Producer: after(zombie, 1), Number: 1}, w.mark().Marker)
	require.Equal(t, after(zombie, 2), w.replyTo(successor).Producer)
	w.failOver()
	for _, event := range everything {
		w.refused(errcode.FencedProducer, event)
	}
	require.Equal(t, []Cause{ByFencing}, w.causes)
}

func TestAProducerAsksForItsOwnNextEpoch(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.ok(add(p, p0))
	bump := w.held(initOf("a", &p))
	require.False(t, w.mark().Marker.Commit)
	require.Equal(t, after(p, 1), w.replyTo(bump).Producer)
	w.failOver()
	require.Equal(t, after(p, 1), w.ok(initOf("a", &p)).Producer, "a retry")
	w.refused(errcode.FencedProducer, initOf("a", &codec.Producer{ID: p.ID + 1, Epoch: 1}))
}

func TestAProducerGoesOnAfterATimeoutOrAnOperatorsAbort(t *testing.T) {
	interruptions := map[Cause]func(*world){
		ByTimeout: func(w *world) {
			w.pass(testTimeout / 2)
			w.failOver()
			w.pass(testTimeout / 2)
		},
		ByOperator: func(w *world) { require.Equal(w.t, "Ongoing", w.ok(Abort{TransactionalID: "a"}).Description.State) },
	}
	for cause, interrupt := range interruptions {
		for _, recovers := range []func(codec.Producer) Event{
			func(p codec.Producer) Event { return abort(p) },
			func(p codec.Producer) Event { return initOf("a", &p) },
		} {
			w := newWorld(t)
			p := w.start()
			w.ok(add(p, p0))
			interrupt(w)
			require.Equal(t, codec.Marker{Producer: after(p, 1), Number: 1}, w.mark().Marker)
			require.Equal(t, []Cause{cause}, w.causes)
			w.refused(errcode.FencedProducer, add(p, p0))
			w.refused(errcode.InvalidTransactionState, commit(p))
			w.refused(errcode.FencedProducer, old(commit(p)))
			w.refused(errcode.InvalidTransactionState, Abort{TransactionalID: "a"})
			require.EqualValues(t, 2, w.ok(add(w.ok(recovers(p)).Producer, p0)).Number)
		}
	}
}

func TestAClockThatWasAheadDoesNotProlongATransaction(t *testing.T) {
	w := newWorld(t)
	w.ok(add(w.start(), p0))
	w.now = w.now.Add(-24 * time.Hour)
	w.failOver()
	w.pass(testTimeout)
	require.Equal(t, "PrepareAbort", w.state())
}

func (w *world) atLastEpoch() codec.Producer {
	w.start()
	w.ids["a"].producer.Epoch = spentEpoch - 2
	return w.start()
}

func TestSpentEpochsBringANewProducerID(t *testing.T) {
	w := newWorld(t)
	last := w.atLastEpoch()
	w.ok(add(last, p0))
	fresh := w.ok(commit(last)).Producer
	require.Equal(t, codec.Producer{ID: last.ID + 1}, fresh)
	w.failOver()
	require.Equal(t, fresh, w.ok(commit(last)).Producer, "a retry")
	require.True(t, w.claims(last, p0))
	require.Equal(t, codec.Marker{Producer: after(last, 1), Number: 1, Commit: true}, w.mark().Marker)
	require.EqualValues(t, 1, w.ok(add(fresh, p0)).Number)
	w.refused(errcode.UnknownTransactionProducer, commit(last))
	w.refused(errcode.UnknownTransactionProducer, add(last, p0))

	w = newWorld(t)
	last = w.atLastEpoch()
	w.ok(add(last, p0))
	w.pass(testTimeout)
	require.Equal(t, after(last, 1), w.mark().Marker.Producer)
	w.refused(errcode.FencedProducer, add(after(last, 1), p0))
	require.Equal(t, fresh, w.ok(initOf("a", &last)).Producer)
	require.Equal(t, fresh, w.ok(initOf("a", &last)).Producer, "a retry")

	w = newWorld(t)
	last = w.atLastEpoch()
	require.Equal(t, fresh, w.start())
	w.refused(errcode.FencedProducer, initOf("a", &last))
}

func TestUnusedIDsExpire(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.pass(IDRetention - time.Second)
	w.ok(initOf("b", nil))
	w.failOver()
	w.pass(time.Second)
	w.failOver()
	require.Len(t, w.List(), 1)
	w.refused(errcode.UnknownTransactionProducer, add(p, p0))
	w.refused(errcode.UnknownTransaction, Abort{TransactionalID: "a"})
	again := w.ok(initOf("a", &p)).Producer
	require.NotEqual(t, p.ID, again.ID)
	require.Equal(t, again, w.ok(initOf("a", &p)).Producer, "a retry")
}

func TestOnlyWhatWillGetAMarkerIsClaimed(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	require.False(t, w.claims(p, p0))
	w.ok(add(p, p0))
	require.True(t, w.claims(p, p0))
	require.False(t, w.claims(p, p1))
	require.False(t, w.claims(codec.Producer{ID: 99}, p0))
	w.ok(commit(p))
	require.True(t, w.claims(p, p0))
	w.mark()
	require.False(t, w.claims(p, p0))
}

func TestATopicThatComesBackGetsItsMarker(t *testing.T) {
	for name, comesBack := range map[string]func(*world, codec.Producer){
		"its leader asks":     func(w *world, p codec.Producer) { require.True(t, w.claims(p, p1)) },
		"the producer writes": func(w *world, p codec.Producer) { w.held(add(p, p1)) },
	} {
		w := newWorld(t)
		p := w.start()
		w.ok(add(p, p0, p1))
		p = w.ok(end(p, name == "its leader asks")).Producer
		marker := w.mark(p1).Marker
		w.ok(add(p, p0))
		p = w.ok(abort(p)).Producer
		w.mark()
		w.pass(time.Hour)
		w.failOver()

		comesBack(w, p)
		d := w.mark()
		require.Equal(t, marker, d.Marker, name)
		require.Equal(t, []codec.Participant{p1}, d.To, name)
	}
}

func TestADebtThatCannotBePaidStopsNobodyAndLapses(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.ok(add(p, group))
	p = w.ok(commit(p)).Producer
	next := w.held(add(p, group))
	for range 1 + maxOwed {
		w.mark(group)
	}
	require.NoError(t, w.replyTo(next).Err)
	w.pass(debtTime + time.Hour)
	w.mark()
	w.start()
	require.False(t, w.claims(p, group))
}
