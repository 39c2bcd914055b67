package storage

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

// newLong returns a log at a feature level, in which each batch gets a segment.
func newLong(t testing.TB, level feature.Level) *fixture {
	f := newFixture(t, 1)
	require.NoError(t, f.dir.RaiseFeatureLevel(level))
	return f
}

// fillEpochs is fill with an epoch for each batch.
func (f *fixture) fillEpochs(count int) (values []string) {
	for range count {
		f.epoch++
		values = append(values, f.fill(1, 4)...)
	}
	return values
}

func (f *fixture) editLogPaths() []string {
	return slices.Concat(f.files(".a"), f.files(".b"))
}

func TestAnEditLeadsFromAnyListToAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	some := func() (list Epochs) {
		for i := range int32(8) {
			if random.IntN(3) > 0 {
				list = append(list, codec.EpochStart{Epoch: 2*i + random.Int32N(4)/3, Offset: int64(i)})
			}
		}
		return list
	}
	for i := range 2000 {
		from, to := some(), some()
		if i%4 == 0 {
			first := random.IntN(len(from) + 1)
			to = from[first : first+random.IntN(len(from)-first+1)]
		}
		e := epochEdit(from, to)
		require.Equal(t, slices.Equal(from, to), e.isEmpty())
		require.Len(t, e.removed(from), len(from)-len(to)+len(e.added))
		in := fieldsOf(Epochs(e.added).append(e.appendPlace(nil)))
		require.True(t, slices.Equal(to, applyEdit(in, slices.Clone(from), parseEpochs)), "from %v to %v", from, to)
		require.NoError(t, in.finish())
	}
}

func TestOnlyALongLogAtLevel2HasAnEditLog(t *testing.T) {
	f := newLong(t, feature.Level1)
	storedVersion := func() int {
		data, err := readFile(f.disk, f.pathOf(manifestName))
		require.NoError(t, err)
		return unseal(data, kindManifest).version
	}
	values := f.fill(50, 4)
	require.Equal(t, 1, storedVersion())
	require.Empty(t, f.editLogPaths())

	require.NoError(t, f.dir.RaiseFeatureLevel(feature.Level2))
	values = append(values, f.fill(1, 4)...)
	require.Equal(t, manifestWithEditLog, storedVersion())
	f.reopen()
	require.Equal(t, values, f.records())

	require.NoError(t, f.Trim(48))
	f.fill(1, 4)
	require.Equal(t, 1, storedVersion())
	require.Empty(t, f.editLogPaths())
}

func TestAnEditLogStaysInProportionUnderRetention(t *testing.T) {
	f := newLong(t, feature.Level2)
	f.fillEpochs(30)
	for range 300 {
		f.fillEpochs(1)
		require.NoError(t, f.Trim(f.EndOffset()-30))
		require.Len(t, f.editLogPaths(), 2)
		require.Less(t, f.manifest.edits.sizeBytes, int64(16<<10))
	}
	records, epochs, sizeBytes := f.records(), f.Epochs(), f.Bytes()
	f.reopen()
	require.Equal(t, []any{records, epochs, sizeBytes}, []any{f.records(), f.Epochs(), f.Bytes()})
}

// editLogSteps each take a log of so many segments through one kind of commit,
// which leaves so many records.
var editLogSteps = map[string]struct {
	segments, records int
	change            func(f *fixture) error
	reached           func(before, after editLog) bool
}{
	"the first files": {19, 20, addSegment, func(before, after editLog) bool { return before.sizeBytes == 0 && after.sizeBytes > 0 }},
	"an edit":         {21, 22, addSegment, func(before, after editLog) bool { return len(after.latest) > len(before.latest) }},
	"a block":         {31, 32, addSegment, func(before, after editLog) bool { return after.sizeBytes > before.sizeBytes && before.sizeBytes > 0 }},
	"new files": {80, 20, func(f *fixture) error { return f.Truncate(20) }, func(before, after editLog) bool {
		return after.number > before.number && after.sizeBytes > 0
	}},
}

func addSegment(f *fixture) error { return f.tryPut(batchOf("new")) }

func TestACrashInAnyCommitOfAnEditLogLosesNothing(t *testing.T) {
	for name, step := range editLogSteps {
		t.Run(name, func(t *testing.T) {
			for try, crashed := 0, true; crashed; try++ {
				// Each point is tried with several draws of what a power loss keeps.
				const draws = 4
				f := &fixture{t: t, disk: faultfs.New(uint64(try)), id: testIdentity(1)}
				f.reopen()
				require.NoError(t, f.dir.RaiseFeatureLevel(feature.Level2))
				values, before := f.fill(step.segments, 4), f.manifest.edits
				f.disk.CrashAfter(try / draws)
				err := step.change(f)
				// Removing what has left takes many calls, all alike.
				if crashed = f.disk.Crashed() && try/draws < 30; !crashed {
					require.True(t, step.reached(before, f.manifest.edits))
				}
				f.disk.PowerLoss()
				f.reopen()
				require.Nil(t, f.Damage(), "try %d", try)
				records := f.records()
				require.Equal(t, append(values, "new")[:len(records)], records, "try %d", try)
				require.GreaterOrEqual(t, len(records), min(step.segments, step.records), "try %d", try)
				require.True(t, err != nil || len(records) == step.records, "try %d", try)
				require.Len(t, f.editLogPaths(), len(f.manifest.edits.fileNames()), "try %d", try)
			}
		})
	}
}

