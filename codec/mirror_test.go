package codec

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

// sourceBatch is transactional, and compaction has left the records at its odd offsets.
func sourceBatch(t testing.TB, baseOffset int64, compression Compression) Batch {
	var builder BatchBuilder
	builder.Reset(nil)
	builder.SetTransactional()
	for i := range int64(5) {
		builder.Add(1000-i, nil, make([]byte, 100), nil)
	}
	b := Batch(builder.Finish(compression, 7, 3, 40))
	b.Stamp(baseOffset, 9)
	b, err := b.Filter(nil, MaxBatchBytes, func(r *Record) bool { return (r.Offset-baseOffset)%2 == 1 })
	require.NoError(t, err)
	return b
}

func requireFilled(t *testing.T, span *MirrorSpan, batches []byte, gapBytes int) (offsets []int64) {
	filled, endOffset := span.AppendFilled(nil, batches), span.From
	require.Len(t, filled, len(batches)+gapBytes)
	for b := range Batches(filled) {
		require.NoError(t, b.CheckCRC())
		require.Equal(t, endOffset, b.BaseOffset())
		require.Equal(t, MirrorProducer, b.ProducerID())
		require.False(t, b.IsTransactional())
		var records RecordReader
		require.NoError(t, records.Reset(b, MaxBatchBytes))
		for record := new(Record); records.Next(record); {
			offsets = append(offsets, record.Offset)
		}
		require.NoError(t, records.Err())
		endOffset = b.NextOffset()
	}
	require.Equal(t, span.Until, endOffset)
	return offsets
}

func TestAMirrorsGapsAreFilled(t *testing.T) {
	const far = 5_000_000_000
	stamped := sourceBatch(t, far+10, CompressionZstd)
	stamped.SetAppendTime(77)
	batches, span := slices.Concat(sourceBatch(t, far, CompressionNone), stamped), MirrorSpan{From: 3, Until: far + 20}
	gapBytes, err := span.Admit(batches)
	require.NoError(t, err)
	require.Equal(t, []int64{far + 1, far + 3, far + 11, far + 13}, requireFilled(t, &span, batches, gapBytes))
	last := batches[len(batches)-len(stamped):]
	require.True(t, last.HasAppendTime())
	require.EqualValues(t, 77, last.MaxTimestamp())
	require.ErrorContains(t, last.Admit(Admission{MaxInflatedBytes: MaxBatchBytes}), "kept for mirrors")
}

func TestAMirrorsBadBatchesAreRefused(t *testing.T) {
	good := func() Batch { return sourceBatch(t, 10, CompressionNone) }
	flipped, miscounted := good(), good()
	flipped[BatchHeaderBytes+20] ^= 1
	miscounted.putInt32(recordCountAt, 3)
	miscounted.seal()
	for name, c := range map[string]struct {
		from, until int64
		batches     []byte
		want        errcode.Code
	}{
		"no offsets":      {5, 5, nil, errcode.InvalidRequest},
		"negative":        {-1, 5, nil, errcode.InvalidRequest},
		"too many":        {0, MaxMirrorOffsets + 1, nil, errcode.InvalidRequest},
		"before its span": {11, 20, good(), errcode.InvalidRecord},
		"past its span":   {0, 14, good(), errcode.InvalidRecord},
		"twice":           {0, 20, slices.Concat(good(), good()), errcode.InvalidRecord},
		"cut short":       {0, 20, good()[:70], errcode.CorruptBatch},
		"damaged":         {0, 20, flipped, errcode.CorruptBatch},
		"miscounted":      {0, 20, miscounted, errcode.InvalidRecord},
		"a marker":        {0, 20, MarkerBatch(StoredMarker{}, 0), errcode.InvalidRecord},
		"empty":           {0, 20, EmptyBatch(0, 5, 0, 0), errcode.InvalidRecord},
	} {
		_, err := (&MirrorSpan{From: c.from, Until: c.until}).Admit(c.batches)
		require.ErrorIs(t, err, c.want, name)
	}
}

func FuzzMirrorAppend(f *testing.F) {
	f.Add(append((&MirrorSpan{Source: "a/b", From: 3, Until: 20}).AppendHead(nil, PartitionID{}, 0), sourceBatch(f, 10, CompressionNone)...))
	f.Fuzz(func(t *testing.T, body []byte) {
		request, err := ParseMirrorAppend(slices.Clone(body))
		if err != nil {
			return
		}
		for b := range Batches(request.Batch) {
			b.seal() // Or no change to a batch would get past its CRC.
		}
		if gapBytes, err := request.Mirror.Admit(request.Batch); err == nil {
			requireFilled(t, request.Mirror, request.Batch, gapBytes)
		}
	})
}
