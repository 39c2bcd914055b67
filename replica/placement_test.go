package replica

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

// The restart brings a state of generation 0, as a ZooKeeper from an old backup would.
func TestAProbeLearnsOfAMoveThatOnlyTheDiskKnows(t *testing.T) {
	n := single(t)
	moved := n.assignment
	moved.State.Generation, moved.State.Replicas = 3, []int32{n.member.ID, 7}
	n.Assign(moved)
	n.drain()

	var answer codec.ProbeResult
	n.Probe(codec.Probe{Generation: 3}, func(result codec.ProbeResult) { answer = result })
	n.drain()
	require.Equal(t, n.member, answer.Replica)
	require.Nil(t, answer.Later)

	n.restart()
	later := n.answerProbe(codec.Checkpoint{}).Later
	require.NotNil(t, later)
	require.EqualValues(t, 3, later.Generation)
	require.Equal(t, moved.State.Replicas, later.Replicas)
}

func TestAMoveHoldsUpNoWriteWhileItsPlacementIsStored(t *testing.T) {
	n := single(t)
	held, release := n.calls.Hang(faultfs.SyncCall, ".placement")
	moved := n.assignment
	moved.State.Generation, moved.State.Replicas = 3, []int32{n.member.ID, 7}
	moved.State.Move = &tree.Move{From: []int32{n.member.ID}, To: moved.State.Replicas}
	n.Assign(moved)
	syncs := n.disk.Counts().Syncs
	n.write()
	awaitHeld(t, held)
	require.Equal(t, syncs, n.disk.Counts().Syncs, "the identity was replaced")

	var answered atomic.Bool
	n.Probe(codec.Probe{Generation: 3, Vouch: codec.VouchKnown}, func(codec.ProbeResult) { answered.Store(true) })
	require.False(t, answered.Load(), "it vouched before its disk knew of the move")
	release()
	n.placement.stores.Wait()
	require.True(t, answered.Load())
}

func TestALeaderThatIsToGoStoresTheMoveBeforeItWritesOn(t *testing.T) {
	n := single(t)
	moved := n.assignment
	moved.State.Generation, moved.State.Replicas = 3, []int32{n.member.ID, 7}
	moved.State.Move = &tree.Move{From: []int32{n.member.ID}, To: []int32{7}}
	n.Assign(moved)
	n.write()
	n.restart()
	require.Equal(t, []int32{7}, n.answerProbe(codec.Checkpoint{}).Later.To)
}

func TestANewReplicaStoresTheMoveBeforeItCopies(t *testing.T) {
	n := single(t)
	n.restart()
	moved := n.assignment
	moved.State = tree.PartitionState{
		Generation: 3, Replicas: []int32{7, n.member.ID}, Leader: codec.NoMember,
		Move: &tree.Move{From: []int32{7}, To: []int32{n.member.ID}},
	}
	n.Assign(moved)
	n.write()
	n.mu.Lock()
	defer n.mu.Unlock()
	require.EqualValues(t, 3, n.placement.stored.Generation)
}

func TestALeaderStoresTheMoveBeforeItSendsANewReplicaAnything(t *testing.T) {
	for _, diskFails := range []bool{false, true} {
		n := single(t)
		n.host.config.CopyNetwork = n
		n.produce(codec.AcksAll, "payload")
		n.drain()
		held, release := n.calls.Hang(faultfs.SyncCall, ".placement")
		moved := n.assignment
		moved.State.Generation, moved.State.Replicas = 3, []int32{n.member.ID, 7}
		moved.State.Move = &tree.Move{From: []int32{n.member.ID}, To: moved.State.Replicas}
		n.Assign(moved)
		n.write()
		awaitHeld(t, held)

		n.PullToCopy(codec.Pull{Follower: codec.Member{ID: 7, Epoch: 1}, Round: 1, Sequence: 1, From: codec.LogEnd{Epoch: codec.NoEpoch}})
		var batches Batches
		_, sent := n.TakeAnswer(7, &batches)
		require.False(t, sent)
		if diskFails {
			n.disk.FailNextSync()
		}
		release()
		n.placement.stores.Wait()
		require.Equal(t, diskFails, n.placement.err != nil)
		_, sent = n.TakeAnswer(7, &batches)
		require.True(t, sent)
		require.Positive(t, batches.Bytes)
	}
}
