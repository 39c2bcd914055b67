package codec

import (
	"encoding/binary"
	"encoding/json"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

// A frame, in either direction. Integers are big-endian.
//
//	| length 4 | magic 1 | version 1 | type 2 | correlation id 4 | body ... |
//
// The length counts what follows it. A reply repeats its request's type and
// correlation id, and its body begins with a status: a code and a message.
const (
	// Magic has its high bit set. A Kafka request has the high byte of a small
	// API key in that place, so one port serves both protocols.
	Magic byte = 0xEC
	// Version is the newest version of the native protocol. BeginFrame writes it, so
	// with a second one both ends must write the version that the hello agreed on.
	Version uint8 = 1

	LengthBytes = 4
	HeaderBytes = 8

	// MaxFrameBytes bounds the length field of any frame.
	MaxFrameBytes = 100 << 20
	// MaxJSONRequestBytes bounds the body of a client's JSON request.
	MaxJSONRequestBytes = 1 << 20
)

// NativeProtocol is the range of versions that a broker serves.
var NativeProtocol = feature.Protocol{Name: "native protocol", Oldest: 1, Newest: Version}

// Type says which message a frame holds.
type Type uint16

// Types on the client port. The numbers are part of the protocol.
const (
	TypeHello           Type = 1
	TypeProduce         Type = 2
	TypeFetch           Type = 3
	TypeMetadata        Type = 4
	TypeListOffsets     Type = 5
	TypeInitProducer    Type = 6
	TypePartitionStatus Type = 7
	TypeCreateTopic     Type = 8
	TypeAlterTopic      Type = 9
	TypeDeleteTopic     Type = 10
	TypeTrim            Type = 11
	TypeRecover         Type = 12
	TypeUpgrade         Type = 13

	TypeFindCoordinator Type = 20
	TypeJoinGroup       Type = 21
	TypeSyncGroup       Type = 22
	TypeHeartbeat       Type = 23
	TypeLeaveGroup      Type = 24
	TypeCommitOffsets   Type = 25
	TypeFetchOffsets    Type = 26
	TypeDescribeGroup   Type = 27
	TypeListGroups      Type = 28
	TypeDeleteGroup     Type = 29
)

// Types on the peer port, and only there.
const (
	TypePeerHello Type = 100
	TypePull      Type = 101
	TypePulled    Type = 102
	TypeReport    Type = 103
	TypeProbe     Type = 104
	TypeControl   Type = 105
	TypeRange     Type = 106
	TypeEnlist    Type = 107
	TypeMark      Type = 108
	TypeClaim     Type = 109
)

// Header is what follows a frame's length.
type Header struct {
	Version       uint8
	Type          Type
	CorrelationID uint32
}

// IsNative reports whether frame, given without its length, is of the native protocol.
func IsNative(frame []byte) bool { return len(frame) > 0 && frame[0] == Magic }

// ParseHeader splits a frame, given without its length, into header and body.
func ParseHeader(frame []byte) (Header, []byte, error) {
	if len(frame) < HeaderBytes || !IsNative(frame) {
		return Header{}, nil, errcode.Errorf(errcode.InvalidRequest, "a frame must begin with a header of %d bytes, the first being %#x", HeaderBytes, Magic)
	}
	return Header{
		Version:       frame[1],
		Type:          Type(binary.BigEndian.Uint16(frame[2:])),
		CorrelationID: binary.BigEndian.Uint32(frame[4:]),
	}, frame[HeaderBytes:], nil
}

// BeginFrame appends a header whose length EndFrame fills in.
func BeginFrame(dst []byte, kind Type, correlationID uint32) []byte {
	dst = append(dst, 0, 0, 0, 0, Magic, Version)
	dst = binary.BigEndian.AppendUint16(dst, uint16(kind))
	return binary.BigEndian.AppendUint32(dst, correlationID)
}

// EndFrame sets the length of the frame that begins at frame[0]. payloadBytes
// counts what the caller sends after frame, from slices of its own.
func EndFrame(frame []byte, payloadBytes int) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-LengthBytes+payloadBytes))
}

// AppendStatus appends the status that begins each reply; a nil err is success.
func AppendStatus(dst []byte, err error) []byte {
	status := errcode.AsError(err)
	if status == nil {
		return append(dst, 0, 0, 0, 0)
	}
	return appendString(appendInt16(dst, int16(status.Code)), status.Message)
}

// ParseStatus returns the rest of a reply's body, and its status as an error.
func ParseStatus(body []byte) ([]byte, error) {
	in := newReader(body)
	status := in.status()
	if in.Failed() {
		return nil, in.finish("status")
	}
	return in.Rest(), status
}

// AppendJSON appends one of this package's JSON messages.
func AppendJSON[Message any](dst []byte, message Message) []byte {
	encoded, err := json.Marshal(message)
	if err != nil {
		panic(err) // The messages hold no type that JSON lacks.
	}
	return append(dst, encoded...)
}

// ParseJSON decodes one of this package's JSON messages. Unknown fields are ignored.
func ParseJSON[Message any](body []byte) (Message, error) {
	var message Message
	if err := json.Unmarshal(body, &message); err != nil {
		return message, errcode.Errorf(errcode.InvalidRequest, "the body is not the JSON object that its type calls for: %v", err)
	}
	return message, nil
}
