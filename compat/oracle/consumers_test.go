package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Member epochs with a meaning.
const (
	leaving       = -1
	leavingStatic = -2
)

type beat = kmsg.ConsumerGroupHeartbeatRequest

// consumer is a member of a group of the `consumer` protocol.
type consumer struct {
	scene     *scene
	group, id string
	epoch     int32
	// assigned is what the coordinator last sent.
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (s *scene) consumer(group, name string) *consumer {
	return &consumer{scene: s, group: group, id: chosenID + name, assigned: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
}

// first asks for the range assignor, whose result follows from the members' ids.
func (c *consumer) first(topics ...string) *beat {
	return &beat{
		Group: c.group, MemberID: c.id, RebalanceTimeoutMillis: longMillis, ServerAssignor: new("range"),
		SubscribedTopicNames: append([]string{}, topics...), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

// at says nothing but the epoch.
func (c *consumer) at(epoch int32) *beat {
	return &beat{Group: c.group, MemberID: c.id, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

func (c *consumer) plain() *beat { return c.at(c.epoch) }

// owning reports that the member has just what it was assigned.
func (c *consumer) owning() *beat { return edited(c.plain(), func(r *beat) { r.Topics = c.assigned }) }

func (c *consumer) send(step string, request *beat) {
	c.take(c.scene.ask(step, request).(*kmsg.ConsumerGroupHeartbeatResponse))
}

func (c *consumer) take(response *kmsg.ConsumerGroupHeartbeatResponse) {
	if response.ErrorCode != 0 {
		return
	}
	if c.epoch = response.MemberEpoch; response.MemberID != nil {
		c.id = *response.MemberID
	}
	if response.Assignment != nil {
		c.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, topic := range response.Assignment.Topics {
			c.assigned = append(c.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
		}
	}
}

func (c *consumer) count() (partitions int) {
	for _, topic := range c.assigned {
		partitions += len(topic.Partitions)
	}
	return partitions
}

// await beats until the member has so many partitions, for a change that a coordinator notices in its own time.
func (c *consumer) await(partitions int) {
	c.scene.until(fmt.Sprint("a member has ", partitions, " partitions"), func() bool {
		c.take(c.scene.do(c.owning()).(*kmsg.ConsumerGroupHeartbeatResponse))
		return c.count() == partitions
	})
	c.take(c.scene.do(c.owning()).(*kmsg.ConsumerGroupHeartbeatResponse))
}

func (c *consumer) commitAt(epoch int32, p place) *kmsg.OffsetCommitRequest {
	return edited(c.scene.commit(c.group, p), func(r *kmsg.OffsetCommitRequest) { r.MemberID, r.Generation = c.id, epoch })
}

func describeConsumers(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups}
}
