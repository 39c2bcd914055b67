package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

const (
	labelName     = "echolog.json"
	topicsName    = "topics"
	asideName     = "aside"
	deletedSuffix = ".deleted"
)

// Dir is a locked data directory. It is safe for concurrent use.
type Dir struct {
	fs   vfs.FS
	path string
	lock io.Closer
	// watchdog is fs.
	watchdog   *vfs.Watchdog
	keepLocked atomic.Bool

	// openFiles counts those that logs keep between calls.
	openFiles, maxOpenFiles atomic.Int64

	mu    sync.Mutex
	label label
	// level repeats the label's, so that no writer waits for mu to learn it.
	level atomic.Int32
}

// OpenDir creates or opens a data directory. It changes nothing in one that is
// in use, is another broker's or has another format.
func OpenDir(fileSystem vfs.FS, path string, brokerID int32) (*Dir, error) {
	if err := fileSystem.MkdirAll(path); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	d, err := lockDir(fileSystem, path)
	if err != nil {
		return nil, err
	}
	d.LimitOpenFiles(math.MaxInt64)
	if err := d.claim(brokerID); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func lockDir(fileSystem vfs.FS, path string) (*Dir, error) {
	lock, err := fileSystem.Lock(path)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the data directory %q is in use by another process: stop that one, or use another directory", path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the data directory: %w", err)
	}
	watchdog := vfs.NewWatchdog(fileSystem)
	return &Dir{fs: watchdog, watchdog: watchdog, path: filepath.Clean(path), lock: lock}, nil
}

func (d *Dir) claim(brokerID int32) error {
	err := d.readLabel()
	if errors.Is(err, fs.ErrNotExist) {
		err = d.format(brokerID)
	}
	if err != nil {
		return err
	}
	if d.label.BrokerID != brokerID {
		return fmt.Errorf("the data directory %q belongs to broker %d, not %d: start with that id, or use another directory", d.path, d.label.BrokerID, brokerID)
	}
	if err := d.fs.MkdirAll(d.topicsPath()); err != nil {
		return err
	}
	if err := d.fs.SyncDir(d.path); err != nil {
		return err
	}
	return d.finishRemovals()
}

func (d *Dir) format(brokerID int32) error {
	if topics, _ := d.fs.List(d.topicsPath()); len(topics) > 0 {
		return fmt.Errorf("the data directory %q has topics but no %s: restore that file, or use an empty directory", d.path, labelName)
	}
	// Any of the ancestors may be new. One that we may not open is not of our making.
	for child := d.path; filepath.Dir(child) != child; child = filepath.Dir(child) {
		if err := d.fs.SyncDir(filepath.Dir(child)); err != nil && child == d.path && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return d.writeLabel(label{BrokerID: brokerID})
}

// DiskSpace describes the volume that holds the directory.
func (d *Dir) DiskSpace() (freeBytes, totalBytes int64, err error) { return d.fs.Space(d.path) }

// Close releases the lock. Close the logs first.
func (d *Dir) Close() error {
	if d.keepLocked.Load() {
		return nil
	}
	return d.lock.Close()
}

func (d *Dir) topicsPath() string { return filepath.Join(d.path, topicsName) }

func (d *Dir) logPath(id codec.PartitionID) string {
	return filepath.Join(d.topicsPath(), id.Topic.String(), strconv.Itoa(int(id.Index)))
}

// RemoveTopic removes a topic's files, all or none. Its logs must be closed.
func (d *Dir) RemoveTopic(id codec.TopicID) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.finishRemovals(); err != nil {
		return withCode(err)
	}
	path := filepath.Join(d.topicsPath(), id.String())
	if err := d.fs.Rename(path, path+deletedSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return withCode(err)
	}
	return withCode(d.finishRemovals())
}

func (d *Dir) finishRemovals() error {
	names, err := d.fs.List(d.topicsPath())
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, deletedSuffix) {
			continue
		}
		// Were the rename undone by a crash, half a topic would come back.
		if err := d.fs.SyncDir(d.topicsPath()); err != nil {
			return err
		}
		if err := d.fs.RemoveAll(filepath.Join(d.topicsPath(), name)); err != nil {
			return err
		}
	}
	return nil
}

// partitions lists the logs on disk. It passes over names that are not ours.
func (d *Dir) partitions() ([]codec.PartitionID, error) {
	topics, err := d.fs.List(d.topicsPath())
	if err != nil {
		return nil, err
	}
	var ids []codec.PartitionID
	for _, topic := range topics {
		var id codec.TopicID
		if id.UnmarshalText([]byte(topic)) != nil {
			continue
		}
		names, err := d.fs.List(filepath.Join(d.topicsPath(), topic))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if index, err := strconv.ParseUint(name, 10, 31); err == nil {
				ids = append(ids, codec.PartitionID{Topic: id, Index: int32(index)})
			}
		}
	}
	slices.SortFunc(ids, func(a, b codec.PartitionID) int {
		return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
	})
	return ids, nil
}
