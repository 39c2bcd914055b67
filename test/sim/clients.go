package sim

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/test/check"
)

// client is a process that knows one partition's leader only as some broker last told it.
type client struct {
	process
	*cluster
	*stream
	leader      *broker
	leaderEpoch int32
}

func (c *cluster) newClient(s *stream) *client {
	return &client{cluster: c, stream: s, leader: pick(&c.world, c.brokers...)}
}

func (c *client) refresh() {
	view := pick(&c.world, c.brokers...).view
	if view == nil {
		return
	}
	if state := view.stateOf(c.stream); state.Leader.ID != codec.NoBroker {
		c.leader, c.leaderEpoch = c.brokers[state.Leader.ID-1], state.LeaderEpoch
	}
}

// request runs work on the leader's replica.
func (c *client) request(work func(at *broker, p *replica.Partition)) {
	at := c.leader
	c.sendOnce(&c.process, &at.process, func() { at.withPartition(c.id, func(p *replica.Partition) { work(at, p) }) })
}

type acknowledger func(baseOffset int64, err error)

func (a acknowledger) Acknowledge(baseOffset int64, err error) { a(baseOffset, err) }

func (c *client) produce(batch []byte, leaderEpoch int32, acks codec.Acks, done acknowledger) {
	c.request(func(at *broker, p *replica.Partition) {
		appendTo(p, batch, leaderEpoch, acks, func(baseOffset int64, err error) {
			// A broker whose disk has lost power is dead, though its step runs to the end.
			if !at.powerLost() {
				c.sendOnce(&at.process, &c.process, func() { done(baseOffset, err) })
			}
		})
	})
}

// appendTo gives p a copy of batch, since it stamps what it is given.
func appendTo(p *replica.Partition, batch []byte, leaderEpoch int32, acks codec.Acks, done acknowledger) {
	owner := buffer.Get(len(batch))
	defer owner.Release()
	copy(owner.B, batch)
	p.Produce(codec.ProduceRequest{Partition: p.ID(), LeaderEpoch: leaderEpoch, Acks: acks, Batch: owner.B}, owner, done)
}

func (c *client) build(entries []check.Entry, producerID int64, sequence int32) []byte {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, entry := range entries {
		var value []byte
		if entry.Value != "" {
			value = []byte(entry.Value)
		}
		builder.Add(c.now.UnixMilli(), []byte(entry.Key), value, nil)
	}
	return builder.Finish(codec.CompressionNone, producerID, 0, sequence)
}

// buildLoose returns a batch of one record from no producer, which is never sent again.
func (c *client) buildLoose(value string) []byte {
	return c.build([]check.Entry{{Value: value}}, codec.NoProducer, -1)
}

// producer is idempotent, keeps several batches in flight with acks=all, and
// sends each again until it is acknowledged.
type producer struct {
	*client
	producerID int64
	sequence   int32
	window     []*sentBatch
	// acknowledged counts batches.
	acknowledged int
}

type sentBatch struct {
	entries      []check.Entry
	bytes        []byte
	sentAt       time.Time
	acknowledged bool
}

const (
	producerWindow = 5
	retryAfter     = 200 * time.Millisecond
)

func (c *cluster) startProducer(s *stream) {
	p := &producer{client: c.newClient(s), producerID: int64(len(c.producers) + 1)}
	c.producers = append(c.producers, p)
	c.every(&p.process, 20*time.Millisecond+c.upTo(60*time.Millisecond), p.step)
}

func (p *producer) step() {
	for len(p.window) > 0 && p.window[0].acknowledged {
		p.window = p.window[1:]
	}
	if len(p.window) > 0 && p.now.Sub(p.window[0].sentAt) > retryAfter {
		p.refresh()
		for _, batch := range p.window {
			p.transmit(batch)
		}
	}
	if p.producing && len(p.window) < producerWindow {
		batch := p.nextBatch()
		p.window = append(p.window, batch)
		p.transmit(batch)
	}
}

func (p *producer) nextBatch() *sentBatch {
	name, batch := fmt.Sprint("producer-", p.producerID), new(sentBatch)
	for i := range 1 + p.random.Int32N(3) {
		// Most keys are rare, so that a tombstone often has the last word.
		entry := check.Entry{Key: fmt.Sprint("key-", p.random.IntN(pick(&p.world, 5, 500))), Value: fmt.Sprint(name, "/", p.sequence+i)}
		if p.topic == compactedTopic && p.chance(0.4) {
			entry.Value = ""
		}
		p.sent(name, entry)
		batch.entries = append(batch.entries, entry)
	}
	batch.bytes = p.build(batch.entries, p.producerID, p.sequence)
	p.sequence += int32(len(batch.entries))
	return batch
}

