package storage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/faultfs"
)

const largeSegments = 3

// newWithLargeSegments returns a log that is too quiet to keep spares.
func newWithLargeSegments(t *testing.T) (*fixture, *faultfs.Interceptor) {
	f := newFixture(t, 2*minSweptBytes)
	calls := faultfs.Intercept(f.disk)
	require.NoError(t, f.Close())
	f.disk.Kill()
	require.NoError(t, f.open(calls))
	f.fill(3*largeSegments+1, minSweptBytes*2/3-1000)
	f.wait(recentRollTime)
	return f, calls
}

func (f *fixture) trimClosed() { require.NoError(f.t, f.Trim(f.active.baseOffset)) }

func TestNoWriterWaitsForALargeFileToBeFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, calls := newWithLargeSegments(t)
		held, release := calls.Hang(faultfs.RemoveCall, draftSuffix)
		f.trimClosed()
		f.fill(1, 10)
		require.Len(t, f.records(), 2)

		const took = time.Second
		time.Sleep(took)
		require.EqualValues(t, 1, held.Load(), "one at a time")
		release()
		time.Sleep(took - 1)
		require.Len(t, f.files(draftSuffix), largeSegments-1, "the disk is left alone for as long")
		f.dir.sweeper.running.Wait()
		require.Empty(t, f.files(draftSuffix))
	})
}

func TestAStopDoesNotWaitForTheSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, calls := newWithLargeSegments(t)
		calls.Once(faultfs.RemoveCall, draftSuffix, func() { time.Sleep(2 * closePatience) })
		f.trimClosed()
		kept := f.records()
		require.NoError(t, f.Close())
		require.NoError(t, f.dir.Close())
		require.Len(t, f.files(draftSuffix), largeSegments)
		f.dir.sweeper.running.Wait()
		require.Len(t, f.files(draftSuffix), largeSegments-1)

		f.reopen()
		require.Empty(t, f.files(draftSuffix))
		require.Equal(t, kept, f.records())
	})
}

func TestATrimFreesAShortVolumeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, calls := newWithLargeSegments(t)
		f.disk.SetCapacity(f.disk.UsedBytes())
		calls.Once(faultfs.RemoveCall, draftSuffix, func() { time.Sleep(time.Second) })
		f.trimClosed()
		freeBytes, _, err := f.dir.DiskSpace()
		require.NoError(t, err)
		require.GreaterOrEqual(t, freeBytes, int64(minSweptBytes))
		f.dir.sweeper.running.Wait()
	})
}

func TestTheSweeperTakesABoundedNumberOfFiles(t *testing.T) {
	f, calls := newWithLargeSegments(t)
	_, release := calls.Hang(faultfs.RemoveCall, draftSuffix)
	for range maxSweptFiles {
		require.True(t, f.dir.sweeper.take("/absent"+draftSuffix))
	}
	require.False(t, f.dir.sweeper.take("/absent"+draftSuffix))
	release()
	require.NoError(t, f.dir.Close())
}
