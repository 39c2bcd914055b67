package storage

import (
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A value that a pass misses is never looked at again, and returns once its tombstone is gone.
func TestNoShortageMakesASortedPassMissARecord(t *testing.T) {
	const memoryBytes = 20 * keySlotBytes
	for call := 0; ; call++ {
		f := newCompacted(t, 1000)
		survivors := f.putRandomKeys(rand.New(rand.NewPCG(1, 0)), 8, 40, nil)
		f.disk.FailCall(call, syscall.ENOMEM)
		err := f.Compact(t.Context(), f.EndOffset(), 0, memoryBytes)
		struck := f.disk.FailedCall()
		if f.disk.FailCall(0, nil); err != nil {
			f.reopen()
			require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, memoryBytes))
		}
		require.Equal(t, survivors, f.records(), "after %v", struck)
		if struck == nil {
			require.Greater(t, call, 20)
			return
		}
	}
}
