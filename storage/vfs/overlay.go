package vfs

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"
)

// Overlay returns an FS on which files can be written and renamed, in memory alone, so
// that a recovery can be tried without changing anything. No write to a file may begin
// before the latest run of writes. It is for one goroutine.
func Overlay(base FS) FS { return &overlay{FS: base, changed: make(map[string]*changes)} }

type overlay struct {
	FS
	changed map[string]*changes
}

// changes is what was written to one file. Its patches are in order, and do not overlap.
type changes struct{ patches []patch }

type patch struct {
	position int64
	data     []byte
}

func (p *patch) end() int64 { return p.position + int64(len(p.data)) }

func (c *changes) end() int64 {
	if len(c.patches) == 0 {
		return 0
	}
	return c.patches[len(c.patches)-1].end()
}

type overlaidFile struct {
	// base is nil if the file is only in memory.
	base File
	*changes
}

func (o *overlay) Open(path string) (File, error) {
	if o.changed[path] == nil {
		return o.FS.Open(path)
	}
	return o.OpenWritable(path)
}

func (o *overlay) OpenWritable(path string) (File, error) {
	base, err := o.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		base = nil
	} else if err != nil {
		return nil, err
	}
	if o.changed[path] == nil {
		o.changed[path] = new(changes)
	}
	return overlaidFile{base, o.changed[path]}, nil
}

func (o *overlay) Rename(from, to string) error {
	o.changed[to] = o.changed[from]
	delete(o.changed, from)
	return nil
}

func (*overlay) SyncDir(string) error { return nil }

func (f overlaidFile) Size() (sizeBytes int64, err error) {
	if f.base != nil {
		sizeBytes, err = f.base.Size()
	}
	return max(sizeBytes, f.end()), err
}

func (f overlaidFile) ReadAt(dst []byte, position int64) (int, error) {
	sizeBytes, err := f.Size()
	if err != nil {
		return 0, err
	}
	wanted := dst[:min(int64(len(dst)), max(0, sizeBytes-position))]
	rest := wanted
	for _, p := range f.patches[sort.Search(len(f.patches), func(i int) bool { return f.patches[i].end() > position }):] {
		gapBytes := max(0, p.position-position)
		if gapBytes >= int64(len(rest)) {
			break
		}
		if err := f.readBase(rest[:gapBytes], position); err != nil {
			return 0, err
		}
		filledBytes := gapBytes + int64(copy(rest[gapBytes:], p.data[position+gapBytes-p.position:]))
		rest, position = rest[filledBytes:], position+filledBytes
	}
	if err := f.readBase(rest, position); err != nil {
		return 0, err
	}
	if len(wanted) < len(dst) {
		return len(wanted), io.EOF
	}
	return len(dst), nil
}

// readBase gives zeros past the end.
func (f overlaidFile) readBase(dst []byte, position int64) error {
	if clear(dst); f.base == nil || len(dst) == 0 {
		return nil
	}
	if _, err := f.base.ReadAt(dst, position); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (f overlaidFile) WriteAt(data []byte, position int64) (int, error) {
	if len(f.patches) == 0 || position > f.end() {
		f.patches = append(f.patches, patch{position, slices.Clone(data)})
		return len(data), nil
	}
	last := &f.patches[len(f.patches)-1]
	if position < last.position {
		return 0, errors.ErrUnsupported
	}
	last.data = append(last.data, data[copy(last.data[position-last.position:], data):]...)
	return len(data), nil
}

func (overlaidFile) WriteVectorAt([][]byte, int64) error   { return errors.ErrUnsupported }
func (overlaidFile) WriteUncachedAt([][]byte, int64) error { return errors.ErrUnsupported }
func (overlaidFile) Allocate(int64, int64) error           { return errors.ErrUnsupported }
func (overlaidFile) WriteBack(int64, int64)                {}
func (overlaidFile) Sync() error                           { return nil }

func (f overlaidFile) Truncate(sizeBytes int64) error {
	if sizeBytes != f.end() {
		return errors.ErrUnsupported
	}
	return nil
}

func (f overlaidFile) Close() error {
	if f.base == nil {
		return nil
	}
	return f.base.Close()
}
