package client

import (
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
)

// attempt is a batch that is due. Only run touches a batch's bytes once it is,
// so compressing and checksumming need no lock.
type attempt struct {
	part  *producedPartition
	batch *batch
	round uint64
	to    leader
	conn  *conn
	// number, if not nil, is the identity that the batch has yet to be given.
	number *identity
}

// run owns every step of a batch after it is filled.
func (p *Producer) run() {
	defer close(p.stopped)
	defer p.client.directory.unwatch(p.topic, p.wake)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var due []attempt
	for p.ctx.Err() == nil {
		select {
		case <-p.wake:
		case <-timer.C:
		case <-p.ctx.Done():
		}
		var wait time.Duration
		if due, wait = p.plan(due[:0]); wait > 0 {
			timer.Reset(wait)
		}
		for i := range due {
			p.transmit(&due[i])
		}
		p.report()
		p.renewIDs()
	}

	p.mu.Lock()
	p.closed = true
	for _, part := range p.busy {
		if p.takeReplies(part, time.Now()); len(part.batches) > 0 {
			p.abort(part, p.whyClosed())
		}
	}
	p.mu.Unlock()
	p.report()
}

// whyClosed is the failure of the records that a closed producer still holds.
func (p *Producer) whyClosed() error {
	if p.outlet != nil && p.outlet.ctx.Err() != nil {
		return notCommitted(p.outlet.failure())
	}
	return ErrClosed
}

// plan takes in replies and metadata, and returns what to send and how soon to
// look again; 0 if there is no work.
func (p *Producer) plan(due []attempt) (_ []attempt, wait time.Duration) {
	view := p.client.directory.view(p.topic)
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.nowMillis = now.UnixMilli()
	if view.asked.Before(p.view.asked) {
		view = p.view
	}
	p.adopt(view)

	// The tick serves retries, timeouts and nowMillis.
	next := now.Add(minBackoff)
	inFlight := 0
	for _, part := range p.busy {
		part.ready = p.advance(part, view, now)
		inFlight += part.inFlight
	}
	for _, part := range p.busy {
		for part.ready && part.inFlight < min(len(part.batches), p.window(part, now)) {
			b := part.batches[part.inFlight]
			if leaves := b.opened.Add(p.config.Linger); b.freeBytes > 0 && p.changed == nil && leaves.After(now) {
				next = earliest(next, leaves)
				break
			}
			// Over many partitions, a window of small batches in each would fill the buffer.
			if b.freeBytes > 0 && part.inFlight > 0 && inFlight >= p.config.BatchesInFlight {
				break
			}
			due, inFlight = append(due, part.launch(b)), inFlight+1
		}
	}
	p.busy = slices.DeleteFunc(p.busy, func(part *producedPartition) bool {
		part.busy = len(part.batches) > 0
		return !part.busy
	})
	if len(p.busy) == 0 {
		return due, 0
	}
	return due, next.Sub(now)
}

// advance brings a partition up to date, and reports whether it may send.
func (p *Producer) advance(part *producedPartition, view *topicView, now time.Time) bool {
	if p.takeReplies(part, now); len(part.batches) == 0 {
		return false
	}
	if part.inFlight == 0 && part.cause == nil && p.config.Linger > 0 {
		part.since = now // Lingering is not a lack of progress.
	}
	p.client.throttles[laneProduce].excuse(&part.patience, now)
	if err := part.check(p.client.config.Timeout, now); err != nil {
		p.abort(part, err)
		return false
	}
	if now.Sub(part.since) > suspectAfter {
		p.client.directory.suspect()
	}
	return p.route(part, view, now) && !p.lacksID(part)
}

// launch puts the partition's next batch in flight.
func (part *producedPartition) launch(b *batch) attempt {
	a := attempt{part: part, batch: b, round: part.round, to: part.leader, conn: part.conn}
	if b.resent = b.numbered; !b.numbered {
		a.number, b.numbered = new(part.identity), true
		part.nextSequence = (part.nextSequence + int32(b.builder.Count())) & math.MaxInt32
	}
	if !b.sent {
		b.sent, b.firstEpoch = true, part.leader.epoch
	}
	if part.inFlight == 0 {
		part.probing = true
	}
	b.freeBytes = 0
	part.inFlight++
	return a
}

func (p *Producer) transmit(a *attempt) {
	b := a.batch
	if a.number != nil {
		p.number(b, *a.number)
	}
	head := codec.ProduceRequest{Partition: a.to.id, LeaderEpoch: a.to.epoch, Acks: p.acks}
	if p.config.LeaderEpoch != nil {
		head.LeaderEpoch = *p.config.LeaderEpoch
	} else if p.acks == codec.AcksNone {
		head.LeaderEpoch = codec.NoEpoch // A refusal would only lose the batch.
	}
	part, round := a.part, a.round
	done := func(reply *buffer.Buffer, err error) {
		baseOffset := codec.NoOffset
		if reply != nil {
			baseOffset, err = codec.ParseProduceReply(reply.B)
			reply.Release()
		}
		p.mu.Lock()
		if part.round == round {
			b.answered, b.baseOffset, b.err = true, baseOffset, err
		}
		p.mu.Unlock()
		signal(p.wake)
	}
	err := a.conn.send(request{
		kind: codec.TypeProduce, body: head.AppendHead(nil), payload: b.encoded, owner: b.owner,
		oneWay: p.acks == codec.AcksNone, done: done,
	})
	if err != nil {
		done(nil, err)
	}
}

// number encodes a batch under an identity.
func (p *Producer) number(b *batch, as identity) {
	if as.id == codec.NoProducer {
		as.epoch, as.nextSequence = -1, -1
	}
	if b.encoded == nil {
		if p.outlet != nil {
			b.builder.SetTransactional()
		}
		b.encoded = b.builder.Finish(p.compression, as.id, as.epoch, as.nextSequence)
		return
	}
	// An old connection may still be writing the bytes that were sent.
	fresh := buffer.Get(len(b.owner.B))
	b.encoded = fresh.B[:copy(fresh.B, b.encoded)]
	b.encoded.SetProducer(as.id, as.epoch, as.nextSequence)
	b.owner.Release()
	b.owner = fresh
}

// report runs the callbacks of finished batches, and then frees their memory.
func (p *Producer) report() {
	// Only run changes finished, so it can read it without the lock.
	if len(p.finished) == 0 {
		return
	}
	for _, b := range p.finished {
		b.report()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.finished {
		p.bufferedBytes -= cap(b.owner.B)
		b.recycle()
	}
	p.finished = p.finished[:0]
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// lacksID reports whether the partition has used up the epochs of its producer id.
func (p *Producer) lacksID(part *producedPartition) bool {
	return part.id == codec.NoProducer && p.acks != codec.AcksNone && p.outlet == nil
}

// renewIDs holds up all partitions, but only once in 32,767 failures of one.
func (p *Producer) renewIDs() {
	p.mu.Lock()
	index := slices.IndexFunc(p.busy, p.lacksID)
	if index < 0 {
		p.mu.Unlock()
		return
	}
	part := p.busy[index]
	p.mu.Unlock()

	id, err := p.client.newProducerID(p.ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		part.identity = identity{id: id}
	} else if p.ctx.Err() == nil {
		p.abort(part, err)
	}
	signal(p.wake)
}
