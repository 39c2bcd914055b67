package storage

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

func TestAnUnreadableSectorOfMetadataCostsNoRecord(t *testing.T) {
	for name, spoil := range map[string]func(f *fixture) error{
		"manifest":       func(f *fixture) error { return f.disk.SpoilSector(f.pathOf(manifestName), 0) },
		"synced bound":   func(f *fixture) error { return f.disk.SpoilSector(f.pathOf(boundsName), 0) },
		"start bound":    func(f *fixture) error { return f.disk.SpoilSector(f.pathOf(boundsName), sectorBytes) },
		"recovery point": func(f *fixture) error { return f.disk.SpoilSector(f.pathOf(recoveryPointName), 0) },
		"identity":       func(f *fixture) error { return f.disk.SpoilSector(f.pathOf(identityName), 0) },
		"producers": func(f *fixture) error {
			return errors.Join(f.disk.RemoveAll(f.pathOf(recoveryPointName)), f.disk.SpoilSector(f.pathOf(f.active.snapshotName()), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 8000)
			require.NoError(t, f.putKeyed(0, 20))
			require.NoError(t, f.Trim(1))
			records := f.records()
			require.NoError(t, errors.Join(f.Close(), spoil(f)))
			f.reopen()
			require.Equal(t, records, f.records())
			require.EqualValues(t, 1, f.StartOffset())
			require.NoError(t, f.putKeyed(20, 21))
			_, err := readFile(f.disk, f.pathOf(boundsName))
			require.NoError(t, err, "a write to part of an unreadable page would fail")
		})
	}
}

func TestAnEditLogSurvivesUnreadableSectorsInDifferentBlocks(t *testing.T) {
	f := newLong(t, feature.Level2)
	values := f.fillEpochs(50)
	paths := f.editLogPaths()
	require.NoError(t, errors.Join(f.disk.SpoilSector(paths[0], 0), f.disk.SpoilSector(paths[1], f.manifest.edits.sizeBytes-1)))
	f.reopen()
	require.Equal(t, values, f.records())
}

func TestAManifestThatCannotBeReadAtAllIsLost(t *testing.T) {
	f := newFixture(t, 1<<20)
	values := f.fill(3, 10)
	require.NoError(t, f.disk.SpoilSector(f.pathOf(manifestName), 0))
	f.reopen()
	require.NotNil(t, f.LostManifest())
	_, err := f.Salvage(true)
	require.NoError(t, err)
	f.restart()
	require.Equal(t, values, f.records())
}

func TestOneFailedReadOfMetadataIsNoDamage(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(3, 10)
	want, err := readFile(f.disk, f.pathOf(manifestName))
	require.NoError(t, err)
	for call := range 3 {
		f.disk.FailCall(call, syscall.EIO)
		data, unreadable, err := readSealed(f.disk, f.pathOf(manifestName))
		require.NotNil(t, f.disk.FailedCall())
		require.NoError(t, err)
		require.False(t, unreadable)
		require.Equal(t, want, data)

		f.disk.FailCall(call, syscall.ENOMEM)
		_, _, err = readSealed(f.disk, f.pathOf(manifestName))
		require.ErrorIs(t, err, syscall.ENOMEM)
	}
}

func TestAnUnreadableIdentityIsLeftOut(t *testing.T) {
	f := newFixture(t, 1<<20)
	require.NoError(t, f.disk.SpoilSector(f.pathOf(identityName), 0))
	identities, err := f.dir.Identities()
	require.NoError(t, err)
	require.Empty(t, identities)
}

func TestTheRemovalOfASegmentIsWatched(t *testing.T) {
	f := newFixture(t, 200)
	f.fill(5, 10)
	f.disk.Kill()
	calls := faultfs.Intercept(f.disk)
	require.NoError(t, f.open(calls))
	var stalls []Stall
	calls.Once(faultfs.RemoveCall, segmentSuffix, func() {
		f.dir.Tick()
		stalls = f.dir.Tick()
	})
	require.NoError(t, f.Trim(4))
	require.Len(t, stalls, 1)
	require.True(t, stalls[0].InLog)
}
