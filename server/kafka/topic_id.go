package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

const errUnknownTopicID errcode.Code = 100

// noTopicID is what a request or reply holds where it names no topic.
var noTopicID [16]byte

// firstVersionByID has the APIs whose later versions name topics only by their ids.
var firstVersionByID = map[kmsg.Key]int16{
	kmsg.Produce: produceByIDVersion, kmsg.Fetch: fetchByIDVersion, kmsg.OffsetCommit: offsetsByTopicID, kmsg.OffsetFetch: offsetsByTopicID,
}

// offersTopicIDs is false while a broker of the first release, whose metadata has no ids, may
// run or come back. franz-go ignores all such metadata once it has seen a topic's id. The Java
// producer forgets the id, and still sends Produce 13 to a broker that advertises it.
func (c *call) offersTopicIDs() bool { return c.FeatureLevel() >= feature.Level2 }

// advertisedVersion is the highest that clients are told to use.
func (c *call) advertisedVersion(a api) int16 {
	if first, found := firstVersionByID[a.key]; found && !c.offersTopicIDs() {
		return first - 1
	}
	return a.maxVersion
}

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
