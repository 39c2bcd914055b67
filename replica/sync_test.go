package replica

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestSyncAcknowledgesNothingThatWasWrittenAfterItBegan(t *testing.T) {
	n := single(t)
	first := n.produceAs(7, 0, codec.AcksLeader, "a")
	n.writeAndBeginSync()
	second, retry := n.produceAs(7, 1, codec.AcksAll, "b"), n.produceAs(7, 0, codec.AcksLeader, "a")
	n.writeAndBeginSync()
	require.EqualValues(t, 2, n.Status().EndOffset)
	require.False(t, first.answered || retry.answered)

	n.runSync()
	require.True(t, first.answered && retry.answered)
	require.False(t, second.answered)
	n.drain()
	require.Equal(t, outcome{true, 1, nil}, *second)
}

func TestFailedSyncAlsoFailsWhatWasWrittenBesideIt(t *testing.T) {
	for _, value := range []string{"fits the segment", strings.Repeat("rolls the segment", 100)} {
		n := single(t)
		first := n.produce(codec.AcksLeader, "a")
		n.writeAndBeginSync()
		n.disk.FailNextSync()
		second := n.produce(codec.AcksLeader, value)
		n.drain()
		require.ErrorIs(t, first.err, errcode.StorageFailure)
		require.ErrorIs(t, second.err, errcode.StorageFailure)
	}
}

type offsets chan int64

func (o offsets) Acknowledge(offset int64, _ error) { o <- offset }

func TestWriterGoroutineKeepsOrderWhileSyncsOverlap(t *testing.T) {
	const batches = 200
	n := single(t)
	roomy := n.assignment
	roomy.Settings.SegmentBytes = 8 * overlapBytes
	n.Assign(roomy)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Run(ctx) }()

	acks := make(offsets, batches)
	for i := range int32(batches) {
		n.send(7, i, codec.AcksAll, strings.Repeat("x", overlapBytes), acks)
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
