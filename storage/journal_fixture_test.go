package storage

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

// shelf is several logs that share a small journal.
type shelf struct {
	t     *testing.T
	disk  *faultfs.FS
	calls *faultfs.Interceptor
	dir   *Dir
	logs  []*fixture
	// synced has each log's records that must outlast a power loss.
	synced [][]string
	values int
}

func newShelf(t *testing.T, logs int) *shelf {
	s := &shelf{t: t, disk: faultfs.New(1), logs: make([]*fixture, logs), synced: make([][]string, logs)}
	s.calls = faultfs.Intercept(s.disk)
	s.start(s.calls)
	for i := range logs {
		s.put(i, 10)
	}
	return s
}

func (s *shelf) openDir(fileSystem vfs.FS) {
	var err error
	s.dir, err = OpenDir(fileSystem, dataPath, 1)
	require.NoError(s.t, err)
	require.NoError(s.t, s.dir.RaiseFeatureLevel(feature.Level2))
	s.dir.LimitJournal(2 * minJournalBytes)
}

func (s *shelf) start(fileSystem vfs.FS) {
	s.openDir(fileSystem)
	for i := range s.logs {
		require.NoError(s.t, s.openLog(i))
	}
}

func (s *shelf) openLog(i int) (err error) {
	f := &fixture{t: s.t, disk: s.disk, id: testIdentity(1 << 30)}
	f.id.Partition.Index = int32(i)
	if f.Log, err = s.dir.OpenLog(f.id, f.clock); err == nil {
		f.SyncInBackground(func() {})
		s.logs[i] = f
	}
	return err
}

// write returns the record, which is unlike any other, and does not wait for its sync.
func (s *shelf) write(i, valueBytes int) string {
	s.values++
	value := fmt.Sprintf("<%0*d>", valueBytes, s.values)
	_, _, err := s.logs[i].Stage(batchOf(value), 0)
	require.NoError(s.t, err)
	require.NoError(s.t, s.logs[i].Write())
	return value
}

func (s *shelf) put(i, valueBytes int) string {
	value := s.write(i, valueBytes)
	require.NoError(s.t, s.logs[i].AwaitSynced())
	s.synced[i] = append(s.synced[i], value)
	return value
}

func (s *shelf) tick(ticks int) {
	for range ticks {
		s.dir.background.Wait()
		s.dir.Tick()
	}
	s.dir.background.Wait()
}

// losePower keeps nothing that was not synced.
func (s *shelf) losePower() {
	s.dir.background.Wait()
	s.disk.LoseAllUnsynced()
}

func (s *shelf) requireAllAfterPowerLoss() {
	s.losePower()
	s.start(s.calls)
	s.requireAll()
}

func (s *shelf) requireAll() {
	for i, log := range s.logs {
		require.Equal(s.t, s.synced[i], log.records(), "log %d", i)
	}
}

func (s *shelf) journalFiles() []string { return s.disk.Files(s.dir.journalPath()) }

// findInJournal returns where a value lies.
func (s *shelf) findInJournal(value string) (path string, position int64) {
	for _, path := range s.journalFiles() {
		if at := bytes.Index(s.disk.Readable(path), []byte(value)); at >= 0 {
			return path, int64(at)
		}
	}
	require.FailNow(s.t, "not in the journal", value)
	return "", 0
}

// churn has a log write the journal over twice.
func (s *shelf) churn(i int) {
	for range 2 * s.dir.Journal().CapacityBytes / 4096 {
		s.put(i, 10)
	}
}

func awaitHeld(t *testing.T, held *atomic.Int32) {
	require.Eventually(t, func() bool { return held.Load() > 0 }, time.Minute, time.Millisecond)
}

// refusing fails to open for writing the paths that contain part.
type refusing struct {
	vfs.FS
	part  string
	cause *error
}

func (fs refusing) OpenWritable(path string) (vfs.File, error) {
	if *fs.cause != nil && strings.Contains(path, fs.part) {
		return nil, *fs.cause
	}
	return fs.FS.OpenWritable(path)
}
