package sim

import (
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

func (b *broker) leased() bool { return b.now.Before(b.leaseUntil) }

func (b *broker) ping() {
	s, sentAt, wantsOffice, z := b.session, b.now, b.office == nil, b.zooKeeper
	life := b.life
	b.sendOnce(&b.process, &z.process, func() {
		if answer, answered := z.ping(s, wantsOffice); answered && b.life == life {
			b.sendOnce(&z.process, &b.process, func() {
				if b.session != s {
					return
				}
				if answer.expired {
					b.beginSession()
					return
				}
				b.registered, b.inventory = answer.member, nil
				if b.watchFired(s, answer.view); !b.running {
					return
				}
				// The lease runs from the question, for the answer may be old.
				if until := sentAt.Add(sessionTimeout); until.After(b.leaseUntil) {
					b.leaseUntil = until
				}
				if answer.nodes != nil && (b.office == nil || b.office.fence < answer.fence) {
					b.takeOffice(answer.fence, answer.nodes)
				}
			})
		}
	})
}

func (b *broker) beginSession() {
	b.leaveOffice()
	b.session, b.registered, b.leaseUntil = &session{broker: b, inventory: b.inventory}, codec.NoMember, b.now
}

func (b *broker) watchFired(s *session, next *view) {
	if b.session != s || b.registered == codec.NoMember || b.view != nil && next.revision <= b.view.revision {
		return
	}
	b.view = next
	assigned := make(map[codec.PartitionID]bool)
	for _, name := range slices.Sorted(maps.Keys(next.topics)) {
		topic := next.topics[name]
		for index, state := range topic.Partitions {
			if slices.Contains(state.Replicas, b.id) {
				id := codec.PartitionID{Topic: topic.ID, Index: int32(index)}
				assigned[id] = true
				b.assign(id, replica.Assignment{
					Topic: name, Partitions: int32(len(topic.Partitions)), Settings: topic.Settings, State: state, Self: b.registered,
				})
			}
		}
	}
	b.closeAllBut(assigned)
	b.wakeWriters()
	if b.office != nil {
		b.office.noteBrokers()
	}
}

func (b *broker) removeDeletedTopics() {
	if b.view == nil || len(b.view.deleted[b.id]) == 0 {
		return
	}
	removed := codec.RemovedTopics{Broker: b.id, Topics: b.view.deleted[b.id]}
	if !slices.ContainsFunc(removed.Topics, func(id codec.TopicID) bool { return b.dir.RemoveTopic(id) != nil }) {
		b.control(&b.process, codec.ControlRequest{Removed: &removed}, ignore)
	}
	b.wakeWriters()
}
