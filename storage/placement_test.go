package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
)

func TestAPlacementOutlastsItsLogAndGoesWithItsTopic(t *testing.T) {
	dir, err := OpenDir(vfs.OS, t.TempDir(), 1)
	require.NoError(t, err)
	defer func() { require.NoError(t, dir.Close()) }()
	id, moved := codec.PartitionID{Topic: codec.TopicID{1}}, codec.Placement{Generation: 9, Replicas: []int32{1, 2}, From: []int32{1}, To: []int32{2}}
	requireStored := func(wanted codec.Placement) {
		t.Helper()
		stored, err := dir.Placement(id)
		require.NoError(t, err)
		require.Equal(t, wanted, stored)
	}
	require.NoError(t, os.MkdirAll(dir.logPath(id), 0o700))
	require.ErrorIs(t, dir.StorePlacement(id, moved), errcode.FeatureLevelTooLow)
	require.NoError(t, dir.RaiseFeatureLevel(feature.Level2))
	require.NoError(t, dir.StorePlacement(id, moved))
	_, err = dir.RemoveLog(id)
	require.NoError(t, err)
	requireStored(moved)

	path, body := filepath.Join(filepath.Dir(dir.logPath(id)), "0.placement"), `{"generation":9,"replicas":[1,2],"from":[1],"to":[2]}`
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "W\x01\x00\x00\x00\x35"+body, string(data[sealKindAt:]))
	require.NoError(t, os.WriteFile(path, data[:len(data)-1], 0o600))
	requireStored(codec.Placement{})
	require.NoError(t, os.WriteFile(path, finishSeal(append(beginSeal(nil, kindPlacement, 2), body...)), 0o600))
	_, err = dir.Placement(id)
	require.ErrorIs(t, err, feature.ErrNewer)

	require.NoError(t, dir.RemoveTopic(id.Topic))
	requireStored(codec.Placement{})
}
