package kafka

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
)

func (p *production) appendReply(dst []byte) []byte {
	version, parts := p.header.version, p.parts
	out := beginReply(dst, p.header.correlationID, version >= flexibleProduceVersion)
	var leaders leaders
	out.length(len(p.topics))
	for _, topic := range p.topics {
		if version >= produceByIDVersion {
			out.topicID(topic.id)
		} else {
			out.string(topic.name)
		}
		out.length(topic.parts)
		for i := range topic.parts {
			parts[i].appendResult(&out, version, &leaders)
		}
		out.noTags()
		parts = parts[topic.parts:]
	}
	if version >= 1 {
		out.int32(int32(p.session.ProduceThrottle().Milliseconds()))
	}
	leaders.appendEndpoints(&out)
	return out.finish(0)
}

func (part *producedPart) appendResult(out *writer, version int16, leaders *leaders) {
	code := errcode.Of(part.err)
	if version >= produceByIDVersion {
		code = byTopicID(code)
	}
	code = forVerified(part.production.header, code)
	out.int32(part.id.Index)
	out.int16(int16(code))
	out.int64(part.baseOffset)
	if version >= 2 {
		out.int64(part.appendMillis)
	}
	if version >= 5 {
		out.int64(part.startOffsetWith(code))
	}
	if version >= 8 {
		appendRecordErrors(out, part.err)
		out.nullableString(message(part.err))
	}
	if version >= produceNamesLeaderVersion && !errors.Is(part.err, errSendAgain) {
		leaders.appendLeader(out, produceLeaderTag, part.production.session, part.id, code)
	} else {
		out.noTags()
	}
}

// Detail comes before Acknowledge, from a partition that this broker leads.
func (part *producedPart) Detail(startOffset, appendMillis int64) {
	part.startOffset, part.appendMillis = startOffset, appendMillis
}

var _ replica.DetailedAcknowledger = (*producedPart)(nil)

// startOffsetWith leaves the start offset out with the errors with which Kafka does.
func (part *producedPart) startOffsetWith(code errcode.Code) int64 {
	switch code {
	case errcode.UnknownTopic, errcode.NotLeader, errcode.TooLarge, errcode.CorruptBatch, errcode.StorageFailure:
		return codec.NoOffset
	default:
		return part.startOffset
	}
}

func appendRecordErrors(out *writer, err error) {
	refusal, ok := errors.AsType[*errcode.RecordsError](err)
	if !ok {
		out.length(0)
		return
	}
	out.length(len(refusal.Records))
	for i := range refusal.Records {
		out.int32(refusal.Records[i].Index)
		out.nullableString(&refusal.Records[i].Message)
		out.noTags()
	}
}
