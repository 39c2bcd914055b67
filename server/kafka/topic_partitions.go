package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// maxPagePartitions bounds one reply of DescribeTopicPartitions, as on Kafka.
const maxPagePartitions = 2000

// describeTopicPartitions is Metadata in pages, in the order of the topics' names.
func (c *call) describeTopicPartitions(request *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	var from kmsg.DescribeTopicPartitionsRequestCursor
	if request.Cursor != nil {
		from = *request.Cursor
	}
	response := kmsg.NewPtrDescribeTopicPartitionsResponse()
	reply, err := c.topicsFrom(request, from)
	if err != nil {
		for _, topic := range request.Topics {
			refused := kmsg.NewDescribeTopicPartitionsResponseTopic()
			refused.Topic, refused.ErrorCode = &topic.Topic, c.code(forAdmin, err)
			response.Topics = append(response.Topics, refused)
		}
		return response
	}
	room := int(min(max(request.ResponsePartitionLimit, 1), maxPagePartitions))
	for _, topic := range reply.Topics {
		first := 0
		switch {
		case topic.Name < from.Topic:
			continue
		case room == 0:
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: topic.Name}
			return response
		case topic.Name == from.Topic:
			first = min(int(from.Partition), len(topic.Partitions))
		}
		until := min(first+room, len(topic.Partitions))
		room -= until - first
		response.Topics = append(response.Topics, c.topicPage(&topic, first, until, reply.Brokers))
		if until < len(topic.Partitions) {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: topic.Name, Partition: int32(until)}
			break
		}
	}
	return response
}

func (c *call) topicsFrom(request *kmsg.DescribeTopicPartitionsRequest, from kmsg.DescribeTopicPartitionsRequestCursor) (codec.MetadataReply, error) {
	query := codec.MetadataRequest{AllTopics: len(request.Topics) == 0}
	for _, topic := range request.Topics {
		query.Topics = append(query.Topics, topic.Topic)
	}
	if from.Partition < 0 || request.Cursor != nil && !query.AllTopics && !slices.Contains(query.Topics, from.Topic) {
		return codec.MetadataReply{}, errcode.Errorf(errcode.InvalidRequest, "the cursor is outside the topics asked for")
	}
	slices.Sort(query.Topics)
	return c.Metadata(query)
}

func (c *call) topicPage(topic *codec.TopicMetadata, first, until int, live []codec.BrokerAddress) kmsg.DescribeTopicPartitionsResponseTopic {
	page := kmsg.DescribeTopicPartitionsResponseTopic{
		ErrorCode: c.code(forMetadata, topic.Err.Err()), Topic: new(topic.Name), TopicID: topicUUID(topic.ID),
		IsInternal: topic.Internal, AuthorizedOperations: c.operations(!errors.Is(topic.Err.Err(), errcode.TopicDenied), session.Topic(topic.Name)),
	}
	for index := first; index < until; index++ {
		p := partitionMetadata(topic, index, live)
		page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: p.OfflineReplicas, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return page
}
