package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/echolog/echolog/codec"
)

// RemoveLog removes one partition's files, all or none, and reports whether there
// were any. The log must be closed. The topic's directory stays, since another
// log may be opening in it.
func (d *Dir) RemoveLog(id codec.PartitionID) (found bool, err error) {
	if err := d.journal.checkNotRedoing(id); err != nil {
		return false, withCode(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.finishRemovals(); err != nil {
		return false, withCode(err)
	}
	topicPath := filepath.Dir(d.logPath(id))
	err = d.fs.Rename(d.logPath(id), fmt.Sprintf("%s-%d%s", topicPath, id.Index, deletedSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = d.fs.SyncDir(topicPath)
	}
	if err != nil {
		return false, withCode(err)
	}
	d.journal.forgive(id)
	return true, withCode(d.finishRemovals())
}
