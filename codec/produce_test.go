package codec

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/internal/errcode"
)

func TestProduceRequestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := ProduceRequest{
			Partition:   drawPartitionID(t),
			LeaderEpoch: rapid.Int32().Draw(t, "epoch"),
			Acks:        Acks(rapid.Int8().Draw(t, "acks")),
			Batch:       rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "batch"),
		}
		head := want.AppendHead(nil)
		for size := range head {
			_, err := ParseProduceRequest(head[:size])
			require.ErrorIs(t, err, errcode.InvalidRequest)
		}
		body := append(want.AppendHead(nil), want.Batch...)
		got, err := ParseProduceRequest(body)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Same(t, &body[len(head)], &got.Batch[0], "the batch is a view")
	})
}

func TestProduceReplyHasNoOffsetOnFailure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, status := rapid.Int64Min(0).Draw(t, "offset"), drawStatus(t)
		got, err := ParseProduceReply(AppendProduceReply(nil, want, status))
		require.Equal(t, status, err)
		if status != nil {
			want = NoOffset
		}
		require.Equal(t, want, got)
	})
}

func FuzzProduceMessages(f *testing.F) {
	f.Add(append((&ProduceRequest{Acks: AcksAll}).AppendHead(nil), "batch"...))
	f.Add(AppendProduceReply(nil, 7, nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		if request, err := ParseProduceRequest(body); err == nil {
			require.Equal(t, body, append(request.AppendHead(nil), request.Batch...))
		}
		if offset, err := ParseProduceReply(body); err != nil {
			require.Equal(t, NoOffset, offset)
		}
	})
}
