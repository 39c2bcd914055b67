package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
)

func TestElectedBrokerAsksForNoElectionWhileItTakesTheRole(t *testing.T) {
	_, n := pair(t)
	next := n.assignment
	next.State.Leader, next.State.LeaderEpoch = n.member, 1
	n.Assign(next)
	pending := n.RolePending()
	require.NotNil(t, pending)
	require.False(t, n.asksForElection())

	n.drain()
	select {
	case <-pending:
	default:
		t.Fatal("those who wait for the role were not woken")
	}
	require.Nil(t, n.RolePending())
}

func TestProbeTellsOnlyOfASyncedLog(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "payload")
	leader.drain()
	var toldOffset, syncedOffset int64
	require.NoError(t, follower.Pulled(follower.answerFrom(leader), func() {
		follower.Probe(codec.Probe{}, func(result codec.ProbeResult) {
			toldOffset, syncedOffset = result.Log.Offset, follower.log.SyncedOffset()
		})
	}))
	follower.write()
	follower.write()
	require.EqualValues(t, 1, toldOffset)
	require.EqualValues(t, 1, syncedOffset)
}

func TestHandOverWaitsForABatchThatIsBeingWritten(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	ack, handingOver := leader.produce(codec.AcksLeader, "a"), false
	leader.calls.Once(faultfs.WriteCall, ".log", func() { handingOver = leader.HandOver() })
	leader.drain()
	require.True(t, handingOver)
	require.Equal(t, outcome{true, 1, nil}, *ack)
	require.False(t, leader.asksForElection(), "it would lose what it acknowledged")

	follower.pullFrom(leader)
	leader.checkpoint()
	require.True(t, leader.asksForElection())
}
