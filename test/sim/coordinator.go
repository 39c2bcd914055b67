package sim

import (
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/group/rules"
)

// coordinator drives the product's group rules on the leader of the offsets
// partition, and keeps the promises that they ask of a driver.
type coordinator struct {
	*broker
	partition *replica.Partition
	epoch     int32
	// shard is nil until the log is committed up to tailOffset, and loaded.
	shard      *rules.Shard
	tailOffset int64

	lastTicket rules.Ticket
	tickets    map[rules.Ticket]func(rules.Reply)
	// One batch is in flight at a time. held runs once unwritten is committed too.
	writing   bool
	unwritten []rules.Record
	held      []func()
}

// coordinate starts, loads, times and ends the broker's coordinator.
func (b *broker) coordinate() {
	if b.offsets == nil || b.partitions[b.offsets.id] == nil {
		return
	}
	p := b.partitions[b.offsets.id]
	status := p.Status()
	switch k := b.coordinator; {
	case status.Err != nil || k != nil && k.epoch != status.LeaderEpoch:
		b.coordinator = nil
	case k == nil && !b.working[p]:
		b.coordinator = &coordinator{
			broker: b, partition: p, epoch: status.LeaderEpoch, tailOffset: status.EndOffset,
			tickets: make(map[rules.Ticket]func(rules.Reply)),
		}
	case k == nil:
	case k.shard == nil && status.HighWatermark >= k.tailOffset:
		k.load()
	case k.shard != nil && !k.shard.WakeAt().IsZero() && !b.now.Before(k.shard.WakeAt()):
		k.step(0, rules.Tick{})
	}
	b.wakeWriters()
}

func (k *coordinator) load() {
	shard := rules.NewShard()
	for offset := int64(0); offset < k.tailOffset; {
		var batches replica.Batches
		if _, err := k.partition.Read(k.epoch, offset, math.MaxInt32, &batches); err != nil || batches.Bytes == 0 {
			return
		}
		offset = k.eachRecord(offset, batches.Pieces, func(record *codec.Record) {
			k.must(shard.Restore(rules.Record{Key: record.Key, Value: record.Value}))
		})
		batches.Release()
	}
	k.shard = shard
	k.step(0, rules.Resume{})
}

func (k *coordinator) request(event rules.Event, answer func(rules.Reply)) {
	k.lastTicket++
	k.tickets[k.lastTicket] = answer
	k.step(k.lastTicket, event)
}

func (k *coordinator) fetchOffsets(group string, answer func([]codec.GroupOffset)) {
	offsets := k.shard.Offsets(group)
	k.held = append(k.held, func() { answer(offsets) })
	k.flush()
}

func (k *coordinator) step(ticket rules.Ticket, event rules.Event) {
	effects := k.shard.Step(k.now, ticket, event)
	k.unwritten = append(k.unwritten, slices.Concat(effects.Writes...)...)
	for _, reply := range effects.Replies {
		answer := k.tickets[reply.Ticket]
		delete(k.tickets, reply.Ticket)
		if reply.Prompt {
			answer(reply)
		} else {
			k.held = append(k.held, func() { answer(reply) })
		}
	}
	k.flush()
}

func (k *coordinator) flush() {
	if k.writing {
		return
	}
	records, held := k.unwritten, k.held
	k.unwritten, k.held = nil, nil
	release := func() {
		for _, answer := range held {
			answer()
		}
	}
	if len(records) == 0 {
		if k.partition.Status().Err == nil {
			release()
		}
		return
	}

	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, record := range records {
		builder.Add(k.now.UnixMilli(), record.Key, record.Value, nil)
	}
	k.writing = true
	appendTo(k.partition, builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1), k.epoch, codec.AcksAll, func(_ int64, err error) {
		k.after(&k.process, time.Microsecond, func() {
			switch {
			case k.coordinator != k:
			case err != nil:
				k.coordinator = nil
			default:
				release()
				k.writing = false
				k.flush()
				k.wakeWriters()
			}
		})
	})
}
