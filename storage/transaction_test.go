package storage

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestWhatMayFollowATransaction(t *testing.T) {
	open := func() []codec.Batch { return []codec.Batch{inTransaction(1, 3, 0, "a")} }
	ended := func(epoch int16) []codec.Batch { return append(open(), markerOf(1, epoch, 5, true)) }
	plain := batchFrom(1, 1, 0, "b")
	plain.SetProducer(1, 3, 1)
	for name, c := range map[string]struct {
		before []codec.Batch
		number int64
		next   codec.Batch
		want   error
	}{
		"unverified, it cannot open":        {nil, 0, inTransaction(1, 3, 0, "b"), errcode.InvalidTransactionState},
		"unverified, it joins":              {open(), 0, inTransaction(1, 3, 1, "b"), nil},
		"unverified, in another epoch":      {open(), 0, inTransaction(1, 4, 0, "b"), errcode.InvalidTransactionState},
		"not transactional, within":         {open(), 0, plain, errcode.InvalidTransactionState},
		"not transactional, after":          {ended(3), 0, plain, nil},
		"overtaken by its marker":           {ended(3), 5, inTransaction(1, 3, 1, "b"), errcode.InvalidTransactionState},
		"the next, in the same epoch":       {ended(3), 6, inTransaction(1, 3, 1, "b"), nil},
		"fenced by the marker":              {ended(4), 6, inTransaction(1, 3, 1, "b"), errcode.StaleProducerEpoch},
		"a new epoch begins at 0":           {ended(4), 6, inTransaction(1, 4, 0, "b"), nil},
		"a new epoch begins nowhere else":   {ended(4), 6, inTransaction(1, 4, 1, "b"), errcode.OutOfOrderSequence},
		"overtaken before it wrote at all":  {[]codec.Batch{markerOf(1, 3, 5, false)}, 5, inTransaction(1, 3, 0, "b"), errcode.InvalidTransactionState},
		"the first after a marker, and new": {[]codec.Batch{markerOf(1, 3, 5, false)}, 6, inTransaction(1, 3, 0, "b"), nil},
	} {
		for state, settle := range map[string]func(*fixture){
			"staged": func(*fixture) {}, "replayed": func(f *fixture) { f.put(); f.reopen() }, "restored": func(f *fixture) { f.put(); f.restart() },
		} {
			t.Run(name+"/"+state, func(t *testing.T) {
				f := newFixture(t, 1<<20)
				for _, b := range c.before {
					_, _, err := f.stageIn(5, b)
					require.NoError(t, err)
				}
				settle(f)
				_, duplicate, err := f.stageIn(c.number, c.next)
				require.ErrorIs(t, err, c.want)
				require.False(t, duplicate)
			})
		}
	}
}

func TestAnOpenTransactionIsNeitherDisplacedNorExpired(t *testing.T) {
	f := newFixture(t, 1<<30)
	f.putIn(1, inTransaction(2, 0, 0, "ended"), markerOf(2, 0, 1, true), inTransaction(1, 0, 0, "open"))
	var others []codec.Batch
	for id := range int64(maxProducers) {
		others = append(others, batchFrom(10+id, 0, 0, "v"))
	}
	f.put(others...)
	require.Nil(t, f.producers.byID[2])
	f.wait(2 * producerExpiry)
	f.restart()
	require.Len(t, f.Producers(), 1)
	require.EqualValues(t, 2, f.StableOffset(f.EndOffset()))
	f.requireDuplicate(inTransaction(1, 0, 0, "open"), 2)

	_, _, err := f.stageIn(2, inTransaction(2, 1, 1, "before its first"))
	require.ErrorIs(t, err, errcode.UnknownProducer)
	f.putIn(2, inTransaction(2, 1, 0, "a forgotten producer goes on"))
	_, late, err := f.stageIn(0, markerOf(2, 1, 1, true))
	require.NoError(t, err)
	require.True(t, late)
}

func TestOpenTransactionsHaveALimit(t *testing.T) {
	f := newFixture(t, 1<<30)
	for id := range int64(MaxOpenTransactions) {
		_, _, err := f.stageIn(1, inTransaction(id, 0, 0, "v"))
		require.NoError(t, err)
	}
	_, _, err := f.stageIn(1, inTransaction(MaxOpenTransactions, 0, 0, "v"))
	require.ErrorIs(t, err, errcode.MustAbort)
	f.putIn(1, inTransaction(0, 0, 1, "joins"), markerOf(0, 0, 1, false))
	f.putIn(1, inTransaction(MaxOpenTransactions, 0, 0, "v"))
}

