package replica

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// Batches is what was read, and keeps it alive until Release.
type Batches struct {
	// Pieces each hold whole batches.
	Pieces [][]byte
	// Bytes is the size of the pieces.
	Bytes int
	// HeldBytes is the size of the buffers that they pin.
	HeldBytes int64
	owners    []*buffer.Buffer
}

func (b *Batches) add(piece []byte, owner *buffer.Buffer) {
	b.Pieces, b.owners = append(b.Pieces, piece), append(b.owners, owner)
	b.Bytes += len(piece)
	b.HeldBytes += heldBytes(owner)
}

// Keep releases all but the first count pieces.
func (b *Batches) Keep(count int) {
	for i, owner := range b.owners[count:] {
		b.Bytes -= len(b.Pieces[count+i])
		b.HeldBytes -= heldBytes(owner)
		owner.Release()
	}
	clear(b.Pieces[count:])
	b.Pieces, b.owners = b.Pieces[:count], b.owners[:count]
}

// Release gives the memory back, and leaves b empty for reuse.
func (b *Batches) Release() { b.Keep(0) }

// span is the batches from the one that holds from, ending at or before until.
// The first is read whole, and the others as far as maxBytes.
type span struct {
	from, until int64
	maxBytes    int
}

// Readable returns the commit point, and whether a fetch at offset is in order.
// An offset that is written but not yet committed is: the fetch waits for it.
func (p *Partition) Readable(leaderEpoch int32, offset int64) (codec.Checkpoint, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readable(leaderEpoch, offset)
}

func (p *Partition) readable(leaderEpoch int32, offset int64) (codec.Checkpoint, error) {
	if err := p.checkLeader(leaderEpoch); err != nil {
		return codec.Checkpoint{Offset: codec.NoOffset, StartOffset: codec.NoOffset}, err
	}
	committed := p.leader.Committed()
	if offset < committed.StartOffset || offset > p.leader.EndOffset() {
		return committed, errcode.Errorf(errcode.OffsetOutOfRange, "%s starts at offset %d and ends at %d, so it has no offset %d",
			p.name, committed.StartOffset, committed.Offset, offset)
	}
	return committed, nil
}

// Read adds committed batches from offset on to into: the first whole, and the
// others as far as maxBytes. It may block on the disk.
func (p *Partition) Read(leaderEpoch int32, offset int64, maxBytes int, into *Batches) (codec.Checkpoint, error) {
	committed, complete, err := p.readTail(leaderEpoch, offset, maxBytes, into)
	if complete {
		return committed, err
	}
	wanted := span{from: offset, until: committed.Offset, maxBytes: maxBytes}
	if err = p.readRecords(wanted, into); errors.Is(err, errcode.OffsetOutOfRange) {
		return p.Readable(leaderEpoch, offset) // Retention overtook the read: give the new range.
	}
	return committed, err
}

// readTail is the part of Read that needs no disk. It reports whether that was all.
func (p *Partition) readTail(leaderEpoch int32, offset int64, maxBytes int, into *Batches) (committed codec.Checkpoint, complete bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if committed, err = p.readable(leaderEpoch, offset); err != nil || offset >= committed.Offset {
		return committed, true, err
	}
	p.lastReadAt = p.host.config.Now()
	return committed, p.tail.read(span{from: offset, until: committed.Offset, maxBytes: maxBytes}, into), nil
}

// readRecords passes over the batches that compaction emptied, as long as others
// follow: some Kafka clients do not move on from a reply with no record.
func (p *Partition) readRecords(wanted span, into *Batches) error {
	piece := len(into.Pieces)
	for {
		if err := p.readLog(wanted, into); err != nil || len(into.Pieces) == piece {
			return err
		}
		records, nextOffset := countRecords(into.Pieces[piece])
		if records > 0 || nextOffset >= wanted.until {
			return nil
		}
		into.Keep(piece)
		wanted.from = nextOffset
	}
}

// countRecords is for batches that were checked as they were read.
func countRecords(piece []byte) (records, nextOffset int64) {
	_ = eachBatch(piece, func(batch codec.Batch) error {
		records, nextOffset = records+int64(batch.RecordCount()), batch.NextOffset()
		return nil
	})
	return records, nextOffset
}

// readLog may be called once a role has been seen, since the log is then open for good.
func (p *Partition) readLog(wanted span, into *Batches) error {
	read, err := fromDisk(p, func() (read diskRead) {
		read.data, read.err = p.log.Read(wanted.from, wanted.until, wanted.maxBytes, func(sizeBytes int) []byte {
			read.release()
			read.owner = buffer.Get(sizeBytes)
			return read.owner.B
		})
		return read
	}, diskRead.release)
	if err != nil {
		return err
	}
	defer read.release()
	if read.err == nil && len(read.data) > 0 {
		into.add(retainSnugly(read.data, read.owner))
	}
	return p.noteReadError(read.err)
}

// diskRead is the outcome of one read of the log.
type diskRead struct {
	data  []byte
	owner *buffer.Buffer
	err   error
}

func (r diskRead) release() {
	if r.owner != nil {
		r.owner.Release()
	}
}

// noteReadError has damage mended, and words err for a client, who may try again.
func (p *Partition) noteReadError(err error) error {
	if err == nil || errors.Is(err, errcode.OffsetOutOfRange) {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.noteDamage(); isDamage(err) {
		return errcode.Errorf(errcode.StorageFailure, "%s: %v; %s", p.name, err, p.remedy())
	}
	return errcode.Errorf(errcode.StorageFailure, "%s: %v", p.name, err)
}

// CountServed adds what a consumer was sent to the partition's Traffic, and notes how far that has come.
func (p *Partition) CountServed(pieces [][]byte) {
	var records, bytes, nextOffset int64
	for _, piece := range pieces {
		var count int64
		count, nextOffset = countRecords(piece)
		records, bytes = records+count, bytes+int64(len(piece))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traffic.RecordsOut += records
	p.traffic.BytesOut += bytes
	if bytes > 0 {
		p.slowestReaders.noteServed(codec.Batch(pieces[0]).BaseOffset(), nextOffset, p.host.config.Now())
	}
}
