// Package metafile keeps a single broker's metadata in a bbolt file, and finds any damage
// to it before bbolt can. This package is not a public Go API.
package metafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/echolog/echolog/internal/feature"
)

// reserveBytes are written once and freed. The file then owns blocks for
// later writes, so that a topic can be deleted when the disk is full.
const reserveBytes = 512 << 10

// Remedy is the way out of a damaged file.
const Remedy = "move it out of the data directory and start with --rebuild-metadata, which restores the topics from their logs"

// ErrDamaged marks a file that does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

// File maps paths to nodes, and holds all of them in memory. It is not safe for concurrent use.
type File struct {
	path string
	// db is nil after a failed write, whose outcome only the file can tell. The next call opens it again.
	db    *bbolt.DB
	nodes map[string][]byte
	sum   uint64
	// final is why the file cannot be used any more.
	final error
}

// Exists reports whether there is a file at path, with anything in it.
func Exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Open reads and checks the whole file, and changes nothing in it. It creates one that does not exist.
func Open(path string) (*File, error) {
	if !Exists(path) {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("create the metadata file %q: %w", path, err)
		}
	}
	f := &File{path: path}
	if _, err := f.Nodes(); err != nil {
		return nil, err
	}
	return f, nil
}

// create puts a whole file in place or none, so that a crash or a full disk leaves nothing that looks damaged.
func create(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := writeDraft(draft); err != nil {
		return errors.Join(err, os.RemoveAll(draft))
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func writeDraft(path string) error {
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	draft := &File{path: path, db: db, nodes: map[string][]byte{}}
	if _, err = draft.Write(map[string][]byte{"reserve": make([]byte, reserveBytes)}); err == nil {
		_, err = draft.Write(map[string][]byte{"reserve": nil})
	}
	return errors.Join(err, draft.Close())
}

// Nodes returns the nodes by path. The map is valid until the next call, and must not be changed.
func (f *File) Nodes() (map[string][]byte, error) {
	if f.final != nil {
		return nil, f.final
	}
	if f.db == nil {
		if err := f.open(); err != nil {
			return nil, err
		}
	}
	return f.nodes, nil
}

func (f *File) open() error {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f.damaged(errors.New("it is gone"))
	} else if err != nil {
		return fmt.Errorf("open the metadata file: %w", err)
	}
	defer file.Close()
	switch err := f.load(file); {
	case errors.Is(err, feature.ErrNewer), errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("read %q: %w", f.path, err)
	case err != nil:
		return f.damaged(err)
	}
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return fmt.Errorf("open the metadata file %q: %w", f.path, err)
	}
	f.db = db
	return nil
}

func (f *File) load(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	found, err := readContents(file, info.Size())
	if err == nil {
		f.nodes, f.sum, err = found.nodes()
	}
	return err
}

func (f *File) damaged(cause error) error {
	f.final = fmt.Errorf("the metadata file %q is %w: %v; %s", f.path, ErrDamaged, cause, Remedy)
	return f.final
}

// Write stores all of changes or none, and after an error it is unknown which. A nil node is
// removed. The File keeps the nodes. The numbers of successful transactions only rise.
func (f *File) Write(changes map[string][]byte) (transaction int64, err error) {
	if _, err := f.Nodes(); err != nil {
		return 0, err
	}
	// The file may be damaged while it is open. bbolt may then have died holding
	// its locks, so it cannot even be closed.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.db, err = nil, f.damaged(fmt.Errorf("writing to it failed with %q", fmt.Sprint(cause)))
		}
	}()
	sum := f.sum
	for path, node := range changes {
		sum += checksum(path, node) - checksum(path, f.nodes[path])
	}
	err = f.db.Update(func(tx *bbolt.Tx) error {
		transaction = int64(tx.ID())
		return errors.Join(put(tx, nodesBucket, changes), put(tx, sealBucket, map[string][]byte{sealKey: encodeSeal(uint64(transaction), sum)}))
	})
	if err != nil {
		// After some failures, such as no memory for a larger map, bbolt refuses all further work.
		err, f.db = errors.Join(fmt.Errorf("write to the metadata file %q: %w", f.path, err), f.db.Close()), nil
		return 0, err
	}
	f.sum = sum
	for path, node := range changes {
		if f.nodes[path] = node; node == nil {
			delete(f.nodes, path)
		}
	}
	return transaction, nil
}

func put(tx *bbolt.Tx, bucketName string, values map[string][]byte) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
	for key, value := range values {
		switch {
		case err != nil:
		case value == nil:
			err = bucket.Delete([]byte(key))
		default:
			err = bucket.Put([]byte(key), value)
		}
	}
	return err
}

// Close may be repeated. Every other call fails after it.
func (f *File) Close() error {
	db := f.db
	if f.db, f.final = nil, fs.ErrClosed; db == nil {
		return nil
	}
	return db.Close()
}
