package vfs

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A read of longReadBytes is worth a huge page, into which a disk delivers over twice as fast.
const longReadBytes = 64 << 10

var hugePages = sync.Pool{New: func() any { return (*[hugePageBytes]byte)(AlignedBuffer(hugePageBytes)) }}

// directFile reads with O_DIRECT, through a buffer that is aligned for it.
type directFile struct {
	File
	path       string
	descriptor int
	buffer     []byte
}

func (fs osFS) OpenUncached(path string) (File, error) {
	file, err := openFile(path, os.O_RDONLY|unix.O_DIRECT)
	if errors.Is(err, unix.EINVAL) {
		return fs.Open(path) // This file system has no direct reads.
	}
	if err != nil {
		return nil, err
	}
	return &directFile{File: file, path: path, descriptor: file.(*osFile).descriptor}, nil
}

func (fs osFS) OpenDirect(path string) (File, error) {
	file, err := openFile(path, os.O_RDWR|os.O_CREATE|unix.O_DIRECT)
	if errors.Is(err, unix.EINVAL) {
		return fs.OpenWritable(path) // This file system has no direct writes.
	}
	if err != nil {
		return nil, err
	}
	return directWriter{file.(*osFile)}, nil
}

// directWriter is the journal's file. Its one sync at a time is short, so that measured faster without awaitDisk.
type directWriter struct{ *osFile }

func (f directWriter) Sync() error {
	for {
		if err := unix.Fdatasync(f.descriptor); !errors.Is(err, unix.EINTR) {
			return pathError("fdatasync", f.Name(), err)
		}
	}
}

// adviseHugePages drops the small pages that the heap may have had there. The buffer is all zeros.
func adviseHugePages(buffer []byte) {
	if unix.Madvise(buffer, unix.MADV_HUGEPAGE) == nil {
		_ = unix.Madvise(buffer, unix.MADV_DONTNEED) // Failing that, it is only slower.
	}
}

func (f *directFile) ReadAt(dst []byte, position int64) (read int, err error) {
	buffer := f.buffer
	if neededBytes := Aligned(int(position%directAlignment) + len(dst)); neededBytes >= longReadBytes {
		page := hugePages.Get().(*[hugePageBytes]byte)
		defer hugePages.Put(page)
		buffer = page[:]
	} else if len(buffer) < neededBytes {
		buffer = AlignedBuffer(neededBytes)
		f.buffer = buffer
	}
	for read < len(dst) {
		at := position + int64(read)
		skipBytes := int(at % directAlignment)
		blocks := buffer[:min(Aligned(skipBytes+len(dst)-read), len(buffer))]
		count, err := awaitDisk(unix.SYS_PREADV, f.descriptor, blocks, at-int64(skipBytes))
		switch {
		case errors.Is(err, unix.EINVAL):
			// The disk wants another alignment, which says nothing against the data.
			if _, err := unix.FcntlInt(uintptr(f.descriptor), unix.F_SETFL, 0); err != nil {
				return read, pathError("fcntl", f.path, err)
			}
			return f.File.ReadAt(dst, position)
		case err != nil:
			return read, pathError("read", f.path, err)
		case count <= skipBytes:
			return read, io.EOF
		default:
			read += copy(dst[read:], blocks[skipBytes:count])
		}
	}
	return read, nil
}
