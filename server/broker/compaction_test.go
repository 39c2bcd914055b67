package broker

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/faultfs"
)

// slowTopic holds up whoever opens a segment of one topic to read it, once it is armed.
type slowTopic struct {
	vfs.FS
	id       codec.TopicID
	armed    atomic.Bool
	waiting  atomic.Int32
	released chan struct{}
}

func (s *slowTopic) Open(path string) (vfs.File, error) {
	if s.armed.Load() && strings.Contains(path, s.id.String()) && strings.HasSuffix(path, ".log") {
		s.waiting.Add(1)
		<-s.released
	}
	return s.FS.Open(path)
}

func TestOneLargeTopicDoesNotDelayTheCompactionOfAnother(t *testing.T) {
	disk := &slowTopic{FS: faultfs.New(1), id: codec.NewTopicID(), released: make(chan struct{})}
	b := startOn(t, disk)
	defer close(disk.released)
	create := func(name string, id codec.TopicID, partitions int32) {
		_, err := b.CreateTopic(t.Context(), codec.CreateTopicRequest{
			Name: name, ID: id, Partitions: partitions, Settings: map[string]string{"cleanup": "compact", "segment-bytes": "1KiB"},
		})
		require.NoError(t, err)
	}
	const batches, valueBytes = 10, 1000
	overwrite := func(id codec.PartitionID) {
		for range batches {
			owner, acks := buffer.Get(2*valueBytes), make(outcomes, 1)
			var builder codec.BatchBuilder
			builder.Reset(owner.B[:0])
			builder.Add(1, []byte("key"), make([]byte, valueBytes), nil)
			batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
			b.Produce(codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch}, owner, acks)
			require.NoError(t, <-acks)
			owner.Release()
		}
	}
	create("large", disk.id, 2*compactors)
	disk.armed.Store(true)
	for index := range int32(2 * compactors) {
		overwrite(codec.PartitionID{Topic: disk.id, Index: index})
	}
	require.Eventually(t, func() bool { return disk.waiting.Load() > 0 }, time.Minute, 10*time.Millisecond)

	small := codec.PartitionID{Topic: codec.NewTopicID()}
	create("small", small.Topic, 1)
	overwrite(small)
	compacted := func() bool { return b.Cluster().Partitions[small].Status().Bytes < batches*valueBytes/2 }
	require.Eventually(t, compacted, time.Minute, 10*time.Millisecond)
	require.EqualValues(t, 1, disk.waiting.Load())
}
