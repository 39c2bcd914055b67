package replica

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func (n *node) answerProbe(checkpoint codec.Checkpoint) (answer codec.ProbeResult) {
	n.Probe(codec.Probe{Checkpoint: checkpoint}, func(result codec.ProbeResult) { answer = result })
	n.drain()
	return answer
}

// A recovery or a rebuild stores a checkpoint, which a single broker then never moves.
func TestSingleBrokerLeadsAfterTrimmingPastItsStoredCheckpoint(t *testing.T) {
	n := single(t)
	n.produce(codec.AcksAll, "recovered")
	n.drain()
	stored := codec.Checkpoint{Offset: 1, Epoch: 0}
	electAt(1, stored, n)
	for range 10 {
		n.produce(codec.AcksAll, strings.Repeat("x", 300))
		n.drain()
	}
	n.Trim(10, new(outcome).Acknowledge)
	n.drain()

	n.restart()
	require.True(t, n.answerProbe(stored).Holds)
	electAt(2, stored, n)
	status := n.Status()
	require.Nil(t, status.Err)
	require.EqualValues(t, 10, status.StartOffset)
	require.EqualValues(t, 11, status.HighWatermark)
}

// A rebuild takes a plan's start offset for a trim, and counts no loss below it.
func TestThePlanOfASalvageBeginsBeforeAMissingFirstFile(t *testing.T) {
	n := single(t)
	n.commitMany(20)
	first, _ := n.find(numbered(0))
	require.NoError(t, n.disk.RemoveAll(first))
	require.NoError(t, n.disk.RemoveAll(filepath.Join(filepath.Dir(first), "manifest")))
	require.NoError(t, n.disk.SyncDir(filepath.Dir(first)))
	n.restart()

	var plan codec.ProbeResult
	n.Probe(codec.Probe{Salvage: codec.SalvagePlan}, func(result codec.ProbeResult) { plan = result })
	n.drain()
	require.Equal(t, codec.Checkpoint{Offset: 20}, plan.Log)
	require.Len(t, plan.Lost, 1)
	require.Zero(t, plan.Lost[0].From)
}

// When all brokers stop at once, each election can only pick one that is stopping.
func TestStoppingBrokerKeepsWhatNoOtherWouldTake(t *testing.T) {
	leader, follower := pair(t)
	require.True(t, leader.HandOver())
	require.True(t, leader.asksForElection())
	require.True(t, leader.answerProbe(codec.Checkpoint{}).Reluctant)

	elect(1, leader, follower)
	require.False(t, leader.HandOver())
	require.False(t, leader.asksForElection())
}

func TestStoppingBrokerHandsOverWhatItWonJustBefore(t *testing.T) {
	leader, follower := pair(t)
	require.False(t, follower.answerProbe(codec.Checkpoint{}).Reluctant)
	require.False(t, follower.HandOver())

	elect(1, follower, leader)
	require.True(t, follower.HandOver())
	require.True(t, follower.asksForElection())
}

func TestStopDoesNotWaitForAHandOverWithoutZooKeeper(t *testing.T) {
	leader, _ := pair(t)
	leader.leased = false
	require.False(t, leader.HandOver())
}
