package vfs

import (
	"errors"
	"io"
	"net"
	"strconv"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const (
	maxDirectWrites = 8
	// cachedTailBytes has the end of a log's batches, whose padding can reach into a second block.
	cachedTailBytes = 2 * directAlignment
)

// directWrites bounds the huge pages that writes hold. One that finds none free goes through
// the page cache, so a file that hangs holds up no other.
var directWrites = semaphore.NewWeighted(maxDirectWrites)

// WriteUncachedAt writes whole blocks with O_DIRECT. A partial first block and the last ones go through
// the page cache, so that the next write need not read them from the disk.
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

	end := position
	for _, part := range parts {
		end += int64(len(part))
	}
	directEnd := int64(Aligned(int(end))) - cachedTailBytes
	// Reading from net.Buffers changes the list.
	for rest := append(net.Buffers(nil), parts...); position < end; {
		piece, isDirect := page[:min(hugePageBytes, end-position)], position%directAlignment == 0 && position < directEnd
		if isDirect {
			piece = piece[:min(hugePageBytes, directEnd-position)]
		} else if position < directEnd {
			piece = piece[:directAlignment-position%directAlignment]
		}
		_, _ = io.ReadFull(&rest, piece) // It has that much.
		written := 0
		if isDirect {
			// With EINVAL the disk wants another alignment.
			if written, err = awaitDisk(unix.SYS_PWRITEV, direct, piece, position); err != nil && !errors.Is(err, unix.EINVAL) {
				return pathError("pwritev", f.Name(), err)
			}
		}
		if _, err := f.WriteAt(piece[written:], position+int64(written)); err != nil {
			return err
		}
		position += int64(len(piece))
	}
	return nil
}
