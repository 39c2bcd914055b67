package kafka

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const errUnknownTopicID errcode.Code = 100

// noTopicID is what a request or reply holds where it names no topic.
var noTopicID [16]byte

// topicUUID returns Kafka's id of a topic, which is our own.
func topicUUID(id codec.TopicID) [16]byte { return id }

// TopicByID returns the name of the topic that has Kafka's id, with all changes made before the call.
func (c *call) TopicByID(id [16]byte) (string, error) {
	name, found := c.FindTopic(id)
	if !found {
		return "", unknownTopicID(id)
	}
	return name, nil
}

func unknownTopicID(id codec.TopicID) error {
	return errcode.Errorf(errUnknownTopicID, "no topic has the id %s; refresh the metadata", id)
}

// byTopicID is for a partition that was named by its topic's id. Kafka then tells
// an unknown topic from an unknown partition.
func byTopicID(code errcode.Code) errcode.Code {
	if code == errcode.UnknownTopic {
		return errUnknownTopicID
	}
	return code
}
