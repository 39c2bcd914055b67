package replica

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/test/faultfs"
)

// answerFrom pulls once, and returns the answer without acting on it.
func (n *node) answerFrom(leader *node) codec.Pulled {
	pull, _ := n.TakePull(leader.member.ID)
	leader.Pull(pull)
	var batches Batches
	defer batches.Release()
	answer, due := leader.TakeAnswer(n.member.ID, &batches)
	require.True(n.t, due)
	answer.Batches = bytes.Join(batches.Pieces, nil)
	return answer
}

func TestFollowerAcknowledgesOnlyWhatItHasSynced(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "payload")
	leader.drain()
	require.NoError(t, follower.Pulled(follower.answerFrom(leader), func() {}))
	finishSync := follower.writeUnsynced()
	pull, _ := follower.TakePull(leader.member.ID)
	require.EqualValues(t, 1, pull.From.Offset, "it has not written")
	require.Zero(t, pull.SyncedOffset)

	finishSync()
	pull, _ = follower.TakePull(leader.member.ID)
	require.EqualValues(t, 1, pull.SyncedOffset)
}

func TestFollowerStoresNoBatchThatChangedOnItsWay(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "payload")
	leader.drain()
	answer, released := follower.answerFrom(leader), false
	answer.Batches[bytes.Index(answer.Batches, []byte("payload"))] ^= 1
	require.Error(t, follower.Pulled(answer, func() { released = true }))
	follower.drain()
	require.True(t, released)
	require.Zero(t, follower.Status().EndOffset)
}

// replaceTail has next lead, and write a record in place of n's last.
func (n *node) replaceTail(next *node, checkpoint codec.Checkpoint, value string) {
	electAt(1, checkpoint, next, n)
	next.produce(codec.AcksAll, value)
	next.drain()
	n.pullFrom(next)
}

func TestAnswerReadAcrossTheEndOfItsTermIsNotSent(t *testing.T) {
	former, next := pair(t)
	checkpoint := former.commitUnknownTo(next)
	former.produce(codec.AcksAll, "old tail")
	former.drain()
	former.pass(2 * tailTime)
	pull, _ := next.TakePull(former.member.ID)
	former.Pull(pull)

	overtaken := false
	former.calls.Once(faultfs.ReadCall, ".log", func() {
		former.replaceTail(next, checkpoint, "new tail")
		overtaken = true
	})
	var batches Batches
	_, due := former.TakeAnswer(next.member.ID, &batches)
	require.True(t, overtaken)
	require.False(t, due, "an answer of epoch 0 has batches of epoch 1")
	require.Empty(t, batches.Pieces)
}

// A read for a follower takes in the uncommitted tail. To find other bytes there is no damage.
func TestReadThatATruncationOvertakesIsDoneAgain(t *testing.T) {
	former, next := pair(t)
	checkpoint := former.commitUnknownTo(next)
	former.produce(codec.AcksAll, strings.Repeat("old tail", 20))
	former.drain()
	former.pass(2 * tailTime)

	overtaken := false
	former.calls.Once(faultfs.ReadCall, ".log", func() {
		former.replaceTail(next, checkpoint, "new tail")
		overtaken = true
	})
	var batches Batches
	defer batches.Release()
	err := former.readLog(span{from: 0, until: 2, maxBytes: maxAnswerBytes}, &batches)
	require.True(t, overtaken)
	require.NoError(t, err)
	require.Equal(t, [][]byte{former.storedBytes()}, batches.Pieces)
	require.False(t, former.Status().Faulty)
}

// The bytes in hand are a sound batch, and only the log knows that it has been replaced.
func TestReadThatSucceedsAcrossATruncationIsDoneAgain(t *testing.T) {
	former, next := pair(t)
	checkpoint := former.commitUnknownTo(next)
	former.produce(codec.AcksAll, "old tail")
	former.drain()

	overtaken := false
	former.calls.Once(faultfs.ReadReturn, ".log", func() {
		former.replaceTail(next, checkpoint, "new tail")
		overtaken = true
	})
	data, err := former.log.Read(1, 2, 1, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
	require.True(t, overtaken)
	require.NoError(t, err)
	require.Contains(t, string(data), "new tail")
}

func TestReaderKeepsItsBatchesWhenTheTailCacheDropsThem(t *testing.T) {
	n := single(t)
	n.Watch(make(Signal))
	n.produce(codec.AcksAll, "payload")
	n.drain()
	var batches Batches
	reads := n.disk.Counts().Reads
	_, _, err := n.Read(ReadRequest{LeaderEpoch: codec.NoEpoch, MaxBytes: 1}, &batches)
	require.NoError(t, err)
	require.Equal(t, reads, n.disk.Counts().Reads, "it was not cached")
	want := bytes.Clone(batches.Pieces[0])

	n.pass(2 * tailTime)
	require.Zero(t, n.host.TailBytes())
	for range 100 {
		clear(buffer.Get(len(want)).B) // One of these would be the reader's, were it back in the pool.
	}
	require.Equal(t, want, batches.Pieces[0])
	require.NotPanics(t, batches.Release)
}

func TestAnswerThatNeedsTheDiskStaysDue(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "payload")
	leader.drain()
	leader.pass(2 * tailTime)
	pull, _ := follower.TakePull(leader.member.ID)
	leader.Pull(pull)
	var batches Batches
	defer batches.Release()
	_, taken, needsDisk := leader.TakeCachedAnswer(follower.member.ID, &batches)
	require.True(t, needsDisk && !taken)
	_, due := leader.TakeAnswer(follower.member.ID, &batches)
	require.True(t, due)
	require.Contains(t, string(batches.Pieces[0]), "payload")
}
