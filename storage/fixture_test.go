package storage

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

const dataPath = "/data"

// fixture is one log on a faulty disk, with a clock that the test moves.
type fixture struct {
	*Log
	t    testing.TB
	disk *faultfs.FS
	id   Identity
	// passedNanos is atomic, as a log also reads its clock in the background.
	passedNanos atomic.Int64
	epoch       int32
}

func testIdentity(segmentBytes int64) Identity {
	return Identity{
		Partition: codec.PartitionID{Topic: codec.TopicID{1}}, Topic: "orders", Partitions: 1, Replicas: []int32{1},
		Settings: settings.Values{
			RetentionTime: settings.Unlimited, RetentionBytes: settings.Unlimited, SegmentBytes: segmentBytes,
			SegmentTime: 1000 * time.Hour, TombstoneTime: time.Hour,
		},
	}
}

var testTime = time.UnixMilli(1_700_000_000_000)

func newFixture(t testing.TB, segmentBytes int64) *fixture {
	f := &fixture{t: t, disk: faultfs.New(1), id: testIdentity(segmentBytes)}
	f.reopen()
	return f
}

func (f *fixture) open(fileSystem vfs.FS) error {
	dir, err := OpenDir(fileSystem, dataPath, 1)
	if err == nil {
		f.Log, err = dir.OpenLog(f.id, f.clock)
	}
	return err
}

func (f *fixture) reopen() {
	f.disk.Kill()
	require.NoError(f.t, f.open(f.disk))
}

func (f *fixture) restart() {
	require.NoError(f.t, f.Close())
	f.reopen()
}

func (f *fixture) configure(change func(*settings.Values)) {
	change(&f.id.Settings)
	require.NoError(f.t, f.Configure(f.id))
}

func (f *fixture) wait(period time.Duration) {
	f.advance(period)
	require.NoError(f.t, f.Maintain())
}

func (f *fixture) clock() time.Time { return testTime.Add(time.Duration(f.passedNanos.Load())) }

func (f *fixture) advance(period time.Duration) { f.passedNanos.Add(int64(period)) }

// batchFrom takes records as "value", "key=value", or "key=" for a tombstone.
func batchFrom(producerID int64, sequence int32, timeMillis int64, records ...string) codec.Batch {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, record := range records {
		switch key, value, keyed := strings.Cut(record, "="); {
		case !keyed:
			builder.Add(timeMillis, nil, []byte(record), nil)
		case value == "":
			builder.Add(timeMillis, []byte(key), nil, nil)
		default:
			builder.Add(timeMillis, []byte(key), []byte(value), nil)
		}
	}
	return builder.Finish(codec.CompressionNone, producerID, 0, sequence)
}

func batchOf(records ...string) codec.Batch { return batchFrom(codec.NoProducer, -1, 0, records...) }

func (f *fixture) tryPut(batches ...codec.Batch) error {
	for _, b := range batches {
		if _, _, err := f.Stage(b, f.epoch); err != nil {
			return err
		}
	}
	if err := f.Write(); err != nil {
		return err
	}
	return f.Sync()
}

func (f *fixture) put(batches ...codec.Batch) {
	f.t.Helper()
	require.NoError(f.t, f.tryPut(batches...))
}

// fill appends batches of one size, and returns their values.
func (f *fixture) fill(count, valueBytes int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprintf("%0*d", valueBytes, f.EndOffset())
		f.put(batchOf(values[i]))
	}
	return values
}

func (f *fixture) files(suffix string) []string {
	var paths []string
	for _, path := range f.disk.Files(f.path) {
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Damage returns the earliest known damage, or nil.
func (f *fixture) Damage() *DamageError {
	if holes := f.Holes(); len(holes) > 0 {
		return holes[0]
	}
	return f.LostManifest()
}

func readBatches(l *Log, from int64, maxBytes int) ([]codec.Batch, error) {
	var batches []codec.Batch
	for {
		data, err := l.Read(from, math.MaxInt64, maxBytes, allocate)
		if len(data) == 0 {
			return batches, err
		}
		for len(data) > 0 {
			var b codec.Batch
			if b, data, err = codec.NextBatch(data); err != nil {
				return batches, err
			}
			batches, from = append(batches, b), b.NextOffset()
		}
	}
}

// recordsOf returns the records in the notation of batchFrom, and their offsets.
func recordsOf(t testing.TB, batches []codec.Batch) (texts []string, offsets []int64) {
	var records codec.RecordReader
	for _, b := range batches {
		require.NoError(t, records.Reset(b, codec.MaxBatchBytes))
		for record := new(codec.Record); records.Next(record); {
			text := string(record.Value)
			if record.Key != nil {
				text = string(record.Key) + "=" + text
			}
			texts, offsets = append(texts, text), append(offsets, record.Offset)
		}
	}
	return texts, offsets
}

func (f *fixture) batches() []codec.Batch {
	f.t.Helper()
	batches, err := readBatches(f.Log, f.FirstOffset(), 1000)
	require.NoError(f.t, err)
	return batches
}

func (f *fixture) records() []string {
	f.t.Helper()
	texts, _ := recordsOf(f.t, f.batches())
	return texts
}

// copied returns a follower that has copied the whole log.
func (f *fixture) copied() *fixture {
	follower := newFixture(f.t, f.id.Settings.SegmentBytes)
	base, err := f.Base()
	require.NoError(f.t, err)
	require.NoError(f.t, follower.Reset(base))
	for _, b := range f.batches() {
		require.NoError(f.t, follower.StageCopy(b))
	}
	follower.put()
	follower.epoch = f.epoch
	return follower
}
