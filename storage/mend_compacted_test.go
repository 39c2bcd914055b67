package storage

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/settings"
)

// compactedPair returns two replicas of a log in which one key is deleted, and only the first has purged its tombstone.
func compactedPair(t *testing.T) (purged, uncompacted *fixture) {
	purged, uncompacted = pairAboutToPurge(t)
	require.NoError(t, purged.compactAll())
	require.NotContains(t, fmt.Sprint(purged.records()), "doomed")
	return purged, uncompacted
}

// pairAboutToPurge is compactedPair before the first replica's second pass.
func pairAboutToPurge(t *testing.T) (cleaned, uncompacted *fixture) {
	cleaned = newFixture(t, 250)
	cleaned.configure(func(s *settings.Values) { s.Compact = true })
	cleaned.put(batchOf("doomed=value", "a=1"))
	for i := range 5 {
		cleaned.put(batchOf(fmt.Sprintf("k%d=%s", i, strings.Repeat("x", 50))))
	}
	cleaned.put(batchOf("doomed=", "b=1"), batchOf("c="+strings.Repeat("x", 250)), batchOf("d=1"))
	uncompacted = cleaned.copied()
	uncompacted.configure(func(s *settings.Values) { s.Compact = true })
	require.NoError(t, cleaned.compactAll())
	cleaned.wait(2 * time.Hour)
	return cleaned, uncompacted
}

func (f *fixture) compactAll() error {
	return f.Compact(f.t.Context(), f.EndOffset(), f.EndOffset(), 1<<16)
}

func TestAPassThatStopsAtAHoleClaimsNoPurgeBeyondIt(t *testing.T) {
	for holeOffset := int64(1); holeOffset < 7; holeOffset++ {
		cleaned, uncompacted := pairAboutToPurge(t)
		expected := cleaned.table()
		cleaned.spoil(holeOffset)
		uncompacted.spoil(7)
		uncompacted.scrub()
		require.ErrorAs(t, cleaned.compactAll(), new(*DamageError))
		require.LessOrEqual(t, cleaned.PurgedOffset(), holeOffset)

		cleaned.scrub()
		cleaned.mend(uncompacted)
		uncompacted.mend(cleaned)
		require.Equal(t, expected, cleaned.table())
		require.Equal(t, expected, uncompacted.table())

		for range 2 {
			require.NoError(t, cleaned.compactAll())
			cleaned.wait(2 * time.Hour)
		}
		require.NotContains(t, fmt.Sprint(cleaned.records()), "doomed")
		require.Greater(t, cleaned.PurgedOffset(), int64(7))
	}
}

func (f *fixture) table() string {
	texts, offsets := recordsOf(f.t, f.batches())
	return table(texts, offsets, 0, math.MaxInt64)
}

func TestNoDeletedKeyReturnsWithAPatch(t *testing.T) {
	t.Run("the source still has the value", func(t *testing.T) {
		purged, uncompacted := compactedPair(t)
		expected := purged.table()
		purged.spoil(0)
		purged.scrub()
		purged.mend(uncompacted)
		require.Equal(t, expected, purged.table())
	})
	t.Run("the source has lost the tombstone", func(t *testing.T) {
		purged, uncompacted := compactedPair(t)
		uncompacted.spoil(7)
		uncompacted.scrub()
		uncompacted.mend(purged)
		require.Equal(t, purged.table(), uncompacted.table())
		require.Equal(t, purged.PurgedOffset(), uncompacted.PurgedOffset())
	})
	t.Run("neither can tell", func(t *testing.T) {
		purged, uncompacted := compactedPair(t)
		purged.spoil(0)
		uncompacted.spoil(7)
		purged.scrub()
		uncompacted.scrub()
		before := uncompacted.readable()
		require.Empty(t, purged.mend(uncompacted))
		require.Empty(t, uncompacted.mend(purged))
		require.Equal(t, before, uncompacted.readable())
	})
}

func TestValuesThatAPatchBringsBackAreCompactedBeforeTheirTombstones(t *testing.T) {
	purged, cleaned := compactedPair(t)
	uncompacted := cleaned.copied()
	require.NoError(t, cleaned.compactAll())
	cleaned.spoil(0)
	cleaned.scrub()
	cleaned.mend(uncompacted)
	require.Contains(t, cleaned.records(), "doomed=value")
	for range 3 {
		cleaned.wait(2000 * time.Hour)
		require.NoError(t, cleaned.compactAll())
		require.Equal(t, purged.table(), cleaned.table())
	}
	require.NotContains(t, fmt.Sprint(cleaned.records()), "doomed")
}

// mendEachOther lets each replica try twice.
func mendEachOther(replicas ...*fixture) {
	for _, f := range replicas {
		f.scrub()
	}
	for range 2 {
		for i, f := range replicas {
			f.mend(slices.Delete(slices.Clone(replicas), i, i+1)...)
		}
	}
}

