package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

const (
	// fetchNamesLeaderVersion is the first whose errors name the leader.
	fetchNamesLeaderVersion = 16
	fetchLeaderTag          = 1
	readCommitted           = 1
)

// fetchReply encodes all but the batches, and sends those from where they lie,
// between the pieces of the encoding.
type fetchReply struct {
	*call

	request    *kmsg.FetchRequest
	err        error
	sessionID  int32
	partitions []session.News

	out     writer
	leaders leaders
}

func (f *fetchReply) send() {
	r := f.call.request
	f.out = beginReply(r.Reply, f.header.correlationID, f.request.IsFlexible())
	f.out.int32(int32(f.ConsumeThrottle().Milliseconds()))
	if f.request.Version >= 7 {
		f.out.int16(f.code(forRead, f.err))
		f.out.int32(f.sessionID)
	}
	topics := splitByTopic(f.partitions)
	cuts, batchBytes := make([]int, 0, len(f.partitions)), 0
	f.out.length(len(topics))
	for _, partitions := range topics {
		if ref := &partitions[0].Ref; f.request.Version >= fetchByIDVersion {
			f.out.topicID(ref.Topic)
		} else {
			f.out.string([]byte(ref.TopicName))
		}
		f.out.length(len(partitions))
		for i := range partitions {
			cuts, batchBytes = append(cuts, f.appendPartition(&partitions[i])), batchBytes+partitions[i].BatchBytes()
		}
		f.out.noTags()
	}
	f.leaders.appendEndpoints(&f.out)

	encoded, from := f.out.finish(batchBytes), 0
	for i, cut := range cuts {
		if batches := f.partitions[i].Batches; len(batches) > 0 {
			r.Payload, from = append(append(r.Payload, encoded[from:cut]), batches...), cut
		}
	}
	r.Payload = append(r.Payload, encoded[from:])
}

// splitByTopic returns the runs of partitions that share a topic.
func splitByTopic(partitions []session.News) (runs [][]session.News) {
	for from, until := 0, 1; from < len(partitions); until++ {
		if first := &partitions[from].Ref; until == len(partitions) ||
			partitions[until].Ref.TopicName != first.TopicName || partitions[until].Ref.Topic != first.Topic {
			runs, from = append(runs, partitions[from:until]), until
		}
	}
	return runs
}

// appendPartition returns the place at which the partition's batches belong.
func (f *fetchReply) appendPartition(result *session.News) (cut int) {
	out, version := &f.out, f.request.Version
	translate := forRead
	if version >= fetchByIDVersion {
		translate = forReadByID
	}
	code := errcode.Code(f.code(translate, result.Err))
	start, stable, watermark := result.StartOffset, result.StableOffset, result.HighWatermark
	if result.Err != nil && code != errcode.OffsetOutOfRange {
		start, stable, watermark = codec.NoOffset, codec.NoOffset, codec.NoOffset
	}
	out.int32(result.Ref.Index)
	out.int16(int16(code))
	out.int64(watermark)
	out.int64(stable)
	if version >= 5 {
		out.int64(start)
	}
	if f.request.IsolationLevel == readCommitted && result.Err == nil || code == errcode.UnknownTopic || code == errUnknownTopicID || code == errcode.TopicDenied {
		out.length(len(result.Aborted))
		for _, aborted := range result.Aborted {
			out.int64(aborted.ProducerID)
			out.int64(aborted.FirstOffset)
			out.noTags()
		}
	} else {
		out.length(-1)
	}
	if version >= 11 {
		out.int32(cmp.Or(result.ReadFrom, codec.NoBroker))
	}
	out.length(result.BatchBytes())
	cut = len(out.bytes)
	if version >= fetchNamesLeaderVersion {
		f.leaders.appendLeader(out, fetchLeaderTag, f.Session, result.Partition, code)
	} else {
		out.noTags()
	}
	return cut
}
