package codec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

var sampleMarker = StoredMarker{Marker: Marker{Producer: Producer{ID: 7, Epoch: 2}, Number: 5, Commit: true, CoordinatorEpoch: 3}, FirstOffset: 40}

func TestAMarkerIsKafkasControlRecord(t *testing.T) {
	b := MarkerBatch(sampleMarker, 1000)
	require.NoError(t, b.CheckCRC())
	require.Len(t, b, markerBatchBytes)
	require.EqualValues(t, -1, b.BaseSequence())
	var records RecordReader
	var record Record
	require.NoError(t, records.Reset(b, 0))
	require.True(t, records.Next(&record))
	require.Equal(t, []byte{0, 0, 0, 1}, record.Key)
	require.Equal(t, []byte{0, 0, 0, 0, 0, 3}, record.Value)
	marker, ok := b.Marker()
	require.True(t, ok)
	require.Equal(t, sampleMarker, marker)
	require.ErrorIs(t, b.Admit(Admission{}), errcode.InvalidRecord)
}

func TestATransactionalBatchNeedsAProducer(t *testing.T) {
	for id, want := range map[int64]error{NoProducer: errcode.InvalidRecord, 7: nil} {
		var builder BatchBuilder
		builder.Reset(make([]byte, 3))
		builder.SetTransactional()
		builder.Add(1, nil, make([]byte, 1000), nil)
		b := Batch(builder.Finish(CompressionGzip, id, 0, 0)[3:])
		require.True(t, b.IsTransactional())
		require.ErrorIs(t, b.Admit(Admission{MaxInflatedBytes: 1 << 20}), want)
	}
}

func FuzzMarker(f *testing.F) {
	f.Add([]byte(MarkerBatch(sampleMarker, 1000)))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, _, err := NextBatch(data)
		if err != nil {
			return
		}
		if marker, ok := b.Marker(); ok {
			again, _ := MarkerBatch(marker, 0).Marker()
			require.Equal(t, marker, again)
		}
	})
}
