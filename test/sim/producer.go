package sim

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/check"
)

type acknowledger func(baseOffset int64, err error)

func (a acknowledger) Acknowledge(baseOffset int64, err error) { a(baseOffset, err) }

// produce calls acknowledged on the client, if the broker says that the batch is stored.
func (c *client) produce(batch []byte, leaderEpoch int32, acks codec.Acks, acknowledged func(baseOffset int64)) {
	c.produceOrHear(batch, leaderEpoch, acks, acknowledged, func() {})
}

// produceOrHear also calls forgotten, if the broker does not know the producer and may have forgotten it.
func (c *client) produceOrHear(batch []byte, leaderEpoch int32, acks codec.Acks, acknowledged func(baseOffset int64), forgotten func()) {
	leader := c.leader
	c.request(func(at *instance) {
		owner := buffer.Get(len(batch)) // A copy, since the broker stamps what it is given.
		defer owner.Release()
		copy(owner.B, batch)
		request := codec.ProduceRequest{Partition: c.id, LeaderEpoch: leaderEpoch, Acks: acks, Batch: owner.B}
		at.broker.Produce(request, owner, acknowledger(func(baseOffset int64, err error) {
			switch {
			case at.killed:
			case c.mayForgetProducers && (errors.Is(err, errcode.ForgottenProducer) || errors.Is(err, errcode.UnknownProducer)):
				c.send(at.process, c.process, forgotten)
			case err == nil:
				c.require(c.checkAck(leader, batch, acks))
				c.send(at.process, c.process, func() { acknowledged(baseOffset) })
			}
		}))
	})
}

// checkAck looks behind an ack as it is given. A loss that follows from a false
// one needs further faults, and so would show in few runs.
func (c *client) checkAck(leader *machine, batch codec.Batch, acks codec.Acks) error {
	if c.topic != plainTopic {
		return nil // The others may have removed the batch already.
	}
	// From its CRC on, a batch is stored as it was sent.
	dir, stored := c.dir(), batch[len(batch.Envelope())-crc32.Size:]
	holds := func(m *machine) bool { return slices.Contains(c.harmed, m) || m.disk.holdsDurably(dir, stored) }
	if !holds(leader) {
		return fmt.Errorf("broker %d acknowledged a batch of %s that it has not synced", leader.id, c.stream)
	}
	if acks == codec.AcksLeader {
		if leader.running.store.latest.timedOut {
			return fmt.Errorf("broker %d acknowledged a batch of %s after its session had timed out", leader.id, c.stream)
		}
		return nil
	}
	for _, member := range c.stateOf(c.stream).ISR {
		if m := c.machines[member.ID-1]; !holds(m) {
			return fmt.Errorf("a batch of %s was acknowledged that broker %d of its ISR has not synced", c.stream, m.id)
		}
	}
	return nil
}

// producer is idempotent, keeps several batches in flight with acks=all, and
// sends each again until it is acknowledged.
type producer struct {
	*client
	name       string
	producerID int64
	epoch      int16
	sequence   int32
	window     []*sentBatch
	batches    []*sentBatch
	// acknowledged counts batches.
	acknowledged int
}

type sentBatch struct {
	entries      []check.Entry
	bytes        []byte
	sentAt       time.Time
	acknowledged bool
	baseOffset   int64
}

const (
	producerWindow = 5
	retryAfter     = 200 * time.Millisecond
)

func (c *cluster) startProducer(s *stream) {
	p := &producer{client: c.newClient(s), name: fmt.Sprint("producer-", len(c.producers))}
	var err error
	p.producerID, err = p.leader.running.broker.InitProducer(p.life)
	c.require(err)
	c.producers = append(c.producers, p)
	c.every(p.process, 20*time.Millisecond+c.upTo(60*time.Millisecond), p.step)
}

func (p *producer) step() {
	for len(p.window) > 0 && p.window[0].acknowledged {
		p.window = p.window[1:]
	}
	if len(p.window) > 0 && time.Since(p.window[0].sentAt) > retryAfter {
		p.refresh()
		for _, batch := range p.window {
			p.transmit(batch)
		}
	}
	if p.producing && !p.quiet() && len(p.window) < producerWindow {
		batch := p.nextBatch()
		p.window, p.batches = append(p.window, batch), append(p.batches, batch)
		p.transmit(batch)
	}
}