func TestManyAbortsCloseTheSegment(t *testing.T) {
	f := newFixture(t, 1<<30)
	for number := range int64(maxLedgerSpans) {
		for _, b := range []codec.Batch{inTransaction(1, 0, int32(number), "v"), markerOf(1, 0, number+1, false)} {
			_, _, err := f.stageIn(number+1, b)
			require.NoError(t, err)
		}
	}
	f.put()
	f.put(batchOf("next"))
	require.Nil(t, f.ledger)
	texts, err := f.outcomes()
	require.NoError(t, err)
	require.Len(t, texts[Aborted], maxLedgerSpans)
}

func TestAnOrphanIsAbortedOnlyByItsFirstOffset(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.putIn(1, inTransaction(1, 0, 0, "a"), markerOf(1, 0, 1, true))
	f.putIn(2, inTransaction(1, 0, 1, "b"))
	orphan := func(firstOffset int64) codec.Batch {
		return codec.MarkerBatch(codec.StoredMarker{Marker: codec.Marker{Producer: codec.Producer{ID: 1}}, FirstOffset: firstOffset}, 0)
	}
	offset, duplicate, err := f.stageIn(0, orphan(0))
	require.Equal(t, []any{codec.NoOffset, true, nil}, []any{offset, duplicate, err})
	f.putIn(0, orphan(2))
	f.requireOutcomes(map[Outcome][]string{Committed: {"a"}, Aborted: {"b"}})
	require.EqualValues(t, 1, f.standingOf(1).number)
}

// A leader that was replaced unawares lacks the marker that its successor has, and never commits again.
func TestAPresumedAbortCountsOnlyOnceItIsCommitted(t *testing.T) {
	orphan := codec.StoredMarker{Marker: codec.Marker{Producer: codec.Producer{ID: 7}, CoordinatorEpoch: codec.NoEpoch}}
	for name, presuming := range map[string]codec.Batch{
		"the next epoch's batch": inTransaction(7, 1, 0, "k=next"),
		"an orphan's marker":     codec.MarkerBatch(orphan, 0),
	} {
		t.Run(name, func(t *testing.T) {
			f := compactingFixture(t)
			f.putIn(1, inTransaction(7, 0, 0, "k=committed elsewhere"))
			f.putIn(0, batchFrom(8, 0, 0, "other=plain"))
			f.putIn(2, presuming)
			require.Zero(t, f.StableOffset(2))
			before := f.batches()[0].RecordCount()
			f.compactLater(2, 0)
			require.Equal(t, before, f.batches()[0].RecordCount())
			require.GreaterOrEqual(t, f.StableOffset(3), int64(2))
		})
	}
}

func TestCompactionWaitsForTheMarkersCommit(t *testing.T) {
	f := compactingFixture(t)
	f.put(batchOf("k=old"))
	f.putIn(1, inTransaction(1, 0, 0, "k=new"), inTransaction(2, 0, 0, "k=aborted"), batchOf("x=1"))
	f.putIn(1, markerOf(2, 0, 1, false), markerOf(1, 0, 1, true), batchOf("x=2"))
	f.compactLater(5, 0)
	f.requireOutcomes(map[Outcome][]string{Committed: {"k=old", "k=new", "x=1", "x=2"}, Aborted: {"k=aborted"}})
	f.compactLater(6, 0)
	f.requireOutcomes(map[Outcome][]string{Committed: {"k=new", "x=1", "x=2"}})
}

func TestAMarkerGoesOnlyAfterItsRecordsAndUnderThePurgedOffset(t *testing.T) {
	f := compactingFixture(t)
	f.putIn(1, inTransaction(1, 0, 0, "kept=1"), markerOf(1, 1, 1, true))
	f.putIn(2, inTransaction(1, 1, 0, "k=aborted"), markerOf(1, 2, 2, false))
	f.putIn(3, inTransaction(1, 2, 0, "k=aborted"), markerOf(1, 3, 3, false), batchOf("x=1"), batchOf("x=2"))
	f.compactLater(8, 8)
	f.compactLater(8, 0)
	require.Equal(t, []int64{1, 3, 5}, f.markerOffsets())
	f.compactLater(8, 8)
	require.Equal(t, []int64{1, 5}, f.markerOffsets())
	require.Greater(t, f.PurgedOffset(), int64(3))
	follower := f.copied()
	follower.requireOutcomes(map[Outcome][]string{Committed: {"kept=1", "x=1", "x=2"}})
	require.Equal(t, f.standingOf(1), follower.standingOf(1))
}