func TestHolesAtLiveValuesMendEachOtherBelowAPurge(t *testing.T) {
	for i := int64(2); i < 7; i++ {
		for j := int64(2); j < 7; j++ {
			if i == j {
				continue
			}
			purged, uncompacted := compactedPair(t)
			expected := purged.table()
			purged.spoil(i)
			uncompacted.spoil(j)
			mendEachOther(purged, uncompacted)
			require.Equal(t, expected, purged.table())
			require.Equal(t, expected, uncompacted.table())
		}
	}
}

// longPair is compactedPair with a batch at each offset, ten to a segment, and the tombstone at 14.
func longPair(t *testing.T) (purged, uncompacted *fixture) {
	purged = newFixture(t, 3000)
	purged.configure(func(s *settings.Values) { s.Compact = true })
	purged.put(batchOf("doomed=1"))
	for offset := 1; offset < 30; offset++ {
		record := fmt.Sprintf("k%d=%s", offset, strings.Repeat("x", 250))
		if offset == 14 {
			record = "doomed="
		}
		purged.put(batchOf(record))
	}
	uncompacted = purged.copied()
	uncompacted.configure(func(s *settings.Values) { s.Compact = true })
	for range 2 {
		require.NoError(t, purged.compactAll())
		purged.wait(2 * time.Hour)
	}
	require.EqualValues(t, 15, purged.PurgedOffset())
	return purged, uncompacted
}

func (f *fixture) spoilRange(from, until int64) {
	for offset := from; offset < until; offset++ {
		f.spoil(offset)
	}
}

func TestASourceServesWhatFollowsItsOwnHole(t *testing.T) {
	purged, uncompacted := longPair(t)
	purged.spoilRange(2, 8)
	uncompacted.spoil(3)
	mendEachOther(purged, uncompacted)
	require.Equal(t, offsets(2, 4), purged.holeRanges(), "3 may have been the tombstone of 2")
}

func TestABlockedRenewalStillFillsWhatHasLostNoTombstone(t *testing.T) {
	purged, uncompacted := longPair(t)
	purged.spoil(2)
	uncompacted.spoilRange(12, 18)
	uncompacted.scrub()
	purged.scrub()
	uncompacted.mend(purged)
	require.Equal(t, offsets(14, 15), uncompacted.holeRanges())
	require.Zero(t, uncompacted.PurgedOffset())
}

func TestAFillInPartsLeavesFewHoles(t *testing.T) {
	const alternating = 8 * maxHolesInParts
	purged := newFixture(t, 1<<20)
	purged.configure(func(s *settings.Values) { s.Compact, s.SegmentTime = true, time.Minute })
	purged.put(batchOf("first=1"))
	purged.wait(time.Minute)
	for i := range alternating / 2 {
		purged.put(batchOf("same=1"), batchOf(fmt.Sprintf("k%d=1", i)))
	}
	purged.put(batchOf("same="), batchOf("above=1"))
	purged.wait(time.Minute)
	purged.put(batchOf("last=1"))
	uncompacted, sound := purged.copied(), purged.copied()
	uncompacted.configure(func(s *settings.Values) { s.Compact = true })
	for range 2 {
		require.NoError(t, purged.compactAll())
		purged.wait(2 * time.Hour)
	}
	purged.spoil(0)
	purged.scrub()
	uncompacted.spoilRange(1, alternating+3)
	uncompacted.scrub()

	for range 2 {
		uncompacted.mend(purged)
		holes := uncompacted.holeRanges()
		require.InDelta(t, maxHolesInParts, len(holes), 1)
		require.Equal(t, purged.PurgedOffset(), holes[len(holes)-1].Until)
	}
	uncompacted.mend(sound)
	require.Equal(t, sound.table(), uncompacted.table())
}

func TestCompactedReplicasThatAreAllDamagedBringNoDeletedKeyBack(t *testing.T) {
	const seeds, compactedEvery = 150, 3
	mended := 0
	for seed := uint64(0); seed < seeds*compactedEvery; seed += compactedEvery {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newMendRun(t, seed)
			expected, damaged := r.replicas[0].table(), r.replicas[:2+seed%2]
			for _, f := range damaged {
				r.damage(f)
				r.damage(f)
			}
			mendEachOther(damaged...)
			if !slices.ContainsFunc(damaged, func(f *fixture) bool { return len(f.Holes()) > 0 }) {
				mended++
			}

			// A replica that has every record shows whether the parts were filled rightly.
			sound := newFixture(t, 1<<20)
			for _, b := range r.written {
				require.NoError(t, sound.StageCopy(b))
			}
			sound.put()
			for _, f := range damaged {
				f.mend(sound)
				require.Equal(t, expected, f.table())
			}
		})
	}
	require.Greater(t, mended, seeds*2/3)
}
