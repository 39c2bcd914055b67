package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

const (
	labelName     = "echolog.json"
	topicsName    = "topics"
	asideName     = "aside"
	deletedSuffix = ".deleted"

	// maxSegmentSyncs bounds the threads that wait for syncs in the background.
	maxSegmentSyncs = 64
	// closePatience is how long Close waits for calls that no log needs any more.
	closePatience = 5 * time.Second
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

	// cachedBytes counts what all logs have brought into the page cache, by writes and by cold reads.
	cachedBytes      atomic.Int64
	cacheWindowBytes int64

	journal   *journal
	sweeper   *sweeper
	syncSlots *vfs.Slots
	// background has the goroutines that sync.
	background sync.WaitGroup
	prefetches *semaphore.Weighted
	onSync     func(took time.Duration, batches int)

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
	d := newDir(watchdog, path)
	d.watchdog, d.lock = watchdog, lock
	return d, nil
}

func newDir(fileSystem vfs.FS, path string) *Dir {
	d := &Dir{fs: fileSystem, path: filepath.Clean(path), syncSlots: vfs.NewSlots(maxSegmentSyncs), prefetches: semaphore.NewWeighted(maxPrefetches)}
	d.journal, d.sweeper = newJournal(d), newSweeper(d)
	return d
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
	if err := errors.Join(d.finishRemovals(), d.finishLogRemovals()); err != nil {
		return err
	}
	_, volumeBytes, err := d.DiskSpace()
	if err != nil {
		return err
	}
	d.LimitJournal(volumeBytes / journalDivisor)
	return d.recoverJournal()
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

// Path is as it was given.
func (d *Dir) Path() string { return d.path }

// DiskSpace describes the volume that holds the directory.
func (d *Dir) DiskSpace() (freeBytes, totalBytes int64, err error) { return d.fs.Space(d.path) }

// ObserveSyncs has every sync of a segment or the journal reported, with the number
// of batches that waited for it. Call it before any log is opened.
func (d *Dir) ObserveSyncs(onSync func(took time.Duration, batches int)) { d.onSync = onSync }

func (d *Dir) observeSync(took time.Duration, batches int) {
	if d.onSync != nil {
		d.onSync(took, batches)
	}
}

// Close empties the journal, and releases the lock. Close the logs first.
// If a call to the disk hangs, it does neither.
func (d *Dir) Close() error {
	d.sweeper.stop()
	if d.keepLocked.Load() {
		return nil
	}
	if !awaitPatiently(func() {
		d.background.Wait()
		d.awaitPrefetches()
	}) {
		d.KeepLocked()
		return fmt.Errorf("stopped without closing all files: a call on %q has not returned in %v; check the disk", d.path, closePatience)
	}
	err := d.journal.close()
	awaitPatiently(d.sweeper.running.Wait) // A large file may take longer, and no log needs it.
	return errors.Join(err, d.lock.Close())
}

// awaitPatiently reports whether wait has returned within closePatience.
func awaitPatiently(wait func()) bool {
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(closePatience):
		return false
	}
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
	if err := d.finishRemovals(); err != nil {
		return withCode(err)
	}
	d.journal.forgiveTopic(id)
	return nil
}

func (d *Dir) finishRemovals() error { return d.finishRemovalsIn(d.topicsPath()) }

// Logs lists the logs on disk. It passes over names that are not ours.
func (d *Dir) Logs() ([]codec.PartitionID, error) {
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
	slices.SortFunc(ids, comparePartitions)
	return ids, nil
}

func comparePartitions(a, b codec.PartitionID) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

func sortedPartitions[Value any](byID map[codec.PartitionID]Value) []codec.PartitionID {
	return slices.SortedFunc(maps.Keys(byID), comparePartitions)
}
