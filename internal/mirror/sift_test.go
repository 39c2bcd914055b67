package mirror

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

type abortedList = []kmsg.FetchResponseTopicPartitionAbortedTransaction

// batchAt has two records. It is transactional if it has a producer.
func batchAt(offset, producerID int64, valueBytes int) codec.Batch {
	var builder codec.BatchBuilder
	if builder.Reset(nil); producerID != codec.NoProducer {
		builder.SetTransactional()
	}
	builder.Add(1, nil, make([]byte, valueBytes), nil)
	builder.Add(2, nil, nil, nil)
	b := codec.Batch(builder.Finish(codec.CompressionNone, producerID, 0, 0))
	b.Stamp(offset, 0)
	return b
}

func markerAt(offset, producerID int64) codec.Batch {
	b := codec.MarkerBatch(codec.StoredMarker{Marker: codec.Marker{Producer: codec.Producer{ID: producerID}}}, 0)
	b.Stamp(offset, 0)
	return b
}

// sent checks that the runs join up from an offset, and returns the first offset of each batch.
func sent(t *testing.T, s *sifter, from int64) (offsets []int64) {
	for _, r := range s.runs {
		require.Equal(t, from, r.from)
		require.Greater(t, r.until, r.from)
		require.LessOrEqual(t, r.until-r.from, int64(codec.MaxMirrorOffsets))
		for b := range codec.Batches(r.batches) {
			require.GreaterOrEqual(t, b.BaseOffset(), from)
			offsets, from = append(offsets, b.BaseOffset()), b.NextOffset()
		}
		require.GreaterOrEqual(t, r.until, from)
		from = r.until
	}
	require.Equal(t, from, s.sentTo)
	return offsets
}

func TestOnlyCommittedBatchesAreSent(t *testing.T) {
	data := slices.Concat(batchAt(10, 1, 9), batchAt(12, 2, 9), markerAt(14, 1), batchAt(15, 1, 9), markerAt(17, 1),
		batchAt(20, 1, 9), codec.EmptyBatch(22, 25, 0, 0), markerAt(25, 1), batchAt(26, -1, 99)[:80])
	s := sifter{sentTo: 4}
	require.NoError(t, s.sift(data, abortedList{{ProducerID: 1, FirstOffset: 20}, {ProducerID: 1, FirstOffset: 2}}))
	require.Equal(t, []int64{12, 15}, sent(t, &s, 4))
	require.EqualValues(t, 26, s.sentTo)
}

func TestRunsFitAnAppend(t *testing.T) {
	const far = 1 << 40
	s := sifter{}
	require.NoError(t, s.sift(slices.Concat(batchAt(0, -1, runBytes/2), batchAt(2, -1, runBytes/2), batchAt(far, -1, 3*runBytes), batchAt(far+2, -1, 1)), nil))
	require.Equal(t, []int64{0, 2, far, far + 2}, sent(t, &s, 0))
	for _, r := range s.runs {
		_, err := (&codec.MirrorSpan{From: r.from, Until: r.until}).Admit(r.batches)
		require.NoError(t, err)
	}
}

func TestASourceThatDiffersIsRefused(t *testing.T) {
	last, err := lastWitness(batchAt(4, -1, 9), 4)
	require.NoError(t, err)
	damaged, old := markerAt(6, 1), batchAt(6, -1, 9)
	damaged[len(damaged)-1] ^= 1
	old[16] = 1
	for name, c := range map[string]struct {
		data      []byte
		compacted bool
		cause     string
	}{
		"the same":          {data: batchAt(4, -1, 9)},
		"compacted away":    {data: batchAt(8, -1, 9), compacted: true},
		"another record":    {data: batchAt(4, -1, 8), compacted: true, cause: "truncated"},
		"no record":         {data: batchAt(8, -1, 9), cause: "truncated"},
		"across the end":    {data: batchAt(5, -1, 9), compacted: true, cause: "truncated"},
		"a damaged marker":  {data: slices.Concat(batchAt(4, -1, 9), damaged), cause: "damaged"},
		"an earlier format": {data: old, cause: "before Kafka 0.11"},
	} {
		s := sifter{sentTo: 6, witness: last, compacted: c.compacted}
		if err := s.sift(c.data, nil); c.cause == "" {
			require.NoError(t, err, name)
			require.Nil(t, s.witness, name)
		} else {
			require.ErrorContains(t, err, c.cause, name)
			require.True(t, isRefusal(err), name)
		}
	}
}

func TestAnEmptyReplyIsAGapOnlyTheSecondTimeAndAfterCompaction(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		p, want := new(partition), int64(5)
		for _, stableOffset := range []int64{9, 12} {
			a := asked{partition: p, offset: 5, sifter: sifter{sentTo: 5, compacted: compacted}}
			a.passVacancy(&kmsg.FetchResponseTopicPartition{HighWatermark: stableOffset, LastStableOffset: stableOffset}, true)
			require.Equal(t, want, a.sentTo)
			if compacted {
				want = 9
			}
		}
	}
}

func FuzzSift(f *testing.F) {
	f.Add([]byte(slices.Concat(batchAt(10, 1, 9), markerAt(12, 1), batchAt(13, 1, 9))), uint16(3), int64(10))
	f.Fuzz(func(t *testing.T, data []byte, from uint16, abortedFrom int64) {
		s := sifter{sentTo: int64(from)}
		if s.sift(slices.Clone(data), abortedList{{ProducerID: 1, FirstOffset: abortedFrom}}) == nil {
			sent(t, &s, int64(from))
		}
	})
}
