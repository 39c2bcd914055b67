package kafka

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
)

const (
	// Record batches began with version 3.
	minProduceVersion      = 3
	flexibleProduceVersion = 9
	// produceNamesLeaderVersion is the first whose errors name the leader.
	produceNamesLeaderVersion = 10
	produceByIDVersion        = 13
	maxProduceVersion         = 13
	produceLeaderTag          = 0

	// spareProduceParts may lack a batch, and still get an error each. More of
	// them would take far more memory than the request is charged for.
	spareProduceParts = 64
	maxPooledParts    = 1024
)

var (
	errTransactions = errcode.Errorf(errTransactionsDenied, "transactions are not supported; remove transactional.id")
	errOldProduce   = errcode.Errorf(errcode.UnsupportedVersion, "Produce is served from version %d on", minProduceVersion)
	errNoBatches    = errcode.Errorf(errcode.InvalidRequest, "a Produce request names partitions but holds no batches for them")
)

// production is one Produce request, from its arrival to its last ack.
type production struct {
	session *session.Session
	request *reactor.Request
	header  header
	acks    int16
	// refusal applies to all parts.
	refusal error
	topics  []producedTopic
	// parts holds the partitions of all topics, in the request's order.
	parts []producedPart
	// pending counts the missing acks, and one more until all parts are submitted.
	pending atomic.Int32
}

type producedTopic struct {
	// A topic has a name or an id, by the request's version.
	name  []byte
	id    codec.TopicID
	parts int
}

type producedPart struct {
	production *production
	id         codec.PartitionID
	batch      []byte
	baseOffset int64
	err        error
}

var productions = sync.Pool{New: func() any { return new(production) }}

// produce runs on the loop. A malformed request stores nothing.
func (h *handler) produce(r *reactor.Request, header header, in reader) {
	p := productions.Get().(*production)
	p.session, p.request = h.session, r
	if err := p.parse(header, in); err != nil {
		drop(p.session, err)
		p.finish(err)
		r.Finish()
		return
	}
	p.pending.Store(int32(len(p.parts)) + 1)
	parts := p.parts
	for _, topic := range p.topics {
		name := p.session.TopicName(topic.name)
		for i := range topic.parts {
			p.submit(refOf(name, topic.id, parts[i].id.Index), &parts[i])
		}
		parts = parts[topic.parts:]
	}
	p.countDown()
}

func (p *production) parse(header header, in reader) error {
	maxParts := spareProduceParts + in.Len()/codec.BatchHeaderBytes
	if findAPI(header) == nil {
		return unsupportedError(header)
	}
	p.header, in.flexible = header, header.version >= flexibleProduceVersion
	in.skipTags()
	if header.version < minProduceVersion {
		p.refusal = errOldProduce
	} else if transactionalID := in.string(); len(transactionalID) > 0 {
		p.refusal = errTransactions
	}
	p.acks = in.Int16()
	p.refusal = cmp.Or(codec.CheckAcks(p.acks), p.refusal) // Before it is narrowed to 8 bits.
	in.Int32()                                             // The timeout. The broker's own bounds the wait.

	for range in.count() {
		var topic producedTopic
		if header.version >= produceByIDVersion {
			copy(topic.id[:], in.Take(len(topic.id)))
		} else {
			topic.name = in.string()
		}
		topic.parts = in.count()
		if max(len(p.topics)+1, len(p.parts)+topic.parts) > maxParts {
			return cmp.Or(in.err(), errNoBatches)
		}
		p.topics = append(p.topics, topic)
		for range topic.parts {
			p.parts = append(p.parts, producedPart{production: p, id: codec.PartitionID{Index: in.Int32()}, batch: in.bytes()})
			in.skipTags()
		}
		in.skipTags()
	}
	in.skipTags()
	return in.err()
}

func (p *production) submit(ref session.PartitionRef, part *producedPart) {
	id, err := p.session.ResolveRef(ref)
	if errors.Is(err, errcode.InvalidTopic) { // Kafka only looks the name up.
		err = errcode.Errorf(errcode.UnknownTopic, "%s", errcode.AsError(err).Message)
	}
	part.id.Topic = id.Topic
	if err = cmp.Or(p.refusal, err); err != nil {
		part.Acknowledge(codec.NoOffset, err)
		return
	}
	request := codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.Acks(p.acks), Batch: part.batch}
	p.session.Produce(request, p.request.Frame, part)
}

// Acknowledge is called once for each part, from any goroutine.
func (part *producedPart) Acknowledge(baseOffset int64, err error) {
	if err != nil {
		baseOffset = codec.NoOffset
	}
	part.baseOffset, part.err = baseOffset, err
	part.production.countDown()
}

func (p *production) countDown() {
	if p.pending.Add(-1) > 0 {
		return
	}
	// Most often this is a partition's writer, which a panic must not reach.
	defer p.request.Finish()
	defer p.session.Survive()
	var err error
	for i := range p.parts {
		err = cmp.Or(err, p.parts[i].err)
	}
	switch {
	case err == nil:
	case errors.Is(err, errTransactions):
		p.session.Warn(noTransactions)
	case errors.Is(err, errOldProduce), errors.Is(err, errcode.UnsupportedFormat):
		p.session.Warn(noOldFormats)
	}
	if p.acks != int16(codec.AcksNone) {
		p.request.Reply = p.appendReply(p.request.Reply)
	} else if err != nil {
		// The only way to make such a producer look for the leader again.
		drop(p.session, err)
	}
	p.finish(err)
}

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
		out.int32(0) // Throttle time.
	}
	leaders.appendEndpoints(&out)
	return out.finish(0)
}

func (part *producedPart) appendResult(out *writer, version int16, leaders *leaders) {
	code := errcode.Of(part.err)
	if version >= produceByIDVersion {
		code = byTopicID(code)
	}
	code = forProduce(code)
	out.int32(part.id.Index)
	out.int16(int16(code))
	out.int64(part.baseOffset)
	if version >= 2 {
		out.int64(-1) // Append time: records keep their own.
	}
	if version >= 5 {
		out.int64(startOffsetIn(part.err))
	}
	if version >= 8 {
		out.length(0) // Errors by record.
		out.nullableString(message(part.err))
	}
	if version >= produceNamesLeaderVersion {
		leaders.appendLeader(out, produceLeaderTag, part.production.session, part.id, code)
	} else {
		out.noTags()
	}
}

// startOffsetIn gives the start offset with the one error at which clients look at it.
func startOffsetIn(err error) int64 {
	if unknown, ok := errors.AsType[*errcode.ProducerError](err); ok {
		return unknown.StartOffset
	}
	return codec.NoOffset
}

// finish observes the request, and gives p back to its pool.
func (p *production) finish(err error) {
	p.session.Observe(labels[kmsg.Produce], err, p.request.Received)
	if max(len(p.topics), len(p.parts)) <= maxPooledParts {
		clear(p.topics)
		clear(p.parts)
		*p = production{topics: p.topics[:0], parts: p.parts[:0]}
		productions.Put(p)
	}
}

// initProducer gives a new id also to a producer that has one, as Kafka does
// outside transactions.
func (c *call) initProducer(request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := kmsg.NewPtrInitProducerIDResponse()
	var reply codec.InitProducerReply
	err := errTransactions
	if request.TransactionalID == nil {
		reply, err = c.InitProducer(codec.Empty{})
	} else {
		c.Warn(noTransactions)
	}
	if response.ErrorCode = c.code(forInitProducer, err); err != nil {
		response.ProducerEpoch = -1
		return response
	}
	response.ProducerID = reply.ProducerID
	return response
}
