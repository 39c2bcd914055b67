package storage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func atOnce(step func() error) error { return step() }

func (f *fixture) scrub() {
	f.t.Helper()
	require.NoError(f.t, f.Scrub(func(int) error { return nil }))
}

func (f *fixture) tryMend(from ...*fixture) ([]codec.OffsetRange, error) {
	var sources []Source
	for _, other := range from {
		sources = append(sources, func(query codec.RangeQuery) (codec.RangeCopy, bool) {
			c, err := other.CopyRange(query)
			require.NoError(f.t, err)
			return c, true
		})
	}
	return f.Mend(context.Background(), sources, atOnce)
}

func (f *fixture) mend(from ...*fixture) []codec.OffsetRange {
	f.t.Helper()
	filled, err := f.tryMend(from...)
	require.NoError(f.t, err)
	return filled
}

// place is where a batch lies.
type place struct {
	path     string
	position int64
	batch    codec.Batch
}

func (f *fixture) places() (places []place) {
	for _, s := range append(slices.Clone(f.manifest.closed), f.active) {
		_, err := f.visitSound(&s, f.epochs, f.historyEnd(), func(position int64, b codec.Batch) error {
			places = append(places, place{f.pathOf(s.name()), position, slices.Clone(b)})
			return nil
		})
		require.NoError(f.t, err)
	}
	return places
}

func (f *fixture) placeOf(offset int64) place {
	places := f.places()
	return places[slices.IndexFunc(places, func(p place) bool { return p.batch.NextOffset() > offset })]
}

// spoil flips a bit in the payload of the batch that holds an offset.
func (f *fixture) spoil(offset int64) {
	at := f.placeOf(offset)
	require.NoError(f.t, f.disk.Flip(at.path, at.position+int64(len(at.batch))-1))
}

// readable returns every batch that a reader gets who steps over the holes.
func (f *fixture) readable() (batches []codec.Batch) {
	f.t.Helper()
	for from := f.FirstOffset(); ; {
		more, err := readBatches(f.Log, from, 700)
		batches = append(batches, more...)
		hole, damaged := errors.AsType[*DamageError](err)
		if !damaged {
			require.NoError(f.t, err)
			return batches
		}
		require.Greater(f.t, hole.Until, from)
		from = hole.Until
	}
}

func (f *fixture) holeRanges() (ranges []codec.OffsetRange) {
	for _, hole := range f.Holes() {
		ranges = withRange(ranges, hole.Offset, hole.Until)
	}
	return ranges
}

func offsets(from, until int64) []codec.OffsetRange {
	return []codec.OffsetRange{{From: from, Until: until}}
}

func TestAFlipAnywhereCostsLittleAndIsMended(t *testing.T) {
	for _, gaps := range []bool{false, true} {
		sound, _ := flippable(t, gaps)
		for position := range 9 * len(batchOf("v")) {
			f, original := flippable(t, gaps)
			segmentBytes := 3 * len(original[0])
			require.NoError(t, f.disk.Flip(f.files(segmentSuffix)[position/segmentBytes], int64(position%segmentBytes)))
			f.reopen()

			served := f.readable()
			require.Subset(t, original, served, "position %d", position)
			// Of two stamps that contradict each other, either may be the wrong one.
			if inStamps := position%len(original[0]) < 16; !inStamps || !gaps && position < 2*segmentBytes {
				require.Len(t, served, 8, "position %d", position)
			}
			require.Equal(t, sound.EndOffset(), f.EndOffset())
			require.NotEmpty(t, f.mend(sound), "position %d", position)
			require.Empty(t, f.Holes())
			f.put(batchOf("more"))
			f.reopen()
			require.Equal(t, original, f.batches()[:9], "position %d", position)
			require.Equal(t, sound.Epochs(), f.Epochs().before(sound.EndOffset()))
		}
	}
}

func TestAnUnreadableSectorIsAHole(t *testing.T) {
	f := newFixture(t, 1<<20)
	values := f.fill(30, 100)
	sound, victim := f.copied(), f.placeOf(10)
	require.NoError(t, f.disk.SpoilSector(victim.path, victim.position))

	_, err := readBatches(f.Log, 0, 1000)
	require.ErrorContains(t, err, "input/output error")
	require.ErrorIs(t, err, errcode.StorageFailure)
	require.Len(t, f.readable(), 26, "a sector of 512 bytes touches four batches")
	values = append(values, f.fill(1, 100)...)
	f.mend(sound)
	require.Equal(t, values, f.records())
}

func TestAReadErrorThatPassesNeedsNoOtherCopy(t *testing.T) {
	for _, atOpen := range []bool{false, true} {
		f := newFixture(t, 1<<20)
		values := f.fill(30, 100)
		require.NoError(t, f.disk.SpoilSector(f.placeOf(10).path, 2000))
		if atOpen {
			f.reopen()
		}
		f.scrub()
		require.Empty(t, f.mend())
		require.NotEmpty(t, f.Holes())

		f.disk.HealSectors()
		f.mend()
		require.Empty(t, f.Holes())
		require.Equal(t, append(values, f.fill(1, 100)...), f.records())
	}
}

