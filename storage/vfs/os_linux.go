package vfs

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// blockCountUnit is f_frsize. f_bsize is the best size for a transfer, which on
// network and FUSE volumes can be hundreds of times as large.
func blockCountUnit(volume *unix.Statfs_t) uint64 { return uint64(volume.Frsize) }

// maxVectorParts is IOV_MAX.
const maxVectorParts = 1024

// vectors exists because unix.Pwritev allocates for more than eight parts.
var vectors = sync.Pool{New: func() any { return new([maxVectorParts]unix.Iovec) }}

func (f *osFile) WriteVectorAt(parts [][]byte, position int64) error {
	vector := vectors.Get().(*[maxVectorParts]unix.Iovec)
	defer vectors.Put(vector)
	for len(parts) > 0 {
		count := min(len(parts), maxVectorParts)
		for i, part := range parts[:count] {
			vector[i].Base = unsafe.SliceData(part)
			vector[i].SetLen(len(part))
		}
		result, _, errno := unix.Syscall6(unix.SYS_PWRITEV, uintptr(f.descriptor),
			uintptr(unsafe.Pointer(vector)), uintptr(count), uintptr(position), uintptr(position>>32), 0)
		clear(vector[:count])
		if errno == unix.EINTR {
			continue
		}
		if errno != 0 {
			return pathError("pwritev", f.Name(), errno)
		}
		for writtenBytes := int(result); count > 0; count-- {
			part := parts[0]
			parts = parts[1:]
			if writtenBytes < len(part) {
				// A short write: finish this part, and start over with the rest.
				if _, err := f.WriteAt(part[writtenBytes:], position+int64(writtenBytes)); err != nil {
					return err
				}
				position += int64(len(part))
				break
			}
			writtenBytes -= len(part)
			position += int64(len(part))
		}
	}
	return nil
}

func (f *osFile) Allocate(position, sizeBytes int64) error {
	for {
		err := unix.Fallocate(f.descriptor, 0, position, sizeBytes)
		switch {
		case errors.Is(err, unix.EOPNOTSUPP):
			return f.Truncate(position + sizeBytes)
		case !errors.Is(err, unix.EINTR):
			return pathError("fallocate", f.Name(), err)
		}
	}
}

// WriteBack does not wait, which also keeps the kernel from counting a failure as reported.
func (f *osFile) WriteBack(position, sizeBytes int64) {
	_ = unix.SyncFileRange(f.descriptor, position, sizeBytes, unix.SYNC_FILE_RANGE_WRITE)
}

func (osFS) Evict(path string, endPosition int64) {
	// To the kernel, a length of 0 is the whole file.
	withDescriptor(path, func(descriptor int) { _ = unix.Fadvise(descriptor, 0, max(1, endPosition), unix.FADV_DONTNEED) })
}

func (osFS) Residence(path string, position int64) (residence Residence) {
	withDescriptor(path, func(descriptor int) {
		switch _, err := unix.Preadv2(descriptor, [][]byte{{0}}, position, unix.RWF_NOWAIT); {
		case err == nil:
			residence = Cached
		case errors.Is(err, unix.EAGAIN):
			residence = Cold
		}
	})
	return residence
}

func (osFS) Prefetch(path string, position, sizeBytes int64) {
	// The kernel cuts each piece of such advice down to the disk's largest request.
	const stepBytes = 1 << 20
	withDescriptor(path, func(descriptor int) {
		for end := position + sizeBytes; position < end; position += stepBytes {
			_ = unix.Fadvise(descriptor, position, stepBytes, unix.FADV_WILLNEED)
		}
	})
}

func withDescriptor(path string, advise func(descriptor int)) {
	if descriptor, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		advise(descriptor)
		_ = unix.Close(descriptor)
	}
}

func (f *osFile) Sync() error {
	_, err := awaitDisk(unix.SYS_FDATASYNC, f.descriptor, nil, 0)
	return pathError("fdatasync", f.Name(), err)
}
