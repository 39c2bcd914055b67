package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

// offsetCommit reports errors by partition. The coordinator commits all or
// nothing, so the partitions at fault are left out first.
func (c *call) offsetCommit(request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := codec.CommitOffsetsRequest{GroupMember: member(request.Group, request.MemberID, request.InstanceID, request.Generation)}
	response := kmsg.NewPtrOffsetCommitResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			offset := codec.GroupOffset{Topic: topic.Topic, Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: orEmpty(p.Metadata)}
			err := c.CheckOffset(offset)
			if err == nil {
				commit.Offsets = append(commit.Offsets, offset)
			}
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

func (c *call) offsetFetch(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	response := kmsg.NewPtrOffsetFetchResponse()
	if request.Version < 8 {
		response.Topics, response.ErrorCode = c.committed(request.Group, request.Topics)
	}
	// From version 8 on, the same shapes come once for each group, under other names.
	for _, asked := range distinct(request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		var wanted []kmsg.OffsetFetchRequestTopic
		if asked.Topics != nil {
			wanted = make([]kmsg.OffsetFetchRequestTopic, len(asked.Topics))
		}
		for i, topic := range asked.Topics {
			wanted[i] = kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions}
		}
		topics, code := c.committed(asked.Group, wanted)
		result := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: code}
		for _, topic := range topics {
			offsets := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
			for _, p := range topic.Partitions {
				offsets.Partitions = append(offsets.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
			}
			result.Topics = append(result.Topics, offsets)
		}
		response.Groups = append(response.Groups, result)
	}
	return response
}

// committed lists a group's offsets in the wanted partitions, or all for nil.
// An error is also put on each partition, where version 1 has it.
func (c *call) committed(name string, wanted []kmsg.OffsetFetchRequestTopic) (topics []kmsg.OffsetFetchResponseTopic, code int16) {
	query := codec.FetchOffsetsRequest{Group: name}
	for _, topic := range wanted {
		query.Topics = append(query.Topics, topic.Topic)
	}
	reply, err := c.FetchOffsets(query)
	code = c.code(forGroup, err)
	if wanted == nil {
		wanted = partitionsOf(reply.Offsets)
	}

	type partition struct {
		topic string
		index int32
	}
	commits := make(map[partition]*codec.GroupOffset, len(reply.Offsets))
	for i, offset := range reply.Offsets {
		commits[partition{offset.Topic, offset.Partition}] = &reply.Offsets[i]
	}
	answered := make(map[partition]bool)
	for _, topic := range wanted {
		offsets := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			key := partition{topic.Topic, index}
			if answered[key] {
				continue
			}
			answered[key] = true
			commit := cmp.Or(commits[key], &noCommit)
			offsets.Partitions = append(offsets.Partitions, kmsg.OffsetFetchResponseTopicPartition{
				Partition: index, Offset: commit.Offset, LeaderEpoch: commit.LeaderEpoch, Metadata: &commit.Metadata, ErrorCode: code,
			})
		}
		topics = append(topics, offsets)
	}
	return topics, code
}

var noCommit = codec.GroupOffset{Offset: codec.NoOffset, LeaderEpoch: codec.NoEpoch}

func partitionsOf(offsets []codec.GroupOffset) []kmsg.OffsetFetchRequestTopic {
	var topics []kmsg.OffsetFetchRequestTopic
	places := make(map[string]int)
	for _, offset := range offsets {
		place, known := places[offset.Topic]
		if !known {
			place, places[offset.Topic] = len(topics), len(topics)
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: offset.Topic})
		}
		topics[place].Partitions = append(topics[place].Partitions, offset.Partition)
	}
	return topics
}
