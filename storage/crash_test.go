package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

const (
	crashSeeds    = 160
	crashProducer = 7
)

// crashRun does random work on a log, crashes it at random calls to the disk,
// and compares what recovery finds with what the log had promised.
type crashRun struct {
	fixture
	random     *rand.Rand
	fileSystem vfs.FS
	// background has the log synced as a broker's is, and so through the journal at level 2.
	background bool

	// written has every batch since the last reset that may be in the log.
	written []codec.Batch
	// The log must reach durableEnd, and start between durableStart and askedStart.
	baseOffset, durableEnd, durableStart, askedStart int64
	committed                                        int64
	resetting                                        *Base
	values                                           int
}

func runCrashes(t testing.TB, seed uint64, wrap func(vfs.FS) vfs.FS) error {
	r := &crashRun{random: rand.New(rand.NewPCG(seed, 1)), background: seed%4 >= 2}
	r.fixture = fixture{t: t, disk: faultfs.New(seed), id: testIdentity([]int64{300, 2000, 20_000}[seed%3])}
	r.id.Settings.Compact = seed%2 == 0
	r.fileSystem = wrap(r.disk)
	for round := range uint64(8) {
		if err := r.recoverLog(); err != nil {
			return err
		}
		if round == seed%5 {
			require.NoError(t, r.dir.RaiseFeatureLevel(feature.Level2))
		}
		if r.background {
			r.dir.LimitJournal(minJournalBytes)
			r.SyncInBackground(func() {})
		}
		if err := r.compare(); err != nil {
			return err
		}
		if err := r.workUntilCrash(); err != nil {
			return err
		}
	}
	return nil
}

func (r *crashRun) die() {
	if r.random.IntN(3) == 0 {
		r.disk.Kill()
	} else {
		r.disk.PowerLoss()
	}
}

func (r *crashRun) recoverLog() error {
	for r.die(); r.random.IntN(2) == 0; r.die() {
		r.disk.CrashAfter(r.random.IntN(12))
		if err := r.open(r.fileSystem); err != nil && !r.disk.Crashed() {
			return err
		}
	}
	return r.open(r.fileSystem)
}

