package storage

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

func TestATornTailIsCutAtAnyByte(t *testing.T) {
	torn := batchOf("torn")
	torn.Stamp(3, 0)
	for _, filler := range [][]byte{nil, make([]byte, 200), bytes.Repeat([]byte{0xa5}, 200)} {
		for cut := range len(torn) - 1 {
			f := newFixture(t, 1<<20)
			values := f.fill(3, 10)
			require.NoError(t, f.file.Truncate(f.Bytes()))
			require.NoError(t, writeCached(f.disk, f.files(segmentSuffix)[0], slices.Concat(torn[:cut], filler), f.Bytes()))
			f.reopen()
			require.Nil(t, f.Damage())
			require.EqualValues(t, 3, f.EndOffset())
			values = append(values, f.fill(1, 10)...)
			require.Equal(t, values, f.records())
		}
	}
}

func TestBatchesBehindACutTailDoNotComeBack(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchOf("kept"))
	first, second := batchOf("old1"), batchOf("old2")
	first.Stamp(1, 0)
	second.Stamp(2, 0)
	first[len(first)-2]++
	require.NoError(t, writeCached(f.disk, f.files(segmentSuffix)[0], slices.Concat(first, second), f.Bytes()))
	require.NoError(t, f.file.Sync())
	f.reopen()
	f.put(batchOf("new1"))
	f.disk.PowerLoss()
	f.reopen()
	require.Equal(t, []string{"kept", "new1"}, f.records())
}

// flippable returns a killed log of three segments, with an epoch change in each.
func flippable(t *testing.T, gaps bool) (*fixture, []codec.Batch) {
	f := newFixture(t, 220)
	for i := range int64(9) {
		b := batchOf("v")
		if gaps {
			b.Stamp(i*4, int32(i/2*3))
		} else {
			b.Stamp(i, int32(i/2*3))
		}
		require.NoError(t, f.StageCopy(b))
	}
	f.put()
	f.epoch = 100
	return f, f.batches()
}

func TestAFlipInSyncedDataIsNeitherServedNorCut(t *testing.T) {
	for _, gaps := range []bool{false, true} {
		for position := range 9 * len(batchOf("v")) {
			f, original := flippable(t, gaps)
			segmentBytes := 3 * len(original[0])
			path := f.files(segmentSuffix)[position/segmentBytes]
			require.NoError(t, f.disk.Flip(path, int64(position%segmentBytes)))
			f.reopen()

			served, err := readBatches(f.Log, 0, 1000)
			require.True(t, slices.EqualFunc(served, original[:len(served)], slices.Equal), "position %d", position)
			damage := f.Damage()
			require.NotNil(t, damage, "position %d, error %v", position, err)
			require.Equal(t, path, damage.File)
			require.LessOrEqual(t, damage.Position, int64(position%segmentBytes))
			require.LessOrEqual(t, damage.Offset, original[position/len(original[0])].BaseOffset())

			// As a follower repairs it.
			require.NoError(t, f.Truncate(damage.Offset))
			require.Nil(t, f.Damage())
			for _, b := range original {
				if b.BaseOffset() >= f.EndOffset() {
					require.NoError(t, f.StageCopy(b))
				}
			}
			f.put()
			f.reopen()
			require.Equal(t, original, f.batches(), "position %d", position)
		}
	}
}

