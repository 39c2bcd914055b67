package sim

import (
	"cmp"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	groupName       = "workers"
	groupPartitions = 2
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
	c.every(m.process, 150*time.Millisecond, m.step)
}

func (m *member) step() {
	switch m.refresh(); {
	case !m.producing:
	case m.faulting && m.chance(0.005):
		m.pausedUntil = m.within(3 * memberTimeout)
	case m.faulting && m.chance(0.01):
		if leaver := m.GroupMember; m.chance(0.5) {
			ask(m, func(at *instance) (codec.Empty, error) { return at.groups.Leave(at.life, leaver) }, func(codec.Empty) {})
		}
		m.MemberID = "" // The program restarts.
		m.join()
	case time.Since(m.heardAt) > 2*memberTimeout:
		m.join()
	case m.positions != nil:
		self := m.GroupMember
		ask(m, func(at *instance) (codec.Empty, error) { return at.groups.Heartbeat(at.life, self) }, func(codec.Empty) {})
		m.commit()
	}
}

// ask makes a call whose reply counts only until the next join, and joins again after any error.
func ask[Reply any](m *member, serve func(at *instance) (Reply, error), granted func(Reply)) {
	attempt := m.attempt
	m.call(func(at *instance) func() {
		reply, err := serve(at)
		return func() {
			if m.attempt != attempt {
				return
			}
			if m.heardAt = time.Now(); err == nil {
				granted(reply)
				return
			}
			if errors.Is(err, errcode.UnknownMember) || errors.Is(err, errcode.FencedInstance) {
				m.MemberID = ""
			}
			// The next step joins. At once, a broker that refuses would be asked without end.
			m.attempt++
			m.positions, m.heardAt = nil, time.Time{}
		}
	})
}

func (m *member) join() {
	m.attempt++
	m.positions, m.heardAt = nil, time.Now()
	request := codec.JoinGroupRequest{
		GroupMember: m.GroupMember, ProtocolType: "consumer", Protocols: []codec.GroupProtocol{{Name: "random"}},
		SessionTimeoutMillis: int32(memberTimeout.Milliseconds()), RequireMemberID: m.chance(0.5),
	}
	ask(m, func(at *instance) (codec.JoinGroupReply, error) { return at.groups.Join(at.life, request) }, func(reply codec.JoinGroupReply) {
		m.MemberID, m.Generation = reply.MemberID, reply.Generation
		if reply.JoinAgain {
			m.join()
		} else {
			m.sync(reply.Members)
		}
	})
}

// sync deals at random, so that two deals in one generation would clash.
func (m *member) sync(members []codec.MemberDescription) {
	request := codec.SyncGroupRequest{GroupMember: m.GroupMember, Assignments: make(map[string][]byte)}
	for partition := byte(0); partition < groupPartitions && len(members) > 0; partition++ {
		owner := pick(m.world, members...).MemberID
		request.Assignments[owner] = append(request.Assignments[owner], partition)
	}
	ask(m, func(at *instance) (codec.SyncGroupReply, error) { return at.groups.Sync(at.life, request) }, func(reply codec.SyncGroupReply) {
		// A static member is the same owner under each of its ids.
		owner := cmp.Or(m.InstanceID, m.MemberID)
		answered := make(map[int32]func(int64))
		for _, partition := range reply.Assignment {
			m.group.Assigned(owner, m.Generation, int32(partition))
			answered[int32(partition)] = m.group.Asking(int32(partition))
		}
		ask(m, offsetsOf(groupName), func(reply codec.FetchOffsetsReply) { m.resume(reply.Offsets, answered) })
	})
}

func offsetsOf(group string) func(at *instance) (codec.FetchOffsetsReply, error) {
	return func(at *instance) (codec.FetchOffsetsReply, error) {
		return at.groups.Offsets(at.life, codec.FetchOffsetsRequest{Group: group})
	}
}

func (m *member) resume(offsets []codec.GroupOffset, answered map[int32]func(int64)) {
	var committed [groupPartitions]int64
	for _, offset := range offsets {
		committed[offset.Partition] = offset.Offset
	}
	m.positions = make(map[int32]int64)
	for partition, answer := range answered {
		answer(committed[partition])
		m.positions[partition] = committed[partition]
	}
}

func (m *member) commit() {
	if len(m.positions) == 0 {
		return
	}
	m.sequence++
	request := codec.CommitOffsetsRequest{GroupMember: m.GroupMember, Sequence: m.sequence}
	for partition := range m.positions {
		m.positions[partition]++
		request.Offsets = append(request.Offsets, codec.GroupOffset{Topic: plainTopic, Partition: partition, Offset: m.positions[partition]})
	}
	ask(m, func(at *instance) (codec.Empty, error) { return at.groups.Commit(at.life, request) }, func(codec.Empty) {
		for _, offset := range request.Offsets {
			m.group.Committed(offset.Partition, offset.Offset)
			m.acknowledgements++
			m.count("offsets committed")
		}
	})
}
