package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

func (c *call) offsetFetch(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	response := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range distinct(request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		response.Groups = append(response.Groups, c.committed(request, asked))
	}
	if request.Version >= 8 {
		return response
	}
	// Before version 8 there is one group, and the same shapes have other names.
	asked := kmsg.NewOffsetFetchRequestGroup()
	if asked.Group = request.Group; request.Topics != nil || request.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, topic := range request.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	result := c.committed(request, asked)
	response.ErrorCode = result.ErrorCode
	for _, topic := range result.Topics {
		offsets := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			offsets.Partitions = append(offsets.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, offsets)
	}
	return response
}

// committed lists a group's offsets in the partitions that were asked for, or all for nil.
func (c *call) committed(request *kmsg.OffsetFetchRequest, asked kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	version, query := request.Version, codec.FetchOffsetsRequest{Group: asked.Group, Stable: request.RequireStable}
	if version >= offsetsWithEpochs && (asked.MemberID != nil || asked.MemberEpoch >= 0) {
		query.Member = new(member(asked.Group, orEmpty(asked.MemberID), nil, asked.MemberEpoch))
	}
	denied := c.Authorize(codec.OpDescribe, session.Group(asked.Group))
	topicCodes := make([]int16, len(asked.Topics))
	for i, topic := range asked.Topics {
		name, err := c.topicOfOffsets(version, topic.Topic, topic.TopicID)
		if err == nil && denied == nil {
			if err = c.Authorize(codec.OpDescribe, session.Topic(name)); err == nil {
				query.Topics = append(query.Topics, name)
			}
		}
		asked.Topics[i].Topic, topicCodes[i] = name, c.code(forOffsetFetch, err)
	}
	var reply codec.FetchOffsetsReply
	err := denied
	if err == nil {
		reply, err = c.FetchOffsets(query)
	}
	result := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: c.code(forOffsetFetch, err)}
	if err != nil && version >= 2 { // Older versions have room for an error only on each partition.
		return result
	}
	if asked.Topics == nil {
		asked.Topics = partitionsOf(reply.Offsets)
		topicCodes = make([]int16, len(asked.Topics))
	}

	type partition struct {
		topic   string
		topicID [16]byte
		index   int32
	}
	keyOf := func(topic string, topicID [16]byte, index int32) partition {
		if version < offsetsByTopicID {
			return partition{topic: topic, index: index}
		}
		return partition{topicID: topicID, index: index}
	}
	commits := make(map[partition]*codec.GroupOffset, len(reply.Offsets))
	for i, offset := range reply.Offsets {
		commits[keyOf(offset.Topic, topicUUID(offset.TopicID), offset.Partition)] = &reply.Offsets[i]
	}
	unstable := make(map[partition]int16, len(reply.Unstable))
	for _, p := range reply.Unstable {
		key := keyOf(p.Topic, topicUUID(p.TopicID), p.Partition)
		commits[key], unstable[key] = nil, int16(errcode.UnstableOffsets)
	}
	answered := make(map[partition]bool)
	for i, topic := range asked.Topics {
		offsets := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, index := range topic.Partitions {
			key := keyOf(topic.Topic, topic.TopicID, index)
			if answered[key] {
				continue
			}
			answered[key] = true
			commit := cmp.Or(commits[key], &noCommit)
			offsets.Partitions = append(offsets.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: index, Offset: commit.Offset, LeaderEpoch: commit.LeaderEpoch, Metadata: &commit.Metadata, ErrorCode: cmp.Or(result.ErrorCode, topicCodes[i], unstable[key]),
			})
		}
		result.Topics = append(result.Topics, offsets)
	}
	return result
}

var noCommit = codec.GroupOffset{Offset: codec.NoOffset, LeaderEpoch: codec.NoEpoch}

// partitionsOf takes offsets that are sorted by topic.
func partitionsOf(offsets []codec.GroupOffset) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	for i, offset := range offsets {
		if i == 0 || offset.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: offset.Topic, TopicID: topicUUID(offset.TopicID)})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, offset.Partition)
	}
	return topics
}
