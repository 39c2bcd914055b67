package faultfs

import (
	"bytes"
	"path"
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
	for _, file := range at.durableEntries {
		if bytes.Contains(file.durableData, data) {
			return true
		}
	}
	return false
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
