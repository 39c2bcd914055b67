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
