package server

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func FuzzRefusePlain(f *testing.F) {
	f.Add(codec.BeginFrame(nil, codec.TypeHello, 7))
	f.Add([]byte("GET / HTTP/1"))
	f.Fuzz(func(t *testing.T, begun []byte) {
		prefix := make([]byte, codec.LengthBytes+codec.HeaderBytes)
		copy(prefix, begun)
		reply := refusePlain(prefix)
		require.Equal(t, codec.IsNative(prefix[codec.LengthBytes:]), reply != nil)
		if reply != nil {
			_, body, err := codec.ParseHeader(reply[codec.LengthBytes:])
			require.NoError(t, err)
			_, err = codec.ParseStatus(body)
			require.Equal(t, errcode.InvalidRequest, errcode.Of(err))
		}
	})
}
