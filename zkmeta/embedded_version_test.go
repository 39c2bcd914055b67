package zkmeta

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/echolog/echolog/internal/feature"
)

func TestANewerMetadataFileIsReportedAsNewerAndLeftAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "metadata.db")
	db, err := bbolt.Open(file, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket([]byte("nodes-v50"))
		return err
	}))
	require.NoError(t, db.Close())
	before, err := os.ReadFile(file)
	require.NoError(t, err)

	_, err = OpenEmbedded(file)
	require.ErrorIs(t, err, feature.ErrNewer)
	after, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, before, after)
}
