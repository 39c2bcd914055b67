package sim

import (
	"bytes"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta/controller"
)

// A broker is its partitions' replica.Network.

// readyMessage is a message that a partition has announced, and that is not taken yet.
type readyMessage struct {
	partition *replica.Partition
	kind      codec.Type
	to        int32
}

func (b *broker) whenReady(message readyMessage, take func()) {
	if b.ready[message] {
		return
	}
	b.ready[message] = true
	b.after(&b.process, b.upTo(time.Millisecond), func() {
		delete(b.ready, message)
		take()
		b.wakeWriters()
	})
}

// withPartition runs work on the receiver of a message, if it has the partition.
func (b *broker) withPartition(id codec.PartitionID, work func(*replica.Partition)) {
	if p := b.partitions[id]; p != nil {
		work(p)
		b.wakeWriters()
	}
}

func (b *broker) PullReady(p *replica.Partition, leader int32) {
	b.whenReady(readyMessage{p, codec.TypePull, leader}, func() {
		if pull, follows := p.TakePull(leader); follows {
			to := b.brokers[leader-1]
			b.send(&b.process, &to.process, func() {
				to.withPartition(pull.Partition, func(p *replica.Partition) { p.Pull(pull) })
			})
		}
	})
}

func (b *broker) AnswerReady(p *replica.Partition, follower int32) {
	b.whenReady(readyMessage{p, codec.TypePulled, follower}, func() {
		var batches replica.Batches
		defer batches.Release()
		answer, due := p.TakeAnswer(follower, &batches)
		if !due {
			return
		}
		answer.Batches = bytes.Join(batches.Pieces, nil)
		to := b.brokers[follower-1]
		b.send(&b.process, &to.process, func() {
			to.withPartition(answer.Partition, func(p *replica.Partition) { b.must(p.Pulled(answer, func() {})) })
		})
	})
}

func (b *broker) ReportReady(p *replica.Partition) {
	b.whenReady(readyMessage{partition: p, kind: codec.TypeReport}, func() {
		report, unconfirmed := p.TakeReport()
		if !unconfirmed || b.view.controller == codec.NoMember {
			return
		}
		to := b.brokers[b.view.controller.ID-1]
		confirm := func(answer controller.Answer) {
			for _, confirmation := range answer.Confirmations {
				b.send(&to.process, &b.process, func() {
					b.withPartition(confirmation.Partition, func(p *replica.Partition) { p.Confirm(confirmation) })
				})
			}
		}
		b.send(&b.process, &to.process, func() {
			if o := to.office; o != nil {
				o.step(controller.Reported{ID: o.await(confirm), Reports: []codec.Report{report}})
			}
		})
	})
}
