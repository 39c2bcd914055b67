package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage/vfs"
)

func TestReadAndOffsetForTimeAgreeWithAModel(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, 40_000)
		var written []codec.Batch
		for i := range int64(150) {
			records := slices.Repeat([]string{string(make([]byte, random.IntN(1<<random.IntN(13))))}, 1+random.IntN(3))
			b := batchFrom(codec.NoProducer, -1, 10*i+random.Int64N(100), records...)
			b.Stamp(f.EndOffset()+int64(seed%2)*random.Int64N(3), 0)
			require.NoError(t, f.StageCopy(b))
			f.put()
			written = append(written, b)
		}
		f.wait(time.Second)
		for range 300 {
			from, until, maxBytes := random.Int64N(f.EndOffset()), random.Int64N(2*f.EndOffset()), random.IntN(20_000)
			wanted := slices.DeleteFunc(slices.Clone(written), func(b codec.Batch) bool { return b.NextOffset() <= from || b.NextOffset() > until })
			data, err := f.Read(from, until, maxBytes, allocate)
			require.NoError(t, err)
			require.Equal(t, len(wanted) == 0, len(data) == 0)
			if len(data) > 0 {
				require.Equal(t, []byte(slices.Concat(wanted...)[:len(data)]), data)
				require.GreaterOrEqual(t, len(data), len(wanted[0]))
				require.LessOrEqual(t, len(data), max(maxBytes, len(wanted[0])))
			}

			timeMillis, expected := random.Int64N(1700), codec.NoOffset
			if i := slices.IndexFunc(written, func(b codec.Batch) bool { return b.MaxTimestamp() >= timeMillis }); i >= 0 {
				expected = written[i].BaseOffset()
			}
			offset, _, err := f.OffsetForTime(timeMillis, math.MaxInt64)
			require.NoError(t, err)
			require.Equal(t, expected, offset)
		}
	}
}

func TestTheHotPathsMakeFewCalls(t *testing.T) {
	f := newFixture(t, 1<<30)
	f.fill(140, 1000)
	before := f.disk.Counts()
	f.put(batchOf("a"), batchOf("b"), batchOf("c"))
	data, err := f.Read(100, 143, 10_000, allocate)
	require.NoError(t, err)
	after := f.disk.Counts()
	require.Equal(t, 2, after.Writes-before.Writes, "the batches, and the bound")
	require.Equal(t, 1, after.Syncs-before.Syncs)
	require.Equal(t, 1, after.Reads-before.Reads)
	require.Equal(t, before.Opens, after.Opens)
	require.Less(t, after.ReadBytes-before.ReadBytes, int64(len(data)+2*indexIntervalBytes))

	f.wait(time.Minute)
	idle := f.disk.Counts()
	f.wait(time.Minute)
	require.Equal(t, idle, f.disk.Counts())
	require.Equal(t, 2, idle.OpenFiles)
}

func TestStartingDoesNotGrowWithTheData(t *testing.T) {
	f := newFixture(t, 300_000)
	f.fill(1000, 10_000)
	f.wait(time.Second)
	f.fill(2, 10_000)
	before := f.disk.Counts()
	f.reopen()
	require.Less(t, f.disk.Counts().Opens-before.Opens, 12)
	require.Less(t, f.disk.Counts().ReadBytes-before.ReadBytes, int64(quietReplayBytes))

	require.NoError(t, f.Close())
	before = f.disk.Counts()
	for index := range int32(2) {
		f.id.Partition.Index = index
		_, err := f.dir.OpenLog(f.id, time.Now)
		require.NoError(t, err)
	}
	require.Equal(t, before.Syncs, f.disk.Counts().Syncs, "neither a clean log nor a new one needs a sync")
}

func TestAThousandSmallPartitionsStaySmall(t *testing.T) {
	f := newFixture(t, 1<<30)
	for index := range int32(1000) {
		f.id.Partition.Index = index + 1
		l, err := f.dir.OpenLog(f.id, time.Now)
		require.NoError(t, err)
		f.Log = l
		f.fill(1, 100)
	}
	require.Less(t, f.disk.UsedBytes(), int64(8<<20))
}

func TestEpochs(t *testing.T) {
	epochs := Epochs{{Epoch: 2, Offset: 10}, {Epoch: 5, Offset: 20}}
	for offset, epoch := range map[int64]int32{9: codec.NoEpoch, 10: 2, 19: 2, 20: 5, 99: 5} {
		require.Equal(t, epoch, epochs.At(offset))
	}
	for asked, want := range map[int32]codec.EpochStart{1: {Epoch: codec.NoEpoch, Offset: 10}, 2: {Epoch: 2, Offset: 20}, 4: {Epoch: 2, Offset: 20}, 9: {Epoch: 5, Offset: 30}} {
		found, end := epochs.End(asked, 30)
		require.Equal(t, want, codec.EpochStart{Epoch: found, Offset: end})
	}
}