func (p *producer) transmit(batch *sentBatch) {
	batch.sentAt = p.now
	p.produce(batch.bytes, pick(&p.world, p.leaderEpoch, codec.NoEpoch), codec.AcksAll, func(baseOffset int64, err error) {
		if err != nil || batch.acknowledged {
			return
		}
		batch.acknowledged = true
		p.acknowledged++
		for i, entry := range batch.entries {
			entry.Offset = baseOffset + int64(i)
			p.stream.acknowledged(entry)
		}
	})
}

// startCarelessProducer writes with acks=1 and never retries, which leaves tails
// that may or may not commit. After each ack it tries the epoch before, whose
// record the checker is not told of, and so must never find.
func (c *cluster) startCarelessProducer(s *stream) {
	p, count := c.newClient(s), 0
	c.every(&p.process, 150*time.Millisecond, func() {
		if !c.producing {
			return
		}
		p.refresh()
		count++
		name, leader, epoch, z := fmt.Sprint("careless-", count), p.leader, p.leaderEpoch, c.zooKeeper
		s.sent(name, check.Entry{Value: name})
		p.produce(p.buildLoose(name), epoch, codec.AcksLeader, func(_ int64, err error) {
			// A rebuild may use an epoch again in which nothing was kept.
			if err == nil && epoch > 0 && p.leader == leader && c.zooKeeper == z {
				p.produce(p.buildLoose("stale-"+name), epoch-1, codec.AcksLeader, func(int64, error) {})
			}
		})
	})
}

// startLooseProducer writes with acks=all and no sequence numbers, which a loss of records would break.
func (c *cluster) startLooseProducer(s *stream) {
	p, count := c.newClient(s), 0
	c.every(&p.process, 100*time.Millisecond, func() {
		if !c.producing {
			return
		}
		p.refresh()
		count++
		name := fmt.Sprint("loose-", count)
		s.sent(name, check.Entry{Value: name})
		p.produce(p.buildLoose(name), codec.NoEpoch, codec.AcksAll, func(offset int64, err error) {
			if err == nil {
				s.acknowledged(check.Entry{Offset: offset, Value: name})
			}
		})
	})
}

// startConsumer reads on from wherever it is, and now and then goes back to the
// start, so that old segments are read too.
func (c *cluster) startConsumer(s *stream) {
	reader, offset, pass := c.newClient(s), int64(0), 0
	c.every(&reader.process, 70*time.Millisecond, func() {
		if reader.refresh(); c.chance(0.01) {
			offset, pass = 0, pass+1
		}
		from, fromPass, epoch := offset, pass, pick(&c.world, reader.leaderEpoch, codec.NoEpoch)
		reader.request(func(at *broker, p *replica.Partition) {
			var batches replica.Batches
			defer batches.Release()
			committed, err := p.Read(epoch, from, pick(&c.world, 1, 1000, math.MaxInt32), &batches)
			entries := c.decode(from, batches.Pieces...)
			c.sendOnce(&at.process, &reader.process, func() {
				if offset != from || pass != fromPass {
					return
				}
				if errors.Is(err, errcode.OffsetOutOfRange) && from < committed.StartOffset {
					offset = committed.StartOffset
				}
				for _, entry := range entries {
					s.read(fmt.Sprint("pass-", pass), entry)
					offset = entry.Offset + 1
				}
			})
		})
	})
}

func (c *cluster) startTrimmer(s *stream) {
	trimmer := c.newClient(s)
	c.every(&trimmer.process, 3*time.Second, func() {
		trimmer.refresh()
		trimmer.request(func(at *broker, p *replica.Partition) {
			if end := p.Status().HighWatermark; c.producing {
				p.Trim(max(end-c.random.Int64N(50), 0), func(startOffset int64, err error) {
					if err == nil && !at.powerLost() {
						s.cleaned.Trimmed(startOffset)
					}
				})
			}
		})
	})
}

// decode returns the records of whole batches, from an offset on.
func (c *cluster) decode(from int64, pieces ...[]byte) (entries []check.Entry) {
	c.eachRecord(from, pieces, func(record *codec.Record) {
		entries = append(entries, check.Entry{Offset: record.Offset, Key: string(record.Key), Value: string(record.Value)})
	})
	return entries
}

func (c *cluster) eachRecord(from int64, pieces [][]byte, visit func(*codec.Record)) (nextOffset int64) {
	var reader codec.RecordReader
	var record codec.Record
	for _, data := range pieces {
		for len(data) > 0 {
			batch, rest, err := codec.NextBatch(data)
			c.must(err)
			c.must(reader.Reset(batch, codec.MaxBatchBytes))
			for reader.Next(&record) {
				if record.Offset >= from {
					visit(&record)
				}
			}
			c.must(reader.Err())
			data, nextOffset = rest, batch.NextOffset()
		}
	}
	return nextOffset
}
