package check_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/check"
)

// ledger is a run whose transaction t has stored a1 and b1, at offset 0 of
// the partitions a and b, and has consumed the offsets 0 to 5 of "input".
type ledger struct {
	*check.Transactions
	holder *check.Holder
	t      *check.Transaction
}

func newLedger() *ledger {
	l := &ledger{Transactions: new(check.Transactions)}
	l.holder = l.Taking("id")()
	l.t = l.holder.Begin("t")
	store(l.t, "a1", 0)
	store(l.t, "b1", 0)
	l.t.Consumed("input", 0, 5)
	return l
}

// store writes to the partition that is the value's first letter. A value that ends in "-" is a tombstone.
func store(t *check.Transaction, value string, offset int64) {
	t.Sent(check.Write{Partition: value[:1], Key: "key", Value: value, Tombstone: strings.HasSuffix(value, "-")})(offset)
}

func (l *ledger) commit() {
	l.t.Committing()
	l.t.Ended(true)
}

// then commits t, and has the next transaction store a value at offset 2.
func (l *ledger) then(value string, committed bool) *check.Transaction {
	l.commit()
	next := l.holder.Begin("next")
	store(next, value, 2)
	next.Committing()
	next.Ended(committed)
	return next
}

// marked reads a log of one producer, in which "." is an offset that compaction has emptied, and "^" one before the start.
func marked(name, entries string) check.Partition {
	log := check.MarkedLog{Replica: "replica"}
	for offset, word := range strings.Fields(entries) {
		entry := check.Marked{Offset: int64(offset), Marker: map[string]check.Marker{"COMMIT": check.CommitMarker, "ABORT": check.AbortMarker}[word]}
		if entry.Value = word; word == "^" {
			log.StartOffset++
		} else if word != "." {
			log.Entries = append(log.Entries, entry)
		}
	}
	return check.Partition{Name: name, Compacted: name == "b", Replicas: []check.MarkedLog{log}}
}

