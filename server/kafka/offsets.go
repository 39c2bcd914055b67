package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (c *call) listOffsets(request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		listed := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			found, err := c.listOffset(topic.Topic, p)
			result := kmsg.NewListOffsetsResponseTopicPartition()
			result.Partition, result.ErrorCode = p.Partition, c.code(forRead, err)
			// Where no record is so late, Kafka gives no offset.
			if err == nil && (p.Timestamp < 0 || found.TimeMillis >= 0) {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.TimeMillis, found.LeaderEpoch
			}
			listed.Partitions = append(listed.Partitions, result)
		}
		response.Topics = append(response.Topics, listed)
	}
	return response
}

func (c *call) listOffset(topic string, p kmsg.ListOffsetsRequestTopicPartition) (codec.FoundOffset, error) {
	if p.Timestamp < codec.TimeStart { // Later versions give these a meaning.
		return codec.FoundOffset{}, errcode.UnsupportedVersion
	}
	id, err := c.Broker.Resolve(topic, p.Partition)
	if err != nil {
		return codec.FoundOffset{}, err
	}
	found := c.Broker.ListOffset(codec.OffsetQuery{PartitionID: id, LeaderEpoch: p.CurrentLeaderEpoch, TimeMillis: p.Timestamp})
	return found, found.Err.Err()
}

func (c *call) epochEnd(request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		ends := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			ends.Partitions = append(ends.Partitions, c.partitionEpochEnd(topic.Topic, p))
		}
		response.Topics = append(response.Topics, ends)
	}
	return response
}

func (c *call) partitionEpochEnd(topic string, p kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	found, end := codec.NoEpoch, codec.NoOffset
	id, err := c.Broker.Resolve(topic, p.Partition)
	if err == nil {
		found, end, err = c.Broker.EpochEnd(id, p.CurrentLeaderEpoch, p.LeaderEpoch)
	}
	result := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
	result.Partition, result.ErrorCode = p.Partition, c.code(forRead, err)
	if err != nil || p.LeaderEpoch < 0 {
		return result
	}
	if found == codec.NoEpoch { // An epoch older than the log ends where the log begins.
		found = p.LeaderEpoch
	}
	result.LeaderEpoch, result.EndOffset = found, end
	return result
}

func (c *call) deleteRecords(request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range request.Topics {
		trimmed := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			start, err := c.trim(topic.Topic, p)
			trimmed.Partitions = append(trimmed.Partitions,
				kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: c.code(forProduce, err)})
		}
		response.Topics = append(response.Topics, trimmed)
	}
	return response
}

func (c *call) trim(topic string, p kmsg.DeleteRecordsRequestTopicPartition) (startOffset int64, err error) {
	id, err := c.Broker.Resolve(topic, p.Partition)
	if err != nil {
		return codec.NoOffset, err
	}
	reply, err := c.Broker.Trim(c.ctx, codec.TrimRequest{PartitionID: id, BeforeOffset: p.Offset})
	if err != nil {
		return codec.NoOffset, err
	}
	return reply.StartOffset, nil
}
