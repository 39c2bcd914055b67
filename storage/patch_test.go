package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// Otherwise a follower that has the deleted value would go on from this log, and keep it.
func TestAPatchThatLacksATombstoneRaisesThePurgedOffset(t *testing.T) {
	const tombstoneOffset = 7
	purged, cleaned := compactedPair(t)
	require.NoError(t, cleaned.Compact(t.Context(), cleaned.EndOffset(), 0, 1<<16))
	require.Contains(t, cleaned.records(), "doomed=")
	cleaned.spoil(tombstoneOffset)
	cleaned.scrub()
	cleaned.mend(purged)
	require.NotContains(t, cleaned.records(), "doomed=")
	require.Greater(t, cleaned.PurgedOffset(), int64(tombstoneOffset))
}

func TestStandInsOfAnEarlierEpochKeepTheirProducer(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchFrom(1, 0, 0, "a"), batchOf("b"))
	f.epoch = 3
	f.put(batchOf("c"))
	trimmed := f.copied()
	require.NoError(t, trimmed.Trim(3))
	f.put(batchOf("d"))
	f.wait(1000 * time.Hour)
	require.NoError(t, f.Trim(3))
	f.spoil(0)
	f.scrub()

	f.mend(trimmed)
	offset, duplicate, err := f.copied().Stage(batchFrom(1, 0, 0, "a"), 3)
	require.NoError(t, err)
	require.True(t, duplicate && offset == 0)
}

// Replicas find what they share by their epochs. One that forgot an epoch would refuse to mend
// a log that ends in it, or would take a diverging tail for its own.
func TestEpochsThatBeginInAGapAreKept(t *testing.T) {
	for name, makeGap := range map[string]func(*fixture){
		"given up": func(f *fixture) {
			_, _, err := f.GiveUp(t.Context(), f.Holes(), true, atOnce)
			require.NoError(t, err)
		},
		"salvaged": func(f *fixture) {
			_, err := f.Salvage(true)
			require.NoError(t, err)
		},
		"a gap elsewhere": func(f *fixture) {
			gap := func(q codec.RangeQuery) (codec.RangeCopy, bool) {
				return codec.RangeCopy{From: q.From, Until: q.Until}, true
			}
			_, err := f.Mend(t.Context(), []Source{gap}, atOnce)
			require.NoError(t, err)
		},
		"trimmed": func(f *fixture) {
			require.NoError(t, f.Trim(6))
			f.mend()
		},
	} {
		for _, from := range []int64{0, 1} {
			f := newFixture(t, 1<<20)
			f.fill(3, 10)
			behind := f.copied()
			f.epoch = 1
			f.fill(4, 10)
			epochs := f.Epochs()
			f.restart() // Its recovery point has the epochs.
			for offset := int64(5); offset >= from; offset-- {
				f.spoil(offset)
			}
			f.scrub()
			makeGap(f)
			require.Empty(t, f.Holes(), name)

			f.reopen()
			require.Equal(t, epochs, f.Epochs(), name)
			require.Equal(t, epochs, f.copied().Epochs(), name)
			behind.spoil(2)
			behind.reopen()
			require.Equal(t, offsets(2, 3), behind.mend(f), name)
			require.Empty(t, behind.Holes(), name)
		}
	}
}
