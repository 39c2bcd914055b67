package storage

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

func contentsOf(t *testing.T, disk *faultfs.FS) map[string]string {
	contents := map[string]string{}
	for _, path := range disk.Files(dataPath) {
		data, err := readFile(disk, path)
		require.NoError(t, err)
		contents[path] = string(data)
	}
	return contents
}

func TestANewerFileIsReportedAsNewerAndLeftAlone(t *testing.T) {
	places := map[kind]struct {
		suffix   string
		position int64
	}{
		kindIdentity: {identityName, 0}, kindManifest: {manifestName, 0}, kindRecoveryPoint: {recoveryPointName, 0},
		kindProducers: {snapshotSuffix, 0}, kindSynced: {boundsName, 0}, kindStart: {boundsName, 2 * sectorBytes},
		kindEdits: {".a", 0},
	}
	require.Len(t, places, len(sealFormats)-len(journalKinds)-3, "no log opens a ledger, a placement or the policy at its start, so those have their own tests")
	for k, place := range places {
		t.Run(string(k), func(t *testing.T) {
			f, _ := fuzzLog(t)
			if k == kindEdits {
				f = newLong(t, feature.Level2)
				f.fill(30, 4)
				require.NoError(t, f.Close())
			}
			if k == kindProducers {
				require.NoError(t, f.disk.RemoveAll(f.pathOf(recoveryPointName)))
			}
			newer := finishSeal(append(beginSeal(nil, k, sealFormats[k].Newest()+1), "another layout"...))
			require.NotEmpty(t, f.files(place.suffix))
			for _, path := range f.files(place.suffix) {
				require.NoError(t, writeCached(f.disk, path, newer, place.position))
			}
			before := contentsOf(t, f.disk)
			f.disk.Kill()
			_, err := Verify(f.disk, dataPath)
			require.ErrorIs(t, err, feature.ErrNewer)
			require.ErrorIs(t, f.open(f.disk), feature.ErrNewer)
			require.Equal(t, before, contentsOf(t, f.disk))
		})
	}
}

func TestANewerLedgerIsReportedAsNewerAndLeftAlone(t *testing.T) {
	f := newFixture(t, 1)
	f.putIn(1, inTransaction(1, 0, 0, "v"), markerOf(1, 0, 1, true))
	newer := finishSeal(append(beginSeal(nil, kindLedger, sealFormats[kindLedger].Newest()+1), "another layout"...))
	require.NoError(t, writeCached(f.disk, f.files(ledgerSuffix)[0], newer, 0))
	before := contentsOf(t, f.disk)
	_, err := f.outcomes()
	require.ErrorContains(t, err, feature.ErrNewer.Error())
	require.Equal(t, before, contentsOf(t, f.disk))
}

func TestADamagedVersionIsNotTakenForANewerOne(t *testing.T) {
	f, batches := fuzzLog(t)
	for _, name := range []string{identityName, manifestName, recoveryPointName, boundsName} {
		require.NoError(t, writeCached(f.disk, f.pathOf(name), []byte{200}, 5))
	}
	f.reopen()
	require.Equal(t, batches, f.batches())
}

func TestANewerIndexIsNotRebuilt(t *testing.T) {
	f := newFixture(t, 3*indexIntervalBytes)
	f.fill(8, indexIntervalBytes/2)
	s := f.manifest.first()
	entry := (&indexReader{log: f.Log, segment: s}).entry(0)
	require.NoError(t, f.Close())
	newer := appendFields(nil, entry.offset, entry.position, entry.earlierMaxMillis, entry.checksum(s, 0, int64(indexFormat.Newest()+1)))
	require.NoError(t, writeCached(f.disk, f.pathOf(s.indexName()), newer, 0))
	f.reopen()
	before := contentsOf(t, f.disk)

	_, err := readBatches(f.Log, 0, 200)
	require.ErrorIs(t, err, feature.ErrNewer)
	_, _, err = f.OffsetForTime(0, math.MaxInt64)
	require.ErrorIs(t, err, feature.ErrNewer)
	require.Nil(t, f.Damage())
	require.Equal(t, before, contentsOf(t, f.disk))
}

func TestTheFeatureLevelIsDurableBeforeItIsInForce(t *testing.T) {
	for changes, crashed := 0, true; crashed; changes++ {
		disk := faultfs.New(1)
		dir, err := OpenDir(disk, dataPath, 1)
		require.NoError(t, err)
		require.Equal(t, feature.Level1, dir.FeatureLevel())
		disk.CrashAfter(changes)
		err = dir.RaiseFeatureLevel(feature.Level2)
		crashed = disk.Crashed()
		require.Equal(t, crashed, err != nil)
		require.Equal(t, crashed, dir.FeatureLevel() == feature.Level1)
		disk.PowerLoss()

		again, err := OpenDir(disk, dataPath, 1)
		require.NoError(t, err)
		require.GreaterOrEqual(t, again.FeatureLevel(), dir.FeatureLevel())
	}
}

func TestTheLabelChangesOnlyWithTheLevel(t *testing.T) {
	disk, path := faultfs.New(1), filepath.Join(dataPath, labelName)
	dir, err := OpenDir(disk, dataPath, 1)
	require.NoError(t, err)
	require.NoError(t, dir.SetClusterID("c"))
	require.NoError(t, dir.RaiseFeatureLevel(feature.Level1))
	require.JSONEq(t, `{"version":1,"broker_id":1,"cluster_id":"c"}`, contentsOf(t, disk)[path])
	require.NoError(t, dir.RaiseFeatureLevel(feature.Level2))
	require.NoError(t, dir.RaiseFeatureLevel(feature.Level1))
	require.JSONEq(t, `{"version":2,"broker_id":1,"cluster_id":"c","feature_level":2}`, contentsOf(t, disk)[path])
	require.NoError(t, dir.Close())

	for _, newer := range []string{`{"version":100,"broker_id":"one"}`, `{"version":2,"broker_id":1,"feature_level":100}`} {
		require.NoError(t, writeSynced(disk, path, []byte(newer)))
		_, err = OpenDir(disk, dataPath, 1)
		require.ErrorIs(t, err, feature.ErrNewer)
		require.Equal(t, newer, contentsOf(t, disk)[path])
	}
}

func FuzzLabel(f *testing.F) {
	f.Add([]byte(`{"version":2,"broker_id":1,"cluster_id":"c","feature_level":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if stored, err := parseLabel(data); err == nil {
			require.LessOrEqual(t, stored.FeatureLevel, feature.Highest)
		}
	})
}
