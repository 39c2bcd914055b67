package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// shortageJob is a change to a log that has 12 records of distinct keys.
type shortageJob struct {
	// cause is EMFILE unless set.
	cause error
	// prepare runs before the failure is planned.
	prepare func(f *fixture)
	// run is repeated until it succeeds, as a replica would.
	run func(f *fixture) error
	// want turns the records before the job into those after it.
	want func(before []string) []string
}

func keyed(i int) string { return fmt.Sprintf("%d=%02500d", i, i) }

func (f *fixture) putKeyed(from, until int) error {
	for i := from; i < until; i++ {
		if err := f.tryPut(batchFrom(1, int32(i), 0, keyed(i))); err != nil {
			return err
		}
	}
	return nil
}

func unchanged(before []string) []string { return before }

func shortageJobs() map[string]shortageJob {
	writeMore := func(f *fixture) error { return f.putKeyed(12, 15) }
	withMore := func(before []string) []string { return append(before, keyed(12), keyed(13), keyed(14)) }
	return map[string]shortageJob{
		"write and roll":        {cause: syscall.ENOSPC, run: writeMore, want: withMore},
		"write after a restart": {prepare: (*fixture).restart, run: writeMore, want: withMore},
		"first write": {
			prepare: func(f *fixture) { f.id.Partition.Topic = codec.TopicID{2}; f.restart() },
			run:     func(f *fixture) error { return f.putKeyed(0, 1) },
			want:    func([]string) []string { return []string{keyed(0)} },
		},
		"recovery": {
			cause:   syscall.ENOSPC,
			prepare: func(f *fixture) { f.disk.Kill() },
			run: func(f *fixture) error {
				l, err := f.dir.OpenLog(f.id, f.now)
				if err == nil {
					f.Log = l
				}
				return err
			},
			want: unchanged,
		},
		"idle roll": {
			run:  func(f *fixture) error { f.advance(time.Minute); return f.Maintain() },
			want: unchanged,
		},
		"alter": {
			run:  func(f *fixture) error { f.id.Settings.MinISR = 2; return f.Configure(f.id) },
			want: unchanged,
		},
		"truncation": {
			cause: syscall.ENOMEM,
			run:   func(f *fixture) error { return f.Truncate(5) },
			want:  func(before []string) []string { return before[:5] },
		},
		"trim": {
			run:  func(f *fixture) error { return f.Trim(12) },
			want: func([]string) []string { return nil },
		},
		"reset": {
			run:  func(f *fixture) error { return f.Reset(Base{Offset: 100}) },
			want: func([]string) []string { return nil },
		},
		"compaction": {
			prepare: func(f *fixture) { f.put(batchOf(keyed(0))); f.wait(time.Minute) },
			run:     func(f *fixture) error { return f.Compact(f.t.Context(), 13, 0, 6*keySlotBytes) },
			want:    func(before []string) []string { return append(before[1:], keyed(0)) },
		},
		"read": {
			prepare: (*fixture).restart,
			run: func(f *fixture) error {
				_, _, timeErr := f.OffsetForTime(0, 12)
				_, err := readBatches(f.Log, 2, 1000)
				return errors.Join(timeErr, err)
			},
			want: unchanged,
		},
	}
}

// survive fails one call of a job, and reports whether the job made that many.
func (job shortageJob) survive(f *fixture, call int, cause error) bool {
	t := f.t
	require.NoError(t, f.putKeyed(0, 12))
	want := job.want(f.records())
	if job.prepare != nil {
		job.prepare(f)
	}
	f.disk.FailCall(call, cause)
	err := job.run(f)
	struck := f.disk.FailedCall()
	f.disk.FailCall(0, nil)
	if struck == nil {
		require.NoError(t, err)
		return false
	}
	require.True(t, err == nil || IsPassing(err) && errcode.Of(err).Retriable(), "after %v: %v", struck, err)
	if f.Failure() != nil {
		require.NoError(t, f.Reopen(f.id), "after %v", struck)
	}
	require.NoError(t, job.run(f), "after %v", struck)
	f.put(batchOf("last=1"))
	want = append(want, "last=1")
	check := func() {
		batches, err := readBatches(f.Log, f.StartOffset(), 10_000)
		require.NoError(t, err, "after %v", struck)
		records, _ := recordsOf(t, batches)
		require.True(t, slices.Equal(want, records), "after %v there are %d records of %d", struck, len(records), len(want))
		require.Nil(t, f.Damage(), "after %v", struck)
	}
	check()
	require.LessOrEqual(t, f.disk.Counts().OpenFiles, filesPerLog, "after %v", struck)
	f.disk.PowerLoss()
	stored, err := f.dir.readIdentity(f.id.Partition)
	require.NoError(t, err, "after %v", struck)
	require.Equal(t, f.id, stored, "after %v", struck)
	f.reopen()
	check()
	return true
}

func TestNoShortageOutlastsItselfOrCostsARecord(t *testing.T) {
	for name, job := range shortageJobs() {
		t.Run(name, func(t *testing.T) {
			call := 0
			for job.survive(newCompacted(t, 8000), call, cmp.Or[error](job.cause, syscall.EMFILE)) {
				call++
			}
			require.Greater(t, call, 3)
		})
	}
}

func TestBatchesThatAFailedSyncDroppedAreGoneAfterReopen(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchOf("synced"))
	syncedBytes := f.Bytes()
	_, _, err := f.Stage(batchOf("dropped"), 0)
	require.NoError(t, errors.Join(err, f.Write()))
	f.disk.FailCall(0, syscall.ENOSPC)
	require.Error(t, f.Sync())
	require.Error(t, f.Sync(), "a second sync proves nothing")
	require.NoError(t, writeCached(f.disk, f.files(segmentSuffix)[0], make([]byte, 100), syncedBytes))

	require.NoError(t, f.Reopen(f.id))
	f.put(batchOf("next"))
	require.Equal(t, []string{"synced", "next"}, f.records())
}

func TestAFailureOfTheDiskItselfIsNotReopened(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.fill(1, 10)
	f.disk.FailNextSync()
	require.Error(t, f.tryPut(batchOf("doubtful")))
	require.ErrorIs(t, f.Reopen(f.id), syscall.EIO)
}

func TestReopenLeavesARewriteItsFile(t *testing.T) {
	f := newFixture(t, 200)
	f.fill(5, 10)
	out, err := f.startRewrite(f.manifest.first())
	require.NoError(t, err)
	_ = f.fail(syscall.ENOMEM)
	require.ErrorIs(t, f.Reopen(f.id), syscall.ENOMEM)
	out.close()
	require.NoError(t, f.Reopen(f.id))
}

func TestAnIndexThatCannotBeMappedIsReadNotRebuilt(t *testing.T) {
	f := newFixture(t, 30_000)
	f.fill(40, 1000)
	before := f.disk.Counts()
	f.disk.FailCall(0, syscall.ENOMEM)
	data, err := f.Read(10, 11, 1, allocate)
	require.NoError(t, err)
	require.EqualValues(t, 10, codec.Batch(data).BaseOffset())
	require.Equal(t, "mmap", f.disk.FailedCall().Op)
	require.Equal(t, before.Writes, f.disk.Counts().Writes)
}
