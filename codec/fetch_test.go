package codec

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/internal/errcode"
)

func wholeFetchReply(partitions []Fetched) []byte {
	body := AppendFetchReplyHead(nil, partitions)
	for _, p := range partitions {
		body = append(body, slices.Concat(p.Batches...)...)
	}
	return body
}

func TestFetchRequestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[FetchRequest]().Draw(t, "request")
		want.Raw, want.Withheld, want.Rack = false, false, "" // They are not sent.
		body := want.Append(nil)
		got, err := ParseFetchRequest(body)
		require.NoError(t, err)
		require.Equal(t, want, got)

		want.Uncommitted, want.AnyReplica = false, false // Their byte is optional.
		_, err = ParseFetchRequest(body[:rapid.IntRange(0, len(want.Append(nil))-1).Draw(t, "cut")])
		require.ErrorIs(t, err, errcode.InvalidRequest)
		_, err = ParseFetchRequest(append(body, 0))
		require.ErrorIs(t, err, errcode.InvalidRequest)
	})
}

func TestFetchReplyRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := make([]Fetched, rapid.IntRange(0, 4).Draw(t, "partitions"))
		for i := range want {
			want[i] = Fetched{
				Partition: drawPartitionID(t), Err: drawStatus(t),
				StartOffset: rapid.Int64().Draw(t, "start"), HighWatermark: rapid.Int64().Draw(t, "watermark"),
			}
			for range rapid.IntRange(0, 3).Draw(t, "pieces") {
				want[i].Batches = append(want[i].Batches, rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "piece"))
			}
		}
		body := wholeFetchReply(want)
		for i := range want {
			if want[i].Batches != nil {
				want[i].Batches = [][]byte{slices.Concat(want[i].Batches...)}
			}
		}
		got, err := ParseFetchReply(body)
		require.NoError(t, err)
		require.Equal(t, want, got)

		_, err = ParseFetchReply(body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")])
		require.ErrorIs(t, err, errcode.InvalidRequest)
	})
}

func TestFetchCountsThatLieAreRefused(t *testing.T) {
	for _, count := range []int32{-1, 1, math.MaxInt32} {
		_, err := ParseFetchRequest(appendInt32(make([]byte, 12), count))
		require.ErrorIs(t, err, errcode.InvalidRequest)
		_, err = ParseFetchReply(appendInt32(nil, count))
		require.ErrorIs(t, err, errcode.InvalidRequest)
	}
	_, err := ParseFetchRequest((&FetchRequest{Partitions: make([]FetchPartition, MaxFetchPartitions+1)}).Append(nil))
	require.ErrorIs(t, err, errcode.TooLarge)
}

func FuzzFetchMessages(f *testing.F) {
	f.Add((&FetchRequest{Partitions: make([]FetchPartition, 2)}).Append(nil))
	f.Add(wholeFetchReply([]Fetched{{Batches: [][]byte{[]byte("batch")}}, {Err: errcode.Errorf(errcode.NotLeader, "moved")}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		if request, err := ParseFetchRequest(body); err == nil {
			require.Equal(t, body, request.Append(nil))
		}
		if reply, err := ParseFetchReply(body); err == nil {
			again, err := ParseFetchReply(wholeFetchReply(reply))
			require.NoError(t, err)
			require.Equal(t, reply, again)
		}
	})
}
