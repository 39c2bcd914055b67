package main

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	blockBytes = 4 << 10
	// groupBytes is one huge page, and Linux aligns a mapping of that size to one.
	groupBytes = 2 << 20
	// ringWriters keep the disk busy while some of them sync. Fewer and larger groups measured slower.
	ringWriters = 8
)

// ring is one log in one file, written round and round with direct I/O. Blocks that
// are overwritten need no allocating and no discarding, by the file system or below it.
// A batch must fit groupBytes.
type ring struct {
	handle    *os.File
	sizeBytes int64

	mutex sync.Mutex
	// changed signals that filling has gained a batch, or has been taken.
	changed              sync.Cond
	filling              group
	position, nextOffset int64
	// lastAcknowledged closes once the group that was taken last is acknowledged.
	lastAcknowledged chan struct{}
}

// group is what one write takes.
type group struct {
	data    []byte
	batches []pending
}

func createRing(path string, sizeBytes int64) *ring {
	handle, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|unix.O_DIRECT, 0o600)
	must(err)
	must(unix.Fallocate(int(handle.Fd()), 0, 0, sizeBytes))
	r := &ring{handle: handle, sizeBytes: sizeBytes, filling: newGroup(), lastAcknowledged: make(chan struct{})}
	r.changed.L = &r.mutex
	close(r.lastAcknowledged)
	for range ringWriters {
		go r.write()
	}
	return r
}

// newGroup asks for huge pages. A virtual disk pays for each separate page of a
// request, and took half the rate from small ones.
func newGroup() group {
	data, err := unix.Mmap(-1, 0, groupBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(err)
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // Small pages work too.
	return group{data: data[:0]}
}

func (r *ring) append(p pending) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for len(r.filling.data) > 0 && len(r.filling.data)+len(p.batch) > groupBytes {
		r.changed.Wait()
	}
	p.baseOffset = r.nextOffset
	p.batch.Stamp(p.baseOffset, 0)
	r.nextOffset = p.batch.NextOffset()
	r.filling = group{append(r.filling.data, p.batch...), append(r.filling.batches, p)}
	buffers.Put(p.frame)
	r.changed.Broadcast()
}

func (r *ring) write() {
	taken := newGroup()
	for {
		acknowledged := make(chan struct{})
		position, earlier := r.take(&taken, acknowledged)
		_, err := unix.Pwrite(int(r.handle.Fd()), taken.data, position)
		must(err)
		must(unix.Fdatasync(int(r.handle.Fd())))
		// A log may not acknowledge what lies past a hole.
		<-earlier
		acknowledge(taken.batches)
		close(acknowledged)
	}
}

// take waits for batches, swaps them into the caller's group, and pads that to a block.
func (r *ring) take(into *group, acknowledged chan struct{}) (position int64, earlier <-chan struct{}) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for len(r.filling.data) == 0 {
		r.changed.Wait()
	}
	*into, r.filling = r.filling, group{into.data[:0], into.batches[:0]}
	r.changed.Broadcast()

	into.data = append(into.data, make([]byte, -len(into.data)&(blockBytes-1))...)
	if r.position+int64(len(into.data)) > r.sizeBytes {
		r.position = 0
	}
	position, earlier = r.position, r.lastAcknowledged
	r.position, r.lastAcknowledged = position+int64(len(into.data)), acknowledged
	return position, earlier
}