func TestEachAnomalyOfTransactionsIsCaughtAndNoOther(t *testing.T) {
	kinds := []error{
		check.ErrAbortedRead, check.ErrLostTransaction, check.ErrTorn, check.ErrFalseCommit, check.ErrFalseAbort, check.ErrZombie, check.ErrStuck,
		check.ErrInputSkipped, check.ErrDuplicated, check.ErrMoved, check.ErrNeverSent, check.ErrResurrected, check.ErrAmbiguous, check.ErrUnstable,
	}
	const a, b, abortedA, abortedB = "a1 COMMIT", "b1 COMMIT", "a1 ABORT", "b1 ABORT"
	commit, untold, abort := (*ledger).commit, func(l *ledger) { l.t.Committing() }, func(l *ledger) { l.t.Ended(false) }
	read := func(l *ledger) { l.Read("reader", "a", 0, 2, check.Record{Value: "a1"}) }
	skip := func(partition string) func(*ledger) { return func(l *ledger) { l.Read("reader", partition, 0, 2) } }
	told := func(offset int64) func(*ledger) { return func(l *ledger) { l.Asking("input")(offset) } }
	stable := func(l *ledger) { l.Stable("a", 0, 1) }
	succeed := func(l *ledger) { l.Taking("id")() }
	then := func(value string, committed bool) func(*ledger) { return func(l *ledger) { l.then(value, committed) } }
	thenConsume := func(from int64) func(*ledger) {
		return func(l *ledger) { l.then("a2", true).Consumed("input", from, 9) }
	}
	type steps = []func(*ledger)

	for _, c := range []struct {
		name   string
		steps  steps
		a, b   string
		offset int64
		want   error
	}{
		{"a commit", steps{told(0), commit, stable, read, told(5)}, a, b, 5, nil},
		{"an abort", steps{abort, skip("a"), told(0)}, abortedA, abortedB, 0, nil},
		{"an unanswered commit may hold", steps{untold, told(0), succeed}, a, b, 5, nil},
		{"or not", steps{untold}, abortedA, abortedB, 0, nil},
		{"retention", steps{commit}, "^ COMMIT", "^ ^", 5, nil},
		{"compaction", steps{then("b2", true), skip("b")}, a, ". . b2 COMMIT", 5, nil},
		{"a purged tombstone", steps{then("b2-", true)}, a, ". . . .", 5, nil},
		{"the next input", steps{thenConsume(5)}, "a1 COMMIT a2 COMMIT", b, 9, nil},

		{"a read of an aborted record", steps{untold, read}, abortedA, abortedB, 0, check.ErrAbortedRead},
		{"a read of an open transaction", steps{read, commit}, a, b, 5, check.ErrAbortedRead},
		{"aborted offsets take effect", steps{abort}, abortedA, abortedB, 5, check.ErrAbortedRead},
		{"pending offsets are shown", steps{told(5), commit}, a, b, 5, check.ErrAbortedRead},
		{"all is gone", steps{commit}, "", "", 0, check.ErrLostTransaction},
		{"one partition aborts", steps{untold}, a, abortedB, 5, check.ErrTorn},
		{"one partition lacks it", steps{commit}, "", b, 5, check.ErrTorn},
		{"the offsets stay behind", steps{untold}, a, b, 0, check.ErrTorn},
		{"only the offsets move", steps{untold}, "", "", 5, check.ErrTorn},
		{"a stable offset is stale", steps{commit, told(0)}, a, b, 5, check.ErrTorn},
		{"a successor is told a stale offset", steps{untold, succeed, told(0)}, a, b, 5, check.ErrTorn},
		{"a reader passes over it", steps{commit, skip("a")}, a, b, 5, check.ErrTorn},
		{"an aborted record supersedes it", steps{then("b2", false)}, a, ". . . ABORT", 5, check.ErrTorn},
		{"it is compacted too soon", steps{commit, skip("b"), then("b2", true)}, a, ". . b2 COMMIT", 5, check.ErrTorn},
		{"a tombstone goes before its value", steps{then("b2-", true)}, a, "b1 COMMIT . .", 5, check.ErrResurrected},
		{"an abort reported as a commit", steps{commit}, abortedA, abortedB, 0, check.ErrFalseCommit},
		{"a commit reported as an abort", steps{untold, abort}, a, b, 0, check.ErrFalseAbort},
		{"a commit that nobody asked for", nil, a, b, 0, check.ErrFalseAbort},
		{"a zombie commits", steps{succeed, commit}, a, b, 5, check.ErrZombie},
		{"a zombie commits unanswered", steps{succeed, untold}, a, b, 5, check.ErrZombie},
		{"the stable offset runs ahead", steps{stable, commit}, a, b, 5, check.ErrUnstable},
		{"no marker", nil, abortedA, "b1", 0, check.ErrStuck},
		{"a retry is stored again", steps{commit}, "a1 a1 COMMIT", b, 5, check.ErrDuplicated},
		{"a late copy joins the next transaction", steps{commit}, "a1 COMMIT a1 COMMIT", b, 5, check.ErrDuplicated},
		{"input is processed twice", steps{thenConsume(0)}, "a1 COMMIT a2 COMMIT", b, 9, check.ErrDuplicated},
		{"input is left out", steps{thenConsume(6)}, "a1 COMMIT a2 COMMIT", b, 9, check.ErrInputSkipped},
		{"another offset", steps{commit}, ". a1 COMMIT", b, 5, check.ErrMoved},
		{"a stranger", steps{commit}, "a1 a9 COMMIT", b, 5, check.ErrNeverSent},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLedger()
			for _, step := range c.steps {
				step(l)
			}
			err := l.Verify(check.Ending{Partitions: []check.Partition{marked("a", c.a), marked("b", c.b)}, Offsets: map[string]int64{"input": c.offset}})
			for _, kind := range kinds {
				require.Equal(t, errors.Is(c.want, kind), errors.Is(err, kind), "%v, in: %v", kind, err)
			}
		})
	}
}

func TestAStableOffsetThatStaysBehindIsStuck(t *testing.T) {
	l := newLedger()
	l.commit()
	end := check.Ending{Partitions: []check.Partition{marked("a", "a1 COMMIT"), marked("b", "b1 COMMIT")}, Offsets: map[string]int64{"input": 5}}
	end.Partitions[0].EndOffset = 2
	require.ErrorIs(t, l.Verify(end), check.ErrStuck)
	require.ErrorIs(t, l.Verify(check.Ending{}), check.ErrNoLog)
	require.Equal(t, check.Outcomes{Committed: 1}, l.Outcomes())
}

func TestOfTwoProducersThatAskAtOnceEitherMayHoldTheID(t *testing.T) {
	history := new(check.Transactions)
	first, second := history.Taking("id"), history.Taking("id")
	transaction := second().Begin("t")
	first()
	store(transaction, "a1", 0)
	transaction.Committing()
	transaction.Ended(true)
	require.NoError(t, history.Verify(check.Ending{Partitions: []check.Partition{marked("a", "a1 COMMIT")}}))
}

func TestAPatchMayHideOnlyASupersededRecord(t *testing.T) {
	for _, c := range []struct {
		patched, superseded bool
		want                error
	}{{true, true, nil}, {false, true, check.ErrTorn}, {true, false, check.ErrTorn}} {
		l := newLedger()
		l.commit()
		b := marked("b", "b1 ABORT")
		if c.superseded {
			l.then("b2", true)
			b = marked("b", "b1 ABORT b2 COMMIT")
		}
		b.Patched = c.patched
		end := check.Ending{Partitions: []check.Partition{marked("a", "a1 COMMIT"), b}, Offsets: map[string]int64{"input": 5}}
		require.ErrorIs(t, l.Verify(end), c.want, "%+v", c)
	}
}
