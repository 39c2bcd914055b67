package storage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/storage/vfs"
)

func TestADirectoryIsRefusedWithItsCause(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	dir, err := OpenDir(vfs.OS, path, 1)
	require.NoError(t, err)
	require.NoError(t, dir.SetClusterID("ours"))
	require.ErrorContains(t, dir.SetClusterID("theirs"), `belongs to cluster "ours"`)

	labelPath := filepath.Join(path, labelName)
	refused := func(brokerID int32, cause string) {
		before, _ := os.ReadFile(labelPath)
		_, err := OpenDir(vfs.OS, path, brokerID)
		require.ErrorContains(t, err, cause)
		after, _ := os.ReadFile(labelPath)
		require.Equal(t, before, after)
	}
	refused(1, "in use by another process")
	require.NoError(t, dir.Close())
	refused(2, "belongs to broker 1")
	require.NoError(t, os.WriteFile(labelPath, []byte(`{"version":9,"broker_id":"one"}`), 0o600))
	refused(1, "format version 9")
	require.NoError(t, errors.Join(os.Remove(labelPath), os.Mkdir(filepath.Join(path, topicsName, "some"), 0o700)))
	refused(1, "has topics but no")
}

func TestATopicIsRemovedWholeOrNotAtAll(t *testing.T) {
	for changes, crashed := 0, true; crashed; changes++ {
		f := newFixture(t, 200)
		values := f.fill(5, 10)
		require.NoError(t, f.Close())
		f.disk.SetCapacity(0)
		f.disk.CrashAfter(changes)
		err := f.dir.RemoveTopic(f.id.Partition.Topic)
		crashed = f.disk.Crashed()
		require.Equal(t, crashed, err != nil)
		require.True(t, crashed || changes > 0, "the crash never struck")
		f.disk.PowerLoss()

		dir, err := OpenDir(f.disk, dataPath, 1)
		require.NoError(t, err)
		identities, err := dir.Identities()
		require.NoError(t, err)
		if len(identities) == 0 {
			require.Len(t, f.disk.Files(dataPath), 1)
			require.NoError(t, dir.RemoveTopic(f.id.Partition.Topic))
			continue
		}
		require.True(t, crashed)
		require.Equal(t, []Identity{f.id}, identities)
		f.reopen()
		require.Equal(t, values, f.records())
	}
}