func (r *crashRun) workUntilCrash() error {
	r.disk.CrashAfter(r.random.IntN(250))
	for range 100 {
		failing := r.random.IntN(100) == 0
		if failing {
			r.disk.FailNextSync()
		}
		err := r.step()
		r.dir.background.Wait()
		if r.background && err == nil {
			r.durableEnd = r.SyncedOffset()
		}
		if r.disk.Crashed() || failing {
			return nil
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(r.Close(), r.dir.Close()); !r.disk.Crashed() {
		return err
	}
	return nil
}

func (r *crashRun) between(low, high int64) int64 { return low + r.random.Int64N(max(0, high-low)+1) }

func (r *crashRun) step() error {
	switch choice := r.random.IntN(100); {
	case choice < 45, r.background && choice < 62:
		return r.write()
	case r.background && choice < 68:
		r.dir.Tick()
		return nil
	case choice < 70:
		err := r.Sync()
		r.durableEnd = r.SyncedOffset()
		return err
	case choice < 77:
		return r.truncate()
	case choice < 81:
		r.askedStart = r.between(r.durableStart, r.committed)
		err := r.Trim(r.askedStart)
		if err == nil {
			r.durableStart = r.askedStart
		}
		return err
	case choice < 83:
		r.resetting = &Base{Offset: r.EndOffset() + 10, Epoch: r.epoch}
		err := r.Reset(*r.resetting)
		if err == nil {
			r.acceptReset()
		}
		return err
	case choice < 90:
		r.advance(40 * time.Minute)
		return r.Maintain()
	}
	r.committed = max(r.committed, r.durableEnd)
	return r.Compact(context.Background(), r.committed, r.committed, 100+r.random.IntN(400))
}

func (r *crashRun) lastOfProducer() codec.Batch {
	for _, b := range slices.Backward(r.written) {
		if b.ProducerID() == crashProducer {
			return b
		}
	}
	return nil
}

func (r *crashRun) write() error {
	r.epoch += int32(r.random.IntN(10) / 9)
	for range 1 + r.random.IntN(4) {
		records := make([]string, 1+r.random.IntN(3))
		for i := range records {
			r.values++
			records[i] = fmt.Sprintf("%d=", r.random.IntN(12))
			if r.random.IntN(5) > 0 {
				records[i] += fmt.Sprintf("%0*d", r.random.IntN(int(r.id.Settings.SegmentBytes/30)), r.values)
			}
		}
		b := batchOf(records...)
		if r.random.IntN(4) == 0 {
			var sequence int32
			if last := r.lastOfProducer(); last != nil {
				sequence = last.LastSequence() + 1
			}
			b.SetProducer(crashProducer, 0, sequence)
		}
		if _, duplicate, err := r.Stage(b, r.epoch); err != nil || duplicate {
			return errors.Join(err, errors.New("a new batch was not staged"))
		}
		r.written = append(r.written, b)
	}
	return r.Write()
}

func (r *crashRun) endingBy(offset int64) (batches []codec.Batch, endOffset int64) {
	batches = slices.DeleteFunc(slices.Clone(r.written), func(b codec.Batch) bool { return b.NextOffset() > offset })
	if len(batches) == 0 {
		return nil, r.baseOffset
	}
	return batches, batches[len(batches)-1].NextOffset()
}

func (r *crashRun) truncate() error {
	offset := r.between(r.committed, r.EndOffset())
	kept, endOffset := r.endingBy(offset)
	if r.id.Settings.Compact && endOffset == r.committed {
		return nil // Only an uncommitted tail is ever cut from a compacted log.
	}
	r.durableEnd = min(r.durableEnd, endOffset)
	if err := r.Truncate(offset); err != nil {
		return err
	}
	r.written, r.durableEnd = kept, endOffset
	return nil
}

func (r *crashRun) acceptReset() {
	offset := r.resetting.Offset
	r.written, r.resetting = nil, nil
	r.baseOffset, r.durableEnd, r.durableStart, r.askedStart, r.committed = offset, offset, offset, offset, offset
}

func (r *crashRun) compare() error {
	if r.resetting != nil && r.FirstOffset() == r.resetting.Offset {
		r.acceptReset()
	}
	r.resetting = nil
	start, end := r.StartOffset(), r.EndOffset()
	kept, keptEnd := r.endingBy(end)
	switch {
	case r.Damage() != nil:
		return r.Damage()
	case end < r.durableEnd || end != keptEnd || r.SyncedOffset() != end:
		return fmt.Errorf("the log ends at %d; %d was synced and %d written", end, r.durableEnd, keptEnd)
	case start < r.durableStart || start > max(r.durableStart, r.askedStart):
		return fmt.Errorf("the log starts at %d, not from %d to %d", start, r.durableStart, r.askedStart)
	}
	r.written, r.durableEnd, r.durableStart = kept, end, start
	if last := r.lastOfProducer(); last != nil {
		if offset, duplicate, _ := r.Stage(slices.Clone(last), r.epoch); !duplicate || offset != last.BaseOffset() {
			return fmt.Errorf("the retry of the batch at %d got offset %d", last.BaseOffset(), offset)
		}
	}
	return r.compareRecords(start)
}

func (r *crashRun) compareRecords(start int64) error {
	found, err := readBatches(r.Log, start, 1+r.random.IntN(10_000))
	if err != nil {
		return err
	}
	expected := slices.DeleteFunc(slices.Clone(r.written), func(b codec.Batch) bool { return b.NextOffset() <= start })
	for _, b := range expected {
		if epoch := r.Epochs().At(b.BaseOffset()); epoch != b.LeaderEpoch() {
			return fmt.Errorf("offset %d has epoch %d, not %d", b.BaseOffset(), epoch, b.LeaderEpoch())
		}
	}
	if !r.id.Settings.Compact {
		if !slices.EqualFunc(found, expected, func(a, b codec.Batch) bool { return bytes.Equal(a, b) }) {
			return errors.New("the batches are not those that were written")
		}
		return nil
	}
	texts, offsets := recordsOf(r.t, found)
	expectedTexts, expectedOffsets := recordsOf(r.t, expected)
	for i, offset := range offsets {
		if at, ok := slices.BinarySearch(expectedOffsets, offset); !ok || expectedTexts[at] != texts[i] {
			return fmt.Errorf("offset %d has %q, which was not written there", offset, texts[i])
		}
	}
	for _, until := range []int64{r.committed, math.MaxInt64} {
		if got, want := table(texts, offsets, start, until), table(expectedTexts, expectedOffsets, start, until); got != want {
			return fmt.Errorf("below %d the keys are %s, not %s", until, got, want)
		}
	}
	return nil
}

// table prints the last value of every key that is not deleted.
func table(texts []string, offsets []int64, from, until int64) string {
	values := map[string]string{}
	for i, text := range texts {
		if key, value, _ := strings.Cut(text, "="); offsets[i] >= from && offsets[i] < until {
			if values[key] = value; value == "" {
				delete(values, key)
			}
		}
	}
	return fmt.Sprint(values)
}

func TestCrashesLoseNothingSyncedAndServeNothingDamaged(t *testing.T) {
	for seed := range uint64(crashSeeds) {
		if err := runCrashes(t, seed, func(fs vfs.FS) vfs.FS { return fs }); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

type withoutSegmentSync struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error { return nil }

type withoutJournalSync struct{ vfs.FS }

func (fs withoutJournalSync) OpenDirect(path string) (vfs.File, error) {
	file, err := fs.FS.OpenDirect(path)
	return unsyncedFile{file}, err
}

func (fs withoutSegmentSync) OpenWritable(path string) (vfs.File, error) {
	file, err := fs.FS.OpenWritable(path)
	if err == nil && strings.HasSuffix(path, segmentSuffix) {
		file = unsyncedFile{file}
	}
	return file, err
}

type withoutDirectorySync struct{ vfs.FS }

func (fs withoutDirectorySync) SyncDir(dir string) error {
	if strings.HasSuffix(dir, "/0") {
		return nil
	}
	return fs.FS.SyncDir(dir)
}

func TestTheCrashTestFailsWithoutSyncs(t *testing.T) {
	for name, wrap := range map[string]func(vfs.FS) vfs.FS{
		"of segments":            func(fs vfs.FS) vfs.FS { return withoutSegmentSync{fs} },
		"of the log's directory": func(fs vfs.FS) vfs.FS { return withoutDirectorySync{fs} },
	} {
		var failures int
		for seed := range uint64(20) {
			if runCrashes(t, seed, wrap) != nil {
				failures++
			}
		}
		require.Greater(t, failures, 10, "without the sync %s", name)
	}
	var failures int
	for seed := uint64(2); seed < crashSeeds; seed += 4 {
		if runCrashes(t, seed, func(fs vfs.FS) vfs.FS { return withoutJournalSync{fs} }) != nil {
			failures++
		}
	}
	require.Greater(t, failures, 2, "without the sync of the journal")
}
