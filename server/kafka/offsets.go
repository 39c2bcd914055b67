package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// The times that ListOffsets takes beside real ones, codec.TimeEnd and codec.TimeStart.
// Each came with a version of its own. The last three are about tiered storage.
const (
	timeOfLatestRecord = -3
	timeOfLocalStart   = -4
	timeOfLastTiered   = -5
	timeOfFirstPending = -6
)

var versionOfTime = map[int64]int16{codec.TimeEnd: 0, codec.TimeStart: 0, timeOfLatestRecord: 7, timeOfLocalStart: 8, timeOfLastTiered: 9, timeOfFirstPending: 11}

func (c *call) listOffsets(request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	mentions, total := make(map[session.PartitionRef]int), 0
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			mentions[refOf(topic.Topic, noTopicID, p.Partition)]++
		}
		total += len(topic.Partitions)
	}
	tooMany := c.CheckPartitionCount(total)
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		listed := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			ref, result := refOf(topic.Topic, noTopicID, p.Partition), kmsg.NewListOffsetsResponseTopicPartition()
			var err error
			switch {
			case tooMany != nil:
				err = tooMany
			case mentions[ref] == 0:
				continue
			case mentions[ref] == 1:
				err = c.listOffset(topic.Topic, p, request.IsolationLevel != readCommitted, &result)
			default: // It is refused once.
				err, mentions[ref] = errcode.InvalidRequest, 0
			}
			result.Partition, result.ErrorCode = p.Partition, c.code(forRead, err)
			listed.Partitions = append(listed.Partitions, result)
		}
		if len(listed.Partitions) > 0 {
			response.Topics = append(response.Topics, listed)
		}
	}
	return response
}

// listOffset leaves the result without an offset where no record answers the question.
func (c *call) listOffset(topic string, p kmsg.ListOffsetsRequestTopicPartition, uncommitted bool, result *kmsg.ListOffsetsResponseTopicPartition) error {
	id, err := c.Resolve(topic, p.Partition)
	if since, known := versionOfTime[p.Timestamp]; p.Timestamp < 0 && (!known || c.header.version < since) && !errors.Is(err, errcode.TopicDenied) {
		return errcode.UnsupportedVersion
	}
	if err != nil {
		return err
	}
	query := codec.OffsetQuery{PartitionID: id, LeaderEpoch: p.CurrentLeaderEpoch, TimeMillis: p.Timestamp, Uncommitted: uncommitted}
	var found codec.FoundOffset
	var exists bool
	switch p.Timestamp {
	case codec.TimeEnd:
		found, exists = c.ListOffset(query), true
	case codec.TimeStart, timeOfLocalStart, timeOfLastTiered, timeOfFirstPending:
		query.TimeMillis = codec.TimeStart
		found, exists = c.ListOffset(query), p.Timestamp >= timeOfLocalStart // No record is tiered.
	case timeOfLatestRecord:
		found = c.latestRecord(query)
	default:
		found = c.ListOffset(query)
	}
	if found.Err == nil && (exists || found.TimeMillis >= 0) {
		result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.TimeMillis, found.LeaderEpoch
	}
	return found.Err.Err()
}

// latestRecord finds nothing for a committed reader while that record is past the stable offset, as on Kafka.
func (c *call) latestRecord(query codec.OffsetQuery) codec.FoundOffset {
	found := c.LatestRecord(query.PartitionID, query.LeaderEpoch)
	if found.Err != nil || query.Uncommitted {
		return found
	}
	query.TimeMillis = codec.TimeEnd
	if end := c.ListOffset(query); end.Err != nil || end.Offset <= found.Offset {
		return codec.FoundOffset{Err: end.Err, TimeMillis: -1}
	}
	return found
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
	// An epoch that has not begun, as one of an earlier topic of this name, has no end.
	if _, leaderEpoch, known := c.Leader(id); err != nil || p.LeaderEpoch < 0 || known && p.LeaderEpoch > leaderEpoch {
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
		slices.Reverse(topic.Partitions) // Of two mentions, the last counts.
		topic.Partitions = distinct(topic.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) int32 { return p.Partition })
		for _, p := range slices.Backward(topic.Partitions) {
			start, err := c.trim(topic.Topic, p)
			trimmed.Partitions = append(trimmed.Partitions,
				kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: c.code(forProduce, err)})
		}
		response.Topics = append(response.Topics, trimmed)
	}
	return response
}

func (c *call) trim(topic string, p kmsg.DeleteRecordsRequestTopicPartition) (startOffset int64, err error) {
	id, err := c.ResolveFor(codec.OpDelete, topic, p.Partition)
	if err != nil {
		return codec.NoOffset, err
	}
	reply, err := c.Trim(codec.TrimRequest{PartitionID: id, BeforeOffset: p.Offset})
	if err != nil {
		return codec.NoOffset, err
	}
	return reply.StartOffset, nil
}
