package replica

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// withDeletion returns replicas of 30 records. That at offset 0 is deleted at offset 15.
func withDeletion(t *testing.T) (leader, follower *node) {
	leader, follower = pair(t)
	for _, n := range []*node{leader, follower} {
		compacted := n.assignment
		compacted.Settings.Compact, compacted.Settings.TombstoneTime = true, time.Second
		n.Assign(compacted)
		n.drain()
	}
	for offset := range 30 {
		if offset == 15 {
			leader.put("key-0.", nil, follower)
		} else {
			leader.put(fmt.Sprint("key-", offset, "."), []byte(numbered(offset)), follower)
		}
	}
	leader.pass(2 * time.Second)
	follower.pullFrom(leader)
	return leader, follower
}

// compactTwice removes values, and then those tombstones that may go.
func (n *node) compactTwice() {
	for range 2 {
		require.NoError(n.t, n.Compact(n.t.Context(), 1<<20))
		n.pass(2 * time.Second)
	}
}

func TestALostTombstoneAndALostValueMendEachOther(t *testing.T) {
	a, b := withDeletion(t)
	a.compactTwice()
	require.Greater(t, a.log.CleanedOffset(), int64(15))
	a.flip(1)
	name, position := b.find(numbered(14))
	require.NoError(t, b.disk.Flip(name, position+int64(len(numbered(14)))+codec.BatchHeaderBytes))
	a.scrub()
	b.scrub()
	require.EqualValues(t, 15, b.log.Holes()[0].Offset)

	a.mendFrom(b)
	b.mendFrom(a)
	require.Empty(t, a.log.Holes())
	require.Empty(t, b.log.Holes())
	a.requireServes(1, 15)
}

func TestAPurgeWaitsForAQuiescedFollowerAndThenReachesIt(t *testing.T) {
	leader, follower := withDeletion(t)
	require.True(t, follower.follower.Quiesced())
	leader.compactTwice()
	require.Zero(t, leader.log.PurgedOffset())

	follower.pulls.Store(0)
	follower.compactTwice()
	require.EqualValues(t, 1, follower.pulls.Load())
	follower.pullFrom(leader)
	leader.compactTwice()
	require.EqualValues(t, 16, leader.log.PurgedOffset())

	follower.pullFrom(leader)
	follower.compactTwice()
	require.EqualValues(t, 16, follower.log.PurgedOffset())
}

func TestAnOlderFollowerIsNeitherQuiescedNorAwaitedByAPurge(t *testing.T) {
	leader, follower := withDeletion(t)
	follower.Repull(1)
	pull, _ := follower.TakePull(1)
	leader.PullFrom(codec.PeerVersionChecked, pull)
	leader.compactTwice()
	require.EqualValues(t, 16, leader.log.PurgedOffset())
	answer, due := leader.TakeAnswer(2, new(Batches))
	require.True(t, due)
	require.Equal(t, codec.Extend, answer.Verdict)
}
