package storage

import (
	"math"
	"testing"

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
	require.ErrorIs(t, f.tryPut(inEpoch(0, 1)), errcode.OutOfOrderSequence)
	f.put(inEpoch(0, 0))
	require.ErrorIs(t, f.tryPut(inEpoch(1, 1)), errcode.OutOfOrderSequence)
	f.put(inEpoch(1, 0))
	require.ErrorIs(t, f.tryPut(inEpoch(0, 1)), errcode.StaleProducerEpoch)
	require.EqualValues(t, 2, f.EndOffset())
}

func TestAForgottenProducerGoesOnAndItsSequenceWraps(t *testing.T) {
	f := newFixture(t, 500)
	f.put(batchFrom(5, 0, 0, "v"))
	f.wait(producerExpiry)
	require.Empty(t, f.producers.byID)
	require.ErrorIs(t, f.tryPut(batchFrom(6, 1, 0, "v")), errcode.OutOfOrderSequence)
	f.put(batchFrom(5, math.MaxInt32-1, 0, "a", "b"))
	f.put(batchFrom(5, 0, 0, "c"))
	f.requireDuplicate(batchFrom(5, math.MaxInt32-1, 0, "a", "b"), 1)
	require.EqualValues(t, 4, f.EndOffset())
}

func TestTheQuietestProducerMakesRoom(t *testing.T) {
	f := newFixture(t, 1<<20)
	for id := range int64(maxProducers) {
		f.put(batchFrom(id, 0, 0, "v"))
	}
	f.put(batchFrom(0, 1, 0, "v"), batchFrom(maxProducers, 0, 0, "v"))
	f.restart()
	require.Len(t, f.producers.byID, maxProducers)
	require.EqualValues(t, 1, f.producers.forgottenID)
}
