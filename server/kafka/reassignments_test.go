package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/harness"
)

const errNoReassignment errcode.Code = 85

// reassignment has the replicas of a topic's first partitions.
func reassignment(version int16, topic string, replicas ...[]int32) *kmsg.AlterPartitionAssignmentsRequest {
	request := &kmsg.AlterPartitionAssignmentsRequest{Version: version, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic}}}
	for index, to := range replicas {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(index), Replicas: to})
	}
	return request
}

func (s *session) reassign(request *kmsg.AlterPartitionAssignmentsRequest) (codes []errcode.Code) {
	response := ask[*kmsg.AlterPartitionAssignmentsResponse](s, request)
	s.expectCode(errcode.OK, response.ErrorCode)
	for _, p := range response.Topics[0].Partitions {
		require.Equal(s.t, p.ErrorCode != 0 && p.ErrorCode != int16(errNoReassignment), p.ErrorMessage != nil)
		codes = append(codes, errcode.Code(p.ErrorCode))
	}
	return codes
}

func (s *session) reassignments() (moving []kmsg.ListPartitionReassignmentsResponseTopicPartition) {
	for _, topic := range ask[*kmsg.ListPartitionReassignmentsResponse](s, &kmsg.ListPartitionReassignmentsRequest{}).Topics {
		moving = append(moving, topic.Partitions...)
	}
	return moving
}

func alterReassignmentsScenario(s *session, version int16, name string) {
	s.createTopic(name, 2)
	require.Equal(s.t, []errcode.Code{errcode.OK, errNoReassignment}, s.reassign(reassignment(version, name, []int32{1}, nil)))
	for _, bad := range [][]int32{{}, {1, 1}, {9}, {-1}} {
		require.Equal(s.t, []errcode.Code{errcode.InvalidAssignment}, s.reassign(reassignment(version, name, bad)), bad)
	}
	require.Equal(s.t, []errcode.Code{errcode.UnknownTopic}, s.reassign(reassignment(version, "missing", []int32{1})))
	if request := reassignment(version, name, []int32{1, 2}); version >= 1 {
		request.AllowReplicationFactorChange = false
		require.Equal(s.t, []errcode.Code{errcode.InvalidReplicas}, s.reassign(request))
	}
}

func TestAReassignmentIsWholeThrottledListedAndCancelled(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{Brokers: 2})
	s := dialAddress(t, cluster.Broker(1).Addr())
	create := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: "orders", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}},
	}}}
	s.expectCode(errcode.OK, s.tryCreate(create).ErrorCode)
	for range 4 {
		s.produce("orders", batchOf(string(make([]byte, 900<<10))))
	}
	require.Equal(t, []errcode.Code{errcode.InvalidAssignment, errcode.UnknownTopic}, s.reassign(reassignment(0, "orders", []int32{2}, []int32{2})))
	require.Empty(t, s.reassignments())

	// The throttle is set on one broker, and holds for a plan that goes to the other.
	const throttle = "leader.replication.throttled.rate"
	other := dialAddress(t, cluster.Broker(2).Addr())
	other.expectCode(errcode.InvalidSetting, other.alterConfigs(1, ofBroker, "2", setConfig(throttle, "fast")))
	other.expectCode(errcode.OK, other.alterConfigs(1, ofBroker, "2", setConfig(throttle, "1")))
	require.Equal(t, []errcode.Code{errcode.OK}, s.reassign(reassignment(0, "orders", []int32{2})))
	require.Equal(t, []kmsg.ListPartitionReassignmentsResponseTopicPartition{{Replicas: []int32{2, 1}, AddingReplicas: []int32{2}, RemovingReplicas: []int32{1}}}, other.reassignments())
	listed, err := harness.Run(t.Context(), "", "cluster", "moves", "--brokers", cluster.BrokerList())
	require.NoError(t, err)
	require.Contains(t, listed.Stdout, "1.0KiB/s")
	require.Equal(t, []errcode.Code{errcode.OK}, s.reassign(reassignment(0, "orders", nil)))
	s.until(func() bool { return len(s.reassignments()) == 0 })
	require.Equal(t, []int32{1}, s.metadata(12, "orders", false).Partitions[0].Replicas)

	other.expectCode(errcode.OK, other.alterConfigs(1, ofBroker, "2", deleteConfig(throttle)))
	require.Equal(t, []errcode.Code{errcode.OK}, s.reassign(reassignment(0, "orders", []int32{2})))
	s.until(func() bool { return len(s.reassignments()) == 0 })
	require.Equal(t, []int32{2}, s.metadata(12, "orders", false).Partitions[0].Replicas)
}
