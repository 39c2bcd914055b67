package storage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
)

func (f *fixture) loseManifest() {
	f.removeFiles(manifestName)
	f.reopen()
}

func (f *fixture) salvage() Salvaged {
	salvaged, err := f.Salvage(true)
	require.NoError(f.t, err)
	return salvaged
}

func (f *fixture) salvageWithoutManifest() (lost []codec.OffsetRange) {
	f.loseManifest()
	return f.salvage().Lost
}

func TestASalvageWithoutManifestKeepsTheProducersOfEarlierSegments(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchFrom(3, 0, 0, "trimmed"))
	require.NoError(t, f.roll())
	require.NoError(t, f.Trim(1))
	f.putIn(1, inTransaction(1, 0, 0, "open"), batchFrom(2, 0, 0, "sent"))
	require.NoError(t, f.roll())
	f.put(batchOf("later"))
	require.Empty(t, f.salvageWithoutManifest())

	f.removeFiles(recoveryPointName)
	f.reopen()
	require.EqualValues(t, 1, f.StableOffset(4))
	for _, retry := range []codec.Batch{batchFrom(2, 0, 0, "sent"), batchFrom(3, 0, 0, "trimmed")} {
		_, duplicate, err := f.Stage(retry, 0)
		require.NoError(t, err)
		require.True(t, duplicate)
	}
	f.putIn(1, markerOf(1, 0, 1, true))
	f.requireOutcomes(map[Outcome][]string{Committed: {"open", "sent", "later"}})
}

func TestASalvageWithoutManifestLetsNoAbortedRecordCommit(t *testing.T) {
	for rollAfter := range 2 {
		f := newFixture(t, 1<<20)
		for i, b := range []codec.Batch{inTransaction(1, 0, 0, "aborted"), markerOf(1, 0, 1, false)} {
			if f.putIn(1, b); i == rollAfter {
				require.NoError(t, f.roll())
			}
		}
		f.putIn(2, inTransaction(1, 0, 1, "next"))
		f.spoil(1)
		require.Equal(t, offsets(1, 2), f.salvageWithoutManifest())
		for _, replica := range []*fixture{f.copied(), f} {
			replica.putIn(2, markerOf(1, 0, 2, true))
			replica.requireOutcomes(map[Outcome][]string{Lost: {"aborted"}, Committed: {"next"}})
		}
	}
}

func TestASalvageWithoutManifestMissesTheRecordsBetweenItsFiles(t *testing.T) {
	for name, keptBatches := range map[string]int64{"missing": -1, "emptied": 0, "cut between batches": 1} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1<<20)
			f.putIn(1, inTransaction(1, 0, 0, "aborted"))
			require.NoError(t, f.roll())
			first := inTransaction(1, 0, 1, "aborted")
			f.putIn(1, first, markerOf(1, 0, 1, false))
			require.NoError(t, f.roll())
			f.putIn(2, inTransaction(1, 0, 2, "next"))
			f.cutFile(f.files(segmentSuffix)[1], keptBatches*int64(len(first)))

			kept := 1 + max(0, keptBatches)
			require.Equal(t, offsets(kept, 3), f.salvageWithoutManifest())
			for _, replica := range []*fixture{f.copied(), f} {
				replica.putIn(2, markerOf(1, 0, 2, true))
				replica.requireOutcomes(map[Outcome][]string{Lost: slices.Repeat([]string{"aborted"}, int(kept)), Committed: {"next"}})
			}
		})
	}
}

// cutFile removes the file if sizeBytes is negative.
func (f *fixture) cutFile(path string, sizeBytes int64) {
	if sizeBytes < 0 {
		require.NoError(f.t, f.disk.RemoveAll(path))
		return
	}
	file, err := f.disk.OpenWritable(path)
	require.NoError(f.t, err)
	require.NoError(f.t, errors.Join(file.Truncate(sizeBytes), file.Close()))
}

func TestASalvageWithoutManifestTakesNoCompactedRecordForLost(t *testing.T) {
	f := newCompacted(t, 500)
	for i := range 40 {
		f.put(batchOf(fmt.Sprintf("%d=kept", i)), batchOf("k=superseded"), batchOf("k=superseded"))
	}
	f.compact(0, 1<<20)
	require.Greater(t, len(f.files(segmentSuffix)), 3)
	records := f.records()
	f.loseManifest()
	salvaged := f.salvage()
	require.Empty(t, salvaged.Lost)
	require.True(t, salvaged.Incomplete, "a missing file would look the same")
	require.Equal(t, records, f.records())
}

