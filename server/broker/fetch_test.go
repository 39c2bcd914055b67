package broker

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta"
)

func startOn(t *testing.T, disk vfs.FS) *Broker {
	dir, err := storage.OpenDir(disk, "/data", 1)
	require.NoError(t, err)
	store, err := zkmeta.OpenEmbedded(filepath.Join(t.TempDir(), "metadata.db"))
	require.NoError(t, err)
	b, err := Start(t.Context(), Config{
		Dir: dir, Store: store, Self: zkmeta.Broker{Member: codec.Member{ID: 1}, Addresses: []string{"broker:1"}},
		JoinTimeout: time.Minute, MaxLag: time.Minute, Memory: Memory{FetchBytes: 64 << 20}, Logger: slog.New(slog.DiscardHandler),
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {}, OnStoreWrite: func(time.Duration, int) {},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

type outcomes chan error

func (o outcomes) Acknowledge(_ int64, err error) { o <- err }

func TestFetchReadsAtMostOneBatchInVain(t *testing.T) {
	const partitions, valueBytes = 20, 100_000
	disk := faultfs.New(1)
	b := startOn(t, disk)
	topic, err := b.CreateTopic(t.Context(), codec.CreateTopicRequest{Name: "orders", Partitions: partitions})
	require.NoError(t, err)

	request := codec.FetchRequest{MaxBytes: 2.5 * valueBytes}
	for index := range int32(partitions) {
		id, owner, acks := codec.PartitionID{Topic: topic.ID, Index: index}, buffer.Get(2*valueBytes), make(outcomes, 1)
		var builder codec.BatchBuilder
		builder.Reset(owner.B[:0])
		builder.Add(1, nil, make([]byte, valueBytes), nil)
		batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
		b.Produce(codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch}, owner, acks)
		require.NoError(t, <-acks)
		owner.Release()
		request.Partitions = append(request.Partitions, codec.FetchPartition{Partition: id, LeaderEpoch: codec.NoEpoch, MaxBytes: request.MaxBytes})
	}

	before := disk.Counts().ReadBytes
	fetched, release := b.Fetch(t.Context(), request)
	defer release()
	served := 0
	for _, partition := range fetched {
		served += len(partition.Batches)
	}
	require.Equal(t, 2, served)
	require.Less(t, disk.Counts().ReadBytes-before, int64(4*valueBytes))
}

func TestAnIdleFetchSessionLooksAtNoPartition(t *testing.T) {
	const partitions = 200
	b := startOn(t, faultfs.New(1))
	topic, err := b.CreateTopic(t.Context(), codec.CreateTopicRequest{Name: "orders", Partitions: partitions})
	require.NoError(t, err)
	session := b.NewFetchSession(nil)
	defer session.Close()
	for index := range int32(partitions) {
		session.Seek(PartitionRef{PartitionID: codec.PartitionID{Topic: topic.ID, Index: index}}, Position{LeaderEpoch: codec.NoEpoch, MaxBytes: 1})
	}
	lookedAt := func() int {
		results, release := (&fetch{broker: b, share: b.NewReplyShare(nil), session: session}).serve(t.Context())
		defer release()
		session.finish(results, false)
		return len(results)
	}
	require.Equal(t, partitions, lookedAt())
	require.Eventually(t, func() bool { return lookedAt() == 0 }, time.Minute, time.Millisecond)

	owner, acks := buffer.Get(1024), make(outcomes, 1)
	defer owner.Release()
	var builder codec.BatchBuilder
	builder.Reset(owner.B[:0])
	builder.Add(1, nil, nil, nil)
	batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
	b.Produce(codec.ProduceRequest{Partition: codec.PartitionID{Topic: topic.ID}, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch}, owner, acks)
	require.NoError(t, <-acks)
	require.Eventually(t, func() bool { return lookedAt() == 1 }, time.Minute, time.Millisecond)
}