func TestProducersAreKnownAgainOnceTheActiveSegmentIsMended(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchFrom(1, 0, 0, "a"), batchFrom(2, 0, 0, "b"), batchFrom(1, 1, 0, "c"))
	sound := f.copied()
	f.spoil(1)
	f.reopen()
	require.Len(t, f.readable(), 2)
	require.ErrorIs(t, f.tryPut(batchFrom(2, 0, 0, "b")), f.Damage(), "the retry would be stored twice")

	require.Equal(t, offsets(1, 2), f.mend(sound))
	offset, duplicate, err := f.Stage(batchFrom(2, 0, 0, "b"), 0)
	require.NoError(t, err)
	require.True(t, duplicate)
	require.EqualValues(t, 1, offset)
}

func TestOnlyASharedHistoryFillsAHole(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchOf("shared"))
	diverged := f.copied()
	diverged.put(batchOf("never committed"), batchOf("nor this"))
	f.epoch = 1
	f.put(batchOf("first of epoch 1"), batchOf("second"))
	sound := f.copied()
	f.spoil(1)
	f.reopen()
	require.Equal(t, offsets(1, 2), f.Doubts(), "the hole may be of epoch 0 or 1")

	require.Empty(t, f.mend(diverged))
	diverged.spoil(1)
	diverged.scrub()
	require.Empty(t, diverged.mend(f, sound))
	require.Equal(t, offsets(1, 2), f.mend(diverged, sound))
	require.Equal(t, sound.Epochs(), f.Epochs())
	require.Empty(t, f.Doubts())
}

func TestAHoleWithNoCopyHoldsUpNoOther(t *testing.T) {
	for _, atOpen := range []bool{false, true} {
		f := newFixture(t, 1<<20)
		f.fill(10, 10)
		other := f.copied()
		f.spoil(2)
		f.spoil(3)
		f.spoil(7)
		other.spoil(2)
		if atOpen {
			f.reopen()
		}
		f.scrub()
		require.Equal(t, append(offsets(3, 4), offsets(7, 8)...), f.mend(other))
		require.Equal(t, offsets(2, 3), f.holeRanges())

		written := f.disk.Counts().WrittenBytes
		require.Empty(t, f.mend(other))
		require.Equal(t, written, f.disk.Counts().WrittenBytes, "a try in vain writes nothing")
		f.restart()
		require.Len(t, f.readable(), 9)
		require.Equal(t, offsets(2, 3), f.holeRanges(), "the hole did not become a gap")
	}
}

func TestGivingUpKeepsTheEndAndIsCopied(t *testing.T) {
	for _, victim := range []int64{0, 4, 9} {
		f := newFixture(t, 1<<20)
		values := f.fill(10, 10)
		other := f.copied()
		f.spoil(victim)
		other.spoil(victim)
		f.reopen()
		other.scrub()

		planned, _, err := f.GiveUp(t.Context(), f.Holes(), false, atOnce)
		require.NoError(t, err)
		require.NotEmpty(t, f.Holes())
		lost, asidePath, err := f.GiveUp(t.Context(), f.Holes(), true, atOnce)
		require.NoError(t, err)
		require.Equal(t, offsets(victim, victim+1), lost)
		require.Equal(t, planned, lost)
		require.Len(t, f.disk.Files(asidePath), 1)

		other.mend(f)
		values = slices.Delete(values, int(victim), int(victim+1))
		for _, replica := range []*fixture{f, other, f.copied()} {
			replica.restart()
			require.Equal(t, values, replica.records())
			require.EqualValues(t, 10, replica.EndOffset())
		}
	}
}

func TestATrimmedHoleNeedsNoCopy(t *testing.T) {
	f := newFixture(t, 1<<20)
	values := f.fill(10, 10)
	f.spoil(2)
	f.reopen()
	require.NoError(t, f.Trim(5))
	f.mend()
	require.Empty(t, f.Holes())
	require.Equal(t, values[3:], f.copied().records()[2:])
}

func TestProducersOutliveAHoleThatOtherReplicasHaveDeleted(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchFrom(1, 0, 0, "a"), batchFrom(2, 0, 0, "b"), batchOf("c"))
	f.epoch = 3
	f.put(batchFrom(1, 1, 0, "d", "e"), batchOf("f"))
	trimmed := f.copied()
	require.NoError(t, trimmed.Trim(6))
	require.NoError(t, f.disk.RemoveAll(f.files(segmentSuffix)[0]))
	f.reopen()
	require.NoError(t, f.Trim(6))

	silent := func(codec.RangeQuery) (codec.RangeCopy, bool) { return codec.RangeCopy{}, false }
	_, err := f.Mend(t.Context(), []Source{silent}, atOnce)
	require.NoError(t, err)
	require.NotEmpty(t, f.Holes(), "the silent replica may know the producers")

	f.mend(trimmed)
	for _, replica := range []*fixture{f, f.copied()} {
		require.EqualValues(t, 3, replica.Epochs().At(5))
		offset, duplicate, err := replica.Stage(batchFrom(1, 1, 0, "d", "e"), 3)
		require.NoError(t, err)
		require.True(t, duplicate && offset == 3)
		replica.put(batchFrom(1, 3, 0, "g"), batchFrom(2, 1, 0, "h"))
	}
}

