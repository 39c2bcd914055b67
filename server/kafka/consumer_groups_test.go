package kafka_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

// consumerJoin subscribes to the topic that has the group's name.
func consumerJoin(version int16, group, memberID string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: version, Group: group, MemberID: memberID, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{group}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (s *session) beat(request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	s.t.Helper()
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](s, request)
}

// consumerGroup makes a topic of two partitions, and a group whose member "a" reads it.
func (s *session) consumerGroup(name string) *kmsg.ConsumerGroupHeartbeatResponse {
	s.t.Helper()
	s.awaitCoordinator(s.createTopic(name, 2))
	joined := s.beat(consumerJoin(1, name, "a"))
	s.expectCode(errcode.OK, joined.ErrorCode)
	return joined
}

func consumerHeartbeatScenario(s *session, version int16, name string) {
	joined, id := s.consumerGroup(name), s.idOf(name)
	require.Equal(s.t, []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: id, Partitions: []int32{0, 1}}}, joined.Assignment.Topics)
	require.EqualValues(s.t, 5000, joined.HeartbeatIntervalMillis)
	steady := &kmsg.ConsumerGroupHeartbeatRequest{Version: version, Group: name, MemberID: "a", MemberEpoch: joined.MemberEpoch, RebalanceTimeoutMillis: -1}
	require.Nil(s.t, s.beat(steady).Assignment)

	second := s.beat(consumerJoin(version, name, ""))
	if version >= 1 {
		s.expectCode(errcode.InvalidRequest, second.ErrorCode)
		second = s.beat(consumerJoin(version, name, "b"))
	}
	require.Empty(s.t, second.Assignment.Topics)
	require.Equal(s.t, []int32{0}, s.beat(steady).Assignment.Topics[0].Partitions)
	steady.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: id, Partitions: []int32{0}}}
	require.Equal(s.t, second.MemberEpoch, s.beat(steady).MemberEpoch)
	steady.MemberID, steady.MemberEpoch, steady.Topics = *second.MemberID, second.MemberEpoch, nil
	require.Equal(s.t, []int32{1}, s.beat(steady).Assignment.Topics[0].Partitions)

	steady.MemberEpoch++
	s.expectCode(errcode.FencedMemberEpoch, s.beat(steady).ErrorCode)
	steady.MemberEpoch = -1
	s.expectCode(errcode.OK, s.beat(steady).ErrorCode)
	s.expectCode(errcode.UnknownMember, s.beat(steady).ErrorCode)
}

func consumerDescribeScenario(s *session, version int16, name string) {
	joined := s.consumerGroup(name)
	s.stableGroup(name + "-classic")
	groups := ask[*kmsg.ConsumerGroupDescribeResponse](s, &kmsg.ConsumerGroupDescribeRequest{
		Version: version, Groups: []string{name, name + "-classic"}, IncludeAuthorizedOperations: true,
	}).Groups
	s.expectCode(errcode.UnknownGroup, groups[1].ErrorCode)
	require.Equal(s.t, []string{"Stable", "uniform"}, []string{groups[0].State, groups[0].AssignorName})
	require.NotZero(s.t, groups[0].AuthorizedOperations&(1<<kmsg.ACLOperationRead))
	member := groups[0].Members[0]
	require.Equal(s.t, []string{"a", "tester", name}, []string{member.MemberID, member.ClientID, member.SubscribedTopics[0]})
	require.Equal(s.t, joined.MemberEpoch, member.MemberEpoch)
	require.Equal(s.t, []kmsg.AssignmentTopicPartition{{TopicID: s.idOf(name), Topic: name, Partitions: []int32{0, 1}}}, member.Assignment.TopicPartitions)

	s.expectCode(errcode.UnknownGroup, s.describe(6, name).ErrorCode)
	listed := func(groupType string) bool {
		groups := ask[*kmsg.ListGroupsResponse](s, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{groupType}}).Groups
		return slices.ContainsFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == name })
	}
	s.until(func() bool { return listed("Consumer") })
	require.False(s.t, listed("classic"))
}

