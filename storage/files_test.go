package storage

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestAnIdleLogHoldsNoFile(t *testing.T) {
	f := newFixture(t, 1<<20)
	require.Zero(t, f.disk.Counts().OpenFiles)
	values := f.fill(3, 10)
	f.ReleaseFiles()
	require.Equal(t, filesPerLog, f.disk.Counts().OpenFiles, "a busy log keeps them")

	f.wait(idleFileTime)
	f.ReleaseFiles()
	require.Equal(t, values, f.records())
	require.Zero(t, f.disk.Counts().OpenFiles)

	values = append(values, f.fill(1, 10)...)
	f.disk.PowerLoss()
	f.reopen()
	require.Zero(t, f.disk.Counts().OpenFiles, "nor does recovery keep any")
	require.Equal(t, values, f.records())
}

func TestBusyLogsKeepNoMoreFilesThanTheirLimit(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.dir.LimitOpenFiles(10)
	logs := make([]*Log, 50)
	for round := range 3 {
		for i := range logs {
			if f.id.Partition.Index = int32(i + 1); round == 0 {
				var err error
				logs[i], err = f.dir.OpenLog(f.id, f.now)
				require.NoError(t, err)
			}
			f.Log = logs[i]
			f.fill(1, 10)
			f.ReleaseFiles()
			require.Len(t, f.records(), round+1)
		}
		require.Equal(t, 10, f.disk.Counts().OpenFiles)
	}
}

func TestAFileIsNotReleasedBeforeItsWritesAreSettled(t *testing.T) {
	f := newFixture(t, 1<<20)
	_, _, err := f.Stage(batchOf("v"), 0)
	require.NoError(t, errors.Join(err, f.Write()))
	f.advance(time.Hour)
	f.ReleaseFiles()
	require.Equal(t, filesPerLog, f.disk.Counts().OpenFiles)

	f.dir.LimitOpenFiles(0)
	f.ReleaseFiles()
	require.Zero(t, f.disk.Counts().OpenFiles)
	require.True(t, f.disk.HoldsDurably(f.path, batchOf("v")[codec.BatchHeaderBytes:]))
}

func TestAReadOutlivesTheReleaseOfItsFile(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.dir.LimitOpenFiles(0)
	f.fill(1, 10)
	data, err := f.Read(0, 1, 1000, func(sizeBytes int) []byte {
		f.ReleaseFiles()
		return allocate(sizeBytes)
	})
	require.NoError(t, err)
	require.Len(t, data, int(f.Bytes()))
	require.Zero(t, f.disk.Counts().OpenFiles)
}
