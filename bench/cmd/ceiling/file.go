package main

import (
	"os"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/codec"
)

const (
	// A group of overlapBytes or more is synced while the next is written.
	overlapBytes   = 128 << 10
	maxVectorParts = 1024
	// pieceBytes is read, checked and sent at a time. Pieces that fit a core's
	// cache measured slower: they take more system calls and wake-ups.
	pieceBytes = 4 << 20

	firstReserveBytes   = 1 << 20
	largestReserveBytes = 64 << 20
)

// extent is where one batch lies.
type extent struct{ nextOffset, start, end int64 }

// pending is a batch on its way to the disk.
type pending struct {
	batch         codec.Batch
	frame         *[]byte
	connection    *connection
	correlationID uint32
	baseOffset    int64
}

// file is one partition. Reading, writing and syncing each have a goroutine. Its
// memory is bounded by what the load generator keeps in flight, and by one extent per batch.
type file struct {
	handle          *os.File
	toWrite, toSync queue
	// These two are the writer's.
	writtenBytes, reservedBytes int64

	// toWrite.mutex guards these too.
	extents []extent
	last    extent
}

// queue hands groups of batches to one goroutine.
type queue struct {
	mutex   sync.Mutex
	batches []pending
	filled  chan struct{}
}

// put is for a caller that holds the mutex.
func (q *queue) put(batches ...pending) {
	q.batches = append(q.batches, batches...)
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

func (q *queue) drain(handle func([]pending)) {
	var group []pending
	for range q.filled {
		q.mutex.Lock()
		group, q.batches = q.batches, group[:0]
		q.mutex.Unlock()
		if len(group) > 0 {
			handle(group)
		}
	}
}

func createFile(path string) *file {
	handle, err := os.Create(path)
	must(err)
	f := &file{handle: handle, toWrite: queue{filled: make(chan struct{}, 1)}, toSync: queue{filled: make(chan struct{}, 1)}}
	f.reserve(1)
	go f.toWrite.drain(f.write)
	go f.toSync.drain(f.sync)
	return f
}

func (f *file) reserve(endPosition int64) {
	for f.reservedBytes < endPosition {
		step := min(max(f.reservedBytes, firstReserveBytes), largestReserveBytes)
		must(unix.Fallocate(int(f.handle.Fd()), 0, f.reservedBytes, step))
		f.reservedBytes += step
	}
}

func (f *file) append(p pending) {
	f.toWrite.mutex.Lock()
	defer f.toWrite.mutex.Unlock()
	p.baseOffset = f.last.nextOffset
	p.batch.Stamp(p.baseOffset, 0)
	f.last = extent{nextOffset: p.batch.NextOffset(), start: f.last.end, end: f.last.end + int64(len(p.batch))}
	f.extents = append(f.extents, f.last)
	f.toWrite.put(p)
}

func (f *file) write(group []pending) {
	start := f.writtenBytes
	for part := range slices.Chunk(group, maxVectorParts) {
		vector, position := make([][]byte, len(part)), f.writtenBytes
		for i := range part {
			vector[i] = part[i].batch
			f.writtenBytes += int64(len(vector[i]))
		}
		f.reserve(f.writtenBytes)
		_, err := unix.Pwritev(int(f.handle.Fd()), vector, position)
		must(err)
	}
	for i := range group {
		buffers.Put(group[i].frame)
	}
	if f.writtenBytes-start < overlapBytes {
		f.sync(group)
		return
	}
	f.toSync.mutex.Lock()
	defer f.toSync.mutex.Unlock()
	f.toSync.put(group...)
}

func (f *file) sync(group []pending) {
	must(unix.Fdatasync(int(f.handle.Fd())))
	acknowledge(group)
}

// locate returns the batches from the one that holds offset: one, and as many more as fit.
func (f *file) locate(offset, maxBytes int64) (found []extent, endOffset int64) {
	f.toWrite.mutex.Lock()
	defer f.toWrite.mutex.Unlock()
	first := sort.Search(len(f.extents), func(i int) bool { return f.extents[i].nextOffset > offset })
	return leading(f.extents[first:], maxBytes), f.last.nextOffset
}

func leading(extents []extent, maxBytes int64) []extent {
	fitting := sort.Search(len(extents), func(i int) bool { return i > 0 && extents[i].end-extents[0].start > maxBytes })
	return extents[:fitting]
}

func spanBytes(extents []extent) int {
	if len(extents) == 0 {
		return 0
	}
	return int(extents[len(extents)-1].end - extents[0].start)
}

func (f *file) read(extents []extent, send func([]byte)) {
	for len(extents) > 0 {
		piece := leading(extents, pieceBytes)
		extents = extents[len(piece):]
		buffer := takeBuffer(spanBytes(piece))
		_, err := f.handle.ReadAt(*buffer, piece[0].start)
		must(err)
		for _, batch := range piece {
			must(codec.Batch((*buffer)[batch.start-piece[0].start : batch.end-piece[0].start]).CheckCRC())
		}
		send(*buffer)
		buffers.Put(buffer)
	}
}
