package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

const mendSeeds = 30

// mendRun damages three replicas of one log, and has them mend each other while
// they crash at each call to the disk in turn.
type mendRun struct {
	t        *testing.T
	random   *rand.Rand
	replicas []*fixture
	written  []codec.Batch
	compact  bool
}

func newMendRun(t *testing.T, seed uint64) *mendRun {
	r := &mendRun{t: t, random: rand.New(rand.NewPCG(seed, 2)), compact: seed%3 == 0}
	var offset int64
	var epoch int32
	for i := range int32(40) {
		records := make([]string, 1+r.random.IntN(3))
		for j := range records {
			if records[j] = fmt.Sprintf("%d=", r.random.IntN(25)); r.random.IntN(4) > 0 {
				records[j] += fmt.Sprintf("%0*d", r.random.IntN(400), i)
			}
		}
		b := batchFrom(int64(i), 0, 0, records...)
		epoch += int32(r.random.IntN(8) / 7 * (1 + r.random.IntN(3)))
		b.Stamp(offset, epoch)
		r.written, offset = append(r.written, b), b.NextOffset()
	}
	for i := range uint64(3) {
		f := &fixture{t: t, disk: faultfs.New(seed + i), id: testIdentity([]int64{1500, 6000, 1 << 20}[r.random.IntN(3)]), epoch: epoch}
		f.id.Settings.Compact = r.compact
		f.id.Settings.MinCompactionLag = time.Duration(seed%4/2*i) * 90 * time.Minute
		f.reopen()
		if seed%2 == 0 {
			require.NoError(t, f.dir.RaiseFeatureLevel(feature.Level2))
		}
		for _, b := range r.written {
			require.NoError(t, f.StageCopy(b))
			f.put()
			if r.compact && r.random.IntN(15) == 0 {
				f.wait(2 * time.Hour)
				require.NoError(t, f.Compact(t.Context(), f.EndOffset(), f.EndOffset(), 1<<16))
			}
		}
		f.wait(boundsFlushInterval)
		r.replicas = append(r.replicas, f)
	}
	return r
}

// damage does one of the things that disks do.
func (r *mendRun) damage(f *fixture) {
	places := f.places()
	if len(places) == 0 {
		return
	}
	at := places[r.random.IntN(len(places))]
	position := at.position + r.random.Int64N(int64(len(at.batch)))
	switch choice := r.random.IntN(10); {
	case choice < 3:
		require.NoError(r.t, f.disk.Flip(at.path, position))
	case choice < 6:
		// Without the recovery point, a changed epoch may put its neighbour in doubt too.
		defer f.losePower()
		require.NoError(r.t, f.disk.Flip(at.path, at.position+[]int64{6, 7, 10, 11, 15, 26}[r.random.IntN(6)]))
	case choice < 8:
		require.NoError(r.t, f.disk.SpoilSector(at.path, position))
	case choice < 9:
		file, err := f.disk.OpenWritable(at.path)
		require.NoError(r.t, err)
		require.NoError(r.t, cutSynced(file, position))
	default:
		defer f.reopen() // Until then the writer has the file open.
		require.NoError(r.t, f.disk.RemoveAll(at.path))
		require.NoError(r.t, f.disk.SyncDir(f.path))
	}
}

func (f *fixture) losePower() {
	f.disk.PowerLoss()
	f.reopen()
}

// served returns the offsets that a replica can read, each of which must have the record that was written.
func (r *mendRun) served(f *fixture) []int64 {
	expected, _ := recordsOf(r.t, r.written)
	texts, offsets := recordsOf(r.t, f.readable())
	for i, offset := range offsets {
		require.Equal(r.t, expected[offset], texts[i], "offset %d", offset)
	}
	return offsets
}

// mendThroughCrashes lets a replica get one call further each time.
func (r *mendRun) mendThroughCrashes(f *fixture) {
	others := slices.DeleteFunc(slices.Clone(r.replicas), func(other *fixture) bool { return other == f })
	before := r.served(f)
	for calls, struck := 0, true; struck; calls++ {
		f.scrub()
		shortage := r.random.IntN(4) == 0
		if shortage {
			f.disk.FailCall(r.random.IntN(4*calls+1), syscall.ENOMEM)
		} else {
			f.disk.CrashAfter(calls)
		}
		_, err := f.tryMend(others...)
		if struck = f.disk.Crashed() || shortage; !struck {
			require.NoError(r.t, err)
		}
		f.disk.FailCall(0, nil)
		if r.random.IntN(2) == 0 {
			f.disk.PowerLoss()
		}
		f.reopen()
		require.NoError(r.t, f.prepareToWrite()) // A swap that a kill interrupted is durable from here on.
		after := r.served(f)
		require.Equal(r.t, r.written[len(r.written)-1].NextOffset(), f.EndOffset())
		if !r.compact {
			require.Subset(r.t, after, before, "a sound record was lost after %d calls", calls)
		}
		before = after
	}
}

func (r *mendRun) run() (mended bool) {
	expected := r.replicas[0].table()
	// In a compacted log two replicas stay sound, since holes on both sides of a purge cannot always be resolved.
	damaged := r.replicas
	if r.compact {
		damaged = damaged[:1]
	}
	for _, f := range damaged {
		r.damage(f)
		if r.random.IntN(3) == 0 {
			r.damage(f)
		}
	}
	var anywhere []int64
	for _, f := range r.replicas {
		if r.random.IntN(2) == 0 {
			f.reopen()
		}
		anywhere = append(anywhere, r.served(f)...)
	}
	for range 2 {
		for _, f := range damaged {
			r.mendThroughCrashes(f)
		}
	}
	mended = true
	for _, f := range r.replicas {
		if f.scrub(); !r.compact {
			require.Subset(r.t, r.served(f), anywhere, "a sound copy exists, and a replica lacks it")
		}
		if len(f.Holes()) > 0 {
			require.False(r.t, r.compact)
			mended = false
			continue
		}
		require.Equal(r.t, expected, f.table())
		last := r.written[len(r.written)-1]
		require.Equal(r.t, last.LeaderEpoch(), f.Epochs().last())
		if _, duplicate, err := f.Stage(slices.Clone(last), f.epoch); !duplicate {
			r.t.Fatalf("the last producer is forgotten: %v", err)
		}
		require.Empty(r.t, f.manifest.leftovers(r.names(f)))
	}
	return mended
}

func (r *mendRun) names(f *fixture) []string {
	names, err := f.disk.List(f.path)
	require.NoError(r.t, err)
	return names
}

func TestReplicasMendEachOtherThroughCrashes(t *testing.T) {
	mended := 0
	for seed := range uint64(mendSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if newMendRun(t, seed).run() {
				mended++
			}
		})
	}
	require.Greater(t, mended, mendSeeds*3/4, "few runs had a sound copy of everything")
}
