package vfs

import (
	"errors"
	"io"
	"net"
	"strconv"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const maxDirectWrites = 8

// directWrites bounds the huge pages that writes hold. One that finds none free goes through
// the page cache, so a file that hangs holds up no other.
var directWrites = semaphore.NewWeighted(maxDirectWrites)

// WriteUncachedAt writes whole blocks with O_DIRECT. The partial ones at its ends go through the page
// cache, where the next write finds them. No block is written in both ways.
func (f *osFile) WriteUncachedAt(parts [][]byte, position int64) error {
	if !directWrites.TryAcquire(1) {
		return f.WriteVectorAt(parts, position)
	}
	defer directWrites.Release(1)
	// The flag is that of a descriptor, and readers share f's.
	direct, err := unix.Open("/proc/self/fd/"+strconv.Itoa(f.descriptor), unix.O_WRONLY|unix.O_DIRECT|unix.O_CLOEXEC, 0)
	if err != nil {
		return f.WriteVectorAt(parts, position) // This file system has no direct writes, or descriptors are short.
	}
	defer unix.Close(direct)
	page := hugePages.Get().(*[hugePageBytes]byte)
	defer hugePages.Put(page)

	// Reading from net.Buffers changes the list.
	for rest := append(net.Buffers(nil), parts...); len(rest) > 0; {
		pieceBytes := hugePageBytes
		if misalignedBytes := int(position % directAlignment); misalignedBytes > 0 {
			pieceBytes = directAlignment - misalignedBytes
		}
		count, _ := io.ReadFull(&rest, page[:pieceBytes]) // The only error is the end.
		if err := f.writePiece(direct, page[:count], position); err != nil {
			return err
		}
		position += int64(count)
	}
	return nil
}

// writePiece leaves to the page cache whatever the direct descriptor does not take.
func (f *osFile) writePiece(direct int, piece []byte, position int64) (err error) {
	written := 0
	if blocks := piece[:len(piece)&^(directAlignment-1)]; len(blocks) > 0 {
		// With EINVAL the disk wants another alignment.
		if written, err = awaitDisk(unix.SYS_PWRITEV, direct, blocks, position); err != nil && !errors.Is(err, unix.EINVAL) {
			return pathError("pwritev", f.Name(), err)
		}
	}
	_, err = f.WriteAt(piece[written:], position+int64(written))
	return err
}
