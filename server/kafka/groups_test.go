package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

var groupScenarios = map[kmsg.Key]scenario{
	kmsg.FindCoordinator: findCoordinatorScenario, kmsg.JoinGroup: joinScenario, kmsg.SyncGroup: syncScenario,
	kmsg.Heartbeat: heartbeatScenario, kmsg.LeaveGroup: leaveScenario, kmsg.OffsetCommit: commitScenario, kmsg.OffsetFetch: offsetFetchScenario,
	kmsg.DescribeGroups: describeGroupsScenario, kmsg.ListGroups: listGroupsScenario, kmsg.DeleteGroups: deleteGroupsScenario,
	kmsg.OffsetDelete: offsetDeleteScenario, kmsg.ConsumerGroupHeartbeat: consumerHeartbeatScenario, kmsg.ConsumerGroupDescribe: consumerDescribeScenario,
}

func (s *session) awaitCoordinator(group string) {
	s.t.Helper()
	s.until(func() bool {
		return ask[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{CoordinatorKey: group}).ErrorCode == 0 &&
			s.describe(5, group).ErrorCode == 0
	})
}

func (s *session) describe(version int16, group string) kmsg.DescribeGroupsResponseGroup {
	s.t.Helper()
	return ask[*kmsg.DescribeGroupsResponse](s, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{group}}).Groups[0]
}

func joinRequest(version int16, group string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: version, Group: group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: []byte("subscription")}},
	}
}

func (s *session) join(request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	s.t.Helper()
	s.awaitCoordinator(request.Group)
	joined := ask[*kmsg.JoinGroupResponse](s, request)
	if request.Version >= 4 && request.InstanceID == nil {
		s.expectCode(errcode.MemberIDRequired, joined.ErrorCode)
		request.MemberID = joined.MemberID
		joined = ask[*kmsg.JoinGroupResponse](s, request)
	}
	s.expectCode(errcode.OK, joined.ErrorCode)
	return joined
}

func (s *session) sync(version int16, group string, joined *kmsg.JoinGroupResponse) *kmsg.JoinGroupResponse {
	s.t.Helper()
	synced := ask[*kmsg.SyncGroupResponse](s, &kmsg.SyncGroupRequest{
		Version: version, Group: group, Generation: joined.Generation, MemberID: joined.MemberID, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("share")}},
	})
	s.expectCode(errcode.OK, synced.ErrorCode)
	require.Equal(s.t, "share", string(synced.MemberAssignment))
	return joined
}

func (s *session) stableGroup(group string) *kmsg.JoinGroupResponse {
	s.t.Helper()
	return s.sync(5, group, s.join(joinRequest(9, group)))
}

// commit puts offset 10+n, with the nth metadata, on partition n of the topic that has the group's name.
func (s *session) commit(version int16, group string, member *kmsg.JoinGroupResponse, metadata ...string) (codes []errcode.Code) {
	s.t.Helper()
	topic := kmsg.OffsetCommitRequestTopic{Topic: group, TopicID: s.idOf(group)}
	for i := range metadata {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: int64(10 + i), Metadata: &metadata[i]})
	}
	request := &kmsg.OffsetCommitRequest{Version: version, Group: group, Generation: member.Generation, MemberID: member.MemberID, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
	for _, p := range ask[*kmsg.OffsetCommitResponse](s, request).Topics[0].Partitions {
		codes = append(codes, errcode.Code(p.ErrorCode))
	}
	return codes
}

func (s *session) idOf(topic string) [16]byte { return s.metadata(12, topic, false).TopicID }

var outsider = &kmsg.JoinGroupResponse{Generation: -1}

// committed lists "offset/metadata" for the partitions, or for all that have a commit.
func (s *session) committed(version int16, group string, partitions ...int32) (offsets []string) {
	s.t.Helper()
	request := &kmsg.OffsetFetchRequest{Version: version, Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if partitions != nil {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: group, Partitions: partitions}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: group, TopicID: s.idOf(group), Partitions: partitions}}
	}
	add := func(p kmsg.OffsetFetchResponseTopicPartition) {
		s.expectCode(errcode.OK, p.ErrorCode)
		offsets = append(offsets, fmt.Sprintf("%d/%s", p.Offset, *p.Metadata))
	}
	response := ask[*kmsg.OffsetFetchResponse](s, request)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			add(p)
		}
	}
	for _, group := range response.Groups {
		for _, p := range group.Topics[0].Partitions {
			add(kmsg.OffsetFetchResponseTopicPartition(p))
		}
	}
	return offsets
}

func findCoordinatorScenario(s *session, version int16, name string) {
	s.awaitCoordinator(name)
	found := ask[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorKey: name, CoordinatorKeys: []string{name, "other"}})
	if version >= 4 {
		require.Equal(s.t, "other", found.Coordinators[1].Key)
		found.Host, found.Port = found.Coordinators[0].Host, found.Coordinators[0].Port
	}
	require.Equal(s.t, s.RemoteAddr().String(), fmt.Sprintf("%s:%d", found.Host, found.Port))
}

func joinScenario(s *session, version int16, name string) {
	joined := s.join(joinRequest(version, name))
	require.Equal(s.t, []string{joined.MemberID, "range"}, []string{joined.LeaderID, *joined.Protocol})
	require.Equal(s.t, []kmsg.JoinGroupResponseMember{{MemberID: joined.MemberID, ProtocolMetadata: []byte("subscription")}}, joined.Members)
	stranger := joinRequest(version, name)
	stranger.MemberID = "stranger"
	s.expectCode(errcode.UnknownMember, ask[*kmsg.JoinGroupResponse](s, stranger).ErrorCode)
}

