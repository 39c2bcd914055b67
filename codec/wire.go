package codec

import (
	"encoding/binary"
	"math"

	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/errcode"
)

// reader adds the fields that messages share to those of a decode.Reader.
type reader struct{ decode.Reader }

func newReader(body []byte) reader { return reader{decode.NewReader(body)} }

func (r *reader) string() string { return string(r.Take(int(uint16(r.Int16())))) }
func (r *reader) bytes() []byte  { return r.Take(int(r.Int32())) }

func (r *reader) count(minItemBytes int) int { return r.Count(int64(r.Int32()), minItemBytes) }

func (r *reader) partitionID() (id PartitionID) {
	if field := r.Take(partitionIDBytes); field != nil {
		id = PartitionID{Topic: TopicID(field), Index: int32(binary.BigEndian.Uint32(field[len(TopicID{}):]))}
	}
	return id
}

func (r *reader) status() error {
	code, message := errcode.Code(r.Int16()), r.string()
	if code == errcode.OK {
		return nil
	}
	return &errcode.Error{Code: code, Message: message}
}

func (r *reader) finish(message string) error {
	if r.Failed() {
		return errcode.Errorf(errcode.InvalidRequest, "a %s is shorter than its fields and counts claim", message)
	}
	if r.Len() > 0 {
		return errcode.Errorf(errcode.InvalidRequest, "a %s has %d bytes after its last field", message, r.Len())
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
