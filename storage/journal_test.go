package storage

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/faultfs"
)

func TestOneSyncCoversTheSmallWritesOfAllLogs(t *testing.T) {
	s := newShelf(t, 30)
	s.dir.background.Wait()
	var batchesPerSync []int
	s.dir.ObserveSyncs(func(_ time.Duration, batches int) { batchesPerSync = append(batchesPerSync, batches) })
	held, release := s.calls.Hang(faultfs.SyncCall, journalName)
	for i, log := range s.logs {
		s.synced[i] = append(s.synced[i], s.write(i, 10))
		awaitHeld(t, held)
		require.EqualValues(t, 1, log.SyncedOffset())
	}
	release()
	s.dir.background.Wait()
	require.Equal(t, []int{1, 29}, batchesPerSync)
	for _, log := range s.logs {
		require.EqualValues(t, 2, log.SyncedOffset())
	}
	s.requireAllAfterPowerLoss()
}

func TestTheJournalIsWrittenOverWithinItsSize(t *testing.T) {
	s := newShelf(t, 5)
	syncs, puts := s.disk.Counts().Syncs, 1000
	for n := range puts {
		s.put(n%len(s.logs), n)
		s.dir.background.Wait()
	}
	require.Less(t, s.disk.Counts().Syncs-syncs, puts*5/4)
	require.LessOrEqual(t, len(s.journalFiles()), journalFileCount)
	for _, path := range s.journalFiles() {
		require.LessOrEqual(t, int64(len(s.disk.Readable(path))), s.dir.Journal().CapacityBytes/journalFileCount)
	}
	s.requireAllAfterPowerLoss()
}

func TestNoRoundSharesABlockWithAnother(t *testing.T) {
	s := newShelf(t, 1)
	_, first := s.findInJournal(s.put(0, 10))
	_, second := s.findInJournal(s.put(0, 10))
	require.Equal(t, first/4096+1, second/4096)
}

func TestALargeGroupSkipsTheJournalAndSyncsWhatPrecedesIt(t *testing.T) {
	s := newShelf(t, 1)
	s.dir.LimitJournal(maxJournalBytes)
	writtenBytes := s.disk.Counts().WrittenBytes
	s.put(0, maxSmallGroupBytes)
	s.losePower()
	require.Less(t, s.disk.Counts().WrittenBytes-writtenBytes, int64(maxSmallGroupBytes*3/2))
	require.NoError(t, s.disk.RemoveAll(s.dir.journalPath()))
	s.start(s.calls)
	s.requireAll()
}

func TestASmallGroupIsNotSyncedBeforeALargeOneThatPrecedesIt(t *testing.T) {
	s := newShelf(t, 2)
	s.put(0, 2*maxSmallGroupBytes)
	held, release := s.calls.Hang(faultfs.SyncCall, "/0/")
	s.synced[0] = append(s.synced[0], s.write(0, 2*maxSmallGroupBytes), s.write(0, 10))
	awaitHeld(t, held)
	s.put(1, 10)
	require.EqualValues(t, 2, s.logs[0].SyncedOffset())
	release()
	require.NoError(t, s.logs[0].AwaitSynced())
	s.requireAllAfterPowerLoss()
}

func TestLogsSettleWhenTheirClaimsAreOldOrTheJournalIsIdle(t *testing.T) {
	s := newShelf(t, 3)
	for range maxClaimTicks - 1 {
		s.put(2, 10)
		s.tick(1)
	}
	s.put(0, 10)
	require.False(t, s.logs[0].allSettled() || s.logs[1].allSettled())
	s.tick(1)
	require.True(t, s.logs[0].allSettled() && s.logs[1].allSettled())

	s.put(0, 10)
	s.tick(idleTicks + 1)
	require.True(t, s.logs[0].allSettled())
	counts := s.disk.Counts()
	s.tick(2 * maxClaimTicks)
	require.Equal(t, counts, s.disk.Counts(), "an idle journal makes no call")
}

func TestAFullJournalFailsNoWrite(t *testing.T) {
	s := newShelf(t, 2)
	held, release := s.calls.Hang(faultfs.SyncCall, "/0/")
	for !s.dir.journal.closed.Load() {
		s.put(1, 10)
		if s.dir.journal.takes(s.logs[0].Log, 1, 1) && s.logs[0].EndOffset() < 1000 {
			s.synced[0] = append(s.synced[0], s.write(0, 10))
		}
	}
	awaitHeld(t, held)
	require.Equal(t, s.dir.Journal().CapacityBytes, s.dir.Journal().UsedBytes)
	s.put(1, 10)
	require.NoError(t, s.dir.Journal().Failure)

	release()
	s.dir.background.Wait()
	s.findInJournal(s.put(1, 10))
	s.requireAllAfterPowerLoss()
}

func TestAJournalThatFailsAtAnyCallFailsNoWriteAndComesBack(t *testing.T) {
	failures := 0
	for call := range 40 {
		s := newShelf(t, 1)
		s.disk.FailCall(call, syscall.EIO)
		for s.disk.FailedCall() == nil {
			value := "<unacknowledged>"
			if _, _, err := s.logs[0].Stage(batchOf(value), 0); err == nil && s.logs[0].Write() == nil && s.logs[0].AwaitSynced() == nil {
				s.synced[0] = append(s.synced[0], value)
			}
			s.dir.background.Wait()
		}
		if !strings.Contains(s.disk.FailedCall().Path, journalName) {
			continue
		}
		failures++
		require.NoError(t, s.logs[0].Failure())
		require.ErrorIs(t, s.dir.Journal().Failure, syscall.EIO)
		s.put(0, 10)
		s.tick(pauseTicks)
		s.findInJournal(s.put(0, 10))
		s.dir.background.Wait()
		require.NoError(t, s.dir.Journal().Failure)
		s.requireAllAfterPowerLoss()
	}
	require.Greater(t, failures, 10)
}

func TestAJournalThatHangsHoldsUpNoLogForLong(t *testing.T) {
	s := newShelf(t, 2)
	held, release := s.calls.Hang(faultfs.SyncCall, journalName)
	s.synced[0] = append(s.synced[0], s.write(0, 10))
	awaitHeld(t, held)
	s.synced[1] = append(s.synced[1], s.write(1, 10))
	for range stallTicks {
		s.dir.Tick()
	}
	for i, log := range s.logs {
		require.NoError(t, log.AwaitSynced())
		s.put(i, 10)
	}
	// The late round must not vouch for what has since been written in its place.
	require.NoError(t, s.logs[0].Truncate(1))
	s.synced[0] = s.synced[0][:1]
	release()
	s.dir.background.Wait()
	require.EqualValues(t, 1, s.logs[0].SyncedOffset())
	s.requireAllAfterPowerLoss()
}

func TestACleanStopEmptiesTheJournal(t *testing.T) {
	s := newShelf(t, 3)
	require.NotEmpty(t, s.journalFiles())
	for _, log := range s.logs {
		require.NoError(t, log.Close())
	}
	require.NoError(t, s.dir.Close())
	require.Empty(t, s.journalFiles())
	s.requireAllAfterPowerLoss()
}

func TestADirectoryAtLevel1HasNoJournal(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.SyncInBackground(func() {})
	_, _, err := f.Stage(batchOf("v"), 0)
	require.NoError(t, err)
	require.NoError(t, f.Write())
	require.NoError(t, f.AwaitSynced())
	f.dir.background.Wait()
	require.True(t, f.allSettled())
	names, err := f.disk.List(dataPath)
	require.NoError(t, err)
	require.NotContains(t, names, journalName)
}