func TestAPassThatPurgesAMarkerRaisesThePurgedOffsetHoweverSoonItStops(t *testing.T) {
	f := compactingFixture(t)
	f.putIn(1, inTransaction(1, 0, 0, "k=aborted"), markerOf(1, 1, 1, false), batchOf("w=1"), batchOf("x=1"), batchOf("y="), batchOf("z=1"))
	f.compactLater(6, 6)
	f.compactLater(6, 6)
	f.putIn(2, inTransaction(1, 1, 0, "k=aborted"), markerOf(1, 2, 2, false), batchOf("z=2"))
	f.compactLater(9, 0)
	require.Equal(t, []int64{1, 7}, f.markerOffsets(), "the first was its producer's last")
	before := f.PurgedOffset()
	require.Greater(t, before, int64(3))

	f.spoil(3)
	f.advance(f.id.Settings.TombstoneTime)
	require.ErrorAs(t, f.Compact(t.Context(), 9, 9, 1<<16), new(*DamageError))
	require.False(t, slices.ContainsFunc(f.readable(), func(b codec.Batch) bool { return b.BaseOffset() == 1 }))
	require.Equal(t, before+1, f.PurgedOffset())
}

func TestACopyOfAForgottenProducersTransactionIsOpenUntilItsMarker(t *testing.T) {
	f := compactingFixture(t)
	f.putIn(1, inTransaction(7, 0, 0, "k=1"), markerOf(7, 0, 1, true))
	f.wait(producerExpiry)
	f.put(batchOf("x=1"), batchOf("x=2"))
	f.compactLater(4, 0)
	follower, batches := newFixture(t, 1), f.batches()
	require.NoError(t, follower.StageCopy(batches[0]))
	follower.put()
	require.Zero(t, follower.StableOffset(1))
	require.NoError(t, follower.StageCopy(batches[1]))
	follower.put()
	follower.requireOutcomes(map[Outcome][]string{Committed: {"k=1"}})
	require.Empty(t, follower.Producers())
	require.EqualValues(t, 7, follower.producers.forgottenID)
}

func TestAnAbortedBatchThatWasCompactedSinceItsReadIsReadAgain(t *testing.T) {
	f := compactingFixture(t)
	f.putIn(1, inTransaction(1, 0, 0, "k=aborted"), markerOf(1, 0, 1, false), batchOf("x=1"))
	judges, read := []Judge{f.NewJudge(), f.NewJudgeOfWritten()}, f.batches()[0]
	f.compactLater(3, 0)
	for _, judge := range judges {
		_, _, err := judge.Outcome(read)
		require.ErrorIs(t, err, ErrReadAgain)
	}
}

// withHiddenAbort has a hole at offset 1, where an abort was, and then a commit of the same producer and epoch.
func withHiddenAbort(t *testing.T, segmentBytes int64) (f, sound *fixture) {
	f = newFixture(t, segmentBytes)
	f.putIn(1, inTransaction(1, 0, 0, "aborted"), markerOf(1, 0, 1, false))
	f.putIn(2, inTransaction(1, 0, 1, "committed"), markerOf(1, 0, 2, true))
	sound = f.copied()
	f.spoil(1)
	f.removeFiles(ledgerSuffix)
	f.reopen()
	f.scrub()
	require.Equal(t, offsets(1, 2), f.holeRanges())
	return f, sound
}

func TestAHoleThatHidesAMarker(t *testing.T) {
	for _, segmentBytes := range []int64{1, 1 << 20} {
		t.Run(fmt.Sprint("segments of ", segmentBytes), func(t *testing.T) {
			f, sound := withHiddenAbort(t, segmentBytes)
			texts, err := f.outcomes()
			require.ErrorAs(t, err, new(*DamageError))
			require.Empty(t, texts)
			f.mend(sound)
			f.requireOutcomes(map[Outcome][]string{Committed: {"committed"}, Aborted: {"aborted"}})

			f, _ = withHiddenAbort(t, segmentBytes)
			_, _, err = f.GiveUp(t.Context(), f.Holes(), true, atOnce)
			require.NoError(t, err)
			f.requireOutcomes(map[Outcome][]string{Committed: {"committed"}, Lost: {"aborted"}})
			require.Empty(t, f.OpenTransactions())
		})
	}
}

func TestABatchThatIsDamagedSinceItsReadIsNotTakenForCommitted(t *testing.T) {
	f := newFixture(t, 1)
	f.putIn(1, inTransaction(1, 0, 0, "aborted"), markerOf(1, 0, 1, false))
	judge, read := f.NewJudge(), f.batches()[0]
	f.spoil(0)
	f.removeFiles(ledgerSuffix)
	_, _, err := judge.Outcome(read)
	require.ErrorAs(t, err, new(*DamageError))
}

func TestTheNextTransactionDoesNotTakeInOneWhoseMarkerWasSalvagedAway(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.putIn(1, inTransaction(1, 0, 0, "aborted"), markerOf(1, 0, 1, false), batchOf("plain"))
	f.spoil(1)
	f.reopen()
	_, err := f.Salvage(true)
	require.NoError(t, err)
	f.putIn(2, markerOf(1, 0, 2, true))
	f.requireOutcomes(map[Outcome][]string{Committed: {"plain"}, Lost: {"aborted"}})
}