func TestASalvageWithoutManifestNamesDamageAtTheEndOfACompactedFile(t *testing.T) {
	f := newCompacted(t, 1<<20)
	for _, key := range []string{"a", "b", "c"} {
		f.put(batchOf(key+"=1"), batchOf(key+"=2"))
		require.NoError(t, f.roll())
	}
	f.spoil(1)
	f.cutFile(f.files(segmentSuffix)[1], 0)
	require.Equal(t, offsets(1, 4), f.salvageWithoutManifest())
}

func TestASalvageWithoutManifestTakesNoBlankFileForCompacted(t *testing.T) {
	for _, zeroed := range []bool{false, true} {
		f := newCompacted(t, 1<<20)
		for _, b := range []codec.Batch{inTransaction(1, 0, 0, "a=aborted"), markerOf(1, 0, 1, false)} {
			f.putIn(1, b)
			require.NoError(t, f.roll())
		}
		f.putIn(2, inTransaction(1, 0, 1, "b=next"))
		marker := f.placeOf(1)
		if f.cutFile(marker.path, 0); zeroed {
			f.cutFile(marker.path, int64(len(marker.batch)))
		}
		require.Equal(t, offsets(1, 2), f.salvageWithoutManifest())
		f.putIn(2, markerOf(1, 0, 2, true))
		f.requireOutcomes(map[Outcome][]string{Lost: {"a=aborted"}, Committed: {"b=next"}})
	}
}

func TestASalvageWithoutManifestTakesNoGapInAnOpenTransactionForCompacted(t *testing.T) {
	f := newCompacted(t, 1<<20)
	for _, b := range []codec.Batch{inTransaction(1, 0, 0, "a=aborted"), markerOf(1, 0, 1, false)} {
		f.putIn(1, b)
		require.NoError(t, f.roll())
	}
	f.putIn(2, inTransaction(1, 0, 1, "b=next"))
	f.cutFile(f.placeOf(1).path, -1)
	require.Equal(t, offsets(1, 2), f.salvageWithoutManifest())
	f.putIn(2, markerOf(1, 0, 2, true))
	f.requireOutcomes(map[Outcome][]string{Lost: {"a=aborted"}, Committed: {"b=next"}})
}

func TestALostMarkerMakesNoLaterGapALoss(t *testing.T) {
	f, large := newCompacted(t, 1000), "="+strings.Repeat("x", 600)
	for _, file := range [][]codec.Batch{
		{inTransaction(1, 0, 0, "a"+large)},
		{markerOf(1, 0, 1, true), batchOf("b" + large)},
		{batchOf("c" + large), batchOf("k=superseded")},
		{batchOf("d" + large), batchOf("k=kept")},
	} {
		for _, b := range file {
			f.putIn(1, b)
		}
		require.NoError(t, f.roll())
	}
	f.compact(0, 1<<20)
	f.cutFile(f.placeOf(1).path, -1)
	f.loseManifest()
	salvaged := f.salvage()
	require.Equal(t, offsets(1, 3), salvaged.Lost)
	require.True(t, salvaged.Incomplete, "compaction left a gap between two files")
}

func TestASalvageWithoutManifestTellsAMissingFirstFileFromATrim(t *testing.T) {
	for trimmedOffset, lost := range map[int64][]codec.OffsetRange{0: offsets(0, 4), 2: offsets(2, 4), 3: offsets(3, 4), 4: nil, 5: nil} {
		f := newFixture(t, 1<<20)
		for range 3 {
			f.fill(2, 10)
			require.NoError(t, f.roll())
		}
		early := []string{f.placeOf(0).path, f.placeOf(2).path}
		require.NoError(t, f.Trim(trimmedOffset))
		require.NoError(t, f.Close())
		for _, path := range early {
			require.NoError(t, f.disk.RemoveAll(path))
		}
		f.loseManifest()
		salvaged := f.salvage()
		require.Equal(t, lost, salvaged.Lost, "trimmed to %d", trimmedOffset)
		require.Equal(t, min(4, trimmedOffset), salvaged.StartOffset)
		require.Len(t, f.records(), 2)
	}
}

func TestAnInterruptedSalvageWithoutManifestInventsNoLoss(t *testing.T) {
	large := "a=" + strings.Repeat("x", 600)
	for steps := 0; ; steps++ {
		f := newCompacted(t, 1000)
		f.putIn(1, inTransaction(1, 0, 0, large))
		f.put(batchOf("k=superseded"))
		require.NoError(t, f.roll())
		f.putIn(1, markerOf(1, 0, 1, true))
		f.put(batchOf("k=kept"))
		f.compact(0, 1<<20)
		f.putIn(2, inTransaction(1, 0, 1, "b=open"))
		f.loseManifest()
		f.disk.CrashAfter(steps)
		if salvaged, _ := f.Salvage(true); !f.disk.Crashed() {
			require.True(t, salvaged.Incomplete, "compaction left a gap between two files")
			return
		}
		if f.reopen(); f.LostManifest() != nil {
			require.Empty(t, f.salvage().Lost, "step %d", steps)
			f.requireOutcomes(map[Outcome][]string{Committed: {large, "k=kept"}, Undecided: {"b=open"}})
		}
	}
}

