package vfs

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const maxDirectBytes = 1 << 20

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
	for read < len(dst) {
		at := position + int64(read)
		skipBytes := int(at % directAlignment)
		blocks := f.aligned(min(skipBytes+len(dst)-read, maxDirectBytes))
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

// aligned returns whole blocks with room for sizeBytes.
func (f *directFile) aligned(sizeBytes int) []byte {
	sizeBytes = Aligned(sizeBytes)
	if len(f.buffer) < sizeBytes {
		f.buffer = AlignedBuffer(sizeBytes)
	}
	return f.buffer[:sizeBytes]
}
