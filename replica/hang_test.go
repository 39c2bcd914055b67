package replica

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

// hang runs work until it is held in a call on the log. The function returned lets it finish.
func (n *node) hang(call faultfs.Call, work func()) (release func()) {
	part := ".log"
	if call == faultfs.SyncCall {
		part = "" // The journal's too.
	}
	held, let := n.calls.Hang(call, part)
	var working sync.WaitGroup
	working.Go(work)
	awaitHeld(n.t, held)
	return func() {
		let()
		working.Wait()
		require.Eventually(n.t, func() bool { return len(n.host.config.Dir.Tick()) == 0 }, time.Minute, time.Millisecond)
	}
}

func awaitHeld(t *testing.T, held *atomic.Int32) {
	require.Eventually(t, func() bool { return held.Load() > 0 }, time.Minute, time.Millisecond)
}

// tickFor leaves the clock alone, so that no follower falls behind.
func (n *node) tickFor(duration time.Duration) {
	for range duration / TickInterval {
		n.host.Tick()
		n.Tick()
	}
}

func (n *node) tickUntilHung() {
	n.tickFor(n.host.config.MaxLag)
	require.NoError(n.t, n.host.DiskHang())
	n.tickFor(TickInterval)
	require.ErrorContains(n.t, n.host.DiskHang(), "/data/")
}

func TestLeaderWhoseWriterHangsAnswersEverybodyAndMakesWay(t *testing.T) {
	for _, call := range []faultfs.Call{faultfs.WriteCall, faultfs.SyncCall} {
		leader, follower := pair(t)
		leader.commitUnknownTo(follower)
		taken := leader.produce(codec.AcksAll, "in the call")
		release := leader.hang(call, leader.drain)
		queued := leader.produce(codec.AcksLeader, "behind it")
		leader.tickUntilHung()

		require.True(t, leader.asksForElection())
		for _, ack := range []*outcome{taken, queued, leader.produce(codec.AcksAll, "later")} {
			require.ErrorIs(t, ack.err, errcode.StorageFailure)
			*ack = outcome{}
		}
		var result codec.ProbeResult
		leader.Probe(codec.Probe{}, func(got codec.ProbeResult) { result = got })
		require.Contains(t, result.Fault, "has not returned")

		// Once the disk answers, the replica follows, and nobody is answered twice.
		release()
		elect(1, follower, leader)
		leader.tickFor(TickInterval)
		require.NoError(t, leader.host.DiskHang())
		follower.produce(codec.AcksAll, "new")
		follower.drain()
		leader.pullFrom(follower)
		require.Equal(t, follower.storedBytes(), leader.storedBytes())
		require.False(t, taken.answered || queued.answered)
	}
}

func TestFollowerWhoseWriterHangsHoldsNoMoreAnswers(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	leader.produce(codec.AcksAll, "a")
	leader.drain()
	answer, held := follower.answerFrom(leader), new(atomic.Int32)
	deliver := func() {
		held.Add(1)
		require.NoError(t, follower.Pulled(answer, func() { held.Add(-1) }))
	}
	deliver()
	defer follower.hang(faultfs.SyncCall, follower.drain)()
	require.Eventually(t, func() bool { return held.Load() == 0 }, time.Minute, time.Millisecond)
	deliver()
	require.EqualValues(t, 1, held.Load())
	follower.tickUntilHung()
	deliver()
	require.Zero(t, held.Load())
}

func TestReadThatHangsIsSentAwayAndItsLeaderHandsOver(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	leader.pass(2 * tailTime)
	read := make(chan error, 1)
	defer leader.hang(faultfs.ReadCall, func() {
		_, err := leader.read(0)
		read <- err
	})()
	ack := leader.produce(codec.AcksLeader, "not yet copied")
	for range leader.host.hangTicks() + 1 {
		leader.drain()
		leader.tickFor(TickInterval)
	}
	require.ErrorIs(t, <-read, errcode.StorageFailure)
	require.Equal(t, outcome{true, 1, nil}, *ack)
	require.False(t, leader.asksForElection(), "it would lose what it acknowledged")

	follower.pullFrom(leader)
	leader.checkpoint()
	require.True(t, leader.asksForElection())
	require.True(t, leader.answerProbe(codec.Checkpoint{}).Reluctant)
}

func TestStalledCallsDoNotUseUpTheSlots(t *testing.T) {
	stuck := single(t)
	other := &node{t: t, Partition: stuck.host.NewPartition(codec.PartitionID{Index: 1}, stuck.assignment)}
	held, release := stuck.calls.Hang(faultfs.SyncCall, "/0/")
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	defer release()
	stuck.send(codec.NoProducer, -1, codec.AcksAll, "takes the only slot", answered{})
	writers.Go(func() { require.NoError(t, stuck.Run(ctx)) })
	awaitHeld(t, held)

	acks := make(offsets, 1)
	other.send(codec.NoProducer, -1, codec.AcksAll, "a", acks)
	writers.Go(func() { require.NoError(t, other.Run(ctx)) })
	stuck.tickFor(2 * TickInterval)
	require.Zero(t, <-acks)
}

func TestRecoveryGivesUpNothingWhileTheLogHangs(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	a.flip(3)
	a.scrub()
	release := a.hang(faultfs.ReadCall, func() { _, _ = a.read(10) })
	for range a.host.hangTicks() + 1 {
		a.drain()
		a.tickFor(TickInterval)
	}
	require.Error(t, a.host.DiskHang())
	release()

	var result codec.ProbeResult
	a.beside(func() { result, _ = a.Recover(t.Context(), codec.Probe{Salvage: codec.GiveUpApply}, asking(b)) })
	require.Empty(t, result.Lost, "the other replica has it")
	require.True(t, result.Unsure)
}

func TestSyncThatHangsBehindAnIdleWriterAnswersThoseWhoWaitForIt(t *testing.T) {
	n := newNodeAt(t, feature.Level1, 1, true)
	elect(0, n)
	ack := n.produce(codec.AcksLeader, "a")
	defer n.writeUnsynced()()
	for range n.host.hangTicks() + 2 {
		n.host.Tick()
		n.Tick()
		n.write()
	}
	require.Error(t, n.host.DiskHang())
	require.ErrorIs(t, ack.err, errcode.StorageFailure)
}

func TestBrokerThatIsElectedWhileItsWriterHangsAsksForAnotherElection(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	leader.produce(codec.AcksAll, "a")
	leader.drain()
	require.NoError(t, follower.Pulled(follower.answerFrom(leader), func() {}))
	defer follower.hang(faultfs.WriteCall, follower.drain)()
	next := follower.assignment
	next.State.Leader, next.State.LeaderEpoch = follower.member, 1
	follower.Assign(next)
	require.False(t, follower.asksForElection())
	follower.tickUntilHung()
	require.True(t, follower.asksForElection())
}
