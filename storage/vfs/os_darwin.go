package vfs

import (
	"golang.org/x/sys/unix"
)

// blockCountUnit is f_bsize, which on macOS means what f_frsize does elsewhere.
func blockCountUnit(volume *unix.Statfs_t) uint64 { return uint64(volume.Bsize) }

func (f *osFile) WriteVectorAt(parts [][]byte, position int64) error {
	for _, part := range parts {
		if _, err := f.WriteAt(part, position); err != nil {
			return err
		}
		position += int64(len(part))
	}
	return nil
}

func (f *osFile) WriteUncachedAt(parts [][]byte, position int64) error {
	return f.WriteVectorAt(parts, position)
}

// Allocate reserves nothing, since APFS copies on write: a full disk shows when writing.
func (f *osFile) Allocate(position, sizeBytes int64) error {
	return f.Truncate(position + sizeBytes)
}

func (fs osFS) OpenUncached(path string) (File, error) { return withoutCache(fs.Open(path)) }
func (fs osFS) OpenDirect(path string) (File, error)   { return withoutCache(fs.OpenWritable(path)) }

func withoutCache(file File, err error) (File, error) {
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(file.(*osFile).descriptor), unix.F_NOCACHE, 1) // Failing that, it is cached.
	}
	return file, err
}

func (*osFile) WriteBack(int64, int64)         {}
func (osFS) Evict(string, int64)               {}
func (osFS) Residence(string, int64) Residence { return Unknown }
func (osFS) Prefetch(string, int64, int64)     {}
func adviseHugePages([]byte)                   {}
