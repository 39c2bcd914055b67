package zkmeta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/zkmeta/metafile"
	"github.com/echolog/echolog/zkmeta/tree"
)

// A node in the file is its version (4, big-endian), and then its data.
const versionBytes = 4

type embedded struct {
	name string

	mu          sync.Mutex
	file        *metafile.File
	ephemerals  map[string]Entry // they cannot outlive the process, so they are not in the file
	sessions    map[int64]*embeddedSession
	lastSession int64
}

// OpenEmbedded returns the store of a single broker, and creates its file if that is missing.
func OpenEmbedded(name string) (Store, error) {
	file, err := metafile.Open(name)
	if err != nil {
		return nil, err
	}
	return &embedded{name: name, file: file, ephemerals: map[string]Entry{}, sessions: map[int64]*embeddedSession{}}, nil
}

func (e *embedded) String() string { return fmt.Sprintf("the metadata file %q", e.name) }

func (e *embedded) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.file.Close()
}

func (e *embedded) Open(context.Context) (Session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastSession++
	s := &embeddedSession{store: e, number: e.lastSession, opened: time.Now(), done: make(chan struct{})}
	e.sessions[s.number] = s
	return s, nil
}

// notify needs the lock.
func (e *embedded) notify(op tree.Op) {
	for _, s := range e.sessions {
		if op.Kind != tree.CheckVersion {
			s.watches.fire(Watched{Path: op.Path})
		}
		if op.Kind == tree.Create || op.Kind == tree.CreateEphemeral || op.Kind == tree.Delete {
			s.watches.fire(Watched{Path: path.Dir(op.Path), Children: true})
		}
	}
}

type embeddedSession struct {
	store   *embedded
	number  int64
	opened  time.Time
	done    chan struct{}
	watches watchSet
}

// withNodes calls use under the lock, with the nodes that the file holds.
func (s *embeddedSession) withNodes(use func(stored map[string][]byte) error) error {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if err := s.Sync(); err != nil {
		return err
	}
	stored, err := s.store.file.Nodes()
	if err == nil {
		err = use(stored)
	}
	if errors.Is(err, metafile.ErrDamaged) {
		return refusal{err}
	}
	return err
}

func (s *embeddedSession) Get(path string) (node Entry, err error) {
	err = s.withNodes(func(stored map[string][]byte) error {
		if ephemeral, found := s.store.ephemerals[path]; found {
			node = ephemeral
			return nil
		}
		value := stored[path]
		if len(value) < versionBytes {
			return ErrNoNode
		}
		node = Entry{Data: bytes.Clone(value[versionBytes:]), Version: int32(binary.BigEndian.Uint32(value))}
		return nil
	})
	return node, err
}

// Children relies on the tree having only two levels.
func (s *embeddedSession) Children(dir string) (names []string, err error) {
	err = s.withNodes(func(stored map[string][]byte) error {
		if stored[dir] == nil {
			return ErrNoNode
		}
		names = appendChildren(appendChildren(nil, dir, stored), dir, s.store.ephemerals)
		slices.Sort(names)
		return nil
	})
	return names, err
}

func appendChildren[Node any](names []string, dir string, nodes map[string]Node) []string {
	for name := range nodes {
		if tree.In(dir, name) {
			names = append(names, path.Base(name))
		}
	}
	return names
}

func (s *embeddedSession) Commit(ops []tree.Op) error {
	e := s.store
	return s.withNodes(func(stored map[string][]byte) error {
		write := pendingWrite{stored: stored, ephemerals: e.ephemerals, changes: map[string][]byte{}}
		for _, op := range ops {
			if !write.apply(op) {
				return fmt.Errorf("write to %s: %s: %w", e, op.Path, tree.ErrConflict)
			}
		}
		// A write of only ephemeral nodes is committed too: that uses up the
		// transaction's id, so that no two registrations ever share an epoch.
		transaction, err := e.file.Write(write.changes)
		if err != nil {
			return err
		}
		for _, op := range ops {
			if op.Kind == tree.CreateEphemeral {
				e.ephemerals[op.Path] = Entry{Data: append([]byte{}, op.Data...), Created: transaction, Owner: s.number}
			}
			e.notify(op)
		}
		return nil
	})
}

// pendingWrite turns operations into changes of the file, each seeing those before it.
type pendingWrite struct {
	stored, changes map[string][]byte
	ephemerals      map[string]Entry
}

func (w pendingWrite) node(path string) []byte {
	if node, changed := w.changes[path]; changed {
		return node
	}
	return w.stored[path]
}

// apply reports false for a conflict. That includes any change to an ephemeral node, which a single broker never makes.
func (w pendingWrite) apply(op tree.Op) bool {
	value := w.node(op.Path)
	if op.Kind == tree.Create || op.Kind == tree.CreateEphemeral {
		parent := path.Dir(op.Path)
		if _, taken := w.ephemerals[op.Path]; taken || value != nil || (parent != "/" && w.node(parent) == nil) {
			return false
		}
		if op.Kind == tree.Create {
			w.changes[op.Path] = append(make([]byte, versionBytes), op.Data...)
		}
		return true
	}
	if len(value) < versionBytes {
		return false
	}
	switch version := binary.BigEndian.Uint32(value); {
	case op.Kind == tree.Delete:
		w.changes[op.Path] = nil
	case op.Kind != tree.Set && int32(version) != op.Version:
		return false
	case op.Kind != tree.CheckVersion:
		w.changes[op.Path] = append(binary.BigEndian.AppendUint32(nil, version+1), op.Data...)
	}
	return true
}

func (s *embeddedSession) Watch(w Watched) (<-chan struct{}, error) {
	fired, _ := s.watches.arm(w)
	return fired, s.Sync()
}

func (s *embeddedSession) Sync() error {
	if isClosed(s.done) {
		return fmt.Errorf("%w: the session is closed", ErrUnavailable)
	}
	return nil
}

func (s *embeddedSession) ID() int64                 { return s.number }
func (s *embeddedSession) Timeout() time.Duration    { return 0 }
func (s *embeddedSession) ConnectedSince() time.Time { return s.opened }
func (s *embeddedSession) Ended() <-chan struct{}    { return s.done }

func (s *embeddedSession) Close() {
	e := s.store
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(s.done) {
		return
	}
	close(s.done)
	delete(e.sessions, s.number)
	for path, node := range e.ephemerals {
		if node.Owner == s.number {
			delete(e.ephemerals, path)
			e.notify(tree.Op{Kind: tree.Delete, Path: path})
		}
	}
}