func TestSalvageKeepsTheBatchesAroundDamage(t *testing.T) {
	for victim := range 9 {
		for _, within := range []int{7, 9, 11, 30} {
			f, original := flippable(t, false)
			batchBytes := len(original[0])
			path := f.files(segmentSuffix)[victim/3]
			require.NoError(t, f.disk.Flip(path, int64(victim%3*batchBytes+within)))
			f.reopen()

			writes := f.disk.Counts().Writes
			plan, err := f.Salvage(false)
			require.NoError(t, err)
			require.Equal(t, []codec.OffsetRange{{From: int64(victim), Until: int64(victim + 1)}}, plan.Lost)
			require.Equal(t, writes, f.disk.Counts().Writes)

			done, err := f.Salvage(true)
			require.NoError(t, err)
			require.Equal(t, Salvaged{Lost: plan.Lost, AsidePath: done.AsidePath, EndOffset: f.EndOffset(), Epochs: f.Epochs()}, done)
			require.Equal(t, plan.EndOffset, done.EndOffset)
			aside, err := readFile(f.disk, f.disk.Files(done.AsidePath)[0])
			require.NoError(t, err)
			require.Len(t, aside, batchBytes)

			f.disk.PowerLoss()
			f.reopen()
			withRecords := slices.DeleteFunc(f.batches(), func(b codec.Batch) bool { return b.RecordCount() == 0 })
			require.Equal(t, slices.Delete(original, victim, victim+1), withRecords)
			require.Nil(t, f.Damage())
			require.Equal(t, f.Epochs(), f.copied().Epochs())
			f.put(batchOf("more"))
		}
	}
}

func TestACrashDuringSalvageLosesNoMore(t *testing.T) {
	for changes, crashed := 0, true; crashed; changes++ {
		f, original := flippable(t, false)
		require.NoError(t, f.disk.Flip(f.files(segmentSuffix)[2], 30))
		f.reopen()
		f.disk.CrashAfter(changes)
		_, err := f.Salvage(true)
		crashed = f.disk.Crashed()
		require.True(t, crashed || err == nil && changes > 0, "no crash after %d changes, and error %v", changes, err)
		f.disk.PowerLoss()
		f.reopen()
		_, err = f.Salvage(true)
		require.NoError(t, err)
		require.Equal(t, slices.Delete(original, 6, 7), f.batches(), "after %d changes", changes)
	}
}

func TestMissingAndShortenedSegmentsAreDamage(t *testing.T) {
	for victim := range 3 {
		for _, missing := range []bool{true, false} {
			f, _ := flippable(t, false)
			path := f.files(segmentSuffix)[victim]
			require.NoError(t, f.Close())
			if missing {
				require.NoError(t, f.disk.RemoveAll(path))
			} else {
				require.NoError(t, writeSynced(f.disk, path, []byte("short")))
			}
			f.reopen()
			_, _ = readBatches(f.Log, 0, 1000)
			require.Equal(t, path, f.Damage().File)
			require.Equal(t, errcode.StorageFailure, errcode.Of(f.Damage()))
			done, err := f.Salvage(true)
			require.NoError(t, err)
			require.Equal(t, []codec.OffsetRange{{From: int64(3 * victim), Until: int64(3*victim + 3)}}, done.Lost)
			require.Len(t, f.records(), 6)
		}
	}
}

func TestALostManifestHaltsTheLogUntilSalvage(t *testing.T) {
	f, original := flippable(t, true)
	require.NoError(t, f.disk.RemoveAll(f.pathOf(manifestName)))
	f.reopen()
	f.restart()
	require.Equal(t, f.pathOf(manifestName), f.Damage().File)
	require.ErrorIs(t, f.tryPut(batchOf("refused")), f.Damage())
	_, err := f.Salvage(true)
	require.NoError(t, err)
	f.reopen()
	require.Equal(t, original, f.batches())
}

func TestAFlipInAnyOtherFileCostsNothing(t *testing.T) {
	build := func() *fixture {
		f := newFixture(t, 12_000)
		for i := range int32(14) {
			f.put(batchFrom(1, i, 0, string(make([]byte, 2500))))
		}
		require.NoError(t, f.Trim(5))
		require.NoError(t, f.Close())
		return f
	}
	for _, path := range build().files("") {
		for position := int64(3); !bytes.HasSuffix([]byte(path), []byte(segmentSuffix)); position += 43 {
			f := build()
			if f.disk.Flip(path, position) != nil {
				break
			}
			f.reopen()
			require.Len(t, f.records(), 10, "%s at %d", path, position)
			require.EqualValues(t, 5, f.StartOffset())
			require.NoError(t, f.Truncate(9))
			f.put(batchFrom(1, 9, 0, "next"))
			require.EqualValues(t, 10, f.EndOffset())
			require.Nil(t, f.Damage())
		}
	}
}