func TestRetentionGoesByTheBrokersClockAndKeepsTheLogsPlace(t *testing.T) {
	f := newFixture(t, 200)
	f.configure(func(s *settings.Values) { s.RetentionTime = time.Hour })
	f.epoch = 4
	for i, timeMillis := range []int64{0, math.MaxInt64, -5, 0, math.MaxInt64} {
		f.put(batchFrom(1, int32(i), timeMillis, "v"))
	}
	require.Zero(t, f.RetentionStart(5))
	f.reopen()
	f.advance(time.Hour)
	require.EqualValues(t, 2, f.RetentionStart(3))
	require.NoError(t, f.Trim(f.RetentionStart(5)))
	require.Zero(t, f.Bytes())

	f.disk.PowerLoss()
	f.reopen()
	require.Len(t, f.files(segmentSuffix), 1)
	_, err := f.Read(4, 5, 100, allocate)
	require.ErrorIs(t, err, errcode.OffsetOutOfRange)
	for _, replica := range []*fixture{f, f.copied()} {
		require.EqualValues(t, 4, replica.Epochs().At(4))
		replica.put(batchFrom(1, 4, 0, "v"), batchFrom(1, 5, 0, "next"))
		require.Equal(t, []string{"next"}, replica.records())
		require.EqualValues(t, 6, replica.EndOffset())
	}
}

func TestRetentionBySizeLevelsOff(t *testing.T) {
	f := newFixture(t, 1000)
	f.configure(func(s *settings.Values) { s.RetentionBytes = 3000 })
	for range 20 {
		f.fill(20, 100)
		require.NoError(t, f.Trim(f.RetentionStart(f.EndOffset())))
		require.InDelta(t, 3500, f.Bytes(), 500)
	}
	require.Less(t, f.disk.UsedBytes(), int64(10_000+maxSpares*1000))
	f.wait(spareTime)
	require.Less(t, f.disk.UsedBytes(), int64(10_000))
}

func openOnDisk(t testing.TB, path string, id Identity) *fixture {
	dir, err := OpenDir(vfs.OS, path, 1)
	require.NoError(t, err)
	l, err := dir.OpenLog(id, func() time.Time { return testTime })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(l.Close(), dir.Close())) })
	return &fixture{Log: l, t: t, id: id}
}

func TestWritingAllocatesNothing(t *testing.T) {
	f := openOnDisk(t, t.TempDir(), testIdentity(1<<30))
	batches, sequence := make([]codec.Batch, 12), int32(0)
	for i := range batches {
		batches[i] = batchOf("v")
	}
	require.Zero(t, testing.AllocsPerRun(100, func() {
		for _, b := range batches {
			b.SetProducer(1, 0, sequence)
			sequence++
		}
		if err := f.tryPut(batches...); err != nil {
			t.Fatal(err)
		}
	}))
}

func TestAnIndexCutUnderItsMappingRaisesNoSignal(t *testing.T) {
	f := openOnDisk(t, t.TempDir(), testIdentity(30_000))
	values := f.fill(40, 1000)
	require.Equal(t, values, f.records())
	require.NoError(t, os.Truncate(f.pathOf(f.manifest.first().indexName()), 0))
	require.Equal(t, values, f.records())
}

func TestReadersGetWholeDataBesideEveryOtherCall(t *testing.T) {
	id := testIdentity(10_000)
	id.Settings.Compact = true
	f := openOnDisk(t, t.TempDir(), id)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	repeat := func(work func() error) {
		workers.Go(func() {
			for ctx.Err() == nil {
				if err := work(); err != nil && ctx.Err() == nil && !errors.Is(err, errcode.OffsetOutOfRange) {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func() error {
		batches, err := readBatches(f.Log, f.FirstOffset(), 5000)
		texts, offsets := recordsOf(t, batches)
		for i, offset := range offsets {
			if texts[i] != fmt.Sprintf("%d=%0900d", offset%20, offset) {
				return fmt.Errorf("offset %d has another's record", offset)
			}
		}
		_, _, timeErr := f.OffsetForTime(0, math.MaxInt64)
		_, baseErr := f.Base()
		return errors.Join(err, timeErr, baseErr)
	})
	repeat(func() error { return f.Compact(ctx, f.SyncedOffset()-5, 0, 1<<10) })
	for i := 1; i <= 300; i++ {
		f.put(batchOf(fmt.Sprintf("%d=%0900d", f.EndOffset()%20, f.EndOffset())))
		switch {
		case i%70 == 0:
			require.NoError(t, f.Trim(f.EndOffset()-20))
		case i%23 == 0:
			require.NoError(t, f.Truncate(f.EndOffset()-3))
		case i%10 == 0:
			require.NoError(t, f.Maintain())
		}
	}
	require.Nil(t, f.Damage())
}

func BenchmarkWriteAndSync(b *testing.B) {
	f := openOnDisk(b, b.TempDir(), testIdentity(256<<20))
	batch := batchOf(string(make([]byte, 16<<10)))
	b.SetBytes(int64(len(batch)))
	b.ReportAllocs()
	for b.Loop() {
		if err := errors.Join(f.tryPut(batch), f.Trim(f.manifest.active.baseOffset)); err != nil {
			b.Fatal(err)
		}
	}
}