func TestASalvageWithoutManifestMissesTheRecordsOfAnEmptiedFirstFile(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(2, 10)
	require.NoError(t, f.roll())
	f.fill(2, 10)
	f.cutFile(f.files(segmentSuffix)[0], 0)
	require.Equal(t, offsets(0, 2), f.salvageWithoutManifest())
}

func TestASalvageWithoutManifestCanBeRepeatedAfterAPowerLoss(t *testing.T) {
	for seed := range uint64(10) {
		for steps := 0; ; steps++ {
			f := &fixture{t: t, disk: faultfs.New(seed), id: testIdentity(1 << 20)}
			f.reopen()
			values := f.fill(2, 10)[:1]
			require.NoError(t, f.roll())
			values = append(values, f.fill(20, 1000)...)
			f.spoil(1)
			require.NoError(t, f.Close())
			f.loseManifest()
			require.NoError(t, f.disk.SyncDir(f.path))
			f.disk.CrashAfter(steps)
			if _, _ = f.Salvage(true); !f.disk.Crashed() {
				require.Greater(t, steps, 10)
				break
			}
			f.disk.PowerLoss()
			if f.reopen(); f.LostManifest() != nil {
				salvaged := f.salvage()
				require.True(t, salvaged.Incomplete || slices.Equal(offsets(1, 2), salvaged.Lost), "seed %d, step %d: %+v", seed, steps, salvaged)
			}
			require.True(t, slices.Equal(values, f.records()), "seed %d, step %d: sound records are gone", seed, steps)
		}
	}
}

func TestAnInterruptedSalvageWithoutManifestHidesNoLoss(t *testing.T) {
	for steps := 0; ; steps++ {
		f := newFixture(t, 1<<20)
		for range 3 {
			f.fill(2, 10)
			require.NoError(t, f.roll())
		}
		f.spoil(1)
		f.loseManifest()
		f.disk.CrashAfter(steps)
		if _, _ = f.Salvage(true); !f.disk.Crashed() {
			require.Greater(t, steps, 10)
			return
		}
		if f.reopen(); f.LostManifest() != nil {
			salvaged := f.salvage()
			require.True(t, salvaged.Incomplete || slices.Equal(offsets(1, 2), salvaged.Lost), "step %d: %+v", steps, salvaged)
		}
	}
}

func TestAFollowerThatEndsInAGapAcrossFilesGoesOn(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.putIn(1, inTransaction(1, 0, 0, "open"))
	f.epoch = 1
	f.fill(1, 10)
	follower := f.copied()
	f.fill(1, 10)
	require.NoError(t, f.roll())
	f.fill(2, 10)
	f.spoilRange(1, 4)
	require.Equal(t, offsets(1, 4), f.salvageWithoutManifest())
	for _, b := range f.batches()[1:] {
		require.NoError(t, follower.StageCopy(b))
	}
}

func TestASalvageWithoutManifestAdmitsThatDamageHidesTheEnd(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		f := newFixture(t, 1<<20)
		f.fill(3, 10) // Zeros follow, as after a crash.
		if damaged {
			f.spoil(2)
		}
		f.loseManifest()
		plan, err := f.Salvage(false)
		require.NoError(t, err)
		require.Equal(t, damaged, plan.Incomplete)
	}
}

func TestASalvageWithoutManifestKnowsWhereItsLastFileBegan(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(3, 10)
	require.NoError(t, f.roll())
	f.fill(1, 10)
	f.spoilRange(1, 4)
	require.Equal(t, offsets(1, 3), f.salvageWithoutManifest())
	require.EqualValues(t, 1, f.EndOffset())
}

func TestThePlanOfASalvageHasTheEpochThatItGuesses(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.putIn(1, inTransaction(1, 0, 0, "open"), batchOf("lost"))
	f.epoch = 1
	f.fill(2, 10)
	f.spoil(1)
	f.removeFiles(recoveryPointName)
	f.reopen()
	plan, err := f.Salvage(false)
	require.NoError(t, err)
	_, err = f.Salvage(true)
	require.NoError(t, err)
	require.Equal(t, f.Epochs(), plan.Epochs)
}
