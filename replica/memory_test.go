package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// lend produces from a buffer that tells when its last reference is gone.
func (n *node) lend(acks codec.Acks) (ack *outcome, givenBack *bool) {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1, nil, make([]byte, 300), nil)
	ack, givenBack = new(outcome), new(bool)
	owner := buffer.Borrow(builder.Finish(codec.CompressionNone, codec.NoProducer, 0, -1), func() { *givenBack = true })
	defer owner.Release()
	n.Produce(codec.ProduceRequest{LeaderEpoch: codec.NoEpoch, Acks: acks, Batch: owner.B}, owner, ack)
	n.drain()
	return ack, givenBack
}

func TestRefusedBatchGivesItsBufferBack(t *testing.T) {
	_, follower := pair(t)
	ack, givenBack := follower.lend(codec.AcksAll)
	require.ErrorIs(t, ack.err, errcode.NotLeader)
	require.True(t, *givenBack)
}

func TestCommittedBatchIsCachedOnlyWhileSomebodyWatches(t *testing.T) {
	leader, follower := pair(t)
	commit := func() (givenBack bool) {
		ack, back := leader.lend(codec.AcksAll)
		require.False(t, *back, "the follower is served from it")
		follower.pullFrom(leader)
		leader.checkpoint()
		require.True(t, ack.answered)
		return *back
	}
	changed := make(Signal, 1)
	leader.Watch(changed)
	require.False(t, commit())
	leader.Unwatch(changed)
	require.True(t, commit())
	require.Zero(t, leader.host.TailBytes())
}

func TestCloseGivesBackTheAnswersThatWait(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "a")
	leader.drain()
	givenBack := false
	require.NoError(t, follower.Pulled(follower.answerFrom(leader), func() { givenBack = true }))
	require.False(t, givenBack)
	require.NoError(t, follower.close())
	require.True(t, givenBack)
}