func TestAnOpenTransactionOutlivesItsSnapshotsAndAHole(t *testing.T) {
	f := newFixture(t, 1)
	f.putIn(1, inTransaction(1, 0, 0, "open"), batchOf("damaged"), batchOf("plain"))
	f.spoil(1)
	f.removeFiles(snapshotSuffix)
	f.removeFiles(recoveryPointName)
	f.reopen()
	require.Zero(t, f.StableOffset(3))
	_, _, err := f.stageIn(1, inTransaction(1, 0, 0, "open"))
	require.ErrorIs(t, err, errcode.MustAbort)
	f.putIn(1, markerOf(1, 0, 1, true))
	f.requireOutcomes(map[Outcome][]string{Committed: {"open", "plain"}})
}

func TestStandInsCarryOpenTransactionsAndMarkers(t *testing.T) {
	history := func(f *fixture) {
		f.putIn(1, inTransaction(1, 0, 0, "ended"), inTransaction(2, 0, 0, "open"), markerOf(1, 1, 4, false), batchOf("plain"))
		require.NoError(t, f.Trim(3))
	}
	f, other := newFixture(t, 1<<20), newFixture(t, 1)
	history(f)
	history(other)
	f.spoil(1)
	f.spoil(2)
	f.reopen()
	require.Equal(t, offsets(1, 3), f.holeRanges())
	f.mend(other)
	require.Empty(t, f.Holes())
	for id := range int64(3) {
		require.Equal(t, other.standingOf(id), f.standingOf(id))
	}
}

func TestALogWithoutTransactionsKeepsTheFirstFormats(t *testing.T) {
	f := newFixture(t, 1)
	f.put(batchFrom(1, 0, 0, "a"), batchFrom(1, 1, 0, "b"))
	f.restart()
	require.Empty(t, f.files(ledgerSuffix))
	for _, path := range append(f.files(snapshotSuffix), f.pathOf(recoveryPointName)) {
		data, err := readFile(f.disk, path)
		require.NoError(t, err)
		require.Equal(t, 1, unseal(data, kind(data[sealKindAt])).version, path)
	}
}

// FuzzTransactionState seals each body, so that it gets past the checksum to the parsers.
func FuzzTransactionState(f *testing.F) {
	sample := newFixture(f, 300)
	sample.putIn(1, inTransaction(1, 0, 0, "a"), inTransaction(2, 0, 0, "b"), inTransaction(3, 0, 0, "c"), batchOf("d"))
	sample.putIn(1, inTransaction(2, 0, 1, "e"), markerOf(2, 1, 1, false), markerOf(1, 1, 1, true), batchOf("f"))
	sample.restart()
	for _, suffix := range []string{snapshotSuffix, ledgerSuffix, recoveryPointName} {
		for _, path := range sample.files(suffix) {
			data, err := readFile(sample.disk, path)
			require.NoError(f, err)
			f.Add(unseal(data, kind(data[sealKindAt])).Rest())
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := func(k kind, version int) []byte { return finishSeal(append(beginSeal(nil, k, version), body...)) }
		if key, g, err := parseLedgerFile(sealed(kindLedger, 1)); err == nil {
			_, again, err := parseLedgerFile(g.encode(key))
			require.NoError(t, err)
			require.Equal(t, g, again)
		}
		if r, err := parseRecoveryPoint(sealed(kindRecoveryPoint, withTransactions)); err == nil {
			again, err := parseRecoveryPoint(r.encode())
			require.NoError(t, err)
			require.Equal(t, r.encode(), again.encode())
		}
		if log := newFixture(t, 100); log.Reset(Base{Offset: 9, Producers: sealed(kindProducers, withTransactions)}) == nil {
			_, _, _ = log.stageIn(1, inTransaction(1, 0, 1, "v"))
			_, _, _ = log.stageIn(1, markerOf(1, 0, 1, true))
			log.put()
			expected := log.OpenTransactionCount()
			log.restart()
			require.Equal(t, expected, log.OpenTransactionCount())
		}
	})
}

func TestATransactionThatBeginsBehindTheHoleOfAHaltedLogStaysOpen(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.putIn(1, batchOf("damaged"), batchOf("plain"), inTransaction(1, 0, 0, "open"))
	open := f.placeOf(2).batch
	f.spoil(0)
	f.removeFiles(recoveryPointName)
	f.reopen()
	require.NotNil(t, f.halted)

	judge := f.NewJudge()
	outcome, _, err := judge.Outcome(open)
	assert.NoError(t, err)
	assert.Equal(t, Undecided, outcome)
	assert.LessOrEqual(t, f.StableOffset(3), int64(2))
}
