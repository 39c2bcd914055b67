package replica

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/faultfs"
)

// answers passes outcomes on from another goroutine.
type answers chan error

func (a answers) Acknowledge(_ int64, err error) { a <- err }

func TestOnlyALeaderWithALeaseServesClients(t *testing.T) {
	lapsed, follower := pair(t)
	lapsed.commitUnknownTo(follower)
	lapsed.leased = false
	for _, n := range []*node{lapsed, follower} {
		_, err := n.ListOffset(codec.NoEpoch, codec.TimeEnd)
		require.ErrorIs(t, err, errcode.NotLeader)
		_, err = n.EpochEnd(codec.NoEpoch, 0)
		require.ErrorIs(t, err, errcode.NotLeader)
		var trim outcome
		n.Trim(1, trim.Acknowledge)
		require.ErrorIs(t, trim.err, errcode.NotLeader)
	}
}

func TestTrimPastTheCommitPointIsRefused(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	leader.produce(codec.AcksLeader, "uncommitted")
	leader.drain()
	var trim outcome
	leader.Trim(2, trim.Acknowledge)
	require.ErrorIs(t, trim.err, errcode.OffsetOutOfRange)
}

func TestFailedLogAnswersTheAcksThatAwaitACommit(t *testing.T) {
	leader, _ := pair(t)
	ack := leader.produce(codec.AcksAll, "a")
	leader.drain()
	leader.disk.CrashAfter(0)
	leader.produce(codec.AcksAll, "b")
	leader.drain()
	require.ErrorIs(t, ack.err, errcode.StorageFailure)
}

func TestStopAnswersWhatWaitsForAWriterThatHangs(t *testing.T) {
	n := single(t)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	held, release := n.calls.Hang(faultfs.WriteCall, ".log")
	defer release()
	answered := make(answers, 2)
	n.send(codec.NoProducer, -1, codec.AcksLeader, "in the call", answered)
	writer.Go(func() { _ = n.Run(ctx) })
	awaitHeld(t, held)
	n.send(codec.NoProducer, -1, codec.AcksLeader, "behind it", answered)

	stop()
	require.Eventually(t, func() bool { return len(answered) == 2 }, time.Minute, time.Millisecond)
	require.ErrorIs(t, <-answered, errcode.NotLeader)
	require.ErrorIs(t, <-answered, errcode.NotLeader)
}
