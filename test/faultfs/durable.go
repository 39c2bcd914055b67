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
