package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/zkmeta/tree"
)

// Store holds the tree of cluster state: ZooKeeper for a cluster, or a file for a single
// broker. It is also the seam at which the simulator puts its own ZooKeeper.
type Store interface {
	// Open waits for a new session.
	Open(ctx context.Context) (Session, error)
	// String names the store in messages.
	String() string
	// Close releases the store, once its sessions are closed.
	Close() error
}

// Session is one lifetime of ephemeral nodes and watches. It outlasts lost
// connections, but once it has ended every call fails: no request can slip
// into a later session. Calls may be concurrent, and none blocks for ever.
type Session interface {
	// Get returns ErrNoNode for a node that does not exist.
	Get(path string) (Entry, error)
	Children(dir string) ([]string, error)
	// Commit applies all of ops or none. After any error but tree.ErrConflict, it is unknown which.
	Commit(ops []tree.Op) error
	// Watch returns a channel that is closed at the next change, the same one until then.
	// It is also closed when a lost connection is back, since a change may have been missed.
	Watch(w Watched) (<-chan struct{}, error)
	// Sync makes later reads see every write that was committed before the call.
	Sync() error

	ID() int64
	// Timeout is how long the session outlives its last request; 0 is for ever.
	Timeout() time.Duration
	// ConnectedSince is zero while there is no connection.
	ConnectedSince() time.Time
	Ended() <-chan struct{}
	Close()
}

// Entry is a stored node. Its data is never nil.
type Entry struct {
	Data    []byte
	Version int32
	Created int64 // the transaction that created an ephemeral node; these only rise
	Owner   int64 // the session of an ephemeral node
}

// Watched is a node, which need not exist, or the list of its children.
type Watched struct {
	Path     string
	Children bool
}

var (
	// ErrNoNode says that a path has no node.
	ErrNoNode = errors.New("no such node")
	// ErrUnavailable marks failures that pass: a lost connection, or an ended session.
	ErrUnavailable = errors.New("the metadata store is unavailable")
)

// watchSet gives each watch one owner, since setting one twice would leak.
type watchSet struct {
	mu    sync.Mutex
	armed map[Watched]chan struct{}
}

func (s *watchSet) arm(w Watched) (fired chan struct{}, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fired := s.armed[w]; fired != nil {
		return fired, false
	}
	if s.armed == nil {
		s.armed = map[Watched]chan struct{}{}
	}
	s.armed[w] = make(chan struct{})
	return s.armed[w], true
}

func (s *watchSet) fire(w Watched) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fired := s.armed[w]; fired != nil {
		close(fired)
		delete(s.armed, w)
	}
}

func (s *watchSet) fireAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fired := range s.armed {
		close(fired)
	}
	clear(s.armed)
}

// parallelReads share a connection, so that many nodes cost few round trips.
const parallelReads = 64

// getAll returns the nodes at paths, with a zero Entry for each that does not exist.
func getAll(s Session, paths []string) ([]Entry, error) {
	entries := make([]Entry, len(paths))
	group, failed := errgroup.WithContext(context.Background())
	readers := min(parallelReads, len(paths))
	for first := range readers {
		group.Go(func() (err error) {
			for i := first; i < len(paths) && failed.Err() == nil; i += readers {
				if entries[i], err = s.Get(paths[i]); err != nil && !errors.Is(err, ErrNoNode) {
					return err
				}
			}
			return nil
		})
	}
	return entries, group.Wait()
}

// list returns the paths of the nodes in dirs.
func list(s Session, dirs ...string) ([]string, error) {
	var paths []string
	for _, dir := range dirs {
		names, err := s.Children(dir)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", dir, err)
		}
		for _, name := range names {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths, nil
}

// read returns the record at a path, and its node.
func read[R tree.Record](s Session, path string) (R, Entry, error) {
	node, err := s.Get(path)
	if err != nil {
		var none R
		return none, node, fmt.Errorf("read %s: %w", path, err)
	}
	record, err := tree.Decode[R](path, node.Data)
	return record, node, err
}
