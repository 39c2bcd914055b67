package storage

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// interruptedFS runs a step before its first uncached open.
type interruptedFS struct {
	vfs.FS
	step func()
}

func (i *interruptedFS) OpenUncached(path string) (vfs.File, error) {
	if step := i.step; step != nil {
		i.step = nil
		step()
	}
	return i.FS.OpenUncached(path)
}

// aboutToReopen returns a log that drops its second batch once a reader has taken its view.
func aboutToReopen(t *testing.T) *fixture {
	f := newFixture(t, 1<<20)
	f.put(batchOf("synced"))
	syncedBytes := f.Bytes()
	_, _, err := f.Stage(batchOf("dropped"), 0)
	require.NoError(t, errors.Join(err, f.Write()))
	f.fs = &interruptedFS{FS: f.fs, step: func() {
		f.disk.FailCall(0, syscall.ENOSPC)
		require.Error(t, f.Sync())
		require.NoError(t, writeCached(f.disk, f.files(segmentSuffix)[0], make([]byte, 100), syncedBytes))
		require.NoError(t, f.Reopen(f.id))
	}}
	return f
}

func TestAScrubTakesNoBatchThatReopenDroppedForAHole(t *testing.T) {
	f := aboutToReopen(t)
	require.NoError(t, f.Scrub(func(int) error { return nil }))
	require.EqualValues(t, 1, f.EndOffset())
	require.Empty(t, f.Holes())
}

// The replica that asks would close its hole with that gap, and never ask another.
func TestACopyPassesNoBatchThatReopenDroppedForAGap(t *testing.T) {
	f := aboutToReopen(t)
	c, err := f.CopyRange(codec.RangeQuery{From: 1, Until: 2, Ends: []codec.LogEnd{{Offset: 2}}, Scrub: true})
	require.EqualValues(t, 1, f.EndOffset())
	require.Zero(t, c)
	require.ErrorIs(t, err, errOvertaken)
}