func (p *producer) nextBatch() *sentBatch {
	name, batch := fmt.Sprint(p.name, ".", p.epoch), new(sentBatch)
	for i := range 1 + p.random.Int32N(3) {
		// Most keys are rare, so that a tombstone often has the last word.
		entry := check.Entry{Key: fmt.Sprint("key-", p.random.IntN(pick(p.world, 5, 500))), Value: fmt.Sprint(name, "/", p.sequence+i)}
		if p.topic == compactedTopic && p.chance(0.4) {
			entry.Value = ""
		}
		p.sent(name, entry)
		batch.entries = append(batch.entries, entry)
	}
	batch.bytes = buildBatch(batch.entries, p.producerID, p.sequence)
	codec.Batch(batch.bytes).SetProducer(p.producerID, p.epoch, p.sequence)
	p.sequence += int32(len(batch.entries))
	return batch
}

func (p *producer) transmit(batch *sentBatch) {
	batch.sentAt = time.Now()
	p.produceOrHear(batch.bytes, pick(p.world, p.leaderEpoch, codec.NoEpoch), codec.AcksAll, func(baseOffset int64) {
		if batch.acknowledged {
			return
		}
		batch.acknowledged, batch.baseOffset = true, baseOffset
		p.acknowledged++
		p.count("batches acknowledged")
		for i, entry := range batch.entries {
			entry.Offset = baseOffset + int64(i)
			p.stream.acknowledged(entry)
		}
	}, func() {
		// As the Go client does: what is in flight may or may not be stored, and is not sent again.
		if len(p.window) > 0 && p.window[0] == batch && !batch.acknowledged {
			p.count("producers that started again")
			p.epoch, p.sequence, p.window = p.epoch+1, 0, nil
		}
	})
}

// placeAbandoned is for a partition's only producer, whose checker needs the whole history. Of the
// batches that it gave up when it was forgotten, the first were stored if the next ack leaves room for them.
func (p *producer) placeAbandoned() {
	nextOffset := int64(0)
	for i, batch := range p.batches {
		later := slices.IndexFunc(p.batches[i:], func(b *sentBatch) bool { return b.acknowledged })
		switch {
		case batch.acknowledged:
			nextOffset = batch.baseOffset + int64(len(batch.entries))
		case later > 0 && nextOffset < p.batches[i+later].baseOffset:
			p.count("abandoned batches that were stored")
			for _, entry := range batch.entries {
				entry.Offset, nextOffset = nextOffset, nextOffset+1
				p.cleaned.Acknowledged(entry)
			}
		}
	}
}

// startCarelessProducer writes with acks=1 and never retries, which leaves tails
// that may or may not commit; across a handover they must. After each ack it tries
// the epoch before, whose record the checker is not told of, and so must never find.
func (c *cluster) startCarelessProducer(s *stream) {
	p, count := c.newClient(s), 0
	c.every(p.process, 150*time.Millisecond, func() {
		if !c.producing || s.quiet() {
			return
		}
		p.refresh()
		count++
		name, leader, epoch, promised := fmt.Sprint("careless-", count), p.leader, p.leaderEpoch, c.onlyHandovers
		s.sent(name, check.Entry{Value: name})
		p.produce(looseBatch(name), epoch, codec.AcksLeader, func(offset int64) {
			if promised {
				s.acknowledged(check.Entry{Offset: offset, Value: name})
			}
			if epoch > 0 && p.leader == leader {
				p.produce(looseBatch("stale-"+name), epoch-1, codec.AcksLeader, func(int64) {})
			}
		})
	})
}

// startLooseProducer writes with acks=all and no sequence numbers, which a loss of records would break.
func (c *cluster) startLooseProducer(s *stream) {
	p, count := c.newClient(s), 0
	c.every(p.process, 100*time.Millisecond, func() {
		if !c.producing || s.quiet() {
			return
		}
		p.refresh()
		count++
		name := fmt.Sprint("loose-", count)
		s.sent(name, check.Entry{Value: name})
		p.produce(looseBatch(name), codec.NoEpoch, codec.AcksAll, func(offset int64) {
			s.acknowledged(check.Entry{Offset: offset, Value: name})
		})
	})
}
