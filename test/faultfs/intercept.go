package faultfs

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/storage/vfs"
)

// Call is a kind of call on a file.
type Call int

// The calls that an Interceptor sees.
const (
	ReadCall Call = iota
	// ReadReturn is the end of a read, when the bytes have been copied.
	ReadReturn
	WriteCall
	SyncCall
	RemoveCall
)

// Interceptor is a file system on which a test can act in the middle of a call.
type Interceptor struct {
	vfs.FS
	hook atomic.Pointer[func(Call, string)]
}

// Intercept passes all calls on to fs.
func Intercept(fs vfs.FS) *Interceptor { return &Interceptor{FS: fs} }

// Once runs action just before the next such call on a path that contains part.
func (i *Interceptor) Once(call Call, part string, action func()) {
	var done atomic.Bool
	i.hook.Store(new(func(made Call, path string) {
		if made == call && strings.Contains(path, part) && !done.Swap(true) {
			action()
		}
	}))
}

// Hang blocks every such call on a path that contains part, until release. held counts those.
func (i *Interceptor) Hang(call Call, part string) (held *atomic.Int32, release func()) {
	held, released := new(atomic.Int32), make(chan struct{})
	i.hook.Store(new(func(made Call, path string) {
		if made == call && strings.Contains(path, part) {
			held.Add(1)
			<-released
		}
	}))
	return held, sync.OnceFunc(func() { close(released) })
}

// Open implements vfs.FS.
func (i *Interceptor) Open(path string) (vfs.File, error) {
	file, err := i.FS.Open(path)
	return interceptedFile{file, path, i}, err
}

// OpenWritable implements vfs.FS.
func (i *Interceptor) OpenWritable(path string) (vfs.File, error) {
	file, err := i.FS.OpenWritable(path)
	return interceptedFile{file, path, i}, err
}

// OpenDirect implements vfs.FS.
func (i *Interceptor) OpenDirect(path string) (vfs.File, error) {
	file, err := i.FS.OpenDirect(path)
	return interceptedFile{file, path, i}, err
}

// RemoveAll implements vfs.FS.
func (i *Interceptor) RemoveAll(path string) error {
	i.before(RemoveCall, path)
	return i.FS.RemoveAll(path)
}

func (i *Interceptor) before(call Call, path string) {
	if hook := i.hook.Load(); hook != nil {
		(*hook)(call, path)
	}
}

type interceptedFile struct {
	vfs.File
	path string
	by   *Interceptor
}

func (f interceptedFile) before(call Call) { f.by.before(call, f.path) }

func (f interceptedFile) ReadAt(dst []byte, position int64) (int, error) {
	f.before(ReadCall)
	defer f.before(ReadReturn)
	return f.File.ReadAt(dst, position)
}

func (f interceptedFile) WriteVectorAt(parts [][]byte, position int64) error {
	f.before(WriteCall)
	return f.File.WriteVectorAt(parts, position)
}

func (f interceptedFile) WriteUncachedAt(parts [][]byte, position int64) error {
	return f.WriteVectorAt(parts, position)
}

func (f interceptedFile) Sync() error {
	f.before(SyncCall)
	return f.File.Sync()
}
