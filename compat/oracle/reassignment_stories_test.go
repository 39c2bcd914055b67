package oracle

import "github.com/twmb/franz-go/pkg/kmsg"

func reassign(topic string, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}}},
	}}
}

var reassignmentStories = []story{
	{"plans", on(kmsg.AlterPartitionAssignments), func(s *scene) {
		t := s.topic("t", 2)
		s.ask("the replicas that it has", reassign(t, 0, []int32{1}))
		s.ask("an unknown node", reassign(t, 0, []int32{9}))
		s.ask("one node twice", reassign(t, 0, []int32{1, 1}))
		s.ask("no node", reassign(t, 0, []int32{}))
		s.ask("a cancel with no move", reassign(t, 0, nil))
		s.ask("an unknown partition", reassign(t, 2, []int32{1}))
		s.ask("an unknown topic", reassign(s.name("absent"), 0, []int32{1}))
		s.ask("no topics", &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true})
		s.ask("a count that must stay, and does", edited(reassign(t, 0, []int32{1}), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.AllowReplicationFactorChange = false }))
		s.ask("a good move beside a bad one", edited(reassign(t, 0, []int32{1}), func(r *kmsg.AlterPartitionAssignmentsRequest) {
			r.Topics[0].Partitions = append(r.Topics[0].Partitions, reassign(t, 1, []int32{9}).Topics[0].Partitions...)
		}))
	}},
}
