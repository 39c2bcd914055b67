package vfs

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSpaceIsCountedInFragmentsNotInTransferBlocks(t *testing.T) {
	freeBytes, totalBytes := spaceOf(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 100, Bfree: 30, Bavail: 25})
	require.EqualValues(t, 25*4096, freeBytes)
	require.EqualValues(t, 100*4096, totalBytes)
}

func TestAFailedSyncIsReported(t *testing.T) {
	// A device that cannot be synced stands in for a disk that fails.
	file, err := OS.Open(os.DevNull)
	require.NoError(t, err)
	defer file.Close()
	require.ErrorIs(t, file.Sync(), unix.EINVAL)
	require.ErrorIs(t, directWriter{file.(*osFile)}.Sync(), unix.EINVAL)
}