func offsetDeleteScenario(s *session, version int16, name string) {
	request := &kmsg.OffsetDeleteRequest{Version: version, Group: name, Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 1}, {Partition: 2}},
	}}}
	s.awaitCoordinator(name)
	s.expectCode(errcode.UnknownGroup, ask[*kmsg.OffsetDeleteResponse](s, request).ErrorCode)
	joined := s.consumerGroup(name)
	s.commit(9, name, &kmsg.JoinGroupResponse{MemberID: "a", Generation: joined.MemberEpoch}, "a", "b")
	results := ask[*kmsg.OffsetDeleteResponse](s, request).Topics[0].Partitions
	s.expectCode(errcode.GroupSubscribed, results[0].ErrorCode)
	s.expectCode(errcode.UnknownTopic, results[1].ErrorCode)
	require.Len(s.t, s.committed(8, name), 2)

	s.beat(&kmsg.ConsumerGroupHeartbeatRequest{Group: name, MemberID: "a", MemberEpoch: -1})
	s.expectCode(errcode.OK, ask[*kmsg.OffsetDeleteResponse](s, request).Topics[0].Partitions[0].ErrorCode)
	require.Equal(s.t, []string{"10/a"}, s.committed(8, name))
}

func TestOffsetsGoByMemberEpochAndTopicID(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	epoch := s.consumerGroup("g").MemberEpoch
	require.Equal(t, []errcode.Code{errcode.UnsupportedVersion}, s.commit(8, "g", &kmsg.JoinGroupResponse{MemberID: "a", Generation: epoch}, ""))
	require.Equal(t, []errcode.Code{errcode.StaleMemberEpoch}, s.commit(10, "g", &kmsg.JoinGroupResponse{MemberID: "a", Generation: epoch + 1}, ""))
	require.Equal(t, []errcode.Code{errcode.OK}, s.commit(10, "g", &kmsg.JoinGroupResponse{MemberID: "a", Generation: epoch}, ""))

	strange := [16]byte{9}
	fetch := func(memberID string, epoch int32) kmsg.OffsetFetchResponseGroup {
		return ask[*kmsg.OffsetFetchResponse](s, &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: "g", MemberID: &memberID, MemberEpoch: epoch,
			Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: s.idOf("g"), Partitions: []int32{0}}, {TopicID: strange, Partitions: []int32{0}}},
		}}}).Groups[0]
	}
	s.expectCode(errcode.StaleMemberEpoch, fetch("a", epoch-1).ErrorCode)
	s.expectCode(errcode.UnknownMember, fetch("b", epoch).ErrorCode)
	topics := fetch("a", epoch).Topics
	require.EqualValues(t, 10, topics[0].Partitions[0].Offset)
	s.expectCode(errUnknownTopicID, topics[1].Partitions[0].ErrorCode)
	s.expectCode(errUnknownTopicID, ask[*kmsg.OffsetCommitResponse](s, &kmsg.OffsetCommitRequest{
		Version: 10, Group: "g", Topics: []kmsg.OffsetCommitRequestTopic{{TopicID: strange, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}},
	}).Topics[0].Partitions[0].ErrorCode)
}

func TestOffsetsExpireUnlessTheirCommitAsksForLonger(t *testing.T) {
	b := startBroker(t, server.Config{OffsetsRetention: time.Millisecond})
	s := b.dial(t)
	s.awaitCoordinator(s.createTopic("g", 2))
	for partition, retentionMillis := range []int64{time.Hour.Milliseconds(), -1} {
		s.expectCode(errcode.OK, ask[*kmsg.OffsetCommitResponse](s, &kmsg.OffsetCommitRequest{
			Version: 2, Group: "g", Generation: -1, RetentionTimeMillis: retentionMillis,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "g", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: int32(partition), Offset: 7}}}},
		}).Topics[0].Partitions[0].ErrorCode)
	}
	s.until(func() bool { return strings.Contains(b.log(), "committed offsets expired") })
	require.Equal(t, []string{"7/", "-1/"}, s.committed(8, "g", 0, 1))
}
