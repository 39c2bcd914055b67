package client

import (
	"context"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// A partition's batches begin this small and follow its load, so that many
	// quiet partitions do not use up the buffer.
	minBatchBytes = 4 << 10
	batchGrowth   = 4
)

// batch is records on their way to one partition, built in the memory from
// which they are sent.
type batch struct {
	partition int32
	owner     *buffer.Buffer
	builder   codec.BatchBuilder
	// freeBytes is the room for more records, and 0 once it takes no more.
	freeBytes int
	// firstRecord is the producer's count of records when the batch opened.
	firstRecord int64
	opened      time.Time
	// callbacks is by record, up to the last that has one.
	callbacks []func(Ack, error)
	// unawaited says that a record's sender may not be watching for its failure.
	unawaited bool

	// encoded is nil until the batch is first due, and then fixed but for its numbering.
	encoded codec.Batch
	// numbered says that encoded has the partition's current identity.
	numbered bool
	// resent says that an earlier attempt had the same numbers, and so may be stored.
	resent bool
	// firstEpoch is the leader epoch of the first attempt, if sent.
	sent       bool
	firstEpoch int32
	// onlyEpoch, if pinned, is the one leader epoch in which the batch is safe to send.
	pinned    bool
	onlyEpoch int32

	// The outcome of the current attempt, or the final one.
	answered   bool
	baseOffset int64
	err        error
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

// placement is how the caller wants a record sent.
type placement struct {
	explicit  bool
	partition int32
	awaited   bool
}

// accept is the path of every record. Unless it opens a batch, it takes one
// lock and makes one copy.
func (p *Producer) accept(ctx context.Context, record *Record, to placement, done func(Ack, error)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for refreshed := false; ; {
		if p.closed {
			return ErrClosed
		}
		if p.failure != nil {
			return p.failure
		}
		p.headers = p.headers[:0]
		for _, header := range record.Headers {
			p.headers = append(p.headers, codec.RecordHeader(header))
		}
		recordBytes := codec.RecordBytes(record.Key, record.Value, p.headers)
		if refusal := p.check(record, recordBytes, to); refusal != nil {
			if refreshed || p.refresh(ctx) != nil {
				return refusal
			}
			refreshed = true
			continue
		}
		part := p.choose(record, recordBytes, to)
		b := part.openFor(recordBytes)
		if b == nil {
			b = p.open(part, recordBytes)
		}
		if b != nil {
			p.add(b, record, to, done)
			return nil
		}
		if err := p.waitForChange(ctx); err != nil {
			return err
		}
	}
}

// check refuses a record that the broker would, before it can fail its whole batch.
func (p *Producer) check(record *Record, recordBytes int, to placement) error {
	switch {
	case codec.BatchHeaderBytes+recordBytes > p.maxBatchBytes:
		return errcode.Errorf(errcode.TooLarge, "the record needs a batch of %d bytes and topic %q takes %d; split it, or raise max-batch-bytes",
			codec.BatchHeaderBytes+recordBytes, p.topic, p.maxBatchBytes)
	case p.requireKeys && record.Key == nil:
		return errcode.Errorf(errcode.InvalidRecord, "topic %q is compacted, so each record needs a key", p.topic)
	case to.explicit:
		return p.view.checkPartition(to.partition)
	}
	return nil
}

// refresh gives up p.mu to see whether the topic has just been altered.
func (p *Producer) refresh(ctx context.Context) error {
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	views, err := p.client.askViews(ctx, []string{p.topic})
	p.mu.Lock()
	if err == nil && !views[p.topic].precedes(p.view) {
		p.adopt(views[p.topic])
	}
	return err
}

func (p *Producer) choose(record *Record, recordBytes int, to placement) *producedPartition {
	switch {
	case to.explicit:
		return p.partitions[to.partition]
	case p.partitionCount == 1:
		return p.partitions[0]
	case record.Key != nil:
		return p.partitions[partitionForKey(record.Key, p.partitionCount)]
	default:
		return p.stickyPartition(recordBytes)
	}
}

// openFor returns the partition's last batch if the record fits in it.
func (part *producedPartition) openFor(recordBytes int) *batch {
	if last := len(part.batches) - 1; last >= 0 && recordBytes <= part.batches[last].freeBytes {
		return part.batches[last]
	}
	return nil
}

// open starts a batch with room for the record, or returns nil if the buffer is full.
func (p *Producer) open(part *producedPartition, recordBytes int) *batch {
	sizeBytes := max(p.batchBytes(part), codec.BatchHeaderBytes+recordBytes)
	if p.bufferedBytes > 0 && p.bufferedBytes+sizeBytes > p.config.BufferBytes {
		return nil
	}
	if len(part.batches) > 0 {
		part.batches[len(part.batches)-1].freeBytes = 0
	}
	b := batchPool.Get().(*batch)
	*b = batch{partition: part.index, owner: buffer.Get(sizeBytes), firstRecord: p.accepted, opened: time.Now(), callbacks: b.callbacks}
	b.builder.Reset(b.owner.B[:0])
	p.bufferedBytes += cap(b.owner.B)
	p.nowMillis = b.opened.UnixMilli()
	part.batches = append(part.batches, b)
	if !part.busy {
		part.busy, p.busy = true, append(p.busy, part)
	}
	signal(p.wake)
	return b
}

// batchBytes is the size of the partition's next batch.
func (p *Producer) batchBytes(part *producedPartition) int {
	// Half of the buffer has room for a batch in every busy partition.
	shareBytes := max(minBatchBytes, p.config.BufferBytes/2/max(len(p.busy), 1))
	limitBytes := min(shareBytes, p.config.BatchBytes, p.maxBatchBytes)
	if p.config.Linger > 0 {
		return limitBytes
	}
	lastBytes := part.lastBatchBytes
	if len(part.batches) > 0 {
		lastBytes = part.batches[len(part.batches)-1].builder.Bytes()
	}
	return min(max(minBatchBytes, lastBytes*batchGrowth), limitBytes)
}

func (p *Producer) add(b *batch, record *Record, to placement, done func(Ack, error)) {
	timestampMillis := p.nowMillis
	if !record.Timestamp.IsZero() {
		timestampMillis = record.Timestamp.UnixMilli()
	}
	if done != nil {
		for len(b.callbacks) < b.builder.Count() {
			b.callbacks = append(b.callbacks, nil)
		}
		b.callbacks = append(b.callbacks, done)
	}
	b.builder.Add(timestampMillis, record.Key, record.Value, p.headers)
	b.freeBytes = len(b.owner.B) - b.builder.Bytes()
	b.unawaited = b.unawaited || !to.awaited
	p.accepted++
}

// report calls the batch's callbacks with its final outcome.
func (b *batch) report() {
	for i, done := range b.callbacks {
		if done == nil {
			continue
		}
		ack := Ack{Partition: b.partition, Offset: codec.NoOffset}
		if b.err == nil && b.baseOffset != codec.NoOffset {
			ack.Offset = b.baseOffset + int64(i)
		}
		done(ack, b.err)
	}
}

func (b *batch) recycle() {
	b.owner.Release()
	clear(b.callbacks)
	*b = batch{callbacks: b.callbacks[:0]}
	batchPool.Put(b)
}
