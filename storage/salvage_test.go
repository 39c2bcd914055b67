package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func (f *fixture) salvageWithoutManifest() (lost []codec.OffsetRange) {
	f.removeFiles(manifestName)
	f.reopen()
	salvaged, err := f.Salvage(true)
	require.NoError(f.t, err)
	return salvaged.Lost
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
