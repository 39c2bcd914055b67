package sim

import (
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/check"
)

func (p *transactor) add(t *attempt, streams []*stream, withGroup bool) bool {
	_, _, err := exchange(p.client, blocking(func(at *instance) (codec.Empty, error) {
		var participants []codec.Participant
		for _, s := range streams {
			participants = append(participants, codec.Participant{Partition: s.id})
		}
		if withGroup {
			participants = append(participants, codec.Participant{Group: p.name})
		}
		return codec.Empty{}, at.transactions.Add(at.life, t.TransactionRef, participants)
	}))
	return err == nil
}

// batchFor names each record in a header, since a tombstone has no value to go by.
func (t *attempt) batchFor(s *stream, records ...check.Write) []byte {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.SetTransactional()
	for _, r := range records {
		if r.Tombstone {
			builder.Add(time.Now().UnixMilli(), []byte(r.Key), nil, []codec.RecordHeader{{Key: []byte("name"), Value: []byte(r.Value)}})
		} else {
			builder.Add(time.Now().UnixMilli(), []byte(r.Key), []byte(r.Value), nil)
		}
	}
	sequence := t.sequences[s]
	t.sequences[s] += int32(len(records))
	return builder.Finish(codec.CompressionNone, t.ID, t.Epoch, sequence)
}

func (p *transactor) write(t *attempt, s *stream) bool {
	var records []check.Write
	var acknowledged []func(int64)
	for i := range 1 + p.random.Int32N(3) {
		r := check.Write{
			Partition: s.String(), Key: fmt.Sprint("key-", p.random.IntN(pick(p.world, 5, 100))),
			Value: fmt.Sprint(t.name, "/", s.topic, "/", t.sequences[s]+i), Tombstone: s.topic == ledgerCompacted && p.chance(0.3),
		}
		records, acknowledged = append(records, r), append(acknowledged, t.Sent(r))
	}
	baseOffset, _, err := exchange(p.newClient(s), p.writer(t, s, t.batchFor(s, records...)))
	if err != nil {
		p.logger.Info("a write of a transaction failed", "transaction", t.name, "partition", s, "error", err)
		return false
	}
	s.acknowledgements++
	s.committedOffset = max(s.committedOffset, baseOffset+int64(len(records)))
	for i, note := range acknowledged {
		note(baseOffset + int64(i))
	}
	return true
}

// writeAside adds a partition that may lose its marker, or be deleted. Only the transaction's end is judged there.
func (p *transactor) writeAside(t *attempt) {
	s := p.fragile
	if topic := p.zooKeeper.topics[scratchTopic]; topic != nil && p.chance(0.5) {
		s = &stream{topic: topic.Name, id: codec.PartitionID{Topic: topic.ID}}
	}
	s.sent(t.name, check.Entry{Value: t.name})
	writer := p.newClient(s)
	writer.refresh()
	deliverCopies(writer, p.writer(t, s, t.batchFor(s, check.Write{Value: t.name})), func(int64, error) {})
}

// writer does what a session does for a transactional batch.
func (p *transactor) writer(t *attempt, s *stream, batch []byte) service[int64] {
	return func(at *instance, reply func(int64, error)) {
		request, b := codec.ProduceRequest{Partition: s.id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll}, at.broker
		if b.Cluster().Partitions[s.id] != nil && !b.InTransaction(s.id, t.Producer) {
			var err error
			if request.Transaction, err = p.enlist(at, codec.TransactionRef{Producer: t.Producer}, codec.Participant{Partition: s.id}); err != nil {
				reply(codec.NoOffset, err)
				return
			}
			p.dawdle()
		}
		owner := buffer.Get(len(batch))
		defer owner.Release()
		copy(owner.B, batch)
		request.Batch = owner.B
		b.Produce(request, owner, acknowledger(reply))
	}
}

func (p *transactor) enlist(at *instance, ref codec.TransactionRef, participant codec.Participant) (number int64, err error) {
	return at.transactions.Enlist(at.life, codec.EnlistRequest{TransactionRef: ref, Participants: []codec.Participant{participant}, Add: !p.old})
}

// dawdle lets a transaction end between the verification of a write and the write.
func (w *world) dawdle() {
	if w.chance(w.repeatRate) {
		time.Sleep(w.lateness())
	}
}

// readInput takes the group's stable offset. The serial will be the next, so that an offset names its transaction.
func (p *transactor) readInput(t *attempt, serial int64) bool {
	answered := p.ledger.Asking(p.name)
	offset, _, err := exchange(p.newClient(p.offsets), blocking(func(at *instance) (int64, error) { return stableOffset(at, p.name) }))
	if err != nil {
		return false
	}
	answered(offset)
	t.Consumed(p.name, offset, serial)
	return true
}

func stableOffset(at *instance, group string) (int64, error) {
	reply, err := at.groups.Offsets(at.life, codec.FetchOffsetsRequest{Group: group, Stable: true})
	switch {
	case len(reply.Unstable) > 0:
		return 0, errcode.UnstableOffsets
	case len(reply.Offsets) > 0:
		return reply.Offsets[0].Offset, err
	}
	return 0, err
}

// commitOffset leaves out what the old protocol cannot tell apart: a request that is verified once its transaction is ending.
func (p *transactor) commitOffset(t *attempt, offset int64) bool {
	_, _, err := exchange(p.newClient(p.offsets), func(at *instance, reply func(codec.Empty, error)) {
		number, err := p.enlist(at, t.TransactionRef, codec.Participant{Group: p.name})
		if p.old && t.ending {
			return
		}
		if p.dawdle(); err == nil {
			err = at.groups.CommitInTransaction(at.life, codec.CommitOffsetsRequest{
				GroupMember: codec.GroupMember{Group: p.name, Generation: codec.NoGeneration},
				Offsets:     []codec.GroupOffset{{Topic: plainTopic, Offset: offset}},
			}, t.Producer, number)
		}
		reply(codec.Empty{}, err)
	})
	return err == nil
}
