package oracle

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longMillis is a session or rebalance timeout that no story reaches.
const longMillis = 120_000

// member is a client of the classic group protocol.
type member struct {
	scene      *scene
	group, id  string
	instance   *string
	generation int32
	// protocolType, protocols and the timeouts are what its next join says.
	protocolType                   string
	protocols                      []kmsg.JoinGroupRequestProtocol
	sessionMillis, rebalanceMillis int32
}

// member has a subscription to topics, under the protocol "range".
func (s *scene) member(group string, topics ...string) *member {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
	return &member{
		scene: s, group: group, generation: -1, protocolType: "consumer", sessionMillis: longMillis, rebalanceMillis: longMillis,
		protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	}
}

func (m *member) static(instance string) *member {
	m.instance = &instance
	return m
}

func (m *member) offering(names ...string) *member {
	subscription := m.protocols[0].Metadata
	m.protocols = nil
	for _, name := range names {
		m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription})
	}
	return m
}

// but returns a copy that differs.
func (m *member) but(edit func(*member)) *member { return edited(new(*m), edit) }

func (m *member) stranger() *member { return m.but(func(m *member) { m.id = chosenID + "stranger" }) }

func (m *member) inGeneration(generation int32) *member {
	return m.but(func(m *member) { m.generation = generation })
}

func (m *member) joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.protocolType, Protocols: m.protocols,
		SessionTimeoutMillis: m.sessionMillis, RebalanceTimeoutMillis: m.rebalanceMillis,
	}
}

// joining is a join that waits for the rest of its group.
type joining struct {
	member  *member
	pending pending
}

// beginJoin first fetches an id, at the versions that require that.
func (m *member) beginJoin() joining {
	s := m.scene
	if m.id == "" && m.instance == nil && s.versionOf(kmsg.JoinGroup) >= 4 {
		if response := s.ask("a new member asks for an id", m.joinRequest()).(*kmsg.JoinGroupResponse); response.ErrorCode == kerr.MemberIDRequired.Code {
			m.id = response.MemberID
		}
	}
	return joining{m, s.begin(m.joinRequest())}
}

func (j joining) answer(step string) {
	if response := j.pending.answer(step).(*kmsg.JoinGroupResponse); response.ErrorCode == 0 {
		j.member.id, j.member.generation = response.MemberID, response.Generation
	}
}

func (m *member) join(step string) { m.beginJoin().answer(step) }

// sync assigns each of the members something of its own.
func (m *member) sync(members ...*member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: &m.protocolType, Protocol: &m.protocols[0].Name,
	}
	for index, other := range members {
		assignment := (&kmsg.ConsumerMemberAssignment{UserData: []byte{byte(index)}}).AppendTo(nil)
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: assignment})
	}
	return request
}

func (m *member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

func (m *member) leave(others ...*member) *kmsg.LeaveGroupRequest {
	request := &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id}
	for _, leaver := range append([]*member{m}, others...) {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: leaver.id, InstanceID: leaver.instance, Reason: new("done")})
	}
	return request
}

func (m *member) commit(places ...place) *kmsg.OffsetCommitRequest {
	request := m.scene.commit(m.group, places...)
	request.MemberID, request.Generation, request.InstanceID = m.id, m.generation, m.instance
	return request
}

// alone makes a stable group of one.
func (m *member) alone() *member {
	m.join("the first member joins")
	m.scene.ask("the first member syncs", m.sync(m))
	return m
}

// admit makes a stable group of two, led by m.
func (m *member) admit(second *member) *member {
	s := m.scene
	waiting := second.beginJoin()
	s.awaitGroup(m.group, "PreparingRebalance", 2)
	m.join("the leader joins again")
	waiting.answer("the second member joins")
	s.ask("the leader syncs", m.sync(m, second))
	s.ask("the second member syncs", second.sync())
	return second
}

func describeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

func (s *scene) awaitGroup(group, state string, members int) {
	s.until("the group is "+state, func() bool {
		described := s.do(describeGroups(group)).(*kmsg.DescribeGroupsResponse).Groups[0]
		return described.State == state && len(described.Members) == members
	})
}

func findCoordinator(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
	request := &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: keys}
	if len(keys) > 0 {
		request.CoordinatorKey = keys[0]
	}
	return request
}

// coordinatorOf returns -1 while there is none.
func (s *scene) coordinatorOf(group string) int32 {
	found := s.do(findCoordinator(0, group)).(*kmsg.FindCoordinatorResponse).Coordinators[0]
	if found.ErrorCode != 0 {
		return -1
	}
	return found.NodeID
}

// commit is that of a client which is no member.
func (s *scene) commit(group string, places ...place) *kmsg.OffsetCommitRequest {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	for index, p := range places {
		if index == 0 || places[index-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.topic, TopicID: s.id(p.topic)})
		}
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset = p.partition, p.offset
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, partition)
	}
	return request
}

// partitions names some of one topic's.
type partitions struct {
	topic   string
	indexes []int32
}

func of(topic string, indexes ...int32) []partitions { return []partitions{{topic, indexes}} }

// fetchOffsets asks for all of a group's offsets if wanted is nil.
func (s *scene) fetchOffsets(group string, wanted []partitions) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if wanted != nil {
		request.Topics, request.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, w := range wanted {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: w.topic, Partitions: w.indexes})
		request.Groups[0].Topics = append(request.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: w.topic, TopicID: s.id(w.topic), Partitions: w.indexes})
	}
	return request
}

func deleteOffsets(group, topic string, indexes ...int32) *kmsg.OffsetDeleteRequest {
	request := &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: topic}}}
	for _, index := range indexes {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
	}
	return request
}

func deleteGroups(groups ...string) *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Groups: groups}
}
