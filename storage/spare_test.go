package storage

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

const spareSegmentBytes = 20_000

// newWithSpares returns a busy log that has just trimmed its first segments.
func newWithSpares(t *testing.T) (f *fixture, kept []string) {
	f = newFixture(t, spareSegmentBytes)
	values := f.fill(9*18+1, 1000)
	require.NoError(t, f.Trim(f.manifest.closed[5].baseOffset))
	require.Len(t, f.files(draftSuffix), maxSpares)
	return f, values[f.StartOffset():]
}

func (f *fixture) fillUntilRolled(valueBytes int) (values []string) {
	for number := f.active.number; f.active.number == number; {
		values = append(values, f.fill(1, valueBytes)...)
	}
	return values
}

func TestOldBatchesInASpareNeverComeBack(t *testing.T) {
	// With batches of the old size, each new one ends where an old one begins.
	for _, valueBytes := range []int{10, 1000} {
		for _, crash := range []func(*fixture){(*fixture).reopen, (*fixture).restart, func(f *fixture) { f.disk.PowerLoss(); f.reopen() }} {
			f, kept := newWithSpares(t)
			kept = append(kept, f.fillUntilRolled(valueBytes)...)
			require.Len(t, f.files(draftSuffix), maxSpares-1)
			stale := bytes.TrimRight(f.disk.Readable(f.pathOf(f.active.name()))[f.active.sizeBytes:], "\x00")
			require.NotEmpty(t, stale, "the segment was a spare")

			reports, err := Dump(f.disk, dataPath, func(Identity) bool { return true }, func(StoredBatch) error { return nil })
			require.NoError(t, err)
			require.Empty(t, reports[0].Damage)
			crash(f)
			require.Nil(t, f.Damage())
			require.Equal(t, kept, f.records())
			require.Empty(t, f.files(draftSuffix))
		}
	}
}

func TestSparesGoWhenTheyAreOfNoUse(t *testing.T) {
	for name, event := range map[string]func(*fixture){
		"time passes": func(f *fixture) { f.wait(spareTime) },
		"close":       func(f *fixture) { require.NoError(f.t, f.Close()) },
		"truncate":    func(f *fixture) { require.NoError(f.t, f.Truncate(f.StartOffset())) },
		"reset":       func(f *fixture) { require.NoError(f.t, f.Reset(Base{Epoch: codec.NoEpoch})) },
		"the disk fills": func(f *fixture) {
			freeBytes, totalBytes, _ := f.disk.Space(dataPath)
			f.disk.SetCapacity((totalBytes - freeBytes) * 9 / 8)
			f.wait(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := newWithSpares(t)
			event(f)
			require.Empty(t, f.files(draftSuffix))
		})
	}
}

func TestTrimmedRecordsLeaveTheDiskThoughTheirFileIsInUse(t *testing.T) {
	for _, later := range []int{0, 1} {
		f, _ := newWithSpares(t)
		require.NoError(t, f.Trim(f.EndOffset()))
		f.fill(later, 10)
		f.wait(spareTime)
		require.Len(t, f.disk.Readable(f.pathOf(f.active.name())), int(f.active.sizeBytes))
	}
}

func TestTheScrubLeavesASegmentThatIsTrimmed(t *testing.T) {
	f := newFixture(t, spareSegmentBytes)
	f.fill(40, 1000)
	var reads []int
	require.NoError(t, f.Scrub(func(sizeBytes int) error {
		if reads = append(reads, sizeBytes); len(reads) == 1 {
			require.NoError(t, f.Trim(f.manifest.closed[1].baseOffset))
			require.Len(t, f.files(draftSuffix), 1)
			f.fillUntilRolled(1000)
			f.put(batchOf(string(make([]byte, spareSegmentBytes))))
		}
		return nil
	}))
	require.Equal(t, reads[0], reads[1], "each is the first read of a segment")
	require.Empty(t, f.Holes())
}

func TestAQuietLogKeepsNoSpare(t *testing.T) {
	f := newFixture(t, spareSegmentBytes)
	f.fill(40, 1000)
	f.wait(recentRollTime)
	require.NoError(t, f.Trim(f.manifest.closed[1].baseOffset))
	require.Empty(t, f.files(draftSuffix))
}

func TestSmallWritesSeldomChangeTheSizeOfTheirSegment(t *testing.T) {
	f := newFixture(t, 1<<30)
	sizes := map[int]bool{}
	for range 500 {
		f.fill(1, 400)
		data := f.disk.Readable(f.pathOf(f.active.name()))
		sizes[len(data)] = true
		require.Zero(t, len(data)%minPaddingStep)
		require.GreaterOrEqual(t, len(data), int(f.active.sizeBytes)+codec.BatchHeaderBytes)
		require.LessOrEqual(t, len(data), int(f.active.sizeBytes)+len(zeros))
	}
	require.LessOrEqual(t, len(sizes), 10)
}
