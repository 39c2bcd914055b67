package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
)

func TestThePolicyIsPrivateAndTellsDamageFromANewerFormat(t *testing.T) {
	dir, err := OpenDir(vfs.OS, t.TempDir(), 1)
	require.NoError(t, err)
	defer func() { require.NoError(t, dir.Close()) }()
	body, err := dir.ReadPolicy()
	require.NoError(t, err)
	require.Nil(t, body)

	path := filepath.Join(dir.Path(), policyName)
	for _, written := range []string{"the longer one", "short"} {
		require.NoError(t, dir.WritePolicy([]byte(written)))
		body, err = dir.ReadPolicy()
		require.NoError(t, err)
		require.Equal(t, written, string(body))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm())
	}

	require.NoError(t, writeCached(vfs.OS, path, []byte("S"), sealBytes))
	_, err = dir.ReadPolicy()
	require.ErrorIs(t, err, errMalformed)
	require.NoError(t, writeCached(vfs.OS, path, finishSeal(beginSeal(nil, kindPolicy, 2)), 0))
	_, err = dir.ReadPolicy()
	require.ErrorIs(t, err, feature.ErrNewer)
}