func TestProducersAreForgottenAcrossAGapThatNobodyCanFill(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.put(batchFrom(1, 0, 0, "a"), batchFrom(1, 1, 0, "b"), batchFrom(2, 0, 0, "c"), batchFrom(3, 0, 0, "d"))
	f.spoil(1)
	f.spoil(2)
	f.reopen()
	_, _, err := f.GiveUp(t.Context(), f.Holes(), true, atOnce)
	require.NoError(t, err)
	for _, replica := range []*fixture{f, f.copied()} {
		require.ErrorIs(t, replica.tryPut(batchFrom(1, 2, 0, "next")), errcode.ForgottenProducer)
		require.ErrorIs(t, replica.tryPut(batchFrom(2, 0, 0, "c")), errcode.ForgottenProducer)
		replica.put(batchFrom(3, 1, 0, "e"))
	}
}

func TestTruncationKeepsTheSoundBatchesAmongHoles(t *testing.T) {
	for cut := range int64(10) {
		f := newFixture(t, 1<<20)
		values := f.fill(10, 10)
		sound := f.copied()
		f.spoil(3)
		f.spoil(4)
		require.NoError(t, f.Truncate(cut))
		f.restart()
		require.Equal(t, cut, f.EndOffset())
		require.Len(t, f.readable(), int(cut-max(0, min(cut, 5)-3)))
		f.mend(sound)
		require.Equal(t, append(values[:cut], f.fill(1, 10)...), f.records())
	}
}

func TestAPatchThatIsOvertakenIsDropped(t *testing.T) {
	for name, overtake := range map[string]func(*fixture) error{
		"by a cut":  func(f *fixture) error { return f.Truncate(1) },
		"by a trim": func(f *fixture) error { return f.Trim(20) },
	} {
		f := newFixture(t, 1000)
		f.fill(30, 10)
		sound := f.copied()
		f.spoil(2)
		f.scrub()
		var expected, files []string
		source := func(query codec.RangeQuery) (codec.RangeCopy, bool) {
			c, _ := sound.CopyRange(query)
			return c, true
		}
		filled, _ := f.Mend(t.Context(), []Source{source}, func(commit func() error) error {
			require.NoError(t, overtake(f))
			expected, files = f.records(), f.files(segmentSuffix)
			return commit()
		})
		require.Empty(t, filled, name)
		require.Equal(t, expected, f.records(), name)
		require.Len(t, f.files(segmentSuffix), len(files)-1, "the patch's file is left, %s", name)
		require.Empty(t, f.Holes(), name)
	}
}

func TestAPatchWaitsForRoom(t *testing.T) {
	f := newFixture(t, 4000)
	values := f.fill(60, 100)
	sound := f.copied()
	f.spoil(2)
	f.scrub()
	for capacityBytes := f.disk.UsedBytes(); len(f.Holes()) > 0; capacityBytes += 100 {
		f.disk.SetCapacity(capacityBytes)
		if _, err := f.tryMend(sound); err != nil {
			require.ErrorIs(t, err, errcode.DiskFull)
			require.Len(t, f.readable(), 59)
			require.Len(t, f.files(segmentSuffix), 3)
		}
		require.NoError(t, f.Failure())
	}
	require.Equal(t, values, f.records())
}

func TestATimeSearchDoesNotPassOverAHole(t *testing.T) {
	f := newFixture(t, 1<<20)
	for i := range int64(4) {
		f.put(batchFrom(codec.NoProducer, -1, 10*i, strings.Repeat("x", 5000)))
	}
	other := f.copied()
	f.spoil(0)
	f.spoil(2)
	other.spoil(2)
	f.scrub()
	f.mend(other)
	_, _, err := f.OffsetForTime(15, 4)
	require.ErrorIs(t, err, f.Damage())
}

func TestDamageThatCompactionMeetsIsMended(t *testing.T) {
	purged, f := compactedPair(t)
	sound := f.copied()
	f.spoil(3)
	require.ErrorIs(t, f.Compact(t.Context(), f.EndOffset(), 0, 1<<16), errcode.StorageFailure)
	require.Equal(t, offsets(3, 4), f.mend(sound))
	require.NoError(t, f.Compact(t.Context(), f.EndOffset(), 0, 1<<16))
	require.Equal(t, purged.table(), f.table())
}

func TestAnIdentityThatCannotBeReadIsWrittenAgain(t *testing.T) {
	f := newFixture(t, 1<<20)
	values := f.fill(3, 10)
	require.NoError(t, f.disk.SpoilSector(f.pathOf(identityName), 0))
	_, err := f.dir.readIdentity(f.id.Partition)
	require.Error(t, err)

	f.restart()
	require.Equal(t, values, f.records())
	stored, err := f.dir.readIdentity(f.id.Partition)
	require.NoError(t, err)
	require.Equal(t, f.id, stored)
}
