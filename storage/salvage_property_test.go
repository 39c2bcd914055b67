package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// putRandomTransactions spreads one producer's transactions over files and epochs, and returns the aborted values and its next sequence.
func (f *fixture) putRandomTransactions(random *rand.Rand) (aborted []string, sequence int32) {
	for number := range int64(6) {
		var values []string
		for range 1 + random.IntN(3) {
			values = append(values, fmt.Sprint(f.EndOffset(), "=value"))
			f.putIn(number+1, inTransaction(1, 0, sequence, values[len(values)-1]))
			sequence++
			f.perhapsRollOrElect(random)
		}
		commit := random.IntN(2) == 0
		if f.putIn(number+1, markerOf(1, 0, number+1, commit)); !commit {
			aborted = append(aborted, values...)
		}
		f.perhapsRollOrElect(random)
	}
	return aborted, sequence
}

func (f *fixture) perhapsRollOrElect(random *rand.Rand) {
	if random.IntN(3) == 0 {
		require.NoError(f.t, f.roll())
	}
	if random.IntN(4) == 0 {
		f.epoch++
	}
}

// loseRandomly changes batches, and cuts or removes files. It spares the
// log's first file and its last batch, whose loss may leave no trace.
func (f *fixture) loseRandomly(random *rand.Rand, places []place) {
	first, last := places[0].path, places[len(places)-1].path
	for _, at := range slices.Backward(places[:len(places)-1]) {
		switch fate := random.IntN(16); {
		case fate < 2:
			require.NoError(f.t, f.disk.Flip(at.path, at.position+int64(len(at.batch))-1))
		case at.path == first || at.path == last:
		case fate < 4:
			f.cutFile(at.path, at.position)
		case fate < 8 && at.position == 0:
			f.cutFile(at.path, -1)
		}
	}
}

func TestASalvageWithoutManifestNamesAllThatItLoses(t *testing.T) {
	var lossy int
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t, 1<<20)
			aborted, _ := f.putRandomTransactions(random)
			f.fill(1, 1)
			places := f.places()
			f.loseRandomly(random, places)
			lost := f.salvageWithoutManifest()
			lossy += min(1, len(lost))

			kept := f.batches()
			for _, at := range places {
				offset := at.batch.BaseOffset()
				named := slices.ContainsFunc(lost, func(r codec.OffsetRange) bool { return r.From <= offset && offset < r.Until })
				require.NotEqual(t, named, slices.ContainsFunc(kept, func(b codec.Batch) bool { return slices.Equal(b, at.batch) }), "offset %d, lost %v", offset, lost)
				next := slices.IndexFunc(kept, func(b codec.Batch) bool { return b.BaseOffset() > offset })
				require.True(t, next < 0 || kept[next].LeaderEpoch() >= at.batch.LeaderEpoch(), "a follower that ends with offset %d is stuck", offset)
			}
			salvaged := f.copied()
			f.removeFiles(recoveryPointName)
			f.reopen()
			for _, replica := range []*fixture{f, salvaged} {
				outcomes, err := replica.outcomes()
				require.NoError(t, err)
				for _, value := range aborted {
					require.NotContains(t, outcomes[Committed], value)
				}
			}
		})
	}
	require.Greater(t, lossy, 250)
}

// The log ends in an open transaction, whose commit must not take in an earlier one that has lost its marker.
func TestASalvageOfACompactedLogWithoutManifestLetsNoAbortedRecordCommit(t *testing.T) {
	var lossy int
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), newCompacted(t, 1<<20)
			aborted, sequence := f.putRandomTransactions(random)
			f.putIn(7, inTransaction(1, 0, sequence, "k=last"))
			f.loseRandomly(random, f.places())
			lossy += min(1, len(f.salvageWithoutManifest()))
			f.putIn(7, markerOf(1, 0, 7, true))
			outcomes, err := f.outcomes()
			require.NoError(t, err)
			require.Contains(t, outcomes[Committed], "k=last")
			for _, value := range aborted {
				require.NotContains(t, outcomes[Committed], value)
			}
		})
	}
	require.Greater(t, lossy, 200)
}
