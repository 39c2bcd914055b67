package sim

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/group/rules"
)

const (
	groupName       = "workers"
	groupPartitions = 4
	memberTimeout   = 1500 * time.Millisecond
)

// member is a consumer in the group. It only pretends to read: it takes up its
// partitions' committed offsets, and commits ever higher ones.
type member struct {
	*client
	codec.GroupMember
	// positions is nil until the member has its partitions and their offsets.
	positions map[int32]int64
	sequence  int64
	// attempt voids the replies to an earlier join.
	attempt int
	heardAt time.Time
}

func (c *cluster) startMember(instanceID string) {
	m := &member{client: c.newClient(c.offsets), GroupMember: codec.GroupMember{Group: groupName, InstanceID: instanceID}}
	c.every(&m.process, 150*time.Millisecond, m.step)
}

func (m *member) step() {
	switch m.refresh(); {
	case !m.producing:
	case m.faulting && m.chance(0.005):
		m.pausedUntil = m.now.Add(m.upTo(3 * memberTimeout))
	case m.faulting && m.chance(0.01):
		if m.chance(0.5) {
			m.ask(rules.Leave(m.GroupMember), func(rules.Reply) {})
		}
		m.MemberID = "" // The program restarts.
		m.join()
	case m.now.Sub(m.heardAt) > 2*memberTimeout:
		m.join()
	case m.positions != nil:
		m.ask(rules.Heartbeat(m.GroupMember), func(rules.Reply) {})
		m.commit()
	}
}

// toCoordinator runs work on the coordinator, which replies through back.
func (c *client) toCoordinator(work func(k *coordinator, back func(func()))) {
	at := c.leader
	c.sendOnce(&c.process, &at.process, func() {
		if k := at.coordinator; k != nil && k.shard != nil {
			work(k, func(reply func()) { c.sendOnce(&at.process, &c.process, reply) })
			at.wakeWriters()
		}
	})
}

// inAttempt is toCoordinator for replies that count only until the next join.
func (m *member) inAttempt(work func(k *coordinator, back func(func()))) {
	attempt := m.attempt
	m.toCoordinator(func(k *coordinator, back func(func())) {
		work(k, func(reply func()) {
			back(func() {
				if m.attempt == attempt {
					m.heardAt = m.now
					reply()
				}
			})
		})
	})
}

// ask joins again after any error.
func (m *member) ask(event rules.Event, granted func(rules.Reply)) {
	m.inAttempt(func(k *coordinator, back func(func())) {
		k.request(event, func(reply rules.Reply) {
			back(func() {
				if reply.Err == nil {
					granted(reply)
					return
				}
				if errors.Is(reply.Err, errcode.UnknownMember) || errors.Is(reply.Err, errcode.FencedInstance) {
					m.MemberID = ""
				}
				m.join()
			})
		})
	})
}

func (m *member) join() {
	m.attempt++
	m.positions, m.heardAt = nil, m.now
	m.ask(rules.Join{Unique: fmt.Sprint(m.random.Uint64()), JoinGroupRequest: codec.JoinGroupRequest{
		GroupMember: m.GroupMember, ProtocolType: "consumer", Protocols: []codec.GroupProtocol{{Name: "random"}},
		SessionTimeoutMillis: int32(memberTimeout.Milliseconds()), RequireMemberID: m.chance(0.5),
	}}, func(reply rules.Reply) {
		m.MemberID, m.Generation = reply.Join.MemberID, reply.Join.Generation
		if reply.Join.JoinAgain {
			m.join()
		} else {
			m.sync(reply.Join.Members)
		}
	})
}

// sync deals at random, so that two deals in one generation would clash.
func (m *member) sync(members []codec.MemberDescription) {
	request := rules.Sync{GroupMember: m.GroupMember, Assignments: make(map[string][]byte)}
	for partition := byte(0); partition < groupPartitions && len(members) > 0; partition++ {
		owner := pick(&m.world, members...).MemberID
		request.Assignments[owner] = append(request.Assignments[owner], partition)
	}
	m.ask(request, func(reply rules.Reply) {
		// A static member is the same owner under each of its ids.
		owner := cmp.Or(m.InstanceID, m.MemberID)
		answered := make(map[int32]func(int64))
		for _, partition := range reply.Sync.Assignment {
			m.group.Assigned(owner, m.Generation, int32(partition))
			answered[int32(partition)] = m.group.Asking(int32(partition))
		}
		m.inAttempt(func(k *coordinator, back func(func())) {
			k.fetchOffsets(groupName, func(offsets []codec.GroupOffset) { back(func() { m.resume(offsets, answered) }) })
		})
	})
}

func (m *member) resume(offsets []codec.GroupOffset, answered map[int32]func(int64)) {
	var committed [groupPartitions]int64
	for _, offset := range offsets {
		committed[offset.Partition] = offset.Offset
	}
	m.positions = make(map[int32]int64)
	for partition := range int32(groupPartitions) {
		if answer, owned := answered[partition]; owned {
			answer(committed[partition])
			m.positions[partition] = committed[partition]
		}
	}
}

func (m *member) commit() {
	m.sequence++
	request := rules.Commit{GroupMember: m.GroupMember, Sequence: m.sequence}
	for partition := range int32(groupPartitions) {
		if _, owned := m.positions[partition]; owned {
			m.positions[partition]++
			request.Offsets = append(request.Offsets, codec.GroupOffset{Topic: plainTopic, TopicID: codec.TopicID{1}, Partition: partition, Offset: m.positions[partition]})
		}
	}
	m.ask(request, func(rules.Reply) {
		for _, offset := range request.Offsets {
			m.group.Committed(offset.Partition, offset.Offset)
			m.acknowledgements++
		}
	})
}
