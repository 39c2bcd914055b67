package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestBatchesThatOvertakeTheOutcomeOfAnElectionWaitForIt(t *testing.T) {
	former, next := pair(t)
	next.electing = true
	first, second := next.produce(codec.AcksLeader, "a"), next.produce(codec.AcksLeader, "b")
	next.pass(TickInterval)
	require.False(t, first.answered || second.answered)

	elect(1, next, former)
	require.Equal(t, []outcome{{true, 0, nil}, {true, 1, nil}}, []outcome{*first, *second})
}

func TestBatchesStopWaitingForAnElectionThatDoesNotCome(t *testing.T) {
	_, follower := pair(t)
	follower.electing = true
	ack := follower.produce(codec.AcksLeader, "a")
	follower.electing = false
	follower.pass(TickInterval)
	require.ErrorIs(t, ack.err, errcode.NotLeader)
}

func TestBatchesWaitForTheSuccessorOfALeaderThatMakesWay(t *testing.T) {
	former, next := pair(t)
	queued := former.produce(codec.AcksLeader, "a")
	require.True(t, former.HandOver())
	later := former.produce(codec.AcksLeader, "b")
	former.drain()
	require.True(t, former.asksForElection(), "what is held does not delay the handover")
	require.False(t, queued.answered || later.answered)

	elect(1, next, former)
	require.ErrorIs(t, queued.err, errcode.NotLeader)
	require.ErrorIs(t, later.err, errcode.NotLeader)
}

func TestBatchesStopWaitingForASlowHandover(t *testing.T) {
	leader, _ := pair(t)
	require.True(t, leader.HandOver())
	ack := leader.produce(codec.AcksLeader, "a")
	leader.drain()
	require.False(t, ack.answered)
	leader.pass(TickInterval)
	require.ErrorIs(t, ack.err, errcode.NotLeader)
}
