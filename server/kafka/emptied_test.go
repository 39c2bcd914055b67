package kafka

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/codec"
)

func TestOnlyEmptiedBatchesAreLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pieces [][]byte
		var want []byte
		offset, wantAfter := int64(0), codec.NoOffset
		for _, emptied := range rapid.SliceOf(rapid.SliceOfN(rapid.Bool(), 1, 5)).Draw(t, "emptied") {
			var piece []byte
			for _, isEmptied := range emptied {
				batch := codec.EmptyBatch(offset, offset+1, 0, 0)
				if offset++; isEmptied {
					wantAfter = offset
				} else {
					var builder codec.BatchBuilder
					builder.Reset(nil)
					builder.Add(offset, nil, nil, nil)
					batch = builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
					want = append(want, batch...)
				}
				piece = append(piece, batch...)
			}
			pieces = append(pieces, piece)
		}
		before := slices.Clone(pieces)
		kept, after := withoutEmptied(pieces)
		require.Equal(t, string(want), string(slices.Concat(kept...)))
		require.Equal(t, want == nil, len(kept) == 0)
		require.Equal(t, wantAfter, after)
		require.Equal(t, before, pieces, "the fetch still owns them")
	})
}
