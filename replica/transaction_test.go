package replica

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

func (n *node) produceIn(number, producerID int64, sequence int32, value string) *outcome {
	var builder codec.BatchBuilder
	owner, result := buffer.Get(len(value)+128), new(outcome)
	defer owner.Release()
	builder.Reset(owner.B[:0])
	builder.SetTransactional()
	builder.Add(1, nil, []byte(value), nil)
	batch := builder.Finish(codec.CompressionNone, producerID, 0, sequence)
	n.Produce(codec.ProduceRequest{LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch, Transaction: number}, owner, result)
	return result
}

func (n *node) end(number, producerID int64, commit bool) *outcome {
	result := new(outcome)
	n.WriteMarker(codec.Marker{Producer: codec.Producer{ID: producerID}, Number: number, Commit: commit}, result)
	return result
}

// seen is one read. A marker shows as "|".
type seen struct {
	values     string
	nextOffset int64
	aborted    []codec.AbortedRange
}

func (n *node) see(request ReadRequest) seen {
	n.t.Helper()
	var batches Batches
	defer batches.Release()
	request.LeaderEpoch, request.MaxBytes = codec.NoEpoch, math.MaxInt32
	_, aborted, err := n.Read(request, &batches)
	require.NoError(n.t, err)
	result, data := seen{nextOffset: request.Offset, aborted: aborted}, bytes.Join(batches.Pieces, nil)
	require.Len(n.t, data, batches.Bytes)
	require.NoError(n.t, eachBatch(data, func(batch codec.Batch) error {
		var records codec.RecordReader
		require.NoError(n.t, records.Reset(batch, 0))
		for record := new(codec.Record); records.Next(record); {
			result.values += map[bool]string{true: "|", false: string(record.Value)}[batch.IsControl()]
		}
		result.nextOffset = batch.NextOffset()
		return batch.CheckCRC()
	}))
	return result
}

func TestEachIsolationSeesItsOwn(t *testing.T) {
	for name, cached := range map[string]bool{"from the tail": true, "from the disk": false} {
		t.Run(name, func(t *testing.T) {
			n := single(t)
			if cached {
				n.Watch(make(Signal, 1))
			}
			n.produceIn(1, 1, 0, "a")
			n.produceIn(1, 2, 0, "B")
			n.end(1, 1, false)
			n.produceIn(2, 1, 1, "C")
			n.end(1, 2, true)
			n.end(2, 1, true)
			n.produceIn(3, 1, 2, "d")
			n.end(3, 1, false)
			n.produceIn(1, 3, 0, "?")
			n.produce(codec.AcksAll, "P")
			n.drain()
			require.Equal(t, cached, n.tail.batches.len() > 0)

			require.Equal(t, seen{"BC", 8, nil}, n.see(ReadRequest{}))
			require.Equal(t, seen{"", 8, nil}, n.see(ReadRequest{Offset: 6}), "the reader moves past what is left out")
			require.Equal(t, seen{"", 8, nil}, n.see(ReadRequest{Offset: 8}))
			require.Equal(t, seen{"aBCd?P", 10, nil}, n.see(ReadRequest{Uncommitted: true}))
			ranges := []codec.AbortedRange{{ProducerID: 1, FirstOffset: 0}, {ProducerID: 1, FirstOffset: 6}}
			require.Equal(t, seen{"aB|C||d|", 8, ranges}, n.see(ReadRequest{Raw: true}))
			require.Equal(t, seen{"aB|C||d|?P", 10, nil}, n.see(ReadRequest{Raw: true, Uncommitted: true}))
			found, err := n.ListStableOffset(codec.NoEpoch, codec.TimeEnd)
			require.NoError(t, err)
			require.EqualValues(t, 8, found.Offset)
		})
	}
}

func TestReadersDoNotWaitForAMarkersCommitButItsAcksDo(t *testing.T) {
	leader, follower := pair(t)
	leader.produceIn(1, 1, 0, "A")
	leader.drain()
	follower.pullFrom(leader)
	leader.checkpoint()
	require.Empty(t, leader.see(ReadRequest{}).values)

	changed := make(Signal, 1)
	leader.Watch(changed)
	first, repeated := leader.end(1, 1, true), leader.end(1, 1, true)
	leader.drain()
	require.Len(t, changed, 1)
	require.Equal(t, "A", leader.see(ReadRequest{}).values)
	require.False(t, first.answered || repeated.answered)

	follower.pullFrom(leader)
	leader.checkpoint()
	require.Equal(t, []outcome{{true, 1, nil}, {true, 1, nil}}, []outcome{*first, *repeated})
}

