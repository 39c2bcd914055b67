package kafka

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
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
	// partOverheadBytes stands for a batch's place in the request and in its partition's queues,
	// which is several times the size of a small batch.
	partOverheadBytes = 512
)

var (
	errOldProduce = errcode.Errorf(errcode.UnsupportedVersion, "Produce is served from version %d on", minProduceVersion)
	errNoTopicID  = errcode.Errorf(errcode.InvalidRequest, "a Produce request names a topic by an empty id; refresh the metadata")
	errNoBatches  = errcode.Errorf(errcode.InvalidRequest, "a Produce request names partitions but holds no batches for them")
)

// production is one Produce request, from its arrival to its last ack.
type production struct {
	session     *session.Session
	resumptions *resumptions
	request     *reactor.Request
	header      header
	acks        int16
	// refusal applies to all parts.
	refusal error
	// transactionalID must be there, and allowed. But it is a batch's producer id that leads to its transaction.
	transactionalID []byte
	topics          []producedTopic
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

	baseOffset, startOffset, appendMillis int64
	err                                   error
}

var productions = sync.Pool{New: func() any { return new(production) }}

// produce runs on the loop. A malformed request stores nothing.
func (h *handler) produce(r *reactor.Request, header header, in reader) {
	p := productions.Get().(*production)
	p.session, p.resumptions, p.request = h.session, &h.resumptions, r
	if err := p.parse(header, in); err != nil {
		drop(p.session, err)
		p.finish(err)
		r.Finish()
		return
	}
	r.Charge(int64(len(p.parts)) * partOverheadBytes)
	if len(p.transactionalID) > 0 {
		p.refusal = cmp.Or(p.session.AuthorizeClaim(p.transactionalID), checkTransactions(p.session))
	}
	p.refusal = cmp.Or(p.refusal, p.session.ChargeProduce(len(r.Frame.B), codec.Acks(p.acks)))
	p.pending.Store(int32(len(p.parts)) + 1)
	parts := p.parts
	p.session.GatherBatches()
	for _, topic := range p.topics {
		name := p.session.TopicName(topic.name)
		for i := range topic.parts {
			p.submit(refOf(name, topic.id, parts[i].id.Index), &parts[i])
		}
		parts = parts[topic.parts:]
	}
	p.session.VerifyBatches()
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
	} else {
		p.transactionalID = in.string()
	}
	p.acks = in.Int16()
	in.Int32() // The timeout. The broker's own bounds the wait.

	for range in.count() {
		var topic producedTopic
		if header.version >= produceByIDVersion {
			// Java sends no id while its metadata is from before feature level 2. It cannot
			// match a reply to that, but refreshes and retries if the connection closes.
			if copy(topic.id[:], in.Take(len(topic.id))); topic.id == noTopicID {
				return cmp.Or(in.err(), errNoTopicID)
			}
		} else {
			topic.name = in.string()
		}
		topic.parts = in.count()
		if len(p.parts)+topic.parts > maxParts {
			return cmp.Or(in.err(), errNoBatches)
		}
		if topic.parts > 0 { // Kafka's reply leaves the others out.
			p.topics = append(p.topics, topic)
		}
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
	id, err := p.session.ResolveRef(codec.OpWrite, ref)
	if errors.Is(err, errcode.InvalidTopic) { // Kafka only looks the name up.
		err = errcode.Errorf(errcode.UnknownTopic, "%s", errcode.AsError(err).Message)
	}
	part.id.Topic = id.Topic
	part.Detail(codec.NoOffset, replica.NoAppendTime)
	// This is Kafka's order. The acks are checked before they are narrowed to 8 bits.
	if err = cmp.Or(p.refusal, err, checkRecords(part.batch, p.header.version, p.transactionalID), codec.CheckAcks(p.acks)); err != nil {
		part.Acknowledge(codec.NoOffset, err)
		return
	}
	request := codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.Acks(p.acks), Batch: part.batch}
	request.Enlists = p.header.version >= enlistingProduceVersion
	request.OldestInFlight = p.resumptions.goesBack(id, part.batch)
	p.session.Produce(request, p.request.Frame, part)
}

// Acknowledge is called once for each part, from any goroutine.
func (part *producedPart) Acknowledge(baseOffset int64, err error) {
	if err == nil {
		part.production.resumptions.end(part.id, part.batch)
	} else {
		baseOffset, part.appendMillis = codec.NoOffset, replica.NoAppendTime
		if unknown, ok := errors.AsType[*errcode.ProducerError](err); ok && unknown.NeverStored {
			part.production.resumptions.begin(part.id, part.batch)
			err = errSendAgain
		}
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
	if err != nil && (errors.Is(err, errOldProduce) || errors.Is(err, errOldBatch)) {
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
