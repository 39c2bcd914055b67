package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
)

func inTransaction(id int64, epoch int16, sequence int32, records ...string) codec.Batch {
	b := batchFrom(id, sequence, 0, records...)
	b.SetProducer(id, epoch, sequence)
	b.SetTransactional(true)
	return b
}

func markerOf(id int64, epoch int16, number int64, commit bool) codec.Batch {
	marker := codec.Marker{Producer: codec.Producer{ID: id, Epoch: epoch}, Number: number, Commit: commit}
	return codec.MarkerBatch(codec.StoredMarker{Marker: marker, FirstOffset: codec.NoOffset}, 0)
}

// stageIn stages a marker, or a batch that was verified for a transaction.
func (f *fixture) stageIn(number int64, b codec.Batch) (baseOffset int64, duplicate bool, err error) {
	if b.IsControl() {
		return f.StageMarker(b, f.epoch)
	}
	return f.StageVerified(b, f.epoch, number)
}

func (f *fixture) putIn(number int64, batches ...codec.Batch) {
	f.t.Helper()
	for _, b := range batches {
		_, duplicate, err := f.stageIn(number, b)
		require.NoError(f.t, err)
		require.False(f.t, duplicate)
	}
	f.put()
}

// outcomes returns the records from the start offset on by their outcome, and the error that ended the read.
func (f *fixture) outcomes() (texts map[Outcome][]string, err error) {
	texts = map[Outcome][]string{}
	judge := f.NewJudge()
	for _, b := range f.readable() {
		if b.IsControl() || b.NextOffset() <= f.StartOffset() {
			continue
		}
		outcome, _, err := judge.Outcome(b)
		if err != nil {
			return texts, err
		}
		if records, _ := recordsOf(f.t, []codec.Batch{b}); len(records) > 0 {
			texts[outcome] = append(texts[outcome], records...)
		}
	}
	return texts, nil
}

func (f *fixture) requireOutcomes(expected map[Outcome][]string) {
	f.t.Helper()
	texts, err := f.outcomes()
	require.NoError(f.t, err)
	require.Equal(f.t, expected, texts)
}

func (f *fixture) removeFiles(suffix string) {
	for _, path := range f.files(suffix) {
		require.NoError(f.t, f.disk.RemoveAll(path))
	}
}

// compactingFixture has a segment for each batch.
func compactingFixture(t testing.TB) *fixture {
	f := newFixture(t, 1)
	f.configure(func(values *settings.Values) { values.Compact, values.SegmentTime = true, time.Minute })
	return f
}

// compactLater runs a pass once all tombstones are due.
func (f *fixture) compactLater(committed, purgeBelow int64) {
	f.t.Helper()
	f.advance(f.id.Settings.TombstoneTime)
	require.NoError(f.t, f.Compact(f.t.Context(), committed, purgeBelow, 1<<16))
}

func (f *fixture) markerOffsets() (offsets []int64) {
	for _, b := range f.batches() {
		if b.IsControl() {
			offsets = append(offsets, b.BaseOffset())
		}
	}
	return offsets
}
