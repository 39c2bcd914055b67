package main

import (
	"context"
	"runtime"
	"time"
)

// minMemoryHeadroomBytes is for all that --memory does not count: stacks,
// partitions' state, decoders and garbage.
const minMemoryHeadroomBytes = 64 << 20

const (
	collectInterval = 3 * time.Second
	// collectAfterBytes spares an idle broker the collections.
	collectAfterBytes = 4 << 20
)

// runtimeMemoryLimit keeps the collector from letting a full budget double.
func runtimeMemoryLimit(budgetBytes int64) int64 {
	return budgetBytes + max(budgetBytes/3, minMemoryHeadroomBytes)
}

// collectRegularly runs until ctx ends. Only a collection frees the pooled buffers that go
// unused, and a broker makes so little garbage that each size would keep its peak for minutes.
func collectRegularly(ctx context.Context) {
	ticker := time.NewTicker(collectInterval)
	defer ticker.Stop()
	var heap heapWatch
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			var now runtime.MemStats
			if runtime.ReadMemStats(&now); heap.needsCollection(now.TotalAlloc, now.NumGC-now.NumForcedGC) {
				runtime.GC()
			}
		}
	}
}

// heapWatch has the runtime's counters as of the last collection that it knows of.
type heapWatch struct {
	allocatedBytes uint64
	ownCollections uint32
	// grew asks for one more collection, since a pool keeps its buffers through the first.
	grew bool
}

// needsCollection takes all bytes ever allocated, and the collections that the runtime began by itself.
func (w *heapWatch) needsCollection(allocatedBytes uint64, ownCollections uint32) bool {
	collected, grew := ownCollections != w.ownCollections, allocatedBytes-w.allocatedBytes >= collectAfterBytes
	needed := !collected && (grew || w.grew)
	w.ownCollections, w.grew = ownCollections, grew
	if collected || grew {
		w.allocatedBytes = allocatedBytes
	}
	return needed
}
