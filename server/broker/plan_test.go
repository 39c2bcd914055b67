package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// crowded has four partitions of 10 GiB on broker 1, and broker 2 with so much free.
func crowded(freeBytes int64) *survey {
	one, topic := codec.Member{ID: 1, Epoch: 1}, &zkmeta.Topic{Name: "orders"}
	s := &survey{
		View:  &zkmeta.View{Brokers: map[int32]zkmeta.Broker{1: {Member: one}, 2: {}}, Topics: map[string]*zkmeta.Topic{"orders": topic}},
		usage: map[int32]codec.Usage{1: {TotalBytes: 100 << 30}, 2: {FreeBytes: freeBytes, TotalBytes: 100 << 30}},
		logs:  map[codec.PartitionID]codec.LogUsage{},
	}
	for index := range int32(4) {
		topic.Partitions = append(topic.Partitions, tree.PartitionState{Replicas: []int32{1}, Leader: one, ISR: []codec.Member{one}})
		s.logs[codec.PartitionID{Index: index}] = codec.LogUsage{Bytes: 10 << 30}
	}
	return s
}

func TestPlansRespectFreeDisk(t *testing.T) {
	second := codec.PlanRequest{Moves: []codec.PartitionMove{{Topic: "orders", Partition: 1, To: []int32{2}}}}
	require.NoError(t, newPlanner(crowded(11<<30)).plan(second))
	for _, request := range []codec.PlanRequest{second, {Drain: 1}, {Replicas: &codec.ReplicaCount{Topic: "orders", Count: 2}}} {
		err := newPlanner(crowded(11<<30 - 1)).plan(request)
		require.ErrorIs(t, err, errcode.InvalidAssignment)
		require.ErrorContains(t, err, "too little disk")
	}

	p := newPlanner(crowded(15 << 30))
	require.NoError(t, p.plan(codec.PlanRequest{Rebalance: true}))
	plan := p.describe()
	require.Len(t, plan.Moves, 1)
	require.EqualValues(t, 5<<30, plan.After[1].FreeBytes)
	require.Contains(t, plan.Notes[0], "broker 2 has too little disk")

	// What a move under way has yet to copy is taken already.
	s := crowded(15 << 30)
	s.Topics["orders"].Partitions[0].Move = &tree.Move{From: []int32{1}, To: []int32{2}}
	s.logs[codec.PartitionID{}] = codec.LogUsage{Bytes: 10 << 30, Move: &codec.MoveProgress{BytesLeft: 6 << 30}}
	require.ErrorContains(t, newPlanner(s).plan(second), "has room for 8.0 GiB")
}

func TestTheMeterFindsSpeedAndTimeLeft(t *testing.T) {
	var meter moveMeter
	first, second := codec.PartitionID{}, codec.PartitionID{Index: 1}
	sample := func(moves map[codec.PartitionID]codec.MoveProgress) MoveTotals {
		meter.sample(moves, func(id codec.PartitionID) bool { return id == first })
		return *meter.totals.Load()
	}
	require.Equal(t, codec.Unknown, sample(map[codec.PartitionID]codec.MoveProgress{first: {BytesLeft: 150}, second: {BytesLeft: 1000}}).MillisLeft())
	sample(map[codec.PartitionID]codec.MoveProgress{first: {BytesDone: 100, BytesLeft: 50}, second: {BytesLeft: 1000}})
	totals := sample(map[codec.PartitionID]codec.MoveProgress{second: {BytesDone: 50, BytesLeft: 950}})
	require.Equal(t, MoveTotals{Moves: 1, BytesLeft: 950, BytesPerSecond: 100}, totals)
	require.EqualValues(t, 9500, totals.MillisLeft())
	require.Zero(t, sample(nil))
}
