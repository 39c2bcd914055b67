package kafka

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// maxItems bounds the elements of all lists in one request.
	maxItems = 50_000
	// kmsg keeps unknown tagged fields in maps, which cost more than an element.
	itemsPerTag = 16
)

// header begins each request:
//
//	| API key 2 | version 2 | correlation id 4 | client id | tags, if flexible |
type header struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      []byte
}

// parseHeader returns a reader that stands before the header's tags.
func parseHeader(frame []byte) (header, reader, error) {
	in := reader{Reader: decode.NewReader(frame)}
	h := header{key: kmsg.Key(in.Int16()), version: in.Int16(), correlationID: in.Int32(), clientID: in.string()}
	in.version = h.version
	return h, in, in.err()
}

// reader adds Kafka's lengths, lists and tags to a decode.Reader.
type reader struct {
	decode.Reader
	version int16
	// A flexible version has lengths as varints, and tags after each structure.
	flexible bool
	items    int
}

var (
	errShort = errcode.Errorf(errcode.InvalidRequest, "a length or a count claims more than the request holds")
	errItems = errcode.Errorf(errcode.TooLarge, "a request lists more than %d topics, partitions or other items; split it", maxItems)
)

func (r *reader) err() error {
	switch {
	case r.items > maxItems:
		return errItems
	case r.Failed():
		return errShort
	default:
		return nil
	}
}

// length is negative for null.
func (r *reader) length() int {
	if r.flexible {
		return int(r.Uvarint32()) - 1
	}
	return int(r.Int32())
}

func (r *reader) nullable(size int) []byte {
	if size < 0 {
		return nil
	}
	return r.Take(size)
}

func (r *reader) bytes() []byte { return r.nullable(r.length()) }

func (r *reader) string() []byte {
	if r.flexible {
		return r.bytes()
	}
	return r.nullable(int(r.Int16()))
}

// count reads the length of a list.
func (r *reader) count() int { return r.spend(max(0, r.length()), 1) }

func (r *reader) spend(claimed, itemsEach int) int {
	count := r.Count(int64(claimed), 1)
	if r.items += count * itemsEach; !r.Require(r.items <= maxItems) {
		return 0
	}
	return count
}

func (r *reader) skipTags() {
	if !r.flexible {
		return
	}
	for range r.spend(int(r.Uvarint32()), itemsPerTag) {
		r.Uvarint32()
		// A tagged structure may hold a tag in every two bytes, and kmsg reads those too.
		r.items += len(r.Take(int(r.Uvarint32()))) / 2
	}
}

// writer encodes the two replies on the data path, where kmsg would allocate and copy.
type writer struct {
	bytes    []byte
	flexible bool
}

func beginReply(dst []byte, correlationID int32, flexible bool) writer {
	out := writer{bytes: dst, flexible: flexible}
	out.int32(0)
	out.int32(correlationID)
	out.noTags()
	return out
}

// finish sets the length. payloadBytes counts what is sent beside the result.
func (w *writer) finish(payloadBytes int) []byte {
	codec.EndFrame(w.bytes, payloadBytes)
	return w.bytes
}

func (w *writer) int16(v int16) { w.bytes = binary.BigEndian.AppendUint16(w.bytes, uint16(v)) }
func (w *writer) int32(v int32) { w.bytes = binary.BigEndian.AppendUint32(w.bytes, uint32(v)) }
func (w *writer) int64(v int64) { w.bytes = binary.BigEndian.AppendUint64(w.bytes, uint64(v)) }

// length begins a list or a run of bytes.
func (w *writer) length(n int) {
	if w.flexible {
		w.bytes = binary.AppendUvarint(w.bytes, uint64(n+1))
	} else {
		w.int32(int32(n))
	}
}

func (w *writer) stringLength(n int) {
	if w.flexible {
		w.length(n)
	} else {
		w.int16(int16(n))
	}
}

func (w *writer) string(text []byte) {
	w.stringLength(len(text))
	w.bytes = append(w.bytes, text...)
}

func (w *writer) nullableString(text *string) {
	if text == nil {
		w.stringLength(-1)
	} else {
		w.string([]byte(*text))
	}
}

func (w *writer) noTags() {
	if w.flexible {
		w.bytes = append(w.bytes, 0)
	}
}

func (w *writer) onlyTag(tag uint64, field []byte) {
	w.bytes = binary.AppendUvarint(append(w.bytes, 1), tag)
	w.bytes = append(binary.AppendUvarint(w.bytes, uint64(len(field))), field...)
}

func (w *writer) topicID(id codec.TopicID) { w.bytes = append(w.bytes, id[:]...) }
