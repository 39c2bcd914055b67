package codec

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
)

// TopicID tells a topic from every earlier and later one of the same name.
type TopicID [16]byte

// NewTopicID returns a random id.
func NewTopicID() TopicID {
	var id TopicID
	rand.Read(id[:])
	return id
}

func (id TopicID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes the id as 32 hex digits.
func (id TopicID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads 32 hex digits.
func (id *TopicID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("a topic id has %d hex digits, not %d", hex.EncodedLen(len(id)), len(text))
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// PartitionID names one partition of one topic.
type PartitionID struct {
	Topic TopicID `json:"topic_id"`
	Index int32   `json:"partition"`
}
