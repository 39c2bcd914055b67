package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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
	topicPath := filepath.Dir(d.logPath(id))
	if err = d.finishRemovalsIn(topicPath); err == nil {
		err = d.fs.Rename(d.logPath(id), d.logPath(id)+deletedSuffix)
	}
	found = err == nil
	if found {
		err = d.finishRemovalsIn(topicPath)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, withCode(err)
	}
	d.journal.forgive(id)
	return found, nil
}

// HasLog reports whether RemoveLog has anything to do.
func (d *Dir) HasLog(id codec.PartitionID) (bool, error) {
	for _, path := range []string{d.logPath(id), d.logPath(id) + deletedSuffix} {
		if _, err := d.fs.List(path); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, withCode(err)
		}
	}
	return false, nil
}

// IsUnused reports whether there is a log that has never been written.
func (d *Dir) IsUnused(id codec.PartitionID) bool {
	names, err := d.fs.List(d.logPath(id))
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return strings.TrimSuffix(name, draftSuffix) != identityName })
}

// finishLogRemovals follows a start, since a crash may have cut some short.
func (d *Dir) finishLogRemovals() error {
	topics, err := d.fs.List(d.topicsPath())
	for _, topic := range topics {
		if new(codec.TopicID).UnmarshalText([]byte(topic)) == nil {
			err = errors.Join(err, d.finishRemovalsIn(filepath.Join(d.topicsPath(), topic)))
		}
	}
	return err
}

// finishRemovalsIn removes the topics or logs in dir that are renamed for that.
func (d *Dir) finishRemovalsIn(dir string) error {
	names, err := d.fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, deletedSuffix) {
			continue
		}
		// Were the rename undone by a crash, half of it would come back.
		if err := d.fs.SyncDir(dir); err != nil {
			return err
		}
		if err := d.fs.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
