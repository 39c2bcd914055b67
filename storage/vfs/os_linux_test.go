package vfs

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSpaceIsCountedInFragmentsNotInTransferBlocks(t *testing.T) {
	freeBytes, totalBytes := spaceOf(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 100, Bfree: 30, Bavail: 25})
	require.EqualValues(t, 25*4096, freeBytes)
	require.EqualValues(t, 100*4096, totalBytes)
}
