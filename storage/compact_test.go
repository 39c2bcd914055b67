package storage

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/settings"
)

func newCompacted(t *testing.T, segmentBytes int64) *fixture {
	f := newFixture(t, segmentBytes)
	f.configure(func(s *settings.Values) { s.Compact, s.SegmentTime = true, time.Minute })
	return f
}

// compact closes the active segment, and compacts all.
func (f *fixture) compact(purgeBelow int64, memoryBytes int) {
	f.t.Helper()
	f.wait(time.Minute)
	require.NoError(f.t, f.Compact(f.t.Context(), f.EndOffset(), purgeBelow, memoryBytes))
}

func TestCompactionHandlesMoreKeysThanFitInMemory(t *testing.T) {
	f := newCompacted(t, 2000)
	var last []string
	for round := range 3 {
		last = nil
		for key := range 100 {
			last = append(last, fmt.Sprintf("%d=%d", key, round))
		}
		f.put(batchOf(last[:50]...), batchOf(last[50:]...))
	}
	f.compact(0, 10*keySlotBytes)
	texts, offsets := recordsOf(t, f.batches())
	require.Equal(t, last, texts)
	require.EqualValues(t, 200, offsets[0])

	before := f.disk.Counts()
	require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, 1<<20))
	require.Equal(t, before, f.disk.Counts(), "a clean log is left alone")
}

func TestCompactionStaysBelowTheCommitPoint(t *testing.T) {
	f := newCompacted(t, 1)
	f.put(batchOf("k=1"), batchOf("k=2"), batchOf("k=3"), batchOf("k=4"))
	require.NoError(t, f.Compact(t.Context(), 2, 2, 1<<20))
	require.Equal(t, []string{"k=2", "k=3", "k=4"}, f.records())
}

func TestATombstoneOutlivesItsValuesAndItsTime(t *testing.T) {
	f := newCompacted(t, 1000)
	f.put(batchOf("a=1"), batchOf("b=1"), batchOf("a="))
	f.wait(2 * time.Hour)
	f.compact(3, 1<<20)
	f.compact(3, 1<<20)
	require.Equal(t, []string{"b=1", "a="}, f.records())
	f.wait(time.Hour)
	f.restart()
	f.compact(2, 1<<20)
	require.Equal(t, []string{"b=1", "a="}, f.records())
	require.Zero(t, f.PurgedOffset())
	f.compact(3, 1<<20)
	require.Equal(t, []string{"b=1"}, f.records())
	f.reopen()
	require.EqualValues(t, 3, f.copied().PurgedOffset())
}

func TestManyCommitsToFewKeysLeaveASmallLog(t *testing.T) {
	f := newCompacted(t, 4000)
	for i := range 5000 {
		f.put(batchOf(fmt.Sprintf("%d=%d", i%5, i)))
		if i%500 == 499 {
			require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, 1<<20))
			require.Len(t, f.files(segmentSuffix), 2)
			require.Less(t, f.Bytes(), int64(5000))
		}
	}
}

func TestACopyOfACompactedLogHasTheSameState(t *testing.T) {
	f := newCompacted(t, 600)
	f.put(batchFrom(1, 0, 0, "kept=1"), batchFrom(1, 1, 0, "k=1"), batchFrom(2, 0, 0, "k=1"))
	f.wait(producerExpiry)
	for i := range int32(100) {
		f.epoch = i / 30
		f.put(batchFrom(3, i, 0, "k=2"))
	}
	f.put(batchOf("k="))
	f.compact(f.EndOffset(), 1<<20)
	f.wait(time.Hour)
	f.compact(f.EndOffset(), 1<<20)
	require.Equal(t, []string{"kept=1"}, f.records())
	require.Less(t, len(f.batches()), 40)

	follower := f.copied()
	follower.reopen()
	require.Equal(t, f.EndOffset(), follower.EndOffset())
	require.Equal(t, f.Epochs(), follower.Epochs())
	require.Equal(t, f.producers.forgottenID, follower.producers.forgottenID)
	require.Len(t, follower.producers.byID, 1)
	require.Equal(t, f.producers.byID[3].window, follower.producers.byID[3].window)
}
