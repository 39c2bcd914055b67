package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/test/faultfs"
)

func TestASessionRestsAtAnOpenTransactionAndWakesAtItsMarker(t *testing.T) {
	b := startOn(t, faultfs.New(1))
	topic, err := b.CreateTopic(t.Context(), codec.CreateTopicRequest{Name: "orders", Partitions: 1})
	require.NoError(t, err)
	id, owner, acks := codec.PartitionID{Topic: topic.ID}, buffer.Get(1024), make(outcomes, 1)
	defer owner.Release()
	var builder codec.BatchBuilder
	builder.Reset(owner.B[:0])
	builder.SetTransactional()
	builder.Add(1, nil, nil, nil)
	batch := builder.Finish(codec.CompressionNone, 7, 0, 0)
	b.Produce(codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch, Transaction: 1}, owner, acks)
	require.NoError(t, <-acks)
	require.True(t, b.InTransaction(id, codec.Producer{ID: 7}))
	require.Len(t, b.OpenTransactions(), 1)

	for request, watermark := range map[*codec.FetchRequest]int64{{}: 0, {Raw: true}: 1, {Uncommitted: true}: 1} {
		request.Partitions = []codec.FetchPartition{{Partition: id, LeaderEpoch: codec.NoEpoch}}
		fetched, release := b.Fetch(t.Context(), *request)
		require.Equal(t, []int64{watermark, 0}, []int64{fetched[0].HighWatermark, fetched[0].StableOffset})
		require.Equal(t, request.Uncommitted, len(fetched[0].Batches) > 0)
		release()
		query := codec.OffsetQuery{PartitionID: id, LeaderEpoch: codec.NoEpoch, TimeMillis: codec.TimeEnd, Uncommitted: watermark > 0}
		require.Equal(t, watermark, b.ListOffset(query).Offset)
	}

	session := b.NewFetchSession(nil)
	defer session.Close()
	session.Seek(PartitionRef{PartitionID: id}, Position{LeaderEpoch: codec.NoEpoch, MaxBytes: 1 << 20})
	_, release := session.Fetch(t.Context(), b.NewReplyShare(nil), codec.FetchRequest{Raw: true})
	release()
	require.Empty(t, session.takeDue())

	b.WriteMarker(id, codec.Marker{Producer: codec.Producer{ID: 7}, Number: 1}, acks)
	news, release := session.Fetch(t.Context(), b.NewReplyShare(nil), codec.FetchRequest{Raw: true, MinBytes: 1, MaxBytes: 1 << 20, MaxWaitMillis: 30_000})
	defer release()
	require.Len(t, news, 1)
	require.Positive(t, news[0].StableOffset)
	require.Equal(t, []codec.AbortedRange{{ProducerID: 7}}, news[0].Aborted)
	require.NoError(t, <-acks)
}
