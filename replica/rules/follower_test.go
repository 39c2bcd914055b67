package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

var at20 = codec.LogEnd{Offset: 20, Epoch: 3}

func TestFollowerPullsBeforeItSyncsAndAcksAfter(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	first := f.Pull()
	f.Step(Written{End: codec.LogEnd{Offset: 30, Epoch: epoch}})
	require.Equal(t, SendPull, f.Step(Answered{}))
	second := f.Pull()
	require.Greater(t, second.Round, first.Round)
	require.EqualValues(t, 30, second.From.Offset)
	require.EqualValues(t, 20, second.SyncedOffset)

	require.Equal(t, SendPull, f.Step(Synced{Offset: 30}))
	ack := f.Pull()
	require.Equal(t, second.Round, ack.Round)
	require.EqualValues(t, 30, ack.SyncedOffset)
}

func TestFollowerTakesOnlyItsLeadersWordOnItsPresentLog(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	require.False(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch - 1, From: at20, Verdict: codec.Cut}))
	require.False(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch, From: codec.LogEnd{Offset: 20, Epoch: 2}}))
	require.True(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch, From: at20, Verdict: codec.Restart, PurgedOffset: 50}))
	require.False(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch, From: at20, PurgedOffset: 40}), "read before the purge")
	require.True(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch, From: at20, PurgedOffset: 50}))
}

func TestFollowerRepeatsAnUnansweredPull(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	now := time.Unix(1000, 0)
	require.Zero(t, f.Step(Tick{Now: now}))
	require.Zero(t, f.Step(Tick{Now: now.Add(maxLag / heartbeatsPerLag)}), "a heartbeat is only now due")
	require.Equal(t, SendPull, f.Step(Tick{Now: now.Add(maxLag / 2)}))
}

func TestResumedFollowerAsksInANewRound(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	answered := f.Pull()
	f.Resume(at20)
	require.Greater(t, f.Pull().Round, answered.Round, "the leader answers a round only once")
}

func TestAfterASmallAnswerOnePullAcksAndAsks(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	first := f.Pull()
	f.Step(Written{End: codec.LogEnd{Offset: 30, Epoch: epoch}})
	require.Zero(t, f.Step(Answered{AwaitsSync: true}))
	require.Equal(t, SendPull, f.Step(Synced{Offset: 30}))
	second := f.Pull()
	require.Greater(t, second.Round, first.Round)
	require.EqualValues(t, 30, second.SyncedOffset)
	require.Equal(t, SendPull, f.Step(Answered{AwaitsSync: true}), "no sync is due")
}
