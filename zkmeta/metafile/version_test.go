package metafile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
)

func TestANewerFileIsToldFromADamagedBucketName(t *testing.T) {
	nodes := map[string][]byte{"/a": []byte("node")}
	sealedWith := func(seal []byte) error {
		_, _, err := contents{transaction: 5, buckets: map[string]map[string][]byte{"nodes-v3": nodes, sealBucket: {sealKey: seal}}}.nodes()
		return err
	}
	require.ErrorIs(t, sealedWith([]byte("another layout")), feature.ErrNewer)
	require.ErrorIs(t, sealedWith(encodeSeal(5, 12345)), feature.ErrNewer)

	flipped := sealedWith(encodeSeal(5, checksum("/a", nodes["/a"])))
	require.Error(t, flipped)
	require.NotErrorIs(t, flipped, feature.ErrNewer)
}
