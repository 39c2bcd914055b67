package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/storage/vfs"
)

// writtenBack lists the ranges that were sent to the disk early, in KiB.
type writtenBack struct {
	vfs.FS
	ranges [][2]int64
}

type writtenBackFile struct {
	vfs.File
	by *writtenBack
}

func (w *writtenBack) OpenWritable(path string) (vfs.File, error) {
	file, err := w.FS.OpenWritable(path)
	return writtenBackFile{file, w}, err
}

func (f writtenBackFile) WriteBack(position, sizeBytes int64) {
	f.by.ranges = append(f.by.ranges, [2]int64{position >> 10, (position + sizeBytes) >> 10})
}

func TestSmallWritesGoToTheDiskInStepsAndNotAllAtOnce(t *testing.T) {
	f := newFixture(t, 1<<30)
	seen := &writtenBack{FS: f.disk}
	f.disk.Kill()
	require.NoError(t, f.open(seen))
	writeUpTo := func(kibibytes int64, valueBytes int) {
		for f.Bytes() < kibibytes<<10 {
			_, _, err := f.Stage(batchOf(string(make([]byte, valueBytes))), 0)
			require.NoError(t, err)
			require.NoError(t, f.Write())
		}
	}
	writeUpTo(2400, 10<<10)
	require.Equal(t, [][2]int64{{0, 256}, {256, 2304}}, seen.ranges, "the first at once, and the next when it is large")
	f.advance(writeBackPause)
	writeUpTo(2500, 10<<10)
	require.Len(t, seen.ranges, 2, "too little has gathered")
	writeUpTo(3000, 10<<10)
	require.Equal(t, [][2]int64{{2304, 2560}}, seen.ranges[2:])

	require.NoError(t, f.Sync())
	settled := f.Bytes() >> 12 << 2
	writeUpTo(3100, largeWriteBytes)
	require.Equal(t, [][2]int64{{settled, f.Bytes() >> 12 << 2}}, seen.ranges[3:], "a large write goes at once")
}

func TestABacklogIsSyncedOnlyOnceSomethingAsksForIt(t *testing.T) {
	for name, ask := range map[string]func(*shelf){
		"a write":     func(s *shelf) { s.write(0, 10) },
		"a wait":      func(s *shelf) { require.NoError(t, s.logs[0].AwaitSynced()) },
		"maintenance": func(s *shelf) { require.NoError(t, s.logs[0].Maintain()) },
	} {
		s := newShelf(t, 1)
		f := s.logs[0]
		for range 3 {
			_, _, err := f.Stage(batchOf("old"), 0)
			require.NoError(t, err)
			require.NoError(t, f.WriteBacklog())
		}
		s.dir.background.Wait()
		require.EqualValues(t, 1, f.SyncedOffset(), name)
		ask(s)
		s.dir.background.Wait()
		require.Equal(t, f.EndOffset(), f.SyncedOffset(), name)
	}
}
