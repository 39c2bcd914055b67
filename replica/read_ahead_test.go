package replica

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
)

// withBacklog has three segments of one batch each, none of them in the tail cache.
func withBacklog(t *testing.T) *node {
	n := single(t)
	for _, letter := range []string{"a", "b", "c"} {
		n.produce(codec.AcksAll, strings.Repeat(letter, 2<<10))
		n.drain()
	}
	return n
}

func aheadFrom(offset int64) ReadRequest {
	return ReadRequest{LeaderEpoch: codec.NoEpoch, Offset: offset, MaxBytes: minAheadBytes}
}

func (n *node) readAheadFrom(offset int64) {
	n.ReadAhead(aheadFrom(offset))
	<-n.readsAhead[len(n.readsAhead)-1].done
}

// readsDisk reports whether a read went to a segment, and checks what it got.
func (n *node) readsDisk(request ReadRequest) bool {
	var reached atomic.Bool
	n.calls.Once(faultfs.ReadCall, ".log", func() { reached.Store(true) })
	var batches Batches
	defer batches.Release()
	_, _, err := n.Read(request, &batches)
	require.NoError(n.t, err)
	require.Len(n.t, batches.Pieces, 1)
	require.Equal(n.t, request.Offset, codec.Batch(batches.Pieces[0]).BaseOffset())
	require.NoError(n.t, codec.Batch(batches.Pieces[0]).CheckCRC())
	return reached.Load()
}

func TestWhatWasReadAheadServesOneReadThatItFits(t *testing.T) {
	n := withBacklog(t)
	n.readAheadFrom(1)
	require.Positive(t, n.host.TailBytes())
	smaller := aheadFrom(1)
	smaller.MaxBytes--
	require.True(t, n.readsDisk(smaller))
	require.True(t, n.readsDisk(aheadFrom(0)))
	require.False(t, n.readsDisk(aheadFrom(1)))
	require.Zero(t, n.host.TailBytes())
	require.True(t, n.readsDisk(aheadFrom(1)))
}

func TestAReadAheadIsDroppedWithTimeOrWithItsTerm(t *testing.T) {
	for name, drop := range map[string]func(*node){
		"time": func(n *node) { n.pass(tailTime) },
		"term": func(n *node) { elect(1, n) },
	} {
		n := withBacklog(t)
		n.readAheadFrom(0)
		held, release := n.calls.Hang(faultfs.ReadCall, ".log")
		n.ReadAhead(aheadFrom(1))
		awaitHeld(t, held)
		running := n.readsAhead[1]
		drop(n)
		release()
		<-running.done
		require.Empty(t, n.readsAhead, name)
		require.Zero(t, n.host.TailBytes(), name)
	}
}

func TestReadsAheadLeaveHalfOfTheMemoryToTheTails(t *testing.T) {
	n := withBacklog(t)
	_, release := n.calls.Hang(faultfs.ReadCall, ".log")
	defer release()
	for range 10 {
		n.ReadAhead(aheadFrom(0))
	}
	require.Equal(t, n.host.config.TailBytes/2, n.host.TailBytes())
}

func TestAReadAheadThatFailsLeavesTheErrorToTheRead(t *testing.T) {
	n := withBacklog(t)
	require.NoError(t, n.disk.Flip(n.find("bbbbbbbb")))
	n.readAheadFrom(1)
	_, err := n.read(1)
	require.ErrorContains(t, err, "damaged")
	require.Zero(t, n.host.TailBytes())
}

func TestOnlyAConsumerThatCameBackSoonIsPrompt(t *testing.T) {
	var r slowestReaders
	now := time.Now()
	require.False(t, r.noteServed(0, 10, now))
	require.True(t, r.noteServed(10, 20, now))
	require.False(t, r.noteServed(50, 60, now))
	require.False(t, r.noteServed(20, 30, now.Add(tailTime)))
}

func TestAReadAheadGivesNoReaderMoreThanItMaySee(t *testing.T) {
	n := withBacklog(t)
	n.readAheadFrom(1)
	require.Nil(t, n.takeAhead(span{from: 1, until: 2, maxBytes: minAheadBytes}), "it was read up to the high watermark")
	require.NotNil(t, n.takeAhead(span{from: 1, until: 3, maxBytes: minAheadBytes}))
}
