package replica

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestIdlePartitionLeavesTheDiskAlone(t *testing.T) {
	n := single(t)
	n.pass(TickInterval)
	before := n.disk.Counts()
	n.pass(TickInterval)
	require.Equal(t, before, n.disk.Counts())
}

func TestFailedCompactionPausesBeforeItReadsTheLogAgain(t *testing.T) {
	n := single(t)
	for range 10 {
		n.produce(codec.AcksAll, strings.Repeat("x", 300))
		n.drain()
	}
	compacted := n.assignment
	compacted.Settings.Compact = true
	n.Assign(compacted)
	n.drain()
	readsAfter := func(pause time.Duration) (reads int, err error) {
		n.advance(pause)
		before := n.disk.Counts().Reads
		err = n.Compact(t.Context(), 1<<20)
		return n.disk.Counts().Reads - before, err
	}

	n.disk.SetCapacity(n.disk.UsedBytes())
	_, err := readsAfter(0)
	require.ErrorContains(t, err, "free some space")
	reads, err := readsAfter(time.Second)
	require.NoError(t, err)
	require.Zero(t, reads)

	n.disk.SetCapacity(1 << 30)
	reads, err = readsAfter(compactionPause)
	require.NoError(t, err)
	require.Positive(t, reads)
}
