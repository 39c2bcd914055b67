package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// fetch serves both isolation levels alike: there are no transactions, and only
// committed records can be read. It declines fetch sessions.
func (c *call) fetch(request *kmsg.FetchRequest) {
	if request.SessionEpoch > 0 {
		response := kmsg.NewPtrFetchResponse()
		response.ErrorCode = c.code(forRead, errFetchSessionNotFound)
		c.reply(response)
		return
	}
	query := codec.FetchRequest{MaxWaitMillis: request.MaxWaitMillis, MinBytes: request.MinBytes, MaxBytes: request.MaxBytes}
	// results has a place for each partition of the request. Those that the
	// core is not asked for already have their error.
	var results []codec.Fetched
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			id, err := c.Resolve(topic.Topic, p.Partition)
			results = append(results, codec.Fetched{Err: err})
			if err != nil {
				query.MaxWaitMillis = 0
				continue
			}
			query.Partitions = append(query.Partitions,
				codec.FetchPartition{Partition: id, LeaderEpoch: p.CurrentLeaderEpoch, Offset: p.FetchOffset, MaxBytes: p.PartitionMaxBytes})
		}
	}
	c.request.DropFrame()
	fetched, err := c.fetchBatches(query)
	for i := range results {
		if err != nil {
			results[i].Err = err
		} else if results[i].Err == nil {
			results[i], fetched = fetched[0], fetched[1:]
		}
	}
	c.replyFetched(request, results)
}

// replyFetched encodes all but the batches, and sends those from where they lie,
// between the pieces of the encoding.
func (c *call) replyFetched(request *kmsg.FetchRequest, results []codec.Fetched) {
	r := c.request
	out := beginReply(r.Reply, c.header.correlationID, request.IsFlexible())
	out.int32(0) // Throttle time.
	if request.Version >= 7 {
		out.int16(int16(errcode.OK))
		out.int32(0) // No session.
	}
	cuts := make([]int, 0, len(results))
	out.length(len(request.Topics))
	batchBytes := 0
	for _, topic := range request.Topics {
		out.string([]byte(topic.Topic))
		out.length(len(topic.Partitions))
		for i := range topic.Partitions {
			result := &results[len(cuts)]
			c.appendFetchedHead(&out, topic.Partitions[i].Partition, result)
			cuts, batchBytes = append(cuts, len(out.bytes)), batchBytes+result.BatchBytes()
			out.noTags()
		}
		out.noTags()
	}
	out.noTags()

	encoded, from := out.finish(batchBytes), 0
	for i, cut := range cuts {
		if batches := results[i].Batches; len(batches) > 0 {
			r.Payload, from = append(append(r.Payload, encoded[from:cut]), batches...), cut
		}
	}
	r.Payload = append(r.Payload, encoded[from:])
}

func (c *call) appendFetchedHead(out *writer, index int32, result *codec.Fetched) {
	code := c.code(forRead, result.Err)
	start, watermark := result.StartOffset, result.HighWatermark
	if result.Err != nil && code != int16(errcode.OffsetOutOfRange) {
		start, watermark = codec.NoOffset, codec.NoOffset
	}
	out.int32(index)
	out.int16(code)
	out.int64(watermark)
	out.int64(watermark) // Last stable offset.
	if c.header.version >= 5 {
		out.int64(start)
	}
	out.length(0) // Aborted transactions.
	if c.header.version >= 11 {
		out.int32(codec.NoBroker) // Preferred replica.
	}
	out.length(result.BatchBytes())
}
