package replica

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/storage"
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
	// ahead says that nobody waits for it yet.
	ahead bool
}

// Bounds are the offsets between which a replica serves readers.
type Bounds struct {
	StartOffset, HighWatermark int64
	// StableOffset is where the oldest open transaction begins, within the other two.
	StableOffset int64
}

// End is how far a reader may go.
func (b Bounds) End(uncommitted bool) int64 {
	if uncommitted {
		return b.HighWatermark
	}
	return b.StableOffset
}

// bounds is for a leader.
func (p *Partition) bounds() Bounds {
	committed := p.leader.Committed()
	return Bounds{committed.StartOffset, committed.Offset, max(committed.StartOffset, p.log.StableOffset(committed.Offset))}
}

// Readable returns the bounds, and whether a fetch at offset is in order.
// An offset that is written but not yet committed is: the fetch waits for it.
func (p *Partition) Readable(leaderEpoch int32, offset int64) (Bounds, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readable(leaderEpoch, offset)
}

func (p *Partition) readable(leaderEpoch int32, offset int64) (Bounds, error) {
	if err := p.checkLeader(leaderEpoch); err != nil {
		return Bounds{codec.NoOffset, codec.NoOffset, codec.NoOffset}, err
	}
	bounds := p.bounds()
	if offset < bounds.StartOffset || offset > p.leader.EndOffset() {
		return bounds, errcode.Errorf(errcode.OffsetOutOfRange, "%s starts at offset %d and ends at %d, so it has no offset %d",
			p.name, bounds.StartOffset, bounds.HighWatermark, offset)
	}
	return bounds, nil
}

// ReadRequest asks for the batches from Offset on: the first whole, and the others as far as MaxBytes.
type ReadRequest struct {
	LeaderEpoch int32
	Offset      int64
	MaxBytes    int
	// These are as in codec.FetchRequest.
	Uncommitted, AnyReplica, Raw bool
}

// Read adds committed batches to into. It returns aborted ranges only for a
// committed Raw read. It may block on the disk.
func (p *Partition) Read(request ReadRequest, into *Batches) (Bounds, []codec.AbortedRange, error) {
	first := len(into.Pieces)
	bounds, complete, err := p.readTail(&request, into)
	if err != nil || complete && len(into.Pieces) == first {
		return bounds, nil, err
	}
	var aborted []codec.AbortedRange
	if complete {
		aborted, err = p.isolate(&request, p.log.NewJudgeOfWritten(), into, first)
	}
	for ; !complete || errors.Is(err, storage.ErrReadAgain); complete = true {
		var judge storage.Judge
		judge, err = p.readOrTakeAhead(span{from: request.Offset, until: bounds.End(request.Uncommitted), maxBytes: request.MaxBytes}, into)
		if errors.Is(err, errcode.OffsetOutOfRange) {
			p.mu.Lock()
			bounds, err = p.readableFor(&request) // Retention overtook the read: give the new range.
			p.mu.Unlock()
		}
		if err != nil {
			return bounds, nil, err
		}
		aborted, err = p.isolate(&request, judge, into, first)
	}
	return bounds, aborted, err
}

// readTail is the part of Read that needs no disk. It reports whether that was all.
func (p *Partition) readTail(request *ReadRequest, into *Batches) (bounds Bounds, complete bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	bounds, err = p.readableFor(request)
	wanted := span{from: request.Offset, until: bounds.End(request.Uncommitted), maxBytes: request.MaxBytes}
	if err != nil || wanted.from >= wanted.until {
		return bounds, true, err
	}
	p.lastReadAt = p.host.config.Now()
	return bounds, p.tail.read(wanted, into), nil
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
	readSpan := p.log.Read
	if wanted.ahead {
		readSpan = p.log.ReadAhead
	}
	read, err := fromDisk(p, func() (read diskRead) {
		read.data, read.err = readSpan(wanted.from, wanted.until, wanted.maxBytes, func(sizeBytes int) []byte {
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
// It reports whether that consumer was served shortly before, and so is worth a ReadAhead.
func (p *Partition) CountServed(pieces [][]byte) (prompt bool) {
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
	return bytes > 0 && p.slowestReaders.noteServed(codec.Batch(pieces[0]).BaseOffset(), nextOffset, p.host.config.Now())
}
