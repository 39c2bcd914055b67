// Package faultfs is a file system in memory that fails as disks do. The same
// seed and the same calls give the same outcome. It is not a public API.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/echolog/echolog/storage/vfs"
)

// ErrCrashed is what every call returns once CrashAfter has struck, and what
// files that were open before Kill or PowerLoss return for ever.
var ErrCrashed = errors.New("the process has crashed")

const defaultCapacityBytes = 1 << 40

// FS implements vfs.FS. It is safe for concurrent use.
type FS struct {
	mu     sync.Mutex
	random *rand.Rand
	root   *node
	// process counts restarts; a file opened by an earlier process is dead.
	process int
	locked  map[*node]bool
	// changesLeft counts down to a crash, and is negative if none is planned.
	changesLeft              int
	crashed                  bool
	failNextSync             bool
	usedBytes, capacityBytes int64
	counts                   Counts
	planned                  plannedFailure
}

// Counts says how much work the file system was given.
type Counts struct {
	Opens, Reads, Writes, Syncs int
	ReadBytes, WrittenBytes     int64
	// OpenFiles is how many files are open now.
	OpenFiles int
}

// New returns an empty file system.
func New(seed uint64) *FS {
	return &FS{
		random:        rand.New(rand.NewPCG(seed, 0)),
		root:          newDirectory(),
		locked:        map[*node]bool{},
		changesLeft:   -1,
		capacityBytes: defaultCapacityBytes,
	}
}

// find returns the node at a path, or nil.
func (f *FS) find(name string) *node {
	at := f.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if at != nil && part != "" && part != "." {
			at = at.entries[part]
		}
	}
	return at
}

func (f *FS) existing(name string) (*node, error) {
	if f.crashed {
		return nil, ErrCrashed
	}
	if found := f.find(name); found != nil {
		return found, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// change admits one call that changes the disk.
func (f *FS) change() error {
	if f.changesLeft == 0 {
		f.crashed = true
	}
	if f.crashed {
		return ErrCrashed
	}
	f.changesLeft--
	return nil
}

// parentToChange admits a change to the directory that holds name.
func (f *FS) parentToChange(name string) (*node, error) {
	if err := f.change(); err != nil {
		return nil, err
	}
	return f.existing(path.Dir(name))
}

func (f *FS) open(name string) (*file, error) {
	found, err := f.existing(name)
	if err != nil {
		return nil, err
	}
	f.counts.Opens++
	return &file{fs: f, node: found, name: name, process: f.process}, nil
}

// Open implements vfs.FS.
func (f *FS) Open(name string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("open", name); err != nil {
		return nil, err
	}
	opened, err := f.open(name)
	if err != nil {
		return nil, err
	}
	f.counts.OpenFiles++
	return opened, nil
}

// OpenWritable implements vfs.FS.
func (f *FS) OpenWritable(name string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("open", name); err != nil {
		return nil, err
	}
	if f.find(name) == nil {
		parent, err := f.parentToChange(name)
		if err != nil {
			return nil, err
		}
		parent.relink(link{add: path.Base(name), node: &node{}})
	}
	opened, err := f.open(name)
	if err != nil {
		return nil, err
	}
	opened.writable = true
	f.counts.OpenFiles++
	return opened, nil
}

// Map implements vfs.FS.
func (f *FS) Map(name string) (vfs.Mapping, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("mmap", name); err != nil {
		return nil, err
	}
	opened, err := f.open(name)
	if err != nil {
		return nil, err
	}
	return &mapping{file: opened, sizeBytes: int64(len(opened.node.data))}, nil
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("rename", from); err != nil {
		return err
	}
	parent, err := f.parentToChange(from)
	if err != nil {
		return err
	}
	moved, err := f.existing(from)
	if err != nil {
		return err
	}
	if path.Dir(from) != path.Dir(to) {
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.EXDEV}
	}
	f.release(f.find(to))
	parent.relink(link{remove: path.Base(from), add: path.Base(to), node: moved})
	return nil
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("remove", name); err != nil {
		return err
	}
	if err := f.change(); err != nil {
		return err
	}
	if removed := f.find(name); removed != nil {
		f.release(removed)
		f.find(path.Dir(name)).relink(link{remove: path.Base(name)})
	}
	return nil
}

// release gives back the space of a tree that loses its name.
func (f *FS) release(removed *node) {
	if removed == nil {
		return
	}
	removed.walk("", func(_ string, n *node) {
		f.usedBytes -= int64(len(n.data))
		n.unlinked = true
	})
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("mkdir", name); err != nil {
		return err
	}
	if err := f.change(); err != nil {
		return err
	}
	at := f.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if part == "" || part == "." {
			continue
		}
		if at.entries[part] == nil {
			at.relink(link{add: part, node: newDirectory()})
		}
		at = at.entries[part]
	}
	return nil
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("list", dir); err != nil {
		return nil, err
	}
	found, err := f.existing(dir)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(found.entries)), nil
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	found, err := f.existing(dir)
	if err != nil {
		return err
	}
	return f.sync(found, dir)
}

func (f *FS) sync(n *node, name string) error {
	if err := f.change(); err != nil {
		return err
	}
	f.counts.Syncs++
	err := f.planned.strike("sync", name)
	if f.failNextSync {
		f.failNextSync, err = false, &fs.PathError{Op: "sync", Path: name, Err: syscall.EIO}
	}
	if err != nil {
		// As on Linux, the pages stay readable but count as clean: no later sync writes them.
		n.edits = slices.DeleteFunc(n.edits, func(e edit) bool { return e.data != nil })
		return err
	}
	n.lastSync = f.counts.Syncs
	n.persist()
	return nil
}

type lock struct {
	fs     *FS
	node   *node
	locked map[*node]bool
}

func (l lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.locked, l.node)
	return nil
}

// Lock implements vfs.FS.
func (f *FS) Lock(dir string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	found, err := f.existing(dir)
	if err != nil {
		return nil, err
	}
	if f.locked[found] {
		return nil, vfs.ErrLocked
	}
	f.locked[found] = true
	return lock{fs: f, node: found, locked: f.locked}, nil
}

// Space implements vfs.FS.
func (f *FS) Space(dir string) (freeBytes, totalBytes int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.planned.strike("statfs", dir); err != nil {
		return 0, 0, err
	}
	return max(0, f.capacityBytes-f.usedBytes), f.capacityBytes, nil
}
