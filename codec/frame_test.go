package codec

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/internal/errcode"
)

func drawStatus(t *rapid.T) error {
	code := errcode.Code(rapid.Int16().Draw(t, "code"))
	if code == errcode.OK {
		return nil
	}
	return &errcode.Error{Code: code, Message: rapid.String().Draw(t, "message")}
}

func drawPartitionID(t *rapid.T) PartitionID {
	return PartitionID{Topic: rapid.Make[TopicID]().Draw(t, "topic"), Index: rapid.Int32().Draw(t, "index")}
}

func TestFrameRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Header{Version: Version, Type: Type(rapid.Uint16().Draw(t, "type")), CorrelationID: rapid.Uint32().Draw(t, "id")}
		status, payload := drawStatus(t), rapid.SliceOf(rapid.Byte()).Draw(t, "payload")
		frame := AppendStatus(BeginFrame(nil, want.Type, want.CorrelationID), status)
		EndFrame(frame, len(payload))
		frame = append(frame, payload...)
		require.EqualValues(t, len(frame)-LengthBytes, binary.BigEndian.Uint32(frame))

		header, body, err := ParseHeader(frame[LengthBytes:])
		require.NoError(t, err)
		require.Equal(t, want, header)
		rest, err := ParseStatus(body)
		require.Equal(t, status, err)
		require.Equal(t, string(payload), string(rest))
	})
}

func TestParseHeaderRefusesShortAndForeignFrames(t *testing.T) {
	kafkaAPIVersions := []byte{0, 18, 0, 3, 0, 0, 0, 1}
	for _, frame := range [][]byte{nil, {Magic}, {Magic, Version, 0, 1, 0, 0, 0}, kafkaAPIVersions} {
		_, _, err := ParseHeader(frame)
		require.ErrorIs(t, err, errcode.InvalidRequest)
	}
}

func TestStatusCutsAMessageThatItCannotHold(t *testing.T) {
	rest, err := ParseStatus(append(AppendStatus(nil, errors.New(strings.Repeat("x", 1<<17))), "body"...))
	require.ErrorIs(t, err, errcode.Internal)
	require.Equal(t, "body", string(rest))
}

func TestJSONBodies(t *testing.T) {
	want := PartitionID{Topic: NewTopicID(), Index: 3}
	got, err := ParseJSON[PartitionID](AppendJSON(nil, want))
	require.NoError(t, err)
	require.Equal(t, want, got)

	_, err = ParseJSON[PartitionID]([]byte(`{"field_of_a_later_version": 1}`))
	require.NoError(t, err)
	for _, body := range []string{``, `{`, `[]`, `{"partition": "one"}`, `{"topic_id": "abc"}`} {
		_, err = ParseJSON[PartitionID]([]byte(body))
		require.ErrorIs(t, err, errcode.InvalidRequest, body)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(AppendStatus(BeginFrame(nil, TypeFetch, 1), errcode.Errorf(errcode.NotLeader, "moved"))[LengthBytes:])
	f.Fuzz(func(t *testing.T, frame []byte) {
		header, body, err := ParseHeader(frame)
		if err != nil {
			require.ErrorIs(t, err, errcode.InvalidRequest)
			return
		}
		again := append(BeginFrame(nil, header.Type, header.CorrelationID), body...)[LengthBytes:]
		again[1] = header.Version
		require.Equal(t, frame, again)
		rest, _ := ParseStatus(body)
		require.LessOrEqual(t, len(rest), len(body))
	})
}
