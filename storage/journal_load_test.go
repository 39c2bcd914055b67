package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const mediumBytes = 100 << 10

func TestMediumGroupsTakeTheJournalWhileManyLogsWriteThem(t *testing.T) {
	s := newShelf(t, 0)
	s.dir.LimitJournal(maxJournalBytes)
	s.logs, s.synced = make([]*fixture, minMediumLogs), make([][]string, minMediumLogs)
	for i := range s.logs {
		require.NoError(t, s.openLog(i))
	}
	putInEach := func(logs int) (settled int) {
		for i := range logs {
			s.put(i, mediumBytes)
			s.put(i, mediumBytes)
			if s.logs[i].allSettled() {
				settled++
			}
		}
		return settled
	}
	s.tick(1)
	putInEach(minMediumLogs - 1)
	s.tick(1)
	require.Equal(t, minMediumLogs, putInEach(minMediumLogs), "each synced its own segment")
	s.tick(1)
	require.Zero(t, putInEach(minMediumLogs))
	s.put(0, largeWriteBytes)
	require.True(t, s.logs[0].allSettled())
	s.requireAllAfterPowerLoss()
}

func TestMediumGroupsSeldomTakeTheJournalOfADiskThatIsTheLimit(t *testing.T) {
	const ticks, interval = 1000, 500 * time.Millisecond
	for name, c := range map[string]struct {
		busy        time.Duration
		outOfFiles  bool
		least, most int
	}{
		"bandwidth to spare": {busy: interval / 2, least: ticks - 1, most: ticks},
		"saturated":          {busy: interval, least: 10, most: ticks / 30},
		"out of files":       {outOfFiles: true, least: 10, most: ticks / 30},
	} {
		var load journalLoad
		now, taken, periods := time.Now(), 0, make([]int64, minMediumLogs)
		for range ticks + 1 {
			var admitted bool
			for i := range periods {
				admitted = load.admits(mediumBytes, &periods[i])
			}
			if admitted {
				taken++
				load.noteRound(fullRoundBytes, c.busy)
			}
			require.True(t, load.admits(maxSmallGroupBytes, new(int64)))
			now = now.Add(interval)
			load.tick(now, c.outOfFiles)
		}
		require.GreaterOrEqual(t, taken, c.least, name)
		require.LessOrEqual(t, taken, c.most, name)
	}
}

func TestLogsUnderHeavyLoadSettleInTurn(t *testing.T) {
	const logs, groupBytes = 24, 4000
	s := newShelf(t, logs)
	j := s.dir.journal
	j.load.heavy.Store(true)
	syncs, groups := s.disk.Counts().Syncs, int(3*turnFiles*j.files.fileBytes/groupBytes)
	for i := range groups {
		s.put(i%logs, groupBytes)
		s.dir.background.Wait()
		require.LessOrEqual(t, j.files.used(), journalFileCount*3/4, "the journal is never urgent")
		if i == groups/12 {
			require.Less(t, j.files.used(), turnFiles)
			require.Positive(t, s.logs[0].settledBytes, "the turns begin long before any log is pressed")
			require.Zero(t, s.logs[logs-1].settledBytes)
		}
	}
	require.Less(t, s.disk.Counts().Syncs-syncs, 2*groups, "most groups take only the journal's sync")
	s.requireAllAfterPowerLoss()
}
