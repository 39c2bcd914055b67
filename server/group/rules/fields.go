package rules

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
)

func appendNumber[T ~uint8 | ~int | ~int32 | ~int64](dst []byte, number T) []byte {
	return binary.AppendVarint(dst, int64(number))
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(appendNumber(dst, len(text)), text...)
}

// fields reads a key or a value.
type fields struct{ decode.Reader }

func (f *fields) millis() time.Duration { return time.Duration(f.Varint32()) * time.Millisecond }

// count reads how many things follow, each of which takes at least a byte.
func (f *fields) count(most int) int {
	count := f.Count(f.Varint(), 1)
	if !f.Require(count <= most) {
		return 0
	}
	return count
}

func (f *fields) view() []byte { return f.Take(int(f.Varint32())) }

func (f *fields) text() string { return string(f.view()) }

func (f *fields) bytes() []byte { return append([]byte(nil), f.view()...) }

func (f *fields) topicID() (id codec.TopicID) {
	stored := f.view()
	f.Require(len(stored) == len(id))
	copy(id[:], stored)
	return id
}

func (f *fields) protocols() (protocols []codec.GroupProtocol) {
	for range f.count(maxProtocols) {
		protocols = append(protocols, codec.GroupProtocol{Name: f.text(), Metadata: f.bytes()})
	}
	return protocols
}

func (f *fields) finish() error {
	if !f.Done() {
		return errors.New("it is malformed")
	}
	return nil
}
