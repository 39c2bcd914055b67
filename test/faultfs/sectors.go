package faultfs

import (
	"fmt"
	"io/fs"
	"syscall"

	"github.com/echolog/echolog/storage/vfs"
)

// SpoilSector makes reads of the sector that holds a byte fail with EIO, for as
// long as that file has it or until HealSectors.
func (f *FS) SpoilSector(name string, position int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := f.find(name)
	if found == nil || position >= int64(len(found.data)) {
		return fmt.Errorf("%s has no byte %d", name, position)
	}
	found.badSectors = append(found.badSectors, position-position%sectorBytes)
	return nil
}

// HealSectors makes every sector readable again.
func (f *FS) HealSectors() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.root.walk("", func(_ string, n *node) { n.badSectors = nil })
}

// HealSectorsOf makes those of one file readable again.
func (f *FS) HealSectorsOf(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if found := f.find(name); found != nil {
		found.badSectors = nil
	}
}

// readable returns how many of count bytes come before the first bad sector, and its error.
func (f *file) readable(position int64, count int) (int, error) {
	var err error
	for _, start := range f.node.badSectors {
		if count > 0 && position < start+sectorBytes && start < position+int64(count) {
			count, err = int(max(0, start-position)), &fs.PathError{Op: "read", Path: f.name, Err: syscall.EIO}
		}
	}
	return count, err
}

// OpenDirect implements vfs.FS. Its writes are at risk until a sync, as in a disk's own cache.
func (f *FS) OpenDirect(name string) (vfs.File, error) { return f.OpenWritable(name) }

// OpenPrivate implements vfs.FS. These files have no modes.
func (f *FS) OpenPrivate(name string) (vfs.File, error) { return f.OpenWritable(name) }

// OpenUncached implements vfs.FS. What a process sees is all that this file system can show.
func (f *FS) OpenUncached(name string) (vfs.File, error) { return f.Open(name) }

// Evict implements vfs.FS. There is no cache to give up.
func (*FS) Evict(string, int64) {}

// Prefetch implements vfs.FS.
func (*FS) Prefetch(string, int64, int64) {}

// Residence implements vfs.FS.
func (*FS) Residence(string, int64) vfs.Residence { return vfs.Unknown }
