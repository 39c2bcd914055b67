package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// withBatchesAt returns a log whose first segment is closed, and has a record at each of those offsets.
func withBatchesAt(t *testing.T, baseOffsets ...int64) *fixture {
	f := newFixture(t, 1<<20)
	for _, offset := range baseOffsets {
		b := batchOf("v")
		b.Stamp(offset, 0)
		require.NoError(t, f.StageCopy(b))
	}
	f.put()
	require.NoError(t, f.roll())
	return f
}

func TestAHoleDoesNotHideAChangedOffsetAfterAPowerLoss(t *testing.T) {
	f, sound := withBatchesAt(t, 0, 7, 10, 20, 30), withBatchesAt(t, 0, 7, 10, 20, 30)
	moved := f.placeOf(7)
	f.disk.LoseAllUnsynced()
	require.NoError(t, f.open(f.disk))
	f.spoil(20)
	moved.batch.Stamp(3, 0)
	require.NoError(t, writeCached(f.disk, moved.path, moved.batch, moved.position))

	require.Subset(t, sound.batches(), f.readable())
	f.mend(sound)
	require.Equal(t, sound.batches(), f.batches())
}

func TestHolesOnBothSidesOfAGapMendEachOther(t *testing.T) {
	before, after := withBatchesAt(t, 0, 1, 5, 6), withBatchesAt(t, 0, 1, 5, 6)
	want := before.batches()
	before.spoil(1)
	after.spoil(5)
	before.scrub()
	after.scrub()
	before.mend(after)
	after.mend(before)
	require.Equal(t, want, before.batches())
	require.Equal(t, want, after.batches())
}

func TestAHoleOfOneBatchNeedsNoWitnessForTheGapAfterIt(t *testing.T) {
	f, shorter := withBatchesAt(t, 0, 1, 5, 6), withBatchesAt(t, 0, 1)
	want := f.batches()
	f.spoil(1)
	f.scrub()
	f.mend(shorter)
	require.Equal(t, want, f.batches())
}

func TestAHoleOfTwoBatchesStaysUntilBothAreFound(t *testing.T) {
	f, shorter := withBatchesAt(t, 0, 1, 2, 5, 6), withBatchesAt(t, 0, 1)
	first, second := f.placeOf(1), f.placeOf(2)
	for _, at := range []place{first, second} {
		require.NoError(t, f.disk.Flip(at.path, at.position+codec.BatchHeaderBytes))
	}
	f.scrub()
	f.mend(shorter)
	require.Equal(t, offsets(2, 5), f.holeRanges())
}

func TestAHoleThatNobodyCanFillIsNotPatchedAgainForTheGapBeforeIt(t *testing.T) {
	f, other := withBatchesAt(t, 0, 1, 5, 6), withBatchesAt(t, 0, 1, 5, 6)
	for _, at := range []place{f.placeOf(1), f.placeOf(5)} {
		require.NoError(t, f.disk.Flip(at.path, at.position+codec.BatchHeaderBytes))
	}
	other.spoil(5)
	f.scrub()
	other.scrub()
	require.NotEmpty(t, f.mend(other))
	require.Equal(t, offsets(5, 6), f.holeRanges())

	writes := f.disk.Counts().Writes
	require.Empty(t, f.mend(other))
	require.Equal(t, writes, f.disk.Counts().Writes)
}

func TestSalvageEndsAtTheLastSoundBatchThoughAGapFollows(t *testing.T) {
	f := withBatchesAt(t, 0, 1, 5)
	f.spoil(5)
	f.scrub()
	salvaged, err := f.Salvage(true)
	require.NoError(t, err)
	require.Equal(t, []int64{2, 2}, []int64{f.EndOffset(), salvaged.EndOffset})
	require.Equal(t, offsets(2, 6), salvaged.Lost, "these offsets will be used again")
}

func TestADamagedBatchStillShowsThatTheEpochBeforeItHasChanged(t *testing.T) {
	const epochAt = 15
	f := newFixture(t, 1<<20)
	f.fill(5, 10)
	f.epoch = 1 << 8
	f.fill(1, 10)
	f.wait(boundsFlushInterval)
	sound, changed := f.copied(), f.placeOf(2)
	f.spoil(3)
	require.NoError(t, f.disk.Flip(changed.path, changed.position+epochAt))
	f.losePower()
	require.Equal(t, offsets(2, 4), f.holeRanges())
	f.mend(sound)
	require.Equal(t, sound.batches(), f.batches())
	require.Equal(t, sound.Epochs(), f.Epochs())
}

func TestTheZerosOfAKeptHoleAreNoWitness(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(8, 10)
	source := f.copied()
	source.spoilRange(0, 3)
	for _, offset := range []int64{0, 2, 5} {
		f.spoil(offset)
	}
	f.scrub()
	f.mend(source)
	require.Equal(t, append(offsets(0, 1), offsets(2, 3)...), f.holeRanges())
}

// salvagedInDoubt returns a log whose salvage could not know that epoch 1 began at offset 2,
// among the offsets 1 to 3 that it gave up, and copies of the log from before that.
func salvagedInDoubt(t *testing.T) (salvaged, endsInGap, whole *fixture) {
	f := newFixture(t, 1<<20)
	f.putIn(1, inTransaction(1, 0, 0, "open"), batchOf("lost"))
	f.epoch = 1
	f.fill(1, 10)
	endsInGap = f.copied()
	f.fill(3, 10)
	whole = f.copied()
	for offset := int64(3); offset >= 1; offset-- {
		f.spoil(offset)
	}
	f.removeFiles(recoveryPointName)
	f.reopen()
	require.NotEmpty(t, f.Doubts())
	result, err := f.Salvage(true)
	require.NoError(t, err)
	require.Equal(t, offsets(1, 4), result.Lost)
	return f, endsInGap, whole
}

func TestAFollowerThatEndsInASalvagedGapGoesOn(t *testing.T) {
	salvaged, follower, _ := salvagedInDoubt(t)
	batches, err := readBatches(salvaged.Log, follower.EndOffset(), 700)
	require.NoError(t, err)
	require.Len(t, batches, 3)
	for _, b := range batches {
		require.NoError(t, follower.StageCopy(b))
	}
}

func TestAGuessedEpochInACopyDoesNotKeepAHoleOpen(t *testing.T) {
	other := newFixture(t, 1<<20)
	other.fill(1, 10)
	f := other.copied()
	require.NoError(t, other.StageCopy(codec.EmptyBatch(2, 3, 0, 1)))
	require.NoError(t, other.Write())
	f.epoch, other.epoch = 1, 1
	f.fill(5, 10)
	other.fill(3, 10)
	f.restart()
	for offset := int64(4); offset >= 2; offset-- {
		f.spoil(offset)
	}
	f.scrub()
	require.Equal(t, offsets(2, 5), f.mend(other))
	require.Empty(t, f.Holes())
}
