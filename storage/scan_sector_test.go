package storage

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// badTail fails the whole of any read that reaches past soundBytes, as an uncached read does.
type badTail struct {
	vfs.File
	soundBytes int64
	failures   int
}

func (f *badTail) ReadAt(dst []byte, position int64) (int, error) {
	if position+int64(len(dst)) > f.soundBytes {
		f.failures++
		return 0, syscall.EIO
	}
	return len(dst), nil
}

// A failing disk may take seconds over each such read.
func TestASearchDoesNotMeetABadSectorAtEveryByte(t *testing.T) {
	const soundSectors = 20
	file := &badTail{soundBytes: soundSectors * sectorBytes}
	sc := &scanner{file: file, sizeBytes: 2 * file.soundBytes}
	for position := range file.soundBytes - codec.BatchHeaderBytes {
		_, err := sc.bytesAt(position, codec.BatchHeaderBytes)
		require.NoError(t, err)
	}
	require.Positive(t, file.failures)
	require.LessOrEqual(t, file.failures, soundSectors)
}

// countedFile is all zeros.
type countedFile struct {
	vfs.File
	readBytes int64
}

func (f *countedFile) ReadAt(dst []byte, _ int64) (int, error) {
	f.readBytes += int64(len(dst))
	return len(dst), nil
}

func TestAScanReadsEachByteOnce(t *testing.T) {
	for _, batchBytes := range []int{100, scanWindowBytes * 2 / 3, 4 * scanWindowBytes} {
		file := new(countedFile)
		sc := &scanner{file: file, sizeBytes: 100 * int64(batchBytes)}
		for position := int64(0); position < sc.sizeBytes; position += int64(batchBytes) {
			for _, count := range []int{codec.BatchHeaderBytes, batchBytes} {
				_, err := sc.bytesAt(position, count)
				require.NoError(t, err)
			}
		}
		require.Equal(t, sc.sizeBytes, file.readBytes, "batches of %d bytes", batchBytes)
	}
}
