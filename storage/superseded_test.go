package storage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// meddler is a context that acts at one of the many moments when compaction asks for its Err.
type meddler struct {
	context.Context
	callsLeft int
	act       func()
}

func (m *meddler) Err() error {
	if m.callsLeft--; m.callsLeft == -1 {
		m.act()
	}
	return m.Context.Err()
}

// compactBeside runs act at one moment of a compaction, and reports whether there were that many.
func (f *fixture) compactBeside(moment, memoryBytes int, act func()) (acted bool, err error) {
	ctx := &meddler{Context: f.t.Context(), callsLeft: moment, act: act}
	err = f.Compact(ctx, f.EndOffset(), 0, memoryBytes)
	return ctx.callsLeft < 0, err
}

// putRandomKeys returns the records that compaction must leave.
func (f *fixture) putRandomKeys(random *rand.Rand, batches, keys int, survivors []string) []string {
	for range batches {
		records := make([]string, 1+random.IntN(20))
		for i := range records {
			key := fmt.Sprintf("%d=", random.IntN(keys))
			records[i] = key + fmt.Sprint(f.EndOffset()+int64(i))
			survivors = append(slices.DeleteFunc(survivors, func(r string) bool { return len(r) > len(key) && r[:len(key)] == key }), records[i])
		}
		f.put(batchOf(records...))
	}
	f.wait(time.Minute)
	return survivors
}

func TestCompactionLeavesTheSameRecordsInAnyMemory(t *testing.T) {
	// These take several merges of runs, one merge, runs of several blocks, and no sort.
	for _, slots := range []int{2, 30, 400, 10_000} {
		f, random := newCompacted(t, 3000), rand.New(rand.NewPCG(uint64(slots), 0))
		var survivors []string
		for range 2 {
			survivors = f.putRandomKeys(random, 100, 700, survivors)
			require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, slots*keySlotBytes))
			require.Equal(t, survivors, f.records(), "%d slots", slots)
			require.Empty(t, f.files(draftSuffix))
		}
	}
}

func TestADiskTooFullToSortOnIsCompactedInSeveralPasses(t *testing.T) {
	f := newCompacted(t, 2000)
	survivors := f.putRandomKeys(rand.New(rand.NewPCG(1, 0)), 200, 500, nil)
	roomBytes := f.EndOffset() * keySlotBytes / 3
	f.disk.SetCapacity(f.disk.UsedBytes() + roomBytes)
	require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, 200*keySlotBytes))
	require.Equal(t, survivors, f.records())
}

func TestDamageToTheScratchFileCostsNoRecord(t *testing.T) {
	var noticed int
	for moment, acted := 0, true; acted; moment += 7 {
		f, random := newCompacted(t, 1000), rand.New(rand.NewPCG(1, 0))
		survivors := f.putRandomKeys(random, 20, 80, nil)
		var err error
		acted, err = f.compactBeside(moment, 20*keySlotBytes, func() {
			for _, path := range f.files(draftSuffix) {
				data, _ := readFile(f.disk, path)
				for position := 3; position < len(data); position += keySlotBytes {
					require.NoError(t, f.disk.Flip(path, int64(position)))
				}
			}
		})
		if err != nil {
			noticed++
			require.ErrorContains(t, err, "check the disk")
			require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, 20*keySlotBytes))
		}
		require.Equal(t, survivors, f.records(), "moment %d", moment)
		require.Nil(t, f.Damage())
	}
	require.Positive(t, noticed)
}

func TestAPassThatIsOvertakenChangesNothingMore(t *testing.T) {
	rewritten := []string{"a=new", "b=new", "a=newer", "b=newer"}
	writeAgain := func(f *fixture) {
		f.epoch++
		for _, record := range rewritten {
			f.put(batchOf(record))
		}
		f.wait(time.Minute)
	}
	for name, overtake := range map[string]func(f *fixture) (want []string){
		"by a reset": func(f *fixture) []string {
			require.NoError(t, f.Reset(Base{Epoch: codec.NoEpoch}))
			writeAgain(f)
			return rewritten
		},
		"by a truncation": func(f *fixture) []string {
			require.NoError(t, f.Truncate(3))
			kept := f.records()
			writeAgain(f)
			return append(kept, rewritten...)
		},
		"by a trim": func(f *fixture) []string {
			require.NoError(t, f.Trim(4))
			return []string{"0=old4", "1=old5"}
		},
	} {
		for moment, acted := 0, true; acted; moment++ {
			f := newCompacted(t, 150)
			for i := range 6 {
				f.put(batchOf(fmt.Sprintf("%d=old%d", i%4, i)))
			}
			f.wait(time.Minute)
			var want []string
			var err error
			acted, err = f.compactBeside(moment, 1<<20, func() { want = overtake(f) })
			require.NoError(t, err, "%s at %d", name, moment)
			if !acted {
				require.Greater(t, moment, 6)
				break
			}
			require.Nil(t, f.Damage(), "%s at %d", name, moment)
			require.Equal(t, want, f.records(), "%s at %d", name, moment)
			require.Len(t, f.files(segmentSuffix), len(f.manifest.closed)+1, "%s at %d", name, moment)
			f.reopen()
			require.Equal(t, want, f.records(), "%s at %d", name, moment)
		}
	}
}
