package faultfs

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
)

// HoldsDurably reports whether some file in dir would have data after any power loss.
func (f *FS) HoldsDurably(dir string, data []byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := f.root
	for part := range strings.SplitSeq(path.Clean(dir), "/") {
		if at != nil && part != "" {
			at = at.durableEntries[part]
		}
	}
	if at == nil {
		return false
	}
	// What is asked for is mostly in the file that was synced last.
	files := slices.SortedFunc(maps.Values(at.durableEntries), func(a, b *node) int { return b.lastSync - a.lastSync })
	return slices.ContainsFunc(files, func(file *node) bool { return bytes.Contains(file.durableData, data) })
}

// Readable returns what a process could read of a file, with zeros for its bad sectors.
func (f *FS) Readable(name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := f.find(name)
	if found == nil {
		return nil
	}
	data := bytes.Clone(found.data)
	for _, start := range found.badSectors {
		clear(data[min(start, int64(len(data))):min(start+sectorBytes, int64(len(data)))])
	}
	return data
}

// TouchesBadSector reports whether a read of the bytes [from, until) of a file would fail.
func (f *FS) TouchesBadSector(name string, from, until int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := f.find(name)
	return found != nil && slices.ContainsFunc(found.badSectors, func(start int64) bool { return start < until && from < start+sectorBytes })
}
