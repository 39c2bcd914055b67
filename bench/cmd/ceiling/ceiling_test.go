package main

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
)

const partitions, connections, batchesInFlight, batches = 3, 4, 5, 101

func produceToCeiling(t *testing.T, batchBytes int, to store) (rawload.Topic, perf.Tally) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	stopped := make(chan error)
	to.files = createFiles(t.TempDir(), partitions)
	go func() { stopped <- accept(listener, to) }()
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		require.ErrorIs(t, <-stopped, net.ErrClosed)
	})

	topic := rawload.Topic{Framing: rawload.Native{}, Batches: rawload.NewBatches(perf.RandomPool(1000), batchBytes)}
	for index := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, rawload.Partition{ID: codec.PartitionID{Index: index}, Address: listener.Addr().String()})
	}
	producer, err := rawload.NewProducer(t.Context(), topic, connections, batchesInFlight)
	require.NoError(t, err)
	defer producer.Close()
	meter := perf.NewMeter()
	require.NoError(t, producer.Produce(codec.AcksAll, time.Minute, int64(batches*batchBytes), meter))
	sent := meter.Result().Tally
	require.GreaterOrEqual(t, sent.Bytes, int64(batches*batchBytes))
	return topic, sent
}

func TestCeilingServesExactlyWhatItAcknowledged(t *testing.T) {
	for name, batchBytes := range map[string]int{"small groups": 1000, "overlapped syncs": 20_000, "several pieces and fetches": 300_000} {
		t.Run(name, func(t *testing.T) {
			topic, sent := produceToCeiling(t, batchBytes, store{})
			require.NoError(t, rawload.Verify(t.Context(), topic, sent))
			sent.Checksum++
			require.ErrorContains(t, rawload.Verify(t.Context(), topic, sent), "is not what was sent")
		})
	}
}

func TestVerifyNoticesAServerThatStoresNothing(t *testing.T) {
	topic, sent := produceToCeiling(t, 1000, store{discard: true})
	require.ErrorContains(t, rawload.Verify(t.Context(), topic, sent), "is not what was sent")
}

// readRing returns the offsets of the batches that follow one another from the start of the file.
func readRing(t *testing.T, path string) (firstOffset, nextOffset int64) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	first, _, err := codec.NextBatch(data)
	require.NoError(t, err)
	nextOffset = first.BaseOffset()
	for {
		batch, rest, err := codec.NextBatch(data)
		if err != nil || batch.CheckCRC() != nil {
			// A group is padded to a block, where the next one starts.
			batch, rest, err = codec.NextBatch(data[len(data)%blockBytes:])
		}
		if err != nil || batch.CheckCRC() != nil || batch.BaseOffset() != nextOffset {
			return first.BaseOffset(), nextOffset
		}
		data, nextOffset = rest, batch.NextOffset()
	}
}

func TestRingHoldsEveryBatchThatItAcknowledged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ring")
	_, sent := produceToCeiling(t, 300_000, store{ring: createRing(path, 64<<20)})
	firstOffset, nextOffset := readRing(t, path)
	require.Equal(t, []int64{0, sent.Records}, []int64{firstOffset, nextOffset})
}

func TestRingOverwritesItsOldestBatches(t *testing.T) {
	const ringBytes = (ringWriters + 2) * groupBytes
	path := filepath.Join(t.TempDir(), "ring")
	_, sent := produceToCeiling(t, 300_000, store{ring: createRing(path, ringBytes)})
	firstOffset, nextOffset := readRing(t, path)
	require.Positive(t, firstOffset)
	require.Equal(t, sent.Records, nextOffset)
	status, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, ringBytes, status.Size())
}
