package faultfs

import (
	"fmt"
	"path"
	"slices"
)

// CrashAfter lets so many more changes and syncs succeed. From the next one on,
// every call fails with ErrCrashed, until Kill or PowerLoss.
func (f *FS) CrashAfter(changes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changesLeft = changes
}

// Crashed reports whether CrashAfter has struck.
func (f *FS) Crashed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashed
}

// Kill ends the process as kill -9 does: open files and locks are gone, and
// what was not synced stays visible and stays at risk.
func (f *FS) Kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.restart()
}

func (f *FS) restart() {
	f.process++
	f.locked = map[*node]bool{}
	f.crashed, f.changesLeft, f.failNextSync, f.counts.OpenFiles = false, -1, false, 0
}

// PowerLoss ends the process, and drops, tears and reorders what was not synced.
func (f *FS) PowerLoss() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.restart()
	f.usedBytes = 0
	f.root.walk("", func(_ string, n *node) {
		n.losePower(f.random)
		f.usedBytes += int64(len(n.data))
	})
}

// LoseAllUnsynced is the PowerLoss that keeps the least.
func (f *FS) LoseAllUnsynced() {
	f.mu.Lock()
	f.root.walk("", func(_ string, n *node) { n.edits, n.links = nil, nil })
	f.mu.Unlock()
	f.PowerLoss()
}

// DropUnwrittenPages empties the page cache of the writes that a failed sync has lost.
func (f *FS) DropUnwrittenPages() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.root.walk("", func(_ string, n *node) {
		n.data = slices.Clone(n.durableData)
		for _, e := range n.edits {
			n.data = e.apply(n.data)
		}
	})
}

// FailNextSync makes one sync fail with EIO. The writes that it covered stay
// readable but never reach the disk, though later syncs succeed.
func (f *FS) FailNextSync() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failNextSync = true
}

// SetCapacity sets the size of the volume. Past it, no file grows.
func (f *FS) SetCapacity(capacityBytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacityBytes = capacityBytes
}

// UsedBytes is the size of all files.
func (f *FS) UsedBytes() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.usedBytes
}

// Counts returns the work done so far.
func (f *FS) Counts() Counts {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts
}

// Files returns the paths of all files below dir, in order.
func (f *FS) Files(dir string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	if found := f.find(dir); found != nil {
		found.walk(path.Clean(dir), func(name string, n *node) {
			if n.entries == nil {
				names = append(names, path.Clean(name))
			}
		})
	}
	return names
}

// Flip inverts one bit, chosen by the seed, of a byte in the cache and on the disk.
func (f *FS) Flip(name string, position int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := f.find(name)
	if found == nil || position >= int64(len(found.data)) {
		return fmt.Errorf("%s has no byte %d", name, position)
	}
	bit := byte(1) << f.random.IntN(8)
	found.data[position] ^= bit
	if position < int64(len(found.durableData)) {
		found.durableData[position] ^= bit
	}
	return nil
}
