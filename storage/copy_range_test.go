package storage

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// weighingFS notes the live heap at each open.
type weighingFS struct {
	vfs.FS
	heapBytes []int64
}

func (w *weighingFS) Open(path string) (vfs.File, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	w.heapBytes = append(w.heapBytes, int64(stats.HeapAlloc))
	return w.FS.Open(path)
}

func TestACopyThatIsCompactedHoldsNoInflatedKeys(t *testing.T) {
	const keys, keyBytes = 64, 512 << 10
	f := newFixture(t, 1<<20)
	for i := range keys {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(0, fmt.Append(nil, i, strings.Repeat("k", keyBytes)), []byte("v"), nil)
		f.put(builder.Finish(codec.CompressionLZ4, codec.NoProducer, 0, -1))
	}
	f.restart() // An idle log opens its segment for each read.
	scales := &weighingFS{FS: f.fs}
	f.fs = scales

	c, err := f.CopyRange(codec.RangeQuery{Until: keys, Ends: []codec.LogEnd{{Offset: keys}}, PurgedOffset: keys})
	require.NoError(t, err)
	require.EqualValues(t, keys, c.Until)
	require.Len(t, scales.heapBytes, 2)
	require.Less(t, scales.heapBytes[1]-scales.heapBytes[0], int64(keys*keyBytes/2))
}
