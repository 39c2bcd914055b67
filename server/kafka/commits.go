package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// The versions of OffsetCommit and OffsetFetch that bring member epochs, and topic ids in place of names.
const (
	offsetsWithEpochs = 9
	offsetsByTopicID  = 10
)

// offsetCommit reports errors by partition. The coordinator commits all or
// nothing, so the partitions at fault are left out first. Version 0 is a commit
// from outside the group, and the timestamp of version 1 yields to the broker's clock.
func (c *call) offsetCommit(request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := codec.CommitOffsetsRequest{
		GroupMember:  member(request.Group, request.MemberID, request.InstanceID, request.Generation),
		MemberEpochs: request.Version >= offsetsWithEpochs, RetentionMillis: request.RetentionTimeMillis,
	}
	denied := c.Authorize(codec.OpRead, session.Group(request.Group))
	response := kmsg.NewPtrOffsetCommitResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		name, topicErr := c.topicOfOffsets(request.Version, topic.Topic, topic.TopicID)
		for _, p := range topic.Partitions {
			offset := codec.GroupOffset{Topic: name, TopicID: topic.TopicID, Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: orEmpty(p.Metadata)}
			err := c.addOffset(&commit, offset, cmp.Or(denied, topicErr))
			results.Partitions = append(results.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(forCommit, err)})
		}
		response.Topics = append(response.Topics, results)
	}
	if len(commit.Offsets) == 0 {
		return response
	}
	_, err := c.CommitOffsets(commit)
	code := c.code(forCommit, err)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].ErrorCode = cmp.Or(topic.Partitions[i].ErrorCode, code)
		}
	}
	return response
}

// addOffset puts an offset in a commit, unless it or its topic is at fault.
func (c *call) addOffset(commit *codec.CommitOffsetsRequest, offset codec.GroupOffset, topicErr error) error {
	if topicErr != nil {
		return topicErr
	}
	if err := c.CheckOffset(offset); err != nil {
		return err
	}
	commit.Offsets = append(commit.Offsets, offset)
	return nil
}

// topicOfOffsets returns the name of a topic that a request gives by name or by id.
func (c *call) topicOfOffsets(version int16, name string, id [16]byte) (string, error) {
	if version < offsetsByTopicID {
		return name, nil
	}
	return c.TopicByID(id)
}

func (c *call) offsetDelete(request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := c.Authorize(codec.OpDelete, session.Group(request.Group)); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: c.code(forGroup, err)}
	}
	deletion := codec.DeleteOffsetsRequest{Group: request.Group, Partitions: map[string][]int32{}}
	response := kmsg.NewPtrOffsetDeleteResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			err := c.CheckOffset(codec.GroupOffset{Topic: topic.Topic, Partition: p.Partition})
			if err == nil {
				deletion.Partitions[topic.Topic] = append(deletion.Partitions[topic.Topic], p.Partition)
			}
			results.Partitions = append(results.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(forGroup, err)})
		}
		if len(results.Partitions) > 0 {
			response.Topics = append(response.Topics, results)
		}
	}
	reply, err := c.DeleteOffsets(deletion)
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: c.code(forGroup, err)}
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.ErrorCode == 0 && reply.Subscribed[topic.Topic] {
				p.ErrorCode = c.code(forGroup, errcode.GroupSubscribed)
			}
		}
	}
	return response
}
