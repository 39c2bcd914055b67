package vfs

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestUncachedWritesAtAnyAlignmentMixWithOthers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	file, err := OS.OpenWritable(path)
	require.NoError(t, err)
	defer file.Close()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var want []byte
	for turn := range 60 {
		var parts [][]byte
		for range 1 + random.IntN(3) {
			sizes := []int{0, 1, random.IntN(3 * directAlignment), directAlignment, Aligned(len(want)) - len(want), random.IntN(1 << 20), hugePageBytes}
			part := make([]byte, sizes[random.IntN(len(sizes))])
			_, _ = source.Read(part)
			parts = append(parts, part)
		}
		// A log writes over the padding of its last write, which a reader may have cached.
		position, given := max(0, len(want)-random.IntN(2)*random.IntN(3*directAlignment)), slices.Clone(parts)
		write := file.WriteUncachedAt
		if turn%4 == 3 {
			write = file.WriteVectorAt
		}
		require.NoError(t, write(parts, int64(position)))
		require.True(t, slices.EqualFunc(given, parts, bytes.Equal), "the parts were changed")
		data := bytes.Join(parts, nil)
		want = slices.Replace(want, position, min(len(want), position+len(data)), data...)
		requireBytes(t, file, want, max(0, position-directAlignment))
	}
	require.NoError(t, file.Sync())
	onDisk, err := OS.OpenUncached(path)
	require.NoError(t, err)
	defer onDisk.Close()
	requireBytes(t, onDisk, want, 0)
}

func requireBytes(t *testing.T, file File, want []byte, position int) {
	sizeBytes, err := file.Size()
	require.NoError(t, err)
	require.EqualValues(t, len(want), sizeBytes)
	got := make([]byte, len(want)-position)
	_, err = file.ReadAt(got, int64(position))
	require.NoError(t, err)
	require.True(t, bytes.Equal(want[position:], got))
}

func TestAnUncachedWriteDoesNotWaitForThoseOfOtherFiles(t *testing.T) {
	file, err := OS.OpenWritable(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer file.Close()
	require.True(t, directWrites.TryAcquire(maxDirectWrites))
	defer directWrites.Release(maxDirectWrites)
	data := bytes.Repeat([]byte{7}, 2*directAlignment)
	require.NoError(t, file.WriteUncachedAt([][]byte{data}, 0))
	requireBytes(t, file, data, 0)
}

func TestAnUncachedWriteLeavesItsEndCachedForTheNext(t *testing.T) {
	file, err := OS.OpenWritable(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer file.Close()
	const sizeBytes = 1 << 20
	require.NoError(t, file.WriteUncachedAt([][]byte{make([]byte, sizeBytes)}, 0))
	_, err = unix.Preadv2(file.(*osFile).descriptor, [][]byte{{0}}, sizeBytes-directAlignment-1, unix.RWF_NOWAIT)
	require.NotErrorIs(t, err, unix.EAGAIN)
}
