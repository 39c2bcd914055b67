package zkmeta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// The bucket maps a path to its node, and its name has the format's version:
//
//	version of the node (4, big-endian) | data
var nodesBucket = []byte("nodes-v1")

var embeddedFormat = feature.NewFormat("metadata file", feature.Level1)

const (
	versionBytes = 4
	// reserveBytes are written once and freed. The file then owns blocks for
	// later writes, so that a topic can be deleted when the disk is full.
	reserveBytes = 512 << 10
)

type embedded struct {
	db *bbolt.DB

	mu          sync.RWMutex
	ephemerals  map[string]Entry // they cannot outlive the process, so they are not in the file
	sessions    map[int64]*embeddedSession
	lastSession int64
}

// OpenEmbedded returns the store of a single broker, and creates its file if that is missing.
func OpenEmbedded(file string) (Store, error) {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open the metadata file %q: %w: stop any broker that uses it; if it is damaged, move it away and start with --rebuild-metadata", file, err)
	}
	if err := prepare(db); err != nil {
		return nil, errors.Join(fmt.Errorf("metadata file %q: %w", file, err), db.Close())
	}
	return &embedded{db: db, ephemerals: map[string]Entry{}, sessions: map[int64]*embeddedSession{}}, nil
}

func prepare(db *bbolt.DB) error {
	var first []byte
	err := db.View(func(tx *bbolt.Tx) error {
		name, _ := tx.Cursor().First()
		first = bytes.Clone(name)
		return nil
	})
	switch {
	case err != nil || bytes.Equal(first, nodesBucket):
		return err
	case first != nil:
		var version int64
		if _, err := fmt.Sscanf(string(first), "nodes-v%d", &version); err == nil && version > int64(embeddedFormat.Newest()) {
			return embeddedFormat.Check(version)
		}
		return fmt.Errorf("it holds %.64q, which is no release's metadata: move it away and start with --rebuild-metadata", first)
	}
	reserve := []byte("reserve")
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket(nodesBucket)
		if err != nil {
			return err
		}
		return bucket.Put(reserve, make([]byte, reserveBytes))
	})
	if err == nil {
		err = db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(nodesBucket).Delete(reserve) })
	}
	if err != nil {
		return err
	}
	// bbolt does not sync the directory entry of a file that it creates.
	dir, err := os.Open(filepath.Dir(db.Path()))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (e *embedded) String() string { return fmt.Sprintf("the metadata file %q", e.db.Path()) }
func (e *embedded) Close() error   { return e.db.Close() }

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

func (s *embeddedSession) view(read func(*bbolt.Bucket) error) error {
	s.store.mu.RLock()
	defer s.store.mu.RUnlock()
	if err := s.Sync(); err != nil {
		return err
	}
	return s.store.db.View(func(tx *bbolt.Tx) error { return read(tx.Bucket(nodesBucket)) })
}

func (s *embeddedSession) Get(path string) (node Entry, err error) {
	err = s.view(func(bucket *bbolt.Bucket) error {
		if ephemeral, found := s.store.ephemerals[path]; found {
			node = ephemeral
			return nil
		}
		value := bucket.Get([]byte(path))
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
	err = s.view(func(bucket *bbolt.Bucket) error {
		if bucket.Get([]byte(dir)) == nil {
			return ErrNoNode
		}
		prefix, cursor := []byte(dir+"/"), bucket.Cursor()
		for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
			names = append(names, string(key[len(prefix):]))
		}
		for ephemeral := range s.store.ephemerals {
			if tree.In(dir, ephemeral) {
				names = append(names, path.Base(ephemeral))
			}
		}
		return nil
	})
	return names, err
}

func (s *embeddedSession) Commit(ops []tree.Op) error {
	e := s.store
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := s.Sync(); err != nil {
		return err
	}
	// A write of only ephemeral nodes is committed too: that uses up the
	// transaction's id, so that no two registrations ever share an epoch.
	var transaction int64
	err := e.db.Update(func(tx *bbolt.Tx) error {
		transaction = int64(tx.ID())
		for _, op := range ops {
			if err := e.apply(tx.Bucket(nodesBucket), op); err != nil {
				return fmt.Errorf("%s: %w", op.Path, err)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("write to %s: %w", e, err)
	}
	for _, op := range ops {
		if op.Kind == tree.CreateEphemeral {
			e.ephemerals[op.Path] = Entry{Data: append([]byte{}, op.Data...), Created: transaction, Owner: s.number}
		}
		e.notify(op)
	}
	return nil
}

// apply refuses any change to an ephemeral node, which the tree never needs.
func (e *embedded) apply(bucket *bbolt.Bucket, op tree.Op) error {
	key := []byte(op.Path)
	value := bucket.Get(key)
	if op.Kind == tree.Create || op.Kind == tree.CreateEphemeral {
		parent := path.Dir(op.Path)
		if _, taken := e.ephemerals[op.Path]; taken || value != nil || (parent != "/" && bucket.Get([]byte(parent)) == nil) {
			return tree.ErrConflict
		}
		if op.Kind == tree.CreateEphemeral {
			return nil
		}
		return bucket.Put(key, append(make([]byte, versionBytes), op.Data...))
	}
	if len(value) < versionBytes {
		return tree.ErrConflict
	}
	version := binary.BigEndian.Uint32(value)
	switch {
	case op.Kind == tree.Delete:
		return bucket.Delete(key)
	case op.Kind != tree.Set && int32(version) != op.Version:
		return tree.ErrConflict
	case op.Kind == tree.CheckVersion:
		return nil
	}
	return bucket.Put(key, append(binary.BigEndian.AppendUint32(nil, version+1), op.Data...))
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
