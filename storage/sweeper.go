package storage

import (
	"sync"
	"time"
)

const (
	// A smaller file is freed as fast as it is renamed.
	minSweptBytes = 1 << 20
	maxSweptFiles = 4096
)

// sweeper removes large files that no log needs any more. Freeing blocks can keep the disk
// busy for seconds, and the logs of a keyed topic all trim at the same moment. So no writer
// waits for that, and the files go one at a time, with the disk left alone for as long in between.
//
// Its files have the names of drafts, so a start removes those that it has not reached.
type sweeper struct {
	dir     *Dir
	stopped chan struct{}
	stop    func()
	running sync.WaitGroup

	mu sync.Mutex
	// paths begins with the file that is being removed. A goroutine runs while there is any.
	paths []string
}

func newSweeper(d *Dir) *sweeper {
	s := &sweeper{dir: d, stopped: make(chan struct{})}
	s.stop = sync.OnceFunc(func() { close(s.stopped) })
	return s
}

// take reports false if the caller must remove the file by itself.
func (s *sweeper) take(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) == maxSweptFiles {
		return false
	}
	if s.paths = append(s.paths, path); len(s.paths) == 1 {
		s.running.Go(func() { s.run(path) })
	}
	return true
}

func (s *sweeper) run(path string) {
	for more := true; more; path, more = s.next() {
		began := time.Now()
		_ = s.dir.watchdog.RemoveFile(path) // The next start tries again.
		select {
		case <-time.After(time.Since(began)):
		case <-s.stopped:
			return
		}
	}
}

func (s *sweeper) next() (path string, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paths = s.paths[1:]; len(s.paths) == 0 {
		return "", false
	}
	return s.paths[0], true
}

// removeSoon is for a draft. On a volume that is short of room, it removes that at once.
func (l *Log) removeSoon(name string, sizeBytes int64) {
	if sizeBytes < minSweptBytes || !l.roomForSpares() || !l.dir.sweeper.take(l.pathOf(name)) {
		_ = l.remove(name) // The next start tries again.
	}
}