func TestANewLeaderHasTheOpenTransactions(t *testing.T) {
	leader, follower := pair(t)
	leader.produceIn(1, 1, 0, "a")
	leader.drain()
	follower.pullFrom(leader)
	require.Empty(t, follower.OpenTransactions())
	elect(1, follower, leader)
	require.True(t, follower.InTransaction(codec.Producer{ID: 1}))
	require.False(t, leader.InTransaction(codec.Producer{ID: 1}))

	open, aborted := follower.OpenTransactions(), new(outcome)
	require.Len(t, open, 1)
	follower.AbortOrphan(open[0], aborted)
	follower.drain()
	leader.pullFrom(follower)
	follower.checkpoint()
	require.Equal(t, outcome{true, 1, nil}, *aborted)
	require.Equal(t, seen{"", 2, nil}, follower.see(ReadRequest{}))
}

func TestTheStableOffsetIsNeverBelowTheStart(t *testing.T) {
	n := single(t)
	n.produceIn(1, 1, 0, strings.Repeat("x", 1000))
	n.produceIn(1, 1, 1, "b")
	n.drain()
	n.Trim(1, new(outcome).Acknowledge)
	n.drain()
	require.EqualValues(t, 1, n.Status().StableOffset)
	n.end(1, 1, false)
	n.drain()
	require.Equal(t, seen{"b|", 3, []codec.AbortedRange{{ProducerID: 1, FirstOffset: 1}}}, n.see(ReadRequest{Offset: 1, Raw: true}))
}

func TestAMarkerIsWrittenOnAFullDisk(t *testing.T) {
	n := newNode(t, 1, true)
	elect(0, n)
	n.disk.SetCapacity(8 << 20)
	n.produceIn(1, 1, 0, "A")
	n.drain()
	filler, err := n.disk.OpenWritable("/data/filler")
	require.NoError(t, err)
	// A 32nd of the volume is kept from data, and half of that from markers.
	_, err = filler.WriteAt(make([]byte, 8<<20-n.disk.UsedBytes()-200<<10), 0)
	require.NoError(t, err)
	value := strings.Repeat("x", 1000)
	refused := n.produce(codec.AcksAll, value)
	n.drain()
	require.ErrorIs(t, refused.err, errcode.DiskFull)

	refused, marker := n.produce(codec.AcksAll, value), n.end(1, 1, true)
	n.drain()
	require.ErrorIs(t, refused.err, errcode.DiskFull)
	require.Equal(t, outcome{true, 1, nil}, *marker)
}

func TestAReadEndsAtItsLimitOfAbortedRanges(t *testing.T) {
	n := single(t)
	n.assignment.Settings.SegmentBytes = 1 << 20
	n.post(reconfigure)
	for number := range int64(maxAbortedRanges + 1) {
		n.produceIn(number+1, 1, int32(number), "a")
		n.end(number+1, 1, false)
	}
	n.drain()
	first := n.see(ReadRequest{Raw: true})
	require.Len(t, first.aborted, maxAbortedRanges)
	require.Equal(t, strings.Repeat("a|", maxAbortedRanges), first.values)
}

func TestASearchForAMarkerUsesNoDiskWithinTheActiveSegment(t *testing.T) {
	n := single(t)
	n.Watch(make(Signal, 1))
	n.produceIn(1, 1, 0, "A")
	n.end(1, 1, true)
	n.drain()
	before := n.disk.Counts()
	require.Equal(t, "A", n.see(ReadRequest{}).values)
	require.Equal(t, before.ReadBytes, n.disk.Counts().ReadBytes)
}

func TestTransactionsNeedFeatureLevel2(t *testing.T) {
	n := newNodeAt(t, feature.Level1, 1, true)
	elect(0, n)
	require.ErrorIs(t, n.produceIn(1, 1, 0, "a").err, errcode.FeatureLevelTooLow)
}
