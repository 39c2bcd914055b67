package vfs

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUncachedReadsNeedNoAlignment(t *testing.T) {
	path, data := filepath.Join(t.TempDir(), "file"), make([]byte, 2<<20+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	file, err := OS.OpenUncached(path)
	require.NoError(t, err)
	defer file.Close()
	for _, span := range [][2]int{{0, 1}, {4095, 2}, {7, 2 << 20}, {len(data) - 5, 5}, {len(data) - 5, 6}, {len(data) + 9000, 1}} {
		want, got := data[min(span[0], len(data)):min(span[0]+span[1], len(data))], make([]byte, span[1])
		count, err := file.ReadAt(got, int64(span[0]))
		require.Equal(t, want, got[:count], span)
		if count < len(got) {
			require.ErrorIs(t, err, io.EOF)
		} else {
			require.NoError(t, err)
		}
	}
}
