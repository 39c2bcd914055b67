package sim

import (
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

// disk is a broker's storage. It outlasts the broker's processes.
type disk struct {
	*faultfs.FS
	// slowUntil makes each call take long, and hungUntil holds them all up.
	slowUntil, hungUntil time.Time
	// starvedUntil is how long the process is short of descriptors and memory.
	starvedUntil time.Time
	fullUntil    time.Time
	// failedSync says that a sync was made to fail, which alone may call for a restart.
	failedSync bool
	// flippedLogs have had a fault in a file that is no segment.
	flippedLogs []*stream
}

const journalDir = dataDir + "/journal"

// holdsDurably reports whether the log in dir would have data after any power loss.
func (d *disk) holdsDurably(dir string, data []byte) bool {
	return d.HoldsDurably(journalDir, data) || d.HoldsDurably(dir, data)
}

// mount is a disk as one process sees it: calls take time, and none gets
// through once the process is dead.
type mount struct {
	world   *world
	disk    *disk
	process *process
	// crash ends the process, when the disk says that it died inside a call.
	crash func()
}

// do runs a call, before or after the time that it takes. Only a sync always takes some.
func (m *mount) do(isSync bool, call func() error) error {
	w, delay := m.world, time.Duration(0)
	switch {
	case time.Now().Before(m.disk.slowUntil):
		delay = w.upTo(pick(w, 10*time.Millisecond, 10*time.Millisecond, 500*time.Millisecond))
	case isSync || w.chance(0.1):
		delay = w.upTo(3 * time.Millisecond)
	}
	before := pick(w, delay, 0)
	if !m.wait(before) {
		return faultfs.ErrCrashed
	}
	err := call()
	if m.disk.Crashed() {
		m.crash()
	}
	if !m.wait(delay - before) {
		return faultfs.ErrCrashed
	}
	return err
}

func (m *mount) wait(delay time.Duration) (alive bool) {
	if m.process.killed {
		return false
	}
	time.Sleep(delay)
	for !m.process.killed && time.Now().Before(m.disk.hungUntil) {
		time.Sleep(min(time.Until(m.disk.hungUntil), time.Second))
	}
	return m.process.proceed()
}

// acquire is do for a call that needs a descriptor or memory.
func (m *mount) acquire(isSync bool, path string, call func() error) error {
	return m.do(isSync, func() error {
		if time.Now().Before(m.disk.starvedUntil) && m.world.chance(0.5) {
			m.world.count("calls refused for want of descriptors or memory")
			return &fs.PathError{Op: "open", Path: path, Err: pick(m.world, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM)}
		}
		return call()
	})
}

func (m *mount) open(path string, open func(string) (vfs.File, error)) (vfs.File, error) {
	opened := &file{mount: m}
	err := m.acquire(false, path, func() (err error) {
		opened.File, err = open(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (m *mount) Open(path string) (vfs.File, error)         { return m.open(path, m.disk.Open) }
func (m *mount) OpenWritable(path string) (vfs.File, error) { return m.open(path, m.disk.OpenWritable) }
func (m *mount) OpenPrivate(path string) (vfs.File, error)  { return m.open(path, m.disk.OpenPrivate) }
func (m *mount) OpenUncached(path string) (vfs.File, error) { return m.open(path, m.disk.OpenUncached) }
func (m *mount) OpenDirect(path string) (vfs.File, error)   { return m.open(path, m.disk.OpenDirect) }

func (*mount) Evict(string, int64)                   {}
func (*mount) Residence(string, int64) vfs.Residence { return vfs.Unknown }
func (*mount) Prefetch(string, int64, int64)         {}

func (m *mount) Map(path string) (mapping vfs.Mapping, err error) {
	err = m.acquire(false, path, func() (err error) {
		mapping, err = m.disk.Map(path)
		return err
	})
	return mapping, err
}

func (m *mount) List(dir string) (names []string, err error) {
	err = m.acquire(false, dir, func() (err error) {
		names, err = m.disk.List(dir)
		return err
	})
	return names, err
}

func (m *mount) Lock(dir string) (lock io.Closer, err error) {
	err = m.acquire(false, dir, func() (err error) {
		lock, err = m.disk.Lock(dir)
		return err
	})
	return lock, err
}

func (m *mount) SyncDir(dir string) error {
	return m.acquire(true, dir, func() error { return m.disk.SyncDir(dir) })
}

func (m *mount) Rename(from, to string) error {
	return m.do(false, func() error {
		// Such a file is a spare, to be written over, and a disk then replaces its bad sectors.
		if isSegment(to) {
			m.disk.HealSectorsOf(from)
		}
		return m.disk.Rename(from, to)
	})
}

func (m *mount) RemoveAll(path string) error {
	return m.do(false, func() error { return m.disk.RemoveAll(path) })
}

func (m *mount) MkdirAll(path string) error {
	return m.do(false, func() error { return m.disk.MkdirAll(path) })
}

func (m *mount) Space(dir string) (freeBytes, totalBytes int64, err error) { return m.disk.Space(dir) }

// file needs no fence of its own: the disk refuses the files of a dead process.
type file struct {
	vfs.File
	mount *mount
}

func (f *file) ReadAt(into []byte, position int64) (count int, err error) {
	err = f.mount.do(false, func() (err error) {
		count, err = f.File.ReadAt(into, position)
		return err
	})
	return count, err
}

func (f *file) WriteAt(data []byte, position int64) (count int, err error) {
	err = f.mount.do(false, func() (err error) {
		count, err = f.File.WriteAt(data, position)
		return err
	})
	return count, err
}

func (f *file) WriteVectorAt(parts [][]byte, position int64) error {
	return f.mount.do(false, func() error { return f.File.WriteVectorAt(parts, position) })
}

func (f *file) WriteUncachedAt(parts [][]byte, position int64) error {
	return f.WriteVectorAt(parts, position)
}

func (f *file) Allocate(position, sizeBytes int64) error {
	return f.mount.do(false, func() error { return f.File.Allocate(position, sizeBytes) })
}

func (f *file) Truncate(sizeBytes int64) error {
	return f.mount.do(false, func() error { return f.File.Truncate(sizeBytes) })
}

func (f *file) Sync() error { return f.mount.do(true, f.File.Sync) }
