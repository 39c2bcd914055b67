package vfs

import (
	"errors"
	"io"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// OS is the real file system.
var OS FS = osFS{}

type osFS struct{}

type osFile struct {
	*os.File
	descriptor int
}

func openFile(path string, flags int) (File, error) { return openWithMode(path, flags, 0o640) }

func (osFS) OpenPrivate(path string) (File, error) {
	return openWithMode(path, os.O_RDWR|os.O_CREATE, 0o600)
}

func openWithMode(path string, flags int, mode os.FileMode) (File, error) {
	file, err := os.OpenFile(path, flags, mode)
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, descriptor: int(file.Fd())}, nil
}

func (osFS) Open(path string) (File, error)         { return openFile(path, os.O_RDONLY) }
func (osFS) OpenWritable(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE) }
func (osFS) Rename(from, to string) error           { return os.Rename(from, to) }
func (osFS) RemoveAll(path string) error            { return os.RemoveAll(path) }
func (osFS) MkdirAll(path string) error             { return os.MkdirAll(path, 0o750) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (osFS) Lock(dir string) (io.Closer, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(pathError("lock", dir, err), file.Close())
	}
	return file, nil
}

func (osFS) Space(dir string) (freeBytes, totalBytes int64, err error) {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return 0, 0, pathError("statfs", dir, err)
	}
	freeBytes, totalBytes = spaceOf(&volume)
	return freeBytes, totalBytes, nil
}

func spaceOf(volume *unix.Statfs_t) (freeBytes, totalBytes int64) {
	unitBytes := blockCountUnit(volume)
	return int64(volume.Bavail * unitBytes), int64(volume.Blocks * unitBytes)
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func pathError(operation, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: operation, Path: path, Err: err}
}

type osMapping []byte

func (osFS) Map(path string) (Mapping, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return osMapping(nil), nil
	}
	pages, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	return osMapping(pages), pathError("mmap", path, err)
}

func (m osMapping) Load(dst []byte, position int64) (loaded bool) {
	if position+int64(len(dst)) > int64(len(m)) {
		return false
	}
	// A page that the disk cannot supply raises SIGBUS, which would end the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { loaded = recover() == nil }()
	copy(dst, m[position:])
	return true
}

func (m osMapping) Close() error {
	if m == nil {
		return nil
	}
	return unix.Munmap(m)
}