func TestAnIndexIsRebuilt(t *testing.T) {
	for name, spoil := range map[string]func(f *fixture, path string, other []byte) error{
		"missing": func(f *fixture, path string, _ []byte) error { return f.disk.RemoveAll(path) },
		"short":   func(f *fixture, path string, _ []byte) error { return writeSynced(f.disk, path, []byte{1}) },
		"stale":   func(f *fixture, path string, other []byte) error { return writeSynced(f.disk, path, other) },
	} {
		f := newFixture(t, 30_000)
		values := f.fill(70, 1000)
		paths := f.files(indexSuffix)
		good, err := readFile(f.disk, paths[0])
		other, otherErr := readFile(f.disk, paths[1])
		require.NoError(t, errors.Join(err, otherErr, spoil(f, paths[0], other)))
		f.restart()
		require.Equal(t, values, f.records(), name)
		require.Nil(t, f.Damage())
		rebuilt, err := readFile(f.disk, paths[0])
		require.NoError(t, err)
		require.Equal(t, good, rebuilt, name)
	}
}

func TestAFailedSyncIsNeverRetried(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(1, 10)
	f.disk.FailNextSync()
	require.ErrorIs(t, f.tryPut(batchOf("doubtful")), errcode.StorageFailure)
	require.ErrorIs(t, f.Sync(), errcode.StorageFailure)
	require.ErrorIs(t, f.tryPut(batchOf("more")), errcode.StorageFailure)
	require.EqualValues(t, 1, f.SyncedOffset())

	// What the next process finds in the page cache, it makes durable.
	f.reopen()
	records := f.records()
	f.disk.PowerLoss()
	f.reopen()
	require.Equal(t, records, f.records())
}

func TestAFullDiskStopsOnlyWriting(t *testing.T) {
	for capacityBytes := int64(40_000); capacityBytes < 70_000; capacityBytes += 997 {
		f := newFixture(t, 12_000)
		f.disk.SetCapacity(capacityBytes)
		next := func() codec.Batch { return batchFrom(1, int32(f.EndOffset()), 0, string(make([]byte, 700))) }
		var err error
		for err == nil {
			err = f.tryPut(next())
		}
		require.Equal(t, errcode.DiskFull, errcode.Of(err))

		f.disk.SetCapacity(f.disk.UsedBytes())
		require.NoError(t, f.disk.RemoveAll(f.files(indexSuffix)[0]))
		f.disk.SetCapacity(f.disk.UsedBytes())
		end := f.EndOffset()
		f.reopen()
		require.Len(t, f.records(), int(end))
		require.NoError(t, f.Trim(end))
		require.Zero(t, f.Bytes())
		f.put(next())
		require.Equal(t, end+1, f.EndOffset())
	}
}

func TestCommittedOffsetsHaveRoomOnAFullDisk(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.disk.SetCapacity(1 << 20)
	for f.tryPut(batchOf(string(make([]byte, 4000)))) == nil {
		require.Less(t, f.Bytes(), int64(1<<20))
	}
	f.id.Topic, f.id.Partition.Topic = naming.OffsetsTopic, codec.TopicID{2}
	f.restart()
	f.fill(20, 100)
}

func TestVerifyNamesDamageAndChangesNothing(t *testing.T) {
	f, original := flippable(t, false)
	_, err := Verify(f.disk, dataPath)
	require.ErrorContains(t, err, "in use")
	paths := f.files(segmentSuffix)
	require.NoError(t, errors.Join(f.disk.Flip(paths[0], 100), f.disk.Flip(paths[2], 170)))
	f.disk.Kill()
	f.disk.CrashAfter(0)
	reports, err := Verify(f.disk, dataPath)
	require.NoError(t, err)
	require.False(t, f.disk.Crashed())
	batchBytes := int64(len(original[0]))
	require.Equal(t, []*DamageError{
		{paths[0], batchBytes, 1, 2, "the batch fails its CRC"},
		{paths[2], 2 * batchBytes, 8, 9, "the batch fails its CRC"},
	}, reports[0].Damage)
	require.EqualValues(t, 7, reports[0].Records)
}
