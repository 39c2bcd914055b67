package storage

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (f *fixture) requireDuplicate(b codec.Batch, originalOffset int64) {
	f.t.Helper()
	offset, duplicate, err := f.Stage(b, f.epoch)
	require.NoError(f.t, err)
	require.True(f.t, duplicate)
	require.Equal(f.t, originalOffset, offset)
}

func TestARetryGetsTheFirstOffsets(t *testing.T) {
	f := newFixture(t, 500)
	const count = codec.ProducerWindow + 1
	for i := range int32(count) {
		_, _, err := f.Stage(batchFrom(1, 2*i, 0, "a", "b"), 0)
		require.NoError(t, err)
	}
	f.requireDuplicate(batchFrom(1, 4, 0, "a", "b"), 4)
	f.put()
	f.reopen()
	for i := int32(1); i < count; i++ {
		f.requireDuplicate(batchFrom(1, 2*i, 0, "a", "b"), int64(2*i))
	}
	require.ErrorIs(t, f.tryPut(batchFrom(1, 0, 0, "a", "b")), errcode.OutOfOrderSequence)
	require.ErrorIs(t, f.tryPut(batchFrom(1, 2*count+1, 0, "a")), errcode.OutOfOrderSequence)
}

func TestANewProducerOrEpochStartsAtZero(t *testing.T) {
	f := newFixture(t, 500)
	inEpoch := func(epoch int16, sequence int32) codec.Batch {
		b := batchOf("v")
		b.SetProducer(1, epoch, sequence)
		return b
	}
	require.ErrorIs(t, f.tryPut(inEpoch(0, 1)), errcode.UnknownProducer)
	f.put(inEpoch(0, 0))
	require.ErrorIs(t, f.tryPut(inEpoch(1, 1)), errcode.OutOfOrderSequence)
	f.put(inEpoch(1, 0))
	require.ErrorIs(t, f.tryPut(inEpoch(0, 1)), errcode.StaleProducerEpoch)
	require.EqualValues(t, 2, f.EndOffset())
}

func TestASequenceWraps(t *testing.T) {
	f := newFixture(t, 500)
	last := batchFrom(5, math.MaxInt32-1, 0, "a", "b")
	last.Stamp(0, 0)
	require.NoError(t, f.StageCopy(last))
	f.put(batchFrom(5, 0, 0, "c"))
	f.requireDuplicate(batchFrom(5, math.MaxInt32-1, 0, "a", "b"), 0)
	require.EqualValues(t, 3, f.EndOffset())
}

// sentNow is a batch of one record that a producer makes at this moment.
func (f *fixture) sentNow(id int64, epoch int16, sequence int32, value string) codec.Batch {
	b := batchFrom(id, sequence, f.clock().UnixMilli(), value)
	b.SetProducer(id, epoch, sequence)
	return b
}

// waysToForget are those in which a log comes to have forgotten all its present producers.
var waysToForget = map[string]func(f *fixture) *fixture{
	"expiry": func(f *fixture) *fixture { f.wait(producerExpiry); return f },
	"displacement": func(f *fixture) *fixture {
		f.wait(time.Second)
		others := make([]codec.Batch, maxProducers)
		for i := range others {
			others[i] = f.sentNow(int64(1000+i), 0, 0, "other")
		}
		f.put(others...)
		return f
	},
	"expiry after a restart":  func(f *fixture) *fixture { f.restart(); f.wait(producerExpiry); return f },
	"expiry before a restart": func(f *fixture) *fixture { f.wait(producerExpiry); f.put(batchOf("v")); f.restart(); return f },
	"expiry on a follower": func(f *fixture) *fixture {
		follower := f.copied()
		follower.wait(producerExpiry)
		return follower
	},
}

func TestAForgottenProducersRetryIsRefused(t *testing.T) {
	for name, forget := range waysToForget {
		for _, skew := range []time.Duration{-time.Hour, 1000 * time.Hour} {
			f := newFixture(t, 1<<20)
			batch := func(epoch int16, sequence int32) codec.Batch {
				b := batchFrom(5, sequence, testTime.Add(skew).UnixMilli(), "v")
				b.SetProducer(5, epoch, sequence)
				return b
			}
			f.put(batch(3, 0), batch(3, 1))
			f = forget(f)
			endOffset := f.EndOffset()
			for _, sequence := range []int32{0, 1, 0} {
				require.ErrorIs(t, f.tryPut(batch(3, sequence)), errcode.ForgottenProducer, name)
			}
			require.ErrorIs(t, f.tryPut(batch(4, 1)), errcode.ForgottenProducer, name)
			require.Equal(t, endOffset, f.EndOffset(), name)

			f.put(batch(4, 0), batch(4, 1))
			f.wait(producerExpiry)
			require.ErrorIs(t, f.tryPut(batch(4, 0)), errcode.ForgottenProducer, "%s: one refusal is good for one new start", name)
		}
	}
}

func TestAProducerThatMayBeForgottenIsStoredInOrder(t *testing.T) {
	for name, forget := range waysToForget {
		const service, cron = 100, 200 // The service started first, and has never written here.
		f := newFixture(t, 1<<20)
		f.put(f.sentNow(cron, 0, 0, "cron"))
		f = forget(f)
		f.wait(time.Millisecond)
		endOffset := f.EndOffset()
		require.NoError(t, f.Trim(1))

		err := f.tryPut(f.sentNow(service, 0, 1, "second"))
		require.ErrorIs(t, err, errcode.UnknownProducer, name)
		refusal, _ := errors.AsType[*errcode.ProducerError](err)
		require.EqualValues(t, 1, refusal.StartOffset)
		require.ErrorIs(t, f.tryPut(f.sentNow(cron, 0, 1, "later")), errcode.UnknownProducer, name)

		f.put(f.sentNow(service, 0, 0, "first"), f.sentNow(service, 0, 1, "second"), f.sentNow(cron, 1, 0, "later"))
		require.Equal(t, endOffset+3, f.EndOffset(), name)
	}
}

func TestTheQuietestProducerMakesRoomAlsoAfterARestart(t *testing.T) {
	f := newFixture(t, 1<<20)
	random := rand.New(rand.NewPCG(1, 0))
	var byLastBatch []int64
	sequences := map[int64]int32{}
	for i := range 3 * maxProducers {
		id := int64(i)
		if at := random.IntN(3*len(byLastBatch) + 1); at < len(byLastBatch) {
			id = byLastBatch[at]
			byLastBatch = slices.Delete(byLastBatch, at, at+1)
		}
		byLastBatch = append(byLastBatch[max(0, len(byLastBatch)+1-maxProducers):], id)
		_, _, err := f.Stage(batchFrom(id, sequences[id], 0, "v"), 0)
		require.NoError(t, errors.Join(err, f.Write()))
		if sequences[id]++; i%5000 == 0 {
			f.restart()
		}
	}
	var listed []int64
	for p := f.producers.quietest; p != nil; p = p.livelier {
		listed = append(listed, p.id)
	}
	require.Equal(t, byLastBatch, listed)
	require.Len(t, f.producers.byID, maxProducers)
}

func TestACleanRestartReplaysNothing(t *testing.T) {
	f := newFixture(t, 1<<30)
	f.put(batchFrom(1, 0, 0, string(make([]byte, 100_000))))
	before := f.disk.Counts()
	f.restart()
	require.Less(t, f.disk.Counts().ReadBytes-before.ReadBytes, int64(4<<10))
	f.requireDuplicate(batchFrom(1, 0, 0, "v"), 0)
}
