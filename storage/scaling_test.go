package storage

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
)

// scalingJobs each prepare a log for a job of some size, and return the job.
var scalingJobs = map[string]struct {
	size    int
	prepare func(f *fixture, size int) (job func())
}{
	"rolls": {100, func(f *fixture, size int) func() {
		return func() { f.fillEpochs(size) }
	}},
	"retention": {100, func(f *fixture, size int) func() {
		f.fill(size, 4)
		f.configure(func(s *settings.Values) { s.RetentionBytes = f.Bytes() })
		return func() {
			for range size {
				f.fill(1, 4)
				require.NoError(f.t, f.Trim(f.RetentionStart(f.EndOffset())))
			}
			require.EqualValues(f.t, size, f.FirstOffset())
		}
	}},
	"epochs, and recovery points between them": {200, func(f *fixture, size int) func() {
		f.configure(func(s *settings.Values) { s.SegmentBytes = 1000 })
		return func() {
			for range size {
				f.fillEpochs(1)
				f.wait(busyRecoveryPointInterval)
			}
		}
	}},
	"segments to compact": {100, func(f *fixture, size int) func() {
		return f.prepareCompaction(size, 1, 1, 1<<20)
	}},
	"keys to compact": {20, func(f *fixture, size int) func() {
		return f.prepareCompaction(size, 100, 20_000, 1000*keySlotBytes)
	}},
}

// prepareCompaction writes every key but the first once.
func (f *fixture) prepareCompaction(batches, records int, segmentBytes int64, memoryBytes int) func() {
	f.configure(func(s *settings.Values) { s.Compact, s.SegmentBytes, s.SegmentTime = true, segmentBytes, time.Minute })
	for i := range batches {
		texts := make([]string, records)
		for j := range texts {
			texts[j] = fmt.Sprintf("%06d=%020d", max(1, i*records+j), 0)
		}
		f.put(batchFrom(codec.NoProducer, -1, 0, texts...))
	}
	f.wait(time.Minute)
	return func() {
		require.NoError(f.t, f.Compact(f.t.Context(), f.EndOffset(), 0, memoryBytes))
		require.Equal(f.t, f.EndOffset(), f.manifest.cleanedOffset)
	}
}

// costOf counts work, which unlike time is the same on any machine and under any load.
func (f *fixture) costOf(job func()) map[string]float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	from := f.disk.Counts()
	job()
	to := f.disk.Counts()
	runtime.ReadMemStats(&after)
	return map[string]float64{
		"bytes written":   float64(to.WrittenBytes - from.WrittenBytes),
		"bytes read":      float64(to.ReadBytes - from.ReadBytes),
		"calls":           float64(to.Opens + to.Reads + to.Writes + to.Syncs - from.Opens - from.Reads - from.Writes - from.Syncs),
		"bytes allocated": float64(after.TotalAlloc - before.TotalAlloc),
	}
}

func TestTenTimesTheJobCostsAboutTenTimesAsMuch(t *testing.T) {
	for name, job := range scalingJobs {
		t.Run(name, func(t *testing.T) {
			small, large := newLong(t, feature.Level2), newLong(t, feature.Level2)
			usual, tenfold := small.costOf(job.prepare(small, job.size)), large.costOf(job.prepare(large, 10*job.size))
			require.Positive(t, usual["bytes written"])
			for what, cost := range tenfold {
				require.LessOrEqual(t, cost, 15*usual[what], "%s grew %.0f times", what, cost/usual[what])
			}
		})
	}
}
