package storage

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func (f *fixture) differenceFrom(other *fixture) int64 {
	f.t.Helper()
	offset, err := f.Compare(f.EndOffset(), other.CopyRange, func(int) error { return nil })
	require.NoError(f.t, err)
	return offset
}

func TestComparisonFindsTheFirstRecordThatDiffers(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		f := newFixture(t, 250)
		f.fill(9, 30)
		if compacted {
			f, _ = compactedPair(t)
		}
		other, offset := f.copied(), f.EndOffset()
		f.put(batchOf("x=same", "y=ours"), batchOf("z=ours"))
		other.put(batchOf("x=same", "y=theirs"), batchOf("z=theirs"))
		require.Equal(t, offset+1, f.differenceFrom(other))
	}
}

func TestComparisonFindsARecordThatOneReplicaLacks(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchOf("a=1"), batchOf("b=1"), batchOf("c=1"))
	other := f.copied()
	other.spoil(1)
	other.scrub()
	_, _, err := other.GiveUp(t.Context(), other.Holes(), true, atOnce)
	require.NoError(t, err)
	require.EqualValues(t, 1, f.differenceFrom(other))
	require.EqualValues(t, 1, other.differenceFrom(f))
}

func TestComparisonRaisesNoFalseAlarm(t *testing.T) {
	for seed := range uint64(12) {
		r := newMendRun(t, seed)
		for _, f := range r.replicas {
			switch r.random.IntN(4) {
			case 0:
				require.NoError(t, f.Trim(r.random.Int64N(f.EndOffset())))
			case 1:
				r.damage(f)
			case 2:
				if !r.compact { // A tail that was never committed.
					require.NoError(t, f.Truncate(r.written[30].BaseOffset()))
					f.epoch += 1 + r.random.Int32N(1000)
					f.fill(30, 10)
				}
			}
		}
		for _, f := range r.replicas {
			for _, other := range r.replicas {
				require.EqualValues(t, codec.NoOffset, f.differenceFrom(other), "seed %d", seed)
			}
		}
	}
}

func TestScrubReadsEachByteOnceAndAtItsPace(t *testing.T) {
	f := newFixture(t, 100_000)
	f.fill(300, 1000)
	before, pacedBytes := f.disk.Counts(), int64(0)
	require.NoError(t, f.Scrub(func(sizeBytes int) error {
		pacedBytes += int64(sizeBytes)
		return nil
	}))
	require.Equal(t, pacedBytes, f.disk.Counts().ReadBytes-before.ReadBytes)
	require.InEpsilon(t, f.Bytes(), pacedBytes, 0.05)
	require.Equal(t, before.Writes, f.disk.Counts().Writes)

	stop := errors.New("stop")
	require.ErrorIs(t, f.Scrub(func(int) error { return stop }), stop)
	require.Empty(t, f.Holes())
}

func TestComparisonCoversEveryFieldOfARecord(t *testing.T) {
	type record struct {
		timeMillis                         int64
		key, value, headerKey, headerValue string
	}
	holding := func(r record) *fixture {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(r.timeMillis, []byte(r.key), []byte(r.value), []codec.RecordHeader{{Key: []byte(r.headerKey), Value: []byte(r.headerValue)}})
		f := newFixture(t, 1<<20)
		f.put(builder.Finish(codec.CompressionNone, codec.NoProducer, 0, -1))
		return f
	}
	ours := record{1, "a", "a", "a", "a"}
	require.EqualValues(t, codec.NoOffset, holding(ours).differenceFrom(holding(ours)))
	for _, theirs := range []record{{2, "a", "a", "a", "a"}, {1, "b", "a", "a", "a"}, {1, "a", "b", "a", "a"}, {1, "a", "a", "b", "a"}, {1, "a", "a", "a", "b"}} {
		require.Zero(t, holding(ours).differenceFrom(holding(theirs)), theirs)
	}
}
