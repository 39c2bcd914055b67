package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// Overlay returns an FS on which files can be written and renamed, in memory alone, so
// that a recovery can be tried without changing anything. Each file must be written
// front to back. It is for one goroutine.
func Overlay(base FS) FS { return &overlay{FS: base, patches: make(map[string]*patch)} }

type overlay struct {
	FS
	patches map[string]*patch
}

// patch is a file's bytes from a position on, as far as they have been written.
type patch struct {
	position int64
	data     []byte
}

type overlaidFile struct {
	// base is nil if the file is only in memory.
	base File
	*patch
}

func (o *overlay) Open(path string) (File, error) {
	if o.patches[path] == nil {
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
	if o.patches[path] == nil {
		o.patches[path] = new(patch)
	}
	return overlaidFile{base, o.patches[path]}, nil
}

func (o *overlay) Rename(from, to string) error {
	o.patches[to] = o.patches[from]
	delete(o.patches, from)
	return nil
}

func (*overlay) SyncDir(string) error { return nil }

func (f overlaidFile) Size() (sizeBytes int64, err error) {
	if f.base != nil {
		sizeBytes, err = f.base.Size()
	}
	return max(sizeBytes, f.position+int64(len(f.data))), err
}

func (f overlaidFile) ReadAt(dst []byte, position int64) (int, error) {
	sizeBytes, err := f.Size()
	if err != nil {
		return 0, err
	}
	wanted := dst[:min(int64(len(dst)), max(0, sizeBytes-position))]
	from := min(max(f.position-position, 0), int64(len(wanted)))
	until := from + int64(copy(wanted[from:], f.data[min(max(position-f.position, 0), int64(len(f.data))):]))
	if err := errors.Join(f.readBase(wanted[:from], position), f.readBase(wanted[until:], position+until)); err != nil {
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
	if len(f.data) == 0 {
		f.position = position
	}
	end := f.position + int64(len(f.data))
	if position < end {
		return 0, errors.ErrUnsupported
	}
	skipped := make([]byte, position-end)
	if err := f.readBase(skipped, end); err != nil {
		return 0, err
	}
	f.data = append(append(f.data, skipped...), data...)
	return len(data), nil
}

func (overlaidFile) WriteVectorAt([][]byte, int64) error { return errors.ErrUnsupported }
func (overlaidFile) Allocate(int64, int64) error         { return errors.ErrUnsupported }
func (overlaidFile) Sync() error                         { return nil }

func (f overlaidFile) Truncate(sizeBytes int64) error {
	if sizeBytes != f.position+int64(len(f.data)) {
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
