// Package check judges whether a log kept its promises, knowing only what clients
// saw and what the replicas hold in the end. It imports nothing of the product, so
// it cannot share a mistake with it.
//
// A run tells a [History] of each record that it sends, each acknowledgement and
// each record that it reads, in any order. When the faults have stopped and the
// replicas have caught up, [History.Verify] compares that with their logs.
//
// The topic must keep every record (no retention, trimming or compaction), its
// producers must be idempotent, and no two records of a partition may share a value.
//
// This package is not a public Go API.
package check

import "sync"

// Record is a record in a log, as a consumer or a replica's files show it.
type Record struct {
	Offset int64
	Value  string
	// LeaderEpoch is compared between replicas only, and may be left 0.
	LeaderEpoch int32
}

// Log is all that one replica holds, in the order that it holds it.
type Log struct {
	Replica string // names it in violations
	Records []Record
}

// History is what clients saw of one partition. The zero value is empty, and
// its methods may be called from any goroutine.
type History struct {
	mu    sync.Mutex
	sends []send
	acks  []Record
	reads []read
}

type send struct{ producer, value string }

type read struct {
	consumer string
	Record
}

// Sent notes that a producer was handed a value. Call it once for the value, however
// often that is retried, and in the order that the producer promises to keep.
func (h *History) Sent(producer, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sends = append(h.sends, send{producer, value})
}

// Acknowledged notes the promise that a value is committed at an offset: an acks=all
// reply. A value that was sent and not acknowledged may be in the log or not.
func (h *History) Acknowledged(value string, offset int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acks = append(h.acks, Record{Offset: offset, Value: value})
}

// Read notes that a consumer was given a value at an offset. A consumer may start
// anywhere and must then get each next offset; one that seeks takes a new name.
func (h *History) Read(consumer, value string, offset int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reads = append(h.reads, read{consumer, Record{Offset: offset, Value: value}})
}

// Counts says how much a history holds. An empty history passes every check, so a
// run should also require progress.
type Counts struct{ Sent, Acknowledged, Read int }

// Counts returns the number of events so far.
func (h *History) Counts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Counts{Sent: len(h.sends), Acknowledged: len(h.acks), Read: len(h.reads)}
}
