package faultfs

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

type file struct {
	fs               *FS
	node             *node
	name             string
	process          int
	writable, closed bool
}

func (f *file) usable() error {
	switch {
	case f.fs.crashed || f.process != f.fs.process:
		return ErrCrashed
	case f.closed:
		return fs.ErrClosed
	}
	return nil
}

func (f *file) ReadAt(dst []byte, position int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.fs.planned.strike("read", f.name); err != nil {
		return 0, err
	}
	if err := f.usable(); err != nil {
		return 0, err
	}
	count := copy(dst, f.node.data[min(position, int64(len(f.node.data))):])
	count, err := f.readable(position, count)
	f.fs.counts.Reads++
	f.fs.counts.ReadBytes += int64(count)
	if count < len(dst) && err == nil {
		return count, io.EOF
	}
	return count, err
}

// edit applies e, or on a full disk as much of a write as fits.
func (f *file) edit(e edit) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.fs.planned.strike("write", f.name); err != nil {
		return err
	}
	if err := f.usable(); err != nil {
		return err
	}
	if !f.writable {
		return &fs.PathError{Op: "write", Path: f.name, Err: syscall.EBADF}
	}
	err := f.fs.change()
	if err != nil {
		return err
	}
	f.fs.counts.Writes++
	oldBytes := int64(len(f.node.data))
	if limit := oldBytes + max(0, f.fs.capacityBytes-f.fs.usedBytes); e.position+int64(len(e.data)) > limit {
		err = &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC}
		if e.position >= limit {
			return err
		}
		e.data = e.data[:limit-e.position]
	}
	f.fs.counts.WrittenBytes += int64(len(e.data))
	f.node.data = e.apply(f.node.data)
	f.node.edits = append(f.node.edits, e)
	if !f.node.unlinked {
		f.fs.usedBytes += int64(len(f.node.data)) - oldBytes
	}
	return err
}

func (f *file) WriteAt(data []byte, position int64) (int, error) {
	if err := f.WriteVectorAt([][]byte{data}, position); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *file) WriteVectorAt(parts [][]byte, position int64) error {
	data := bytes.Join(parts, nil)
	if len(data) == 0 {
		return nil
	}
	return f.edit(edit{position, data})
}

func (f *file) WriteUncachedAt(parts [][]byte, position int64) error {
	return f.WriteVectorAt(parts, position)
}

// WriteBack changes nothing, since any write may reach the disk at any time.
func (*file) WriteBack(int64, int64) {}

func (f *file) Allocate(position, sizeBytes int64) error {
	oldBytes, err := f.Size()
	if err != nil {
		return err
	}
	return f.Truncate(max(oldBytes, position+sizeBytes))
}

// Truncate frees the sectors past the new end, the bad ones too.
func (f *file) Truncate(sizeBytes int64) error {
	if err := f.edit(edit{position: sizeBytes}); err != nil {
		return err
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.node.badSectors = slices.DeleteFunc(f.node.badSectors, func(start int64) bool { return start >= sizeBytes })
	return nil
}

func (f *file) Sync() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.usable(); err != nil {
		return err
	}
	return f.fs.sync(f.node, f.name)
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.fs.planned.strike("stat", f.name); err != nil {
		return 0, err
	}
	return int64(len(f.node.data)), f.usable()
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if !f.closed && f.process == f.fs.process {
		f.fs.counts.OpenFiles--
	}
	err := f.usable()
	f.closed = true
	return err
}

type mapping struct {
	file      *file
	sizeBytes int64
}

func (m *mapping) Load(dst []byte, position int64) bool {
	m.file.fs.mu.Lock()
	defer m.file.fs.mu.Unlock()
	data := m.file.node.data
	if m.file.usable() != nil || position+int64(len(dst)) > min(m.sizeBytes, int64(len(data))) {
		return false
	}
	_, err := m.file.readable(position, copy(dst, data[position:]))
	return err == nil
}

func (m *mapping) Close() error { return nil }
