package replica

import (
	"math"
	"sort"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
)

const (
	maxOffset = math.MaxInt64
	// tailTime is how long a batch stays cached, and how long after its last
	// read a partition counts as having readers.
	tailTime = time.Second
	// tailShares keeps one busy partition from taking the whole cache.
	tailShares = 2
	// snugSlackBytes spares a tiny batch the copy: no buffer is smaller.
	snugSlackBytes = 256
)

// tail keeps a leader's latest batches in the buffers that they arrived in.
// They have no gap, and end where the log ends.
type tail struct {
	host      *Host
	batches   queue[cachedBatch]
	heldBytes int64
}

type cachedBatch struct {
	batch   codec.Batch
	owner   *buffer.Buffer
	addedAt time.Time
}

// A batch pins its whole buffer.
func heldBytes(owner *buffer.Buffer) int64 { return int64(cap(owner.B)) }

// retainSnugly keeps data alive: in its owner, or in a copy if it is only a small
// part of that, as one batch of a request for many partitions is.
func retainSnugly(data []byte, owner *buffer.Buffer) ([]byte, *buffer.Buffer) {
	if cap(owner.B) <= 2*len(data)+snugSlackBytes {
		return data, owner.Retain()
	}
	copied := buffer.Get(len(data))
	copy(copied.B, data)
	return copied.B, copied
}

func (t *tail) add(batch codec.Batch, owner *buffer.Buffer, now time.Time) {
	batch, owner = retainSnugly(batch, owner)
	t.batches.push(cachedBatch{batch: batch, owner: owner, addedAt: now})
	t.charge(heldBytes(owner))
	limitBytes := t.host.config.TailBytes
	for t.batches.len() > 0 && (t.heldBytes > limitBytes/tailShares || t.host.TailBytes() > limitBytes) {
		t.dropFirst()
	}
}

func (t *tail) charge(deltaBytes int64) {
	t.heldBytes += deltaBytes
	t.host.tailBytes.Add(deltaBytes)
}

func (t *tail) dropFirst() {
	owner := t.batches.pop().owner
	t.charge(-heldBytes(owner))
	owner.Release()
}

func (t *tail) dropBefore(offset int64) {
	for t.batches.len() > 0 && t.batches.first().batch.NextOffset() <= offset {
		t.dropFirst()
	}
}

func (t *tail) expire(now time.Time) {
	for t.batches.len() > 0 && now.Sub(t.batches.first().addedAt) > tailTime {
		t.dropFirst()
	}
}

func (t *tail) has(offset int64) bool {
	return t.batches.len() > 0 && t.batches.first().batch.BaseOffset() <= offset
}

// read adds the batches of span to into, and reports whether they are cached.
func (t *tail) read(span span, into *Batches) bool {
	cached := t.batches.all()
	first := sort.Search(len(cached), func(i int) bool { return cached[i].batch.NextOffset() > span.from })
	if first == len(cached) || cached[first].batch.BaseOffset() > span.from {
		return false
	}
	readBytes := 0
	for _, entry := range cached[first:] {
		if entry.batch.NextOffset() > span.until || readBytes > 0 && readBytes+len(entry.batch) > span.maxBytes {
			break
		}
		into.add(entry.batch, entry.owner.Retain())
		readBytes += len(entry.batch)
	}
	return true
}
