package vfs

import (
	"io"
	"sync"
	"sync/atomic"
)

// Watchdog is an FS that knows which of its calls are in progress, since a call
// to a disk that hangs neither returns nor fails. It counts sweeps and not time,
// so a process that was frozen does not blame its disk.
//
// Reads of a Mapping are not calls: one that hangs stalls the whole process.
type Watchdog struct {
	fs FS
	// Calls take the shards in turn, so that one lock does not hold up all partitions.
	turn   atomic.Uint32
	shards [64]callTable
}

type callTable struct {
	mu    sync.Mutex
	calls []Stall // with no Path where free
	free  []int
}

// Stall is a call that has yet to return.
type Stall struct {
	Path string
	// Sweeps counts those that have found it in progress.
	Sweeps int
}

// NewWatchdog watches the calls that it passes on to fs.
func NewWatchdog(fs FS) *Watchdog { return &Watchdog{fs: fs} }

// Sweep returns the calls that an earlier sweep has seen too.
func (w *Watchdog) Sweep() (stalls []Stall) {
	for i := range w.shards {
		stalls = w.shards[i].sweep(stalls)
	}
	return stalls
}

func (t *callTable) sweep(stalls []Stall) []Stall {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.calls {
		if call := &t.calls[i]; call.Path != "" {
			if call.Sweeps++; call.Sweeps > 1 {
				stalls = append(stalls, *call)
			}
		}
	}
	return stalls
}

func (w *Watchdog) begin(path string) (t *callTable, call int) {
	t = &w.shards[w.turn.Add(1)%uint32(len(w.shards))]
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.free) == 0 {
		t.calls, t.free = append(t.calls, Stall{}), append(t.free, len(t.calls))
	}
	last := len(t.free) - 1
	call, t.free = t.free[last], t.free[:last]
	t.calls[call] = Stall{Path: path}
	return t, call
}

func (*Watchdog) end(t *callTable, call int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls[call], t.free = Stall{}, append(t.free, call)
}

// Open implements FS.
func (w *Watchdog) Open(path string) (File, error) { return w.open(path, w.fs.Open) }

// OpenUncached implements FS.
func (w *Watchdog) OpenUncached(path string) (File, error) { return w.open(path, w.fs.OpenUncached) }

// OpenWritable implements FS.
func (w *Watchdog) OpenWritable(path string) (File, error) { return w.open(path, w.fs.OpenWritable) }

// OpenPrivate implements FS.
func (w *Watchdog) OpenPrivate(path string) (File, error) { return w.open(path, w.fs.OpenPrivate) }

// OpenDirect implements FS.
func (w *Watchdog) OpenDirect(path string) (File, error) { return w.open(path, w.fs.OpenDirect) }

func (w *Watchdog) open(path string, open func(string) (File, error)) (File, error) {
	defer w.end(w.begin(path))
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &watchedFile{file: file, path: path, watchdog: w}, nil
}

// Map implements FS.
func (w *Watchdog) Map(path string) (Mapping, error) {
	defer w.end(w.begin(path))
	return w.fs.Map(path)
}

// Evict implements FS.
func (w *Watchdog) Evict(path string, endPosition int64) {
	defer w.end(w.begin(path))
	w.fs.Evict(path, endPosition)
}

// Prefetch implements FS.
func (w *Watchdog) Prefetch(path string, position, sizeBytes int64) {
	defer w.end(w.begin(path))
	w.fs.Prefetch(path, position, sizeBytes)
}

// Residence implements FS.
func (w *Watchdog) Residence(path string, position int64) Residence {
	defer w.end(w.begin(path))
	return w.fs.Residence(path, position)
}

// Rename implements FS.
func (w *Watchdog) Rename(from, to string) error {
	defer w.end(w.begin(from))
	return w.fs.Rename(from, to)
}

// RemoveAll implements FS. It is not watched, since a large tree takes long on a sound disk too.
func (w *Watchdog) RemoveAll(path string) error { return w.fs.RemoveAll(path) }

// RemoveFile is RemoveAll for a single file, which is watched.
func (w *Watchdog) RemoveFile(path string) error {
	defer w.end(w.begin(path))
	return w.fs.RemoveAll(path)
}

// MkdirAll implements FS.
func (w *Watchdog) MkdirAll(path string) error {
	defer w.end(w.begin(path))
	return w.fs.MkdirAll(path)
}

// List implements FS.
func (w *Watchdog) List(dir string) ([]string, error) {
	defer w.end(w.begin(dir))
	return w.fs.List(dir)
}

// SyncDir implements FS.
func (w *Watchdog) SyncDir(dir string) error {
	defer w.end(w.begin(dir))
	return w.fs.SyncDir(dir)
}

// Lock implements FS.
func (w *Watchdog) Lock(dir string) (io.Closer, error) {
	defer w.end(w.begin(dir))
	return w.fs.Lock(dir)
}

// Space implements FS.
func (w *Watchdog) Space(dir string) (freeBytes, totalBytes int64, err error) {
	defer w.end(w.begin(dir))
	return w.fs.Space(dir)
}

type watchedFile struct {
	file     File
	path     string
	watchdog *Watchdog
}

func (f *watchedFile) ReadAt(dst []byte, position int64) (int, error) {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.ReadAt(dst, position)
}

func (f *watchedFile) WriteAt(data []byte, position int64) (int, error) {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.WriteAt(data, position)
}

func (f *watchedFile) WriteVectorAt(parts [][]byte, position int64) error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.WriteVectorAt(parts, position)
}

func (f *watchedFile) WriteUncachedAt(parts [][]byte, position int64) error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.WriteUncachedAt(parts, position)
}

func (f *watchedFile) Allocate(position, sizeBytes int64) error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.Allocate(position, sizeBytes)
}

func (f *watchedFile) Truncate(sizeBytes int64) error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.Truncate(sizeBytes)
}

func (f *watchedFile) WriteBack(position, sizeBytes int64) {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	f.file.WriteBack(position, sizeBytes)
}

func (f *watchedFile) Sync() error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.Sync()
}

func (f *watchedFile) Size() (int64, error) {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.Size()
}

func (f *watchedFile) Close() error {
	defer f.watchdog.end(f.watchdog.begin(f.path))
	return f.file.Close()
}
