//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

const diskOptions = "size=64m"

// A disk is a small tmpfs that its broker reaches through FUSE, so that this program sees
// each call, and can fail it or hold it. If this program dies, the kernel ends the held calls.
type disk struct {
	// medium is where the tmpfs is mounted. This program uses only that path,
	// since it would wait for itself on the other.
	medium string
	// held and refused count the calls that met a hang, and those that found no space.
	held, refused atomic.Int64

	mu      sync.Mutex
	hang    chan struct{} // nil unless the disk hangs; closed when it goes on
	defects []*defect     // those not yet written over
}

// A defect is a part of one file that holds a flipped bit, or cannot be read.
type defect struct {
	path          string
	inode         uint64
	from, until   int64
	unreadable    bool
	met, replaced atomic.Bool // by a read, and by a write
}

// onSmallDisks calls use with a disk wherever the harness will put a broker's data in dir.
func onSmallDisks(dir string, use func([]*disk) error) (err error) {
	var disks []*disk
	for id := 1; id <= brokers; id++ {
		d := &disk{medium: filepath.Join(dir, fmt.Sprint("medium-", id))}
		dataDir := filepath.Join(dir, fmt.Sprint("broker-", id))
		if err := errors.Join(os.Mkdir(d.medium, 0o750), os.Mkdir(dataDir, 0o750)); err != nil {
			return err
		}
		if err := syscall.Mount("tmpfs", d.medium, "tmpfs", 0, diskOptions); err != nil {
			return fmt.Errorf("mount a tmpfs on %s, which a container allows only with CAP_SYS_ADMIN: %w", d.medium, err)
		}
		defer func() { err = errors.Join(err, syscall.Unmount(d.medium, syscall.MNT_DETACH)) }()
		if err := d.serve(dataDir); err != nil {
			return fmt.Errorf("mount a FUSE file system on %s, which needs /dev/fuse: %w", dataDir, err)
		}
		defer func() { err = errors.Join(err, syscall.Unmount(dataDir, syscall.MNT_DETACH)) }()
		disks = append(disks, d)
	}
	return use(disks)
}

func (d *disk) ballastPath() string { return filepath.Join(d.medium, "ballast") }

// fill takes every free byte, as another program on the same volume would.
func (d *disk) fill() error {
	ballast, err := os.Create(d.ballastPath())
	if err != nil {
		return err
	}
	defer ballast.Close()
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(chunk)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

func (d *disk) free() error { return os.RemoveAll(d.ballastPath()) }

// stall holds every open, read, write and sync until resume.
func (d *disk) stall() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hang = make(chan struct{})
}

func (d *disk) resume() {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.hang)
	d.hang = nil
}

// awaitService ignores signals, as a call to a hung disk does.
func (d *disk) awaitService() {
	d.mu.Lock()
	hang := d.hang
	d.mu.Unlock()
	if hang != nil {
		d.held.Add(1)
		<-hang
	}
}

func (d *disk) noteOutcome(errno syscall.Errno) syscall.Errno {
	if errno == syscall.ENOSPC {
		d.refused.Add(1)
	}
	return errno
}

func (d *disk) addDefect(spot *defect) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.defects = append(slices.DeleteFunc(d.defects, (*defect).mended), spot)
}

// noteRead reports whether the range can be read.
func (d *disk) noteRead(inode uint64, from, until int64) (readable bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	readable = true
	for _, spot := range d.defects {
		if spot.inode == inode && from < spot.until && spot.from < until && !spot.replaced.Load() {
			spot.met.Store(true)
			readable = readable && !spot.unreadable
		}
	}
	return readable
}

// noteWrite ends the defects that a write covers whole, as a drive remaps a sector that is written.
func (d *disk) noteWrite(inode uint64, from, until int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, spot := range d.defects {
		if spot.inode == inode && from <= spot.from && spot.until <= until {
			spot.replaced.Store(true)
		}
	}
}

// mended reports whether the bytes were written again, or their file is gone from its place.
func (spot *defect) mended() bool {
	var stat syscall.Stat_t
	return spot.replaced.Load() || syscall.Stat(spot.path, &stat) != nil || stat.Ino != spot.inode || stat.Size <= spot.from
}

// checkMended names a defect that is still there.
func (d *disk) checkMended() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.defects = slices.DeleteFunc(d.defects, (*defect).mended); len(d.defects) > 0 {
		spot := d.defects[0]
		return fmt.Errorf("bytes %d to %d of %s are still damaged; the broker has read them: %t", spot.from, spot.until, spot.path, spot.met.Load())
	}
	return nil
}
