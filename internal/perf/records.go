// Package perf drives a log through its client library and measures it. It
// serves both `echolog perf` and the benchmark, whose peers plug in as a Sender
// and a Receiver, so every system gets the same load and the same clock.
//
// This package is not a public Go API.
package perf

import (
	"hash/crc32"
	"math/rand/v2"
)

// poolBytes is more than a core's cache or a compressor's window holds.
const poolBytes = 4 << 20

// maxPoolRecords bounds the pool's bookkeeping when records are tiny.
const maxPoolRecords = 1 << 16

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Tally counts records. Its checksum is a sum, so it does not depend on how
// connections and partitions interleave.
type Tally struct {
	Records  int64  `json:"records"`
	Bytes    int64  `json:"bytes"`
	Checksum uint64 `json:"-"`
}

// Count adds one record's value.
func (t *Tally) Count(value []byte) {
	t.Add(Tally{Records: 1, Bytes: int64(len(value)), Checksum: uint64(crc32.Checksum(value, castagnoli))})
}

// Add adds another tally.
func (t *Tally) Add(other Tally) {
	t.Records += other.Records
	t.Bytes += other.Bytes
	t.Checksum += other.Checksum
}

// Pool is a fixed set of values that a load sends round and round, so that
// making records costs nothing while the clock runs. It is never modified.
type Pool struct {
	values  [][]byte
	tallies []Tally
}

// NewPool returns a pool of the given values, of which there is at least one.
func NewPool(values [][]byte) *Pool {
	pool := &Pool{values: values, tallies: make([]Tally, len(values))}
	for i, value := range values {
		pool.tallies[i].Count(value)
	}
	return pool
}

// RandomPool returns incompressible values of one size, the same on each call.
func RandomPool(recordBytes int) *Pool {
	values := make([][]byte, min(poolBytes/max(recordBytes, 1)+1, maxPoolRecords))
	data := make([]byte, len(values)*recordBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // Documented never to fail.
	for i := range values {
		values[i] = data[i*recordBytes : (i+1)*recordBytes : (i+1)*recordBytes]
	}
	return NewPool(values)
}

// Take returns the next values after the given number already taken: at least
// one, and no more than the limits allow.
func (p *Pool) Take(taken, maxRecords int64, maxBytes int) ([][]byte, Tally) {
	first := int(taken % int64(len(p.values)))
	tally := p.tallies[first]
	for _, next := range p.tallies[first+1:] {
		if tally.Records >= maxRecords || tally.Bytes+next.Bytes > int64(maxBytes) {
			break
		}
		tally.Add(next)
	}
	return p.values[first : first+int(tally.Records)], tally
}