func TestAShortageInAnyCommitOfAnEditLogPasses(t *testing.T) {
	for name, step := range editLogSteps {
		t.Run(name, func(t *testing.T) {
			for call := range 45 {
				f := newLong(t, feature.Level2)
				f.fill(step.segments, 4)
				f.disk.FailCall(call, syscall.ENOSPC)
				if err := step.change(f); f.disk.FailedCall() == nil {
					require.NoError(t, err)
					require.Greater(t, call, 10)
					return
				}
				if f.Failure() != nil {
					require.NoError(t, f.Reopen(f.id))
				}
				require.NoError(t, step.change(f))
				require.Len(t, f.editLogPaths(), 2)
				records := f.records()
				f.disk.PowerLoss()
				f.reopen()
				require.Equal(t, records, f.records(), "after %v", f.disk.FailedCall())
				require.False(t, f.manifest.edits.flawed)
			}
		})
	}
}

func TestAnEditLogSurvivesWhileEachBlockHasOneSoundCopy(t *testing.T) {
	for name, spoil := range map[string]func(f *fixture, one, other string) error{
		"missing":   func(f *fixture, one, _ string) error { return f.disk.RemoveAll(one) },
		"shortened": func(f *fixture, one, _ string) error { return writeSyncedFrom(f.disk, one, nil, 3000) },
		"zeroed": func(f *fixture, one, _ string) error {
			return writeSynced(f.disk, one, make([]byte, f.manifest.edits.sizeBytes))
		},
		"both, in different blocks": func(f *fixture, one, other string) error {
			require.NoError(t, f.disk.Flip(other, 8))
			return f.disk.Flip(one, f.manifest.edits.sizeBytes-1)
		},
	} {
		for victim := range 2 {
			f := newLong(t, feature.Level2)
			values, epochs := f.fillEpochs(50), f.Epochs()
			paths := f.editLogPaths()
			require.NoError(t, spoil(f, paths[victim], paths[1-victim]))
			f.reopen()
			require.Equal(t, values, f.records(), name)
			require.Equal(t, epochs, f.Epochs(), name)

			f.fill(1, 4)
			contents, paths := contentsOf(t, f.disk), f.editLogPaths()
			require.Len(t, paths, 2)
			require.Equal(t, contents[paths[0]], contents[paths[1]], "the next commit mends it")
		}
	}
}

func TestALostLastBlockIsDamageAndCostsNoSegment(t *testing.T) {
	f := newLong(t, feature.Level2)
	values := f.fillEpochs(50)
	for _, path := range f.editLogPaths() {
		require.NoError(t, f.disk.Flip(path, f.manifest.edits.sizeBytes-1))
	}
	f.reopen()
	require.Equal(t, f.pathOf(manifestName), f.Damage().File)
	_, err := f.Salvage(true)
	require.NoError(t, err)
	f.reopen()
	require.Equal(t, values, f.records())
	require.Len(t, f.editLogPaths(), 2)
}

func TestACrashLeavesNoManifestThatNamesAMissingFile(t *testing.T) {
	leader := newFixture(t, 1)
	leader.put(batchFrom(1, 0, 0, "trimmed"))
	require.NoError(t, leader.Trim(1))
	base, err := leader.Base()
	require.NoError(t, err)
	for seed := range uint64(30) {
		for changes, crashed := 0, true; crashed; changes++ {
			f := &fixture{t: t, disk: faultfs.New(seed), id: testIdentity(1)}
			f.reopen()
			f.put(batchOf("old"))
			f.disk.CrashAfter(changes)
			_ = f.Reset(base)
			crashed = f.disk.Crashed()
			f.disk.PowerLoss()
			f.reopen()
			if f.FirstOffset() == base.Offset {
				// With no earlier segment, nothing else knows the producer.
				f.requireDuplicate(batchFrom(1, 0, 0, "trimmed"), 0)
				require.Contains(t, f.files(segmentSuffix), f.pathOf(f.active.name()))
			}
		}
	}
}

// The sample is never regenerated. Its 300 batches each have an epoch of their own,
// and its edit log has two blocks, with more edits in the manifest.
func TestAManifestOfVersion2Opens(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.CopyFS(path, os.DirFS("testdata/editlog")))
	f := openOnDisk(t, path, testIdentity(3000))
	require.NotEmpty(t, f.manifest.edits.latest)
	require.False(t, f.manifest.edits.flawed)
	require.Len(t, f.Epochs(), 300)
	require.Len(t, f.records(), 300)
}

func FuzzEditLog(f *testing.F) {
	sample := newLong(f, feature.Level2)
	sample.fillEpochs(20)
	data, err := readFile(sample.disk, sample.editLogPaths()[0])
	require.NoError(f, err)
	head, _ := readFile(sample.disk, sample.pathOf(manifestName))
	f.Add(unseal(head, kindManifest).Rest(), unseal(data, kindEdits).Rest())
	f.Fuzz(func(t *testing.T, head, edits []byte) {
		m, err := parseManifest(finishSeal(append(beginSeal(nil, kindManifest, manifestWithEditLog), head...)))
		if err != nil {
			return
		}
		block := finishSeal(append(beginSeal(nil, kindEdits, 1), edits...))
		if m.replayEdits([2][]byte{block[:len(block)/2], block}) != nil {
			return
		}
		require.True(t, m.trimmed(math.MaxInt64).has(&m.active))
		var written, read editLog
		written.record(m)
		require.NoError(t, read.replay(fieldsOf(written.latest)))
		require.True(t, bytes.Equal(appendSegments(nil, m.closed), appendSegments(nil, read.closed)))
	})
}
