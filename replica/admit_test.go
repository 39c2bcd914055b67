package replica

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

type detailedOutcome struct {
	outcome
	appendMillis int64
}

func (o *detailedOutcome) Detail(_, appendMillis int64) { o.appendMillis = appendMillis }

func (n *node) change(edit func(*settings.Values)) {
	assignment := n.assignment
	edit(&assignment.Settings)
	n.Assign(assignment)
	n.drain()
}

func (n *node) submit(request codec.ProduceRequest) *detailedOutcome {
	result, owner := new(detailedOutcome), buffer.Get(len(request.Batch))
	defer owner.Release()
	copy(owner.B, request.Batch)
	request.LeaderEpoch, request.Acks, request.Batch = codec.NoEpoch, codec.AcksLeader, owner.B
	n.Produce(request, owner, result)
	return result
}

func (n *node) store(batch codec.Batch) *detailedOutcome {
	result := n.submit(codec.ProduceRequest{Batch: batch})
	n.drain()
	require.True(n.t, result.answered)
	return result
}

func batchAt(producerID int64, sequence int32, timestamps ...int64) codec.Batch {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, millis := range timestamps {
		builder.Add(millis, nil, []byte("value"), nil)
	}
	return builder.Finish(codec.CompressionNone, producerID, 0, sequence)
}

func TestTheLeaderGivesABatchItsTimeOnce(t *testing.T) {
	leader, follower := pair(t)
	require.Equal(t, NoAppendTime, leader.store(batchAt(1, 0, 5)).appendMillis)
	for _, n := range []*node{leader, follower} {
		n.change(func(s *settings.Values) { s.LogAppendTime, s.TimestampBefore = true, settings.AtMost(0) })
	}
	appendMillis, batch := leader.now().UnixMilli(), batchAt(1, 1, 7, math.MaxInt64)
	want := &detailedOutcome{outcome{answered: true, offset: 1}, appendMillis}
	first, inSameGroup := leader.submit(codec.ProduceRequest{Batch: batch}), leader.submit(codec.ProduceRequest{Batch: batch})
	leader.drain()
	require.Equal(t, want, first)
	require.Equal(t, want, inSameGroup)

	follower.pullFrom(leader)
	elect(1, follower, leader)
	follower.change(func(s *settings.Values) { s.LogAppendTime = true })
	follower.advance(time.Second)
	require.Equal(t, want, follower.store(batch), "a retry after a failover")
	require.Equal(t, NoAppendTime, follower.store(batchAt(1, 0, 5)).appendMillis, "a retry from before the setting")

	offset, foundMillis, err := follower.log.OffsetForTime(6, 3)
	require.NoError(t, err)
	require.Equal(t, []int64{1, appendMillis}, []int64{offset, foundMillis})
	offset, _, err = follower.log.OffsetForTime(appendMillis+1, 3)
	require.NoError(t, err)
	require.Equal(t, codec.NoOffset, offset)
}

func TestTimestampsAreBoundedByTheLeadersClock(t *testing.T) {
	n := single(t)
	now := n.now().UnixMilli()
	n.change(func(s *settings.Values) {
		s.TimestampBefore, s.TimestampAfter = settings.AtMost(10), settings.AtMost(20)
	})
	require.NoError(t, n.store(batchAt(codec.NoProducer, -1, now-10, now+20, -1)).err)

	err := n.store(batchAt(codec.NoProducer, -1, now, now-11, now, now+21)).err
	require.ErrorIs(t, err, errcode.InvalidTimestamp)
	refusal, _ := errors.AsType[*errcode.RecordsError](err)
	require.Len(t, refusal.Records, 2)
	require.Equal(t, []int32{1, 3}, []int32{refusal.Records[0].Index, refusal.Records[1].Index})
	require.Contains(t, refusal.Records[0].Message, "timestamp-max-behind")
	require.Contains(t, refusal.Records[1].Message, "timestamp-max-ahead")

	refusal, _ = errors.AsType[*errcode.RecordsError](n.store(batchAt(codec.NoProducer, -1, make([]int64, 5000)...)).err)
	require.Len(t, refusal.Records, 100)
	require.EqualValues(t, 3, n.log.EndOffset())

	n.change(func(s *settings.Values) {
		s.TimestampBefore, s.TimestampAfter = settings.Bound{}, settings.AtMost(math.MaxInt64-1)
	})
	require.NoError(t, n.store(batchAt(codec.NoProducer, -1, -5, now+1<<50)).err)
}

func TestInflationHasALimitOfItsOwn(t *testing.T) {
	n := single(t)
	zeros := func(count int, c codec.Compression) codec.Batch {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(1, nil, make([]byte, count), nil)
		return builder.Finish(c, codec.NoProducer, -1, -1)
	}
	require.ErrorIs(t, n.store(zeros(2<<20, codec.CompressionNone)).err, errcode.TooLarge)
	require.NoError(t, n.store(zeros(2<<20, codec.CompressionZstd)).err)
	bomb := zeros(minInflationLimitBytes, codec.CompressionZstd)
	require.ErrorIs(t, n.store(bomb).err, errcode.TooLarge)
	n.change(func(s *settings.Values) { s.MaxBatchBytes = minInflationLimitBytes + 100 })
	require.NoError(t, n.store(bomb).err)
}

func TestOnlyTheOldestBatchOfAProducerNeverSeenMayStartAnywhere(t *testing.T) {
	n := single(t)
	oldest := func(batch codec.Batch) error {
		result := n.submit(codec.ProduceRequest{Batch: batch, OldestInFlight: true})
		n.drain()
		return result.err
	}
	require.ErrorIs(t, n.store(batchAt(5, 40, 1)).err, errcode.UnknownProducer)
	require.NoError(t, oldest(batchAt(5, 40, 1)))
	require.NoError(t, oldest(batchAt(5, 40, 1)))
	require.ErrorIs(t, oldest(batchAt(5, 42, 1)), errcode.OutOfOrderSequence)
	require.NoError(t, n.store(batchAt(5, 41, 1)).err)
	require.EqualValues(t, 2, n.log.EndOffset())

	n.pass(25 * time.Hour)
	require.ErrorIs(t, oldest(batchAt(5, 41, 1)), errcode.ForgottenProducer)
	require.ErrorIs(t, oldest(batchAt(5, 42, n.now().UnixMilli())), errcode.UnknownProducer)
	require.NoError(t, oldest(batchAt(6, 9, 1)))
}

// The producer's clock is ahead, so its retry is later than all that the log holds.
func TestAForgottenRetryIsRefusedThoughItsTimeWasReplaced(t *testing.T) {
	for _, stillAppendTimed := range []bool{true, false} {
		n := single(t)
		n.change(func(s *settings.Values) { s.LogAppendTime = true })
		batch := batchAt(5, 0, n.now().Add(1000*time.Hour).UnixMilli())
		require.NoError(t, n.store(batch).err)
		n.pass(25 * time.Hour)
		n.change(func(s *settings.Values) { s.LogAppendTime = stillAppendTimed })
		require.ErrorIs(t, n.store(batch).err, errcode.ForgottenProducer)
	}
}
