package codec

import (
	"encoding/binary"
	"math"

	"github.com/echolog/echolog/internal/errcode"
)

// reader takes fields off a binary message. Reading past the end yields zeros
// and is reported once, by finish, so that parsers need no check per field.
type reader struct {
	rest  []byte
	short bool
}

var zeros [len(TopicID{})]byte

func (r *reader) take(size int) []byte {
	if size > len(r.rest) {
		r.rest, r.short = nil, true
		return zeros[:min(size, len(zeros))]
	}
	field := r.rest[:size:size]
	r.rest = r.rest[size:]
	return field
}

func (r *reader) int8() int8     { return int8(r.take(1)[0]) }
func (r *reader) bool() bool     { return r.int8() != 0 }
func (r *reader) int16() int16   { return int16(binary.BigEndian.Uint16(r.take(2))) }
func (r *reader) int32() int32   { return int32(binary.BigEndian.Uint32(r.take(4))) }
func (r *reader) int64() int64   { return int64(binary.BigEndian.Uint64(r.take(8))) }
func (r *reader) string() string { return string(r.take(int(uint16(r.int16())))) }
func (r *reader) bytes() []byte  { return r.take(r.count(1)) }

func (r *reader) remainder() []byte { return r.take(len(r.rest)) }

// count reads a number of items, and refuses one that the bytes left cannot hold.
func (r *reader) count(minItemBytes int) int {
	count := int(r.int32())
	if count < 0 || count > len(r.rest)/minItemBytes {
		r.rest, r.short = nil, true
		return 0
	}
	return count
}

func (r *reader) partitionID() PartitionID {
	return PartitionID{Topic: TopicID(r.take(len(TopicID{}))), Index: r.int32()}
}

func (r *reader) status() error {
	code, message := errcode.Code(r.int16()), r.string()
	if code == errcode.OK {
		return nil
	}
	return &errcode.Error{Code: code, Message: message}
}

func (r *reader) finish(message string) error {
	if r.short {
		return errcode.Errorf(errcode.InvalidRequest, "a %s is shorter than its fields and counts claim", message)
	}
	if len(r.rest) > 0 {
		return errcode.Errorf(errcode.InvalidRequest, "a %s has %d bytes after its last field", message, len(r.rest))
	}
	return nil
}

func appendInt16(dst []byte, v int16) []byte { return binary.BigEndian.AppendUint16(dst, uint16(v)) }
func appendInt32(dst []byte, v int32) []byte { return binary.BigEndian.AppendUint32(dst, uint32(v)) }
func appendInt64(dst []byte, v int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(v)) }

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendString cuts text at the most that its length field can say.
func appendString(dst []byte, text string) []byte {
	text = text[:min(len(text), math.MaxUint16)]
	return append(appendInt16(dst, int16(len(text))), text...)
}

func appendBytes(dst, field []byte) []byte {
	return append(appendInt32(dst, int32(len(field))), field...)
}

const partitionIDBytes = len(TopicID{}) + 4

func appendPartitionID(dst []byte, id PartitionID) []byte {
	return appendInt32(append(dst, id.Topic[:]...), id.Index)
}
