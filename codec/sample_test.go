package codec_test

import (
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// samplesPath has a line for each message: its name, and its frame in hex. Peers and
// clients that send these bytes are in use, so lines may be added and never changed.
const samplesPath = "testdata/version1-frames.txt"

const sampleCorrelationID = 0x01020304

// A sample is a message with every field set, and the means to write and read its body.
type sample struct {
	name    string
	kind    codec.Type
	written []byte
	check   func(t *testing.T, body []byte)
}

// binarySample must also be written as it was: a binary layout has no room for more.
func binarySample[Message any](name string, kind codec.Type, want Message, write func(Message) []byte, parse func([]byte) (Message, error)) sample {
	return sample{name, kind, write(want), func(t *testing.T, body []byte) {
		got, err := parse(body)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, body, write(want))
	}}
}

func jsonRequest[Message any](name string, kind codec.Type, want Message) sample {
	return sample{name + "-request", kind, codec.AppendJSON(nil, want), func(t *testing.T, body []byte) {
		got, err := codec.ParseJSON[Message](body)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}}
}

func jsonReply[Message any](name string, kind codec.Type, want Message) sample {
	return asReply(name, jsonRequest(name, kind, want))
}

func asReply(name string, s sample) sample {
	return sample{name + "-reply", s.kind, append(codec.AppendStatus(nil, nil), s.written...), func(t *testing.T, body []byte) {
		rest, err := codec.ParseStatus(body)
		require.NoError(t, err)
		s.check(t, rest)
	}}
}

func TestStoredFramesOfVersion1AreStillRead(t *testing.T) {
	text, err := os.ReadFile(samplesPath)
	require.NoError(t, err)
	stored := make(map[string][]byte)
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		stored[name], err = hex.DecodeString(digits)
		require.NoError(t, err)
	}
	for _, s := range slices.Concat(dataSamples(), aclSamples(), groupSamples(), transactionSamples(), mirrorSamples(), balanceSamples(), peerSamples()) {
		t.Run(s.name, func(t *testing.T) {
			written := append(codec.BeginFrame(nil, s.kind, sampleCorrelationID), s.written...)
			codec.EndFrame(written, 0)
			frame, found := stored[s.name]
			if !found {
				t.Fatalf("add this line to %s:\n%s %x", samplesPath, s.name, written)
			}
			delete(stored, s.name)

			header, body, err := codec.ParseHeader(frame[codec.LengthBytes:])
			require.NoError(t, err)
			require.Equal(t, codec.Header{Version: 1, Type: s.kind, CorrelationID: sampleCorrelationID}, header)
			reframed := append(codec.BeginFrame(nil, s.kind, sampleCorrelationID), body...)
			codec.EndFrame(reframed, 0)
			require.Equal(t, frame, reframed)
			s.check(t, body)
		})
	}
	require.Empty(t, stored, "these messages are no longer read")
}
