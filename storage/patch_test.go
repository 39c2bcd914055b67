package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
