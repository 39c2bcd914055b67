package storage

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/echolog/echolog/storage/vfs"
)

// A scratch file holds sorted runs of key slots, each a row of blocks. It is never
// synced, so the checksum is what keeps a lost write from costing a live record.
//
//	+---------------------------------------+-----------------------------------+
//	| up to 170 slots: hash, offset plus 1  | CRC32C, begun from the position   |
//	+---------------------------------------+-----------------------------------+
const (
	blockSlots    = 170
	checksumBytes = 4
	// maxMergedRuns bounds the memory of a merge, which holds a block of each run.
	maxMergedRuns = 128
)

// scratchFile is where a pass of compaction sorts what does not fit in memory.
type scratchFile struct {
	log       *Log
	name      string
	file      vfs.File
	sizeBytes int64
	// reservedBytes of the disk are left for the rewrite that follows the sort.
	reservedBytes int64
	unwritten     []byte
}

// run is a sorted part of a scratch file.
type run struct{ position, slots int64 }

// newScratchFile makes a draft, so that the next open removes it after a crash.
func (l *Log) newScratchFile(reservedBytes int64) (*scratchFile, error) {
	name := fmt.Sprintf("keys-%d%s", l.takeNumber(), draftSuffix)
	file, err := l.fs.OpenWritable(l.pathOf(name))
	if err != nil {
		return nil, err
	}
	return &scratchFile{log: l, name: name, file: file, reservedBytes: reservedBytes}, nil
}

// discard ignores errors: nothing in the file is wanted, and the next open tries again.
func (f *scratchFile) discard() {
	_ = f.file.Close()
	_ = f.log.remove(f.name)
}

func blockChecksum(slots []byte, position int64) uint32 {
	return crc32.Update(uint32(mix(0, position)), castagnoli, slots)
}

// extend adds one block to r, which ends the file. All but its last block must be full.
func (f *scratchFile) extend(r *run, slots []keySlot) error {
	start := len(f.unwritten)
	for _, slot := range slots {
		f.unwritten = appendFields(f.unwritten, int64(slot.hash[0]), int64(slot.hash[1]), slot.nextOffset)
	}
	f.unwritten = bigEndian.AppendUint32(f.unwritten, blockChecksum(f.unwritten[start:], f.sizeBytes+int64(start)))
	if r.slots += int64(len(slots)); len(f.unwritten) < rewriteBufferBytes {
		return nil
	}
	return f.flush()
}

func (f *scratchFile) flush() error {
	if _, err := f.log.roomFor(int64(len(f.unwritten)) + f.reservedBytes); err != nil {
		return err
	}
	_, err := f.file.WriteAt(f.unwritten, f.sizeBytes)
	f.sizeBytes, f.unwritten = f.sizeBytes+int64(len(f.unwritten)), f.unwritten[:0]
	return err
}

func compareSlots(a, b keySlot) int {
	if a.hash[0] != b.hash[0] {
		return cmp.Compare(a.hash[0], b.hash[0])
	}
	return cmp.Or(cmp.Compare(a.hash[1], b.hash[1]), cmp.Compare(a.nextOffset, b.nextOffset))
}

// sorter sorts any number of slots, by hash and then offset, in fixed memory.
type sorter struct {
	file *scratchFile
	// buffer never grows past its capacity.
	buffer []keySlot
	runs   []run
}

func (s *sorter) add(slot keySlot) error {
	if s.buffer = append(s.buffer, slot); len(s.buffer) < cap(s.buffer) {
		return nil
	}
	return s.writeRun()
}

func (s *sorter) writeRun() error {
	slices.SortFunc(s.buffer, compareSlots)
	r := run{position: s.file.sizeBytes}
	for block := range slices.Chunk(s.buffer, blockSlots) {
		if err := s.file.extend(&r, block); err != nil {
			return err
		}
	}
	s.buffer, s.runs = s.buffer[:0], append(s.runs, r)
	return s.file.flush()
}

// sorted returns all that was added. The buffer is free from then on.
func (s *sorter) sorted(ctx context.Context) (*merge, error) {
	if err := s.writeRun(); err != nil {
		return nil, err
	}
	for len(s.runs) > maxMergedRuns {
		merged, err := s.file.merge(s.runs[:maxMergedRuns]).writeRun(ctx)
		if err != nil {
			return nil, err
		}
		s.runs = append(s.runs[maxMergedRuns:], merged)
	}
	m := s.file.merge(s.runs)
	return m, m.err
}

// merge yields the slots of several runs in order. After an error it yields no more.
type merge struct {
	file    *scratchFile
	readers runReaders
	err     error
}

type runReader struct {
	// rest is what follows the block in buffer.
	rest           run
	slot           keySlot
	buffer, unread []byte
}

// runReaders is a heap, by each reader's present slot. It only ever shrinks.
type runReaders []*runReader

func (h runReaders) Len() int           { return len(h) }
func (h runReaders) Less(i, j int) bool { return compareSlots(h[i].slot, h[j].slot) < 0 }
func (h runReaders) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runReaders) Push(reader any)   { *h = append(*h, reader.(*runReader)) }
func (h *runReaders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (f *scratchFile) merge(runs []run) *merge {
	m := &merge{file: f}
	for _, r := range runs {
		if reader := (&runReader{rest: r}); m.advance(reader) {
			heap.Push(&m.readers, reader)
		}
	}
	return m
}

// advance moves a reader to its next slot, and reports whether there is one.
func (m *merge) advance(r *runReader) bool {
	if len(r.unread) == 0 && (r.rest.slots == 0 || m.err != nil || !m.readBlock(r)) {
		return false
	}
	r.slot = keySlot{[2]uint64{bigEndian.Uint64(r.unread), bigEndian.Uint64(r.unread[8:])}, int64(bigEndian.Uint64(r.unread[16:]))}
	r.unread = r.unread[keySlotBytes:]
	return true
}

func (m *merge) readBlock(r *runReader) bool {
	slots := min(r.rest.slots, blockSlots)
	slotsBytes := int(slots * keySlotBytes)
	r.buffer = slices.Grow(r.buffer[:0], slotsBytes+checksumBytes)[:slotsBytes+checksumBytes]
	_, m.err = m.file.file.ReadAt(r.buffer, r.rest.position)
	if m.err == nil && bigEndian.Uint32(r.buffer[slotsBytes:]) != blockChecksum(r.buffer[:slotsBytes], r.rest.position) {
		m.err = fmt.Errorf("%s does not hold what was just written at position %d; check the disk", m.file.log.pathOf(m.file.name), r.rest.position)
	}
	r.unread, r.rest = r.buffer[:slotsBytes], run{r.rest.position + int64(len(r.buffer)), r.rest.slots - slots}
	return m.err == nil
}

func (m *merge) more() bool { return len(m.readers) > 0 && m.err == nil }

// peek and next are valid while there is more.
func (m *merge) peek() keySlot { return m.readers[0].slot }

func (m *merge) next() keySlot {
	slot := m.peek()
	if m.advance(m.readers[0]) {
		heap.Fix(&m.readers, 0)
	} else {
		heap.Pop(&m.readers)
	}
	return slot
}

func (m *merge) writeRun(ctx context.Context) (run, error) {
	r, block := run{position: m.file.sizeBytes}, make([]keySlot, 0, blockSlots)
	for m.more() {
		for block = block[:0]; len(block) < blockSlots && m.more(); {
			block = append(block, m.next())
		}
		if err := cmp.Or(m.file.extend(&r, block), ctx.Err()); err != nil {
			return r, err
		}
	}
	return r, cmp.Or(m.err, m.file.flush())
}
