package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHeapIsCollectedOnlyIfItGrowsAndTheRuntimeDoesNot(t *testing.T) {
	var heap heapWatch
	require.False(t, heap.needsCollection(3<<20, 0), "nearly idle")
	require.True(t, heap.needsCollection(5<<20, 0), "small steps add up")
	require.True(t, heap.needsCollection(5<<20, 0), "a pool keeps its buffers through one collection")
	require.False(t, heap.needsCollection(5<<20, 0), "idle since")
	require.False(t, heap.needsCollection(50<<20, 1), "the runtime has collected")
	require.True(t, heap.needsCollection(60<<20, 1))
}
