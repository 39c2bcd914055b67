// Package buffer has the pooled, reference-counted buffers that carry a payload
// from socket to disk to socket, and the budget that bounds their total.
//
// This package is not a public Go API.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/valyala/bytebufferpool"
)

const (
	minClassBytes = 256
	// Four classes per doubling waste at most a fifth of a buffer.
	classBits = 2
	// Larger buffers are rare, and a pool would pin them.
	maxPooledBytes = 20 << 20
)

// bytebufferpool has no size classes, and drops buffers that are larger than
// those it mostly sees, so each class has a pool of its own.
var (
	pools   [(bits.UintSize / 2) << classBits]bytebufferpool.Pool
	headers = sync.Pool{New: func() any { return new(Buffer) }}
)

// Buffer is a run of bytes that returns to its pool with its last reference.
type Buffer struct {
	// B may be shortened, but must keep its first byte and capacity.
	B []byte

	references atomic.Int32
	pooled     *bytebufferpool.ByteBuffer
	giveBack   func()
}

// Get returns a buffer of sizeBytes with one reference. It is not zeroed.
func Get(sizeBytes int) *Buffer {
	b := headers.Get().(*Buffer)
	b.references.Store(1)
	if sizeBytes > maxPooledBytes {
		b.B = make([]byte, sizeBytes)
		return b
	}
	class, classBytes := classOf(sizeBytes)
	b.pooled = pools[class].Get()
	// A new one from the pool has a power of two, whose excess no budget would count.
	if cap(b.pooled.B) != classBytes {
		b.pooled.B = make([]byte, classBytes)
	}
	// The pool calibrates on the length at Put, so that is always the class's.
	b.pooled.B = b.pooled.B[:classBytes:classBytes]
	b.B = b.pooled.B[:sizeBytes]
	return b
}

// Borrow returns a buffer of the caller's bytes, with one reference. The last Release calls giveBack.
func Borrow(bytes []byte, giveBack func()) *Buffer {
	b := headers.Get().(*Buffer)
	b.references.Store(1)
	b.B, b.giveBack = bytes, giveBack
	return b
}

func classOf(sizeBytes int) (class, classBytes int) {
	last := max(sizeBytes, minClassBytes) - 1
	shift := bits.Len(uint(last)) - 1 - classBits
	step := last >> shift
	return shift<<classBits + step&(1<<classBits-1), (step + 1) << shift
}

// Retain adds a reference, and returns b.
func (b *Buffer) Retain() *Buffer {
	b.references.Add(1)
	return b
}

// Release drops a reference. The caller's views of B die with it.
func (b *Buffer) Release() {
	left := b.references.Add(-1)
	if left > 0 {
		return
	}
	if left < 0 {
		panic("buffer: released more often than retained")
	}
	if b.pooled != nil {
		class, _ := classOf(len(b.pooled.B))
		pools[class].Put(b.pooled)
	} else if b.giveBack != nil {
		b.giveBack()
	}
	b.B, b.pooled, b.giveBack = nil, nil, nil
	headers.Put(b)
}