func syncScenario(s *session, version int16, name string) {
	joined := s.sync(version, name, s.join(joinRequest(9, name)))
	for _, protocol := range []*string{nil, new("other")} {
		request := &kmsg.SyncGroupRequest{Version: version, Group: name, Generation: joined.Generation, MemberID: joined.MemberID, ProtocolType: new("consumer"), Protocol: protocol}
		require.Equal(s.t, version >= 5, ask[*kmsg.SyncGroupResponse](s, request).ErrorCode == int16(errcode.InconsistentGroupProtocol))
	}
}

func heartbeatScenario(s *session, version int16, name string) {
	member := s.stableGroup(name)
	request := &kmsg.HeartbeatRequest{Version: version, Group: name, MemberID: member.MemberID, Generation: member.Generation}
	s.expectCode(errcode.OK, ask[*kmsg.HeartbeatResponse](s, request).ErrorCode)
	request.Generation++
	s.expectCode(errcode.IllegalGeneration, ask[*kmsg.HeartbeatResponse](s, request).ErrorCode)
}

func leaveScenario(s *session, version int16, name string) {
	id := s.stableGroup(name).MemberID
	left := ask[*kmsg.LeaveGroupResponse](s, &kmsg.LeaveGroupRequest{
		Version: version, Group: name, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: "stranger"}, {MemberID: id}},
	})
	s.expectCode(errcode.OK, left.ErrorCode)
	if version >= 3 {
		s.expectCode(errcode.UnknownMember, left.Members[0].ErrorCode)
		s.expectCode(errcode.OK, left.Members[1].ErrorCode)
	}
	require.Empty(s.t, s.describe(5, name).Members)
}

func commitScenario(s *session, version int16, name string) {
	member := outsider
	if s.awaitCoordinator(s.createTopic(name, 2)); version > 0 {
		member = s.stableGroup(name)
	}
	require.Equal(s.t, []errcode.Code{errcode.OK, errcode.OffsetMetadataTooLarge, errcode.UnknownTopic},
		s.commit(version, name, member, "kept", strings.Repeat("x", 5000), "no such partition"))
	if version > 0 {
		member.Generation++
		require.Equal(s.t, []errcode.Code{errcode.IllegalGeneration}, s.commit(version, name, member, "refused"))
	}
	require.Equal(s.t, []string{"10/kept"}, s.committed(8, name))
}

func offsetFetchScenario(s *session, version int16, name string) {
	s.awaitCoordinator(s.createTopic(name, 3))
	s.commit(8, name, outsider, "a", "b")
	require.Equal(s.t, []string{"11/b", "-1/"}, s.committed(version, name, 1, 2, 1))
	if version >= 2 {
		require.ElementsMatch(s.t, []string{"10/a", "11/b"}, s.committed(version, name))
	}
}

func describeGroupsScenario(s *session, version int16, name string) {
	s.awaitCoordinator(name)
	dead := s.describe(version, name)
	require.Equal(s.t, "Dead", dead.State)
	require.Equal(s.t, version >= 6, dead.ErrorCode == int16(errcode.UnknownGroup))
	id := s.stableGroup(name).MemberID
	group := s.describe(version, name)
	require.Equal(s.t, []string{"Stable", "consumer", "range"}, []string{group.State, group.ProtocolType, group.Protocol})
	require.Equal(s.t, []kmsg.DescribeGroupsResponseGroupMember{{
		MemberID: id, ClientID: "tester", ClientHost: "/127.0.0.1", ProtocolMetadata: []byte("subscription"), MemberAssignment: []byte("share"),
	}}, group.Members)
}

func listGroupsScenario(s *session, version int16, name string) {
	s.stableGroup(name)
	listed := func(states ...string) bool {
		groups := ask[*kmsg.ListGroupsResponse](s, &kmsg.ListGroupsRequest{Version: version, StatesFilter: states}).Groups
		return slices.ContainsFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == name })
	}
	s.until(func() bool { return listed("stable") })
	require.Equal(s.t, version < 4, listed("Empty"))
}

func deleteGroupsScenario(s *session, version int16, name string) {
	s.stableGroup(name + "-busy")
	s.awaitCoordinator(name + "-none")
	s.awaitCoordinator(s.createTopic(name, 1))
	s.commit(8, name, outsider, "")
	results := ask[*kmsg.DeleteGroupsResponse](s, &kmsg.DeleteGroupsRequest{Version: version, Groups: []string{name, name, name + "-busy", name + "-none"}}).Groups
	for i, want := range []errcode.Code{errcode.OK, errcode.GroupNotEmpty, errcode.UnknownGroup} {
		s.expectCode(want, results[i].ErrorCode)
	}
}

func TestARestartedStaticLeaderDoesNotAssignAgain(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	static := func(version int16) *kmsg.JoinGroupResponse {
		request := joinRequest(version, "static")
		request.InstanceID = new("one")
		return s.join(request)
	}
	first := s.sync(5, "static", static(9))
	again := static(9)
	require.True(t, again.SkipAssignment)
	older := static(5)
	require.Equal(t, again.MemberID, older.LeaderID)
	require.Equal(t, first.Generation, older.Generation)
}
