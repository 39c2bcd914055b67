package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (c *call) listOffsets(request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	var query codec.ListOffsetsRequest
	// refusals has a place for each partition. The core is asked for those with none.
	var refusals []error
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			id, err := c.Resolve(topic.Topic, p.Partition)
			if p.Timestamp < codec.TimeStart { // Later versions give these a meaning.
				err = errcode.UnsupportedVersion
			}
			if refusals = append(refusals, err); err == nil {
				query.Partitions = append(query.Partitions, codec.OffsetQuery{PartitionID: id, LeaderEpoch: p.CurrentLeaderEpoch, TimeMillis: p.Timestamp})
			}
		}
	}
	reply, refusedWhole := c.ListOffsets(query)

	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		listed := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for i, p := range topic.Partitions {
			found := codec.FoundOffset{Err: errcode.AsError(cmp.Or(refusedWhole, refusals[i]))}
			if found.Err == nil {
				found, reply.Partitions = reply.Partitions[0], reply.Partitions[1:]
			}
			listed.Partitions = append(listed.Partitions, c.listedOffset(p, found))
		}
		refusals = refusals[len(topic.Partitions):]
		response.Topics = append(response.Topics, listed)
	}
	return response
}

func (c *call) listedOffset(p kmsg.ListOffsetsRequestTopicPartition, found codec.FoundOffset) kmsg.ListOffsetsResponseTopicPartition {
	result := kmsg.NewListOffsetsResponseTopicPartition()
	result.Partition, result.ErrorCode = p.Partition, c.code(forRead, found.Err.Err())
	// Where no record is so late, Kafka gives no offset.
	if found.Err == nil && (p.Timestamp < 0 || found.TimeMillis >= 0) {
		result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.TimeMillis, found.LeaderEpoch
	}
	return result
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
	id, err := c.Resolve(topic, p.Partition)
	if err == nil {
		found, end, err = c.EpochEnd(id, p.CurrentLeaderEpoch, p.LeaderEpoch)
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
	id, err := c.Resolve(topic, p.Partition)
	if err != nil {
		return codec.NoOffset, err
	}
	reply, err := c.Trim(codec.TrimRequest{PartitionID: id, BeforeOffset: p.Offset})
	if err != nil {
		return codec.NoOffset, err
	}
	return reply.StartOffset, nil
}
