package kafka_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

func (s *session) tryCreate(request *kmsg.CreateTopicsRequest) kmsg.CreateTopicsResponseTopic {
	s.t.Helper()
	results := ask[*kmsg.CreateTopicsResponse](s, request).Topics
	require.Len(s.t, results, 1)
	return results[0]
}

func topicCreationScenario(s *session, version int16, name string) {
	request := createRequest(version, name, 3, "cleanup.policy", "compact,delete")
	if request.ValidateOnly = true; version >= 1 {
		s.expectCode(errcode.OK, s.tryCreate(request).ErrorCode)
	}
	request.ValidateOnly = false
	created := s.tryCreate(request)
	s.expectCode(errcode.OK, created.ErrorCode)
	require.Len(s.t, s.metadata(9, name, false).Partitions, 3)
	require.Equal(s.t, version >= 7, created.TopicID != [16]byte{})
	if version >= 5 {
		require.Equal(s.t, []int32{3, 1}, []int32{created.NumPartitions, int32(created.ReplicationFactor)})
		require.Contains(s.t, created.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: "cleanup.policy", Value: new("compact,delete"), Source: int8(wasSet)})
	}
	s.expectCode(errcode.TopicExists, s.tryCreate(request).ErrorCode)
}

func TestCreateTopicsFindsFaultsInKafkasOrder(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("a.b", 1)
	type topic = kmsg.CreateTopicsRequestTopic
	unknown, null := []kmsg.CreateTopicsRequestTopicConfig{{Name: "min-isr", Value: new("1")}}, []kmsg.CreateTopicsRequestTopicConfig{{Name: "flush.ms"}}
	assignment := []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: 1, Replicas: []int32{1}}}
	for _, c := range []struct {
		want   errcode.Code
		topics []topic
	}{
		{errcode.InvalidRequest, slices.Repeat(createRequest(7, "new", 1).Topics, 2)},
		{errcode.InvalidRequest, createRequest(7, "__cluster_metadata", 1).Topics},
		{errcode.TopicExists, []topic{{Topic: "a.b", Configs: unknown}}},
		{errcode.InvalidTopic, []topic{{Topic: "a_b", Configs: unknown}}},
		{errcode.InvalidTopic, []topic{{Topic: "..", Configs: null}}},
		{errcode.InvalidSetting, []topic{{Topic: "new", Configs: null}}},
		{errcode.InvalidSetting, []topic{{Topic: "new", Configs: unknown}}},
		{errcode.InvalidRequest, []topic{{Topic: "new", NumPartitions: 1, ReplicationFactor: -1, ReplicaAssignment: assignment}}},
		{39, []topic{{Topic: "new", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: assignment}}},
		{errcode.InvalidReplicas, []topic{{Topic: "new", ReplicationFactor: -2}}},
		{errcode.InvalidPartitions, []topic{{Topic: "new", NumPartitions: -2, ReplicationFactor: 2}}},
		{errcode.InvalidReplicas, []topic{{Topic: "new", NumPartitions: 1, ReplicationFactor: 2}}},
	} {
		require.Equal(t, c.want, errcode.Code(s.tryCreate(&kmsg.CreateTopicsRequest{Version: 7, Topics: c.topics}).ErrorCode), c.topics)
	}
	s.expectCode(errcode.UnknownTopic, s.metadata(9, "new", false).ErrorCode)
}

type deletedTopic = kmsg.DeleteTopicsRequestTopic

func (s *session) tryDelete(version int16, topics ...deletedTopic) []kmsg.DeleteTopicsResponseTopic {
	s.t.Helper()
	request := &kmsg.DeleteTopicsRequest{Version: version, Topics: topics}
	for _, topic := range topics {
		if version < 6 {
			request.TopicNames = append(request.TopicNames, *topic.Topic)
		}
	}
	return ask[*kmsg.DeleteTopicsResponse](s, request).Topics
}

func topicDeletionScenario(s *session, version int16, name string) {
	byName := deletedTopic{Topic: new(s.createTopic(name, 1))}
	twice := s.tryDelete(version, byName, byName)
	require.Len(s.t, twice, 1)
	s.expectCode(errcode.InvalidRequest, twice[0].ErrorCode)
	s.expectCode(errcode.OK, s.tryDelete(version, byName)[0].ErrorCode)
	s.expectCode(errcode.UnknownTopic, s.metadata(9, name, false).ErrorCode)
	s.expectCode(errcode.UnknownTopic, s.tryDelete(version, byName)[0].ErrorCode)
	s.expectCode(errcode.UnknownTopic, s.tryDelete(version, deletedTopic{Topic: new("a b")})[0].ErrorCode)
}

func TestDeletingByIDSparesALaterTopicOfThatName(t *testing.T) {
	s, name := startBroker(t, server.Config{}).dial(t), "orders"
	first := deletedTopic{TopicID: s.tryCreate(createRequest(7, name, 1)).TopicID}
	for _, unclear := range [][]deletedTopic{{{}}, {{Topic: &name, TopicID: first.TopicID}}, {first, first}, {first, {Topic: &name}}} {
		results := s.tryDelete(6, unclear...)
		require.Len(t, results, 1)
		s.expectCode(errcode.InvalidRequest, results[0].ErrorCode)
	}
	require.Equal(t, []kmsg.DeleteTopicsResponseTopic{{Topic: &name, TopicID: first.TopicID}}, s.tryDelete(6, first))
	s.createTopic(name, 1)
	s.expectCode(100, s.tryDelete(6, first)[0].ErrorCode)
	s.expectCode(errcode.OK, s.metadata(9, name, false).ErrorCode)
}

func topicGrowthScenario(s *session, version int16, name string) {
	type growth = kmsg.CreatePartitionsRequestTopic
	grow := func(topics ...growth) int16 {
		results := ask[*kmsg.CreatePartitionsResponse](s, &kmsg.CreatePartitionsRequest{Version: version, Topics: topics}).Topics
		require.Len(s.t, results, 1)
		return results[0].ErrorCode
	}
	toThree := growth{Topic: s.createTopic(name, 1), Count: 3}
	s.expectCode(errcode.InvalidRequest, grow(toThree, toThree))
	s.expectCode(39, grow(growth{Topic: name, Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{9}}}}))
	s.expectCode(errcode.OK, grow(growth{Topic: name, Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}}))
	s.expectCode(errcode.OK, grow(toThree))
	s.expectCode(errcode.InvalidPartitions, grow(toThree))
	s.expectCode(errcode.UnknownTopic, grow(growth{Topic: "a b", Count: 2}))
	require.Len(s.t, s.metadata(9, name, false).Partitions, 3)
}
