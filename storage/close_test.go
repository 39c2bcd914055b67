package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// Its directory may belong to another Log by then.
func TestAClosedLogChangesNothing(t *testing.T) {
	f := newFixture(t, 250)
	f.fill(9, 30)
	require.NoError(t, f.Close())
	f.requireUnchangeable()
}

func TestAFailedLogChangesNothing(t *testing.T) {
	f := newFixture(t, 250)
	f.fill(9, 30)
	f.disk.FailNextSync()
	require.Error(t, f.Trim(1))
	f.requireUnchangeable()
}

func (f *fixture) requireUnchangeable() {
	f.t.Helper()
	files, writes := f.disk.Files(f.path), f.disk.Counts().Writes
	require.Error(f.t, f.tryPut(batchOf("more")))
	require.Error(f.t, f.Trim(5))
	require.Error(f.t, f.Truncate(5))
	require.Error(f.t, f.Reset(Base{Epoch: codec.NoEpoch}))
	require.Equal(f.t, files, f.disk.Files(f.path))
	require.Equal(f.t, writes, f.disk.Counts().Writes)
}

// Without the synced position, damage at the end would pass for a torn write, and be cut in silence.
func TestCloseMakesTheSyncedPositionDurable(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(3, 30)
	require.NoError(t, f.Close())
	bounds, err := readFile(f.disk, f.pathOf(boundsName))
	require.NoError(t, err)
	require.True(t, f.disk.HoldsDurably(f.path, bounds[:syncedBoundBytes]))
}
