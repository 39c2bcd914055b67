package replica

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

func TestSyncAcknowledgesNothingThatWasWrittenAfterItBegan(t *testing.T) {
	onEachPath(t, func(t *testing.T, n *node) {
		acks := make(offsets, 3)
		n.send(7, 0, codec.AcksLeader, "a", acks)
		finishFirst := n.writeUnsynced()
		n.send(7, 0, codec.AcksLeader, "a", acks)
		n.send(7, 1, codec.AcksAll, "b", acks)
		n.write()
		require.EqualValues(t, 2, n.Status().EndOffset)
		require.Empty(t, acks)

		held, finishSecond := n.calls.Hang(faultfs.SyncCall, "")
		var finishing sync.WaitGroup
		finishing.Go(finishFirst)
		awaitHeld(t, held)
		require.Equal(t, []int64{0, 0}, []int64{<-acks, <-acks})
		require.Empty(t, acks)
		finishSecond()
		finishing.Wait()
		require.EqualValues(t, 1, <-acks)
	})
}

func TestFailedSyncAlsoFailsWhatWasWrittenBesideIt(t *testing.T) {
	for _, value := range []string{"fits the segment", strings.Repeat("rolls the segment", 100)} {
		n := newNodeAt(t, feature.Level1, 1, true)
		elect(0, n)
		first := n.produce(codec.AcksLeader, "a")
		release := n.writeAndHoldSync()
		n.disk.FailNextSync()
		second := n.produce(codec.AcksLeader, value)
		var writing sync.WaitGroup
		writing.Go(n.write)
		release()
		writing.Wait()
		n.syncAll()
		require.ErrorIs(t, first.err, errcode.StorageFailure)
		require.ErrorIs(t, second.err, errcode.StorageFailure)
	}
}

func TestSyncThatFailsInTheMiddleOfAWriteFailsThatWriteAtOnce(t *testing.T) {
	for _, acks := range []codec.Acks{codec.AcksLeader, codec.AcksAll} {
		n := newNodeAt(t, feature.Level1, 1, true)
		elect(0, n)
		first := n.produce(acks, "a")
		finishSync := n.writeUnsynced()
		n.disk.FailNextSync()
		second := n.produce(acks, "b")
		n.calls.Once(faultfs.WriteCall, ".log", finishSync)
		n.write()
		require.ErrorIs(t, first.err, errcode.StorageFailure)
		require.ErrorIs(t, second.err, errcode.StorageFailure)
		require.Zero(t, n.Status().WaitingAcks)
	}
}

func TestFailedSyncOfTheJournalFailsNoWrite(t *testing.T) {
	n := single(t)
	ack := n.produce(codec.AcksLeader, "payload")
	finishSync := n.writeUnsynced()
	n.disk.FailNextSync()
	finishSync()
	require.Equal(t, outcome{true, 0, nil}, *ack)
	require.True(t, n.disk.HoldsDurably("/data/topics/"+codec.TopicID{}.String()+"/0", []byte("payload")))
}

type offsets chan int64

func (o offsets) Acknowledge(offset int64, _ error) { o <- offset }

func TestWriterGoroutineKeepsOrderWhileSyncsOverlap(t *testing.T) {
	const batches, largeBytes = 200, 200 << 10
	n := single(t)
	roomy := n.assignment
	roomy.Settings.SegmentBytes = 8 * largeBytes
	n.Assign(roomy)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Run(ctx) }()

	acks := make(offsets, batches)
	for i := range int32(batches) {
		n.send(7, i, codec.AcksAll, strings.Repeat("x", []int{1, 1000, largeBytes}[i*i%7%3]), acks)
		if i%50 == 0 {
			n.Tick()
		}
	}
	for want := range int64(batches) {
		require.Equal(t, want, <-acks)
	}
	stop()
	require.NoError(t, <-stopped)
}

func TestAFollowerSyncsOnlyOnceItHasReachedTheCommitPoint(t *testing.T) {
	leader, follower := pair(t)
	committed := leader.commitMany(3, follower)
	late := newNode(t, 3, false)
	assignment := leader.assignment
	assignment.State.Replicas = []int32{1, 2, 3}
	leader.Assign(assignment)
	assignment.Self = late.member
	late.Assign(assignment)
	late.drain()

	batches, err := leader.log.Read(0, committed.Offset, 1<<20, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
	require.NoError(t, err)
	for len(batches) > 0 {
		var batch codec.Batch
		batch, batches, err = codec.NextBatch(batches)
		require.NoError(t, err)
		require.Zero(t, late.log.SyncedOffset())
		before, _ := late.TakePull(leader.member.ID)
		require.NoError(t, late.Pulled(codec.Pulled{From: before.From, Committed: committed, Batches: batch}, func() {}))
		late.write()
		require.Equal(t, batch.NextOffset(), late.log.EndOffset())
		require.Equal(t, len(batches) > 0, isBacklog(&codec.Pulled{Committed: committed, Batches: batch}))
	}
	require.Eventually(t, func() bool { return late.log.SyncedOffset() == committed.Offset }, time.Minute, time.Millisecond)
}
