package kafka

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/session"
)

// fetchByIDVersion is the first that names topics by their ids.
const fetchByIDVersion = 13

// fetch sends the log as it is. Kafka's clients pass over markers and aborted batches by themselves.
func (c *call) fetch(request *kmsg.FetchRequest) {
	c.request.DropFrame()
	query := codec.FetchRequest{MaxWaitMillis: request.MaxWaitMillis, MinBytes: request.MinBytes, MaxBytes: request.MaxBytes, Rack: request.Rack}
	query.Raw, query.Uncommitted = true, request.IsolationLevel != readCommitted
	reply := fetchReply{call: c, request: request}
	if request.SessionEpoch != openingEpoch && request.SessionEpoch != sessionlessEpoch {
		reply.sessionID, reply.partitions, reply.err = c.fetchInSession(request, query)
		reply.send()
		return
	}
	c.fetchSessions.close(request.SessionID)
	if request.SessionEpoch == openingEpoch && c.CheckPartitionCount(countMentions(request)) == nil {
		reply.sessionID, reply.partitions = c.fetchOpeningSession(request, query)
	}
	if reply.sessionID == noSession {
		reply.partitions = c.fetchNamed(request, query)
	}
	reply.send()
}

func countMentions(request *kmsg.FetchRequest) (count int) {
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	return count
}

func refOf(topic string, id [16]byte, index int32) session.PartitionRef {
	return session.PartitionRef{TopicName: topic, PartitionID: codec.PartitionID{Topic: id, Index: index}}
}

// positionsOf yields the partitions that a request names.
func positionsOf(request *kmsg.FetchRequest) iter.Seq2[session.PartitionRef, session.Position] {
	return func(yield func(session.PartitionRef, session.Position) bool) {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				position := session.Position{LeaderEpoch: max(p.CurrentLeaderEpoch, codec.NoEpoch), Offset: p.FetchOffset, MaxBytes: p.PartitionMaxBytes}
				if !yield(refOf(topic.Topic, topic.TopicID, p.Partition), position) {
					return
				}
			}
		}
	}
}

// fetchNamed answers for each partition that the request names. If it names one twice, the last mention counts.
func (c *call) fetchNamed(request *kmsg.FetchRequest, query codec.FetchRequest) []session.News {
	expected := countMentions(request)
	err := c.CheckPartitionCount(expected)
	if err != nil {
		expected = 0 // No memory is set aside for a request past the limit.
	}
	results := make([]session.News, 0, expected)
	positions := make(map[session.PartitionRef]session.Position, expected)
	for ref, position := range positionsOf(request) {
		if positions[ref] = position; len(positions) > len(results) {
			results = append(results, session.News{Ref: ref})
		}
	}
	query.Partitions = make([]codec.FetchPartition, 0, len(results))
	// Those that the core is not asked for have their error from here on.
	for i := range results {
		var id codec.PartitionID
		if id, results[i].Err = c.ResolveRef(codec.OpRead, results[i].Ref); results[i].Err == nil {
			position := positions[results[i].Ref]
			query.Partitions = append(query.Partitions,
				codec.FetchPartition{Partition: id, LeaderEpoch: position.LeaderEpoch, Offset: position.Offset, MaxBytes: position.MaxBytes})
		}
	}
	if len(query.Partitions) == 0 || len(query.Partitions) < len(results) {
		query.MaxWaitMillis = 0
	}
	var fetched []codec.Fetched
	if err == nil {
		fetched, err = c.fetchBatches(query)
	}
	for i := range results {
		if err != nil {
			results[i].Err = err
		} else if results[i].Err == nil {
			results[i].Fetched, fetched = fetched[0], fetched[1:]
		}
	}
	return results
}
