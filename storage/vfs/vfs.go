// Package vfs is the seam between storage and the file system, where tests
// inject faults. It is not a public API.
package vfs

import (
	"errors"
	"io"
)

// ErrLocked is returned by Lock while somebody else holds the lock.
var ErrLocked = errors.New("locked")

// FS is what storage needs of a file system. A change to a directory is durable
// only after SyncDir, and a change to a file only after its Sync. Errors match
// fs.ErrNotExist and syscall.ENOSPC where those are the cause.
type FS interface {
	// Open opens a file for reading.
	Open(path string) (File, error)
	// OpenUncached is Open for reads that go to the disk and leave the page cache as it
	// is, where the file system can do that. Its ReadAt is for one goroutine at a time.
	OpenUncached(path string) (File, error)
	// OpenWritable opens a file for reading and writing, and creates it if absent.
	OpenWritable(path string) (File, error)
	// OpenPrivate is OpenWritable that creates a file for its owner's eyes only.
	OpenPrivate(path string) (File, error)
	// OpenDirect is OpenWritable for writes that pass the page cache by, where the file
	// system can do that. Each must be of an AlignedBuffer, at an Aligned position.
	OpenDirect(path string) (File, error)
	// Map maps a file, at its present size, for reading. It holds no descriptor.
	Map(path string) (Mapping, error)
	// Evict asks the page cache to give up what it has of a file below a position, which must be synced.
	Evict(path string, endPosition int64)
	// Residence says whether the page cache has a byte of a file.
	Residence(path string, position int64) Residence
	// Prefetch asks the page cache to begin reading a range of a file.
	Prefetch(path string, position, sizeBytes int64)
	// Rename moves a file or directory within its directory, replacing a file.
	Rename(from, to string) error
	// RemoveAll removes a file or a tree, and succeeds if it is absent.
	RemoveAll(path string) error
	// MkdirAll creates a directory and its parents, and succeeds if it is there.
	MkdirAll(path string) error
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock locks a directory, without changing it, until Close or the process ends.
	Lock(dir string) (io.Closer, error)
	// Space describes the volume that holds dir.
	Space(dir string) (freeBytes, totalBytes int64, err error)
}

// Residence is where a byte of a file is.
type Residence int8

// Some file systems cannot tell Cached from Cold.
const (
	Unknown Residence = iota
	Cached
	Cold
)

// File is an open file. ReadAt is safe beside any other call, Close included.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// WriteVectorAt writes all of the parts, one after the other.
	WriteVectorAt(parts [][]byte, position int64) error
	// WriteUncachedAt is WriteVectorAt for many bytes that nobody will read soon. It passes
	// the page cache by where it can, and so may wait for the disk. It needs a Sync all the same.
	WriteUncachedAt(parts [][]byte, position int64) error
	// Allocate reserves blocks for a range, and grows the file with zeros to cover it.
	Allocate(position, sizeBytes int64) error
	Truncate(sizeBytes int64) error
	// WriteBack starts a range on its way to the disk, and promises nothing. The next Sync reports any failure.
	WriteBack(position, sizeBytes int64)
	// Sync makes the file's bytes and size durable.
	Sync() error
	Size() (int64, error)
}

// Mapping is a file in memory. Its calls must not overlap.
type Mapping interface {
	io.Closer
	// Load copies out the bytes at a position. It reports false if they lie past
	// the end or cannot be read, as when the file has since been shortened.
	Load(dst []byte, position int64) bool
}
