package storage

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

type journalCannotOpen struct{ vfs.FS }

func (f journalCannotOpen) Open(path string) (vfs.File, error) {
	if strings.Contains(path, journalName) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.EIO}
	}
	return f.FS.Open(path)
}

func TestAJournalThatCannotBeOpenedIsKept(t *testing.T) {
	s := newShelf(t, 1)
	s.losePower()
	_, err := OpenDir(journalCannotOpen{s.disk}, dataPath, 1)
	require.ErrorContains(t, err, s.journalFiles()[0])
	s.requireAllAfterPowerLoss()
}

func TestSalvageFindsWhatOnlyTheJournalHad(t *testing.T) {
	s := newShelf(t, 1)
	require.NoError(t, s.logs[0].Sync())
	s.put(0, 10)
	s.losePower()
	require.NoError(t, s.disk.RemoveAll(s.logs[0].pathOf(manifestName)))
	s.start(s.calls)
	require.NotNil(t, s.logs[0].LostManifest())
	_, err := s.logs[0].Salvage(true)
	require.NoError(t, err)
	s.requireAll()
}

func TestWithoutAManifestRedoWritesOverNothing(t *testing.T) {
	s := newShelf(t, 1)
	s.put(0, 10)
	require.NoError(t, s.logs[0].Truncate(1))
	s.synced[0] = s.synced[0][:1]
	s.put(0, maxSmallGroupBytes)
	s.losePower()
	for _, name := range []string{manifestName, boundsName} {
		require.NoError(t, s.disk.RemoveAll(s.logs[0].pathOf(name)))
	}
	s.start(s.calls)
	_, err := s.logs[0].Salvage(true)
	require.NoError(t, err)
	s.requireAll()
}

// pagedFS fails a write to part of a page that cannot be read, as Linux does. Whole pages heal.
type pagedFS struct {
	*faultfs.FS
	refused *int
}

type pagedFile struct {
	vfs.File
	pagedFS
}

func (f pagedFS) OpenWritable(path string) (vfs.File, error) {
	file, err := f.FS.OpenWritable(path)
	return pagedFile{file, f}, err
}

func (f pagedFile) WriteAt(data []byte, position int64) (int, error) {
	page := make([]byte, os.Getpagesize())
	if _, err := f.ReadAt(page, position-position%int64(len(page))); cannotRead(err) {
		if len(data)%len(page) != 0 {
			*f.refused++
			return 0, err
		}
		f.HealSectors()
	}
	return f.File.WriteAt(data, position)
}

func TestRedoWritesOverABadSector(t *testing.T) {
	s := newShelf(t, 1)
	require.NoError(t, s.logs[0].Sync())
	s.put(0, 2000)
	s.losePower()
	require.NoError(t, s.disk.SpoilSector(s.logs[0].pathOf(s.logs[0].active.name()), 1000))
	disk := pagedFS{s.disk, new(int)}
	s.start(disk)
	require.Equal(t, 1, *disk.refused)
	s.requireAll()
}

func TestVerifyRedoesALogWhoseBoundsCannotBeRead(t *testing.T) {
	s := newShelf(t, 1)
	require.NoError(t, s.logs[0].flushBounds())
	s.tick(1)
	s.losePower()
	require.NoError(t, s.disk.SpoilSector(s.logs[0].pathOf(boundsName), 0))
	reports, err := Verify(s.disk, dataPath)
	require.NoError(t, err)
	require.EqualValues(t, 1, reports[0].Records)
}

func TestARedoThatHangsHoldsUpNoOtherLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, 2)
		s.losePower()
		held, release := s.calls.Hang(faultfs.SyncCall, "/0/0")
		s.openDir(s.calls)
		require.EqualValues(t, 1, held.Load())
		require.NoError(t, s.openLog(1))
		s.put(1, 10)
		_, err := s.dir.RemoveLog(s.logs[0].partition)
		require.ErrorContains(t, err, "still being redone")
		release()
		require.NoError(t, s.openLog(0))
		s.requireAll()
		s.requireAllAfterPowerLoss()
	})
}

func TestCloseGivesUpOnAJournalThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, 1)
		held, release := s.calls.Hang(faultfs.SyncCall, journalName)
		defer release()
		s.write(0, 10)
		awaitHeld(t, held)
		require.NoError(t, s.logs[0].Close())
		require.ErrorContains(t, s.dir.Close(), "has not returned")
		_, err := OpenDir(s.disk, dataPath, 1)
		require.ErrorContains(t, err, "in use")
	})
}

// A sector that cannot be read counts as zeros, in which an entry may well end.
func TestRedoTakesAnEntryWhoseUnreadableEndWasZeros(t *testing.T) {
	s := newShelf(t, 1)
	value := "<marker>" + string(make([]byte, 4*sectorBytes))
	_, _, err := s.logs[0].Stage(batchOf(value), 0)
	require.NoError(t, errors.Join(err, s.logs[0].Write(), s.logs[0].AwaitSynced()))
	s.synced[0] = append(s.synced[0], value)
	path, position := s.findInJournal(value)
	s.losePower()
	require.NoError(t, s.disk.SpoilSector(path, position+2*sectorBytes))
	s.start(s.calls)
	s.requireAll()
}
