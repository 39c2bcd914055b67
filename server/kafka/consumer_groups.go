package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// The types of a described member.
const (
	classicMember  = 0
	consumerMember = 1
)

func (c *call) consumerHeartbeat(request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	heartbeat := codec.ConsumerHeartbeatRequest{
		Group: request.Group, MemberID: request.MemberID, MemberEpoch: request.MemberEpoch, InstanceID: request.InstanceID, RackID: request.RackID,
		RebalanceTimeoutMillis: request.RebalanceTimeoutMillis, Topics: request.SubscribedTopicNames, Regex: request.SubscribedTopicRegex, Assignor: request.ServerAssignor,
	}
	if request.Topics != nil {
		heartbeat.Owned = make([]codec.TopicPartitions, len(request.Topics))
	}
	for i, topic := range request.Topics {
		heartbeat.Owned[i] = codec.TopicPartitions{TopicID: topic.TopicID, Partitions: topic.Partitions}
	}
	var reply codec.ConsumerHeartbeatReply
	err := errcode.Errorf(errcode.InvalidRequest, "from version 1 on, a member makes up its own id")
	if request.Version == 0 || request.MemberID != "" {
		reply, err = c.ConsumerHeartbeat(heartbeat)
	}
	response := &kmsg.ConsumerGroupHeartbeatResponse{
		ErrorCode: c.code(forConsumerHeartbeat, err), ErrorMessage: message(err),
		MemberID: orNull(reply.MemberID), MemberEpoch: reply.MemberEpoch, HeartbeatIntervalMillis: reply.IntervalMillis,
	}
	if reply.Assignment != nil {
		response.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
	}
	for _, topic := range reply.Assignment {
		response.Assignment.Topics = append(response.Assignment.Topics,
			kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topicUUID(topic.TopicID), Partitions: topic.Partitions})
	}
	return response
}

func (c *call) describeConsumerGroups(request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	response := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, name := range distinct(request.Groups, itself) {
		group, err := c.DescribeConsumerGroup(codec.GroupRequest{Group: name})
		result := kmsg.ConsumerGroupDescribeResponseGroup{
			Group: name, ErrorCode: c.code(forGroup, err), AuthorizedOperations: c.operations(request.IncludeAuthorizedOperations && err == nil, session.Group(name)),
			State: group.State, Epoch: group.Epoch, AssignmentEpoch: group.AssignmentEpoch, AssignorName: group.Assignor,
		}
		if errors.Is(err, errcode.UnknownGroup) || errors.Is(err, errcode.TopicDenied) {
			result.ErrorMessage = message(err)
		}
		for _, m := range group.Members {
			result.Members = append(result.Members, describeConsumer(m))
		}
		response.Groups = append(response.Groups, result)
	}
	return response
}

func describeConsumer(m codec.ConsumerDescription) kmsg.ConsumerGroupDescribeResponseGroupMember {
	described := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), RackID: orNull(m.RackID), MemberEpoch: m.MemberEpoch, MemberType: consumerMember,
		ClientID: m.ClientID, ClientHost: javaHost(m.ClientHost), SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Regex,
		Assignment: describeAssignment(m.Assignment), TargetAssignment: describeAssignment(m.Target),
	}
	if m.Classic {
		described.MemberType = classicMember
	}
	return described
}

func describeAssignment(topics []codec.TopicPartitions) (assignment kmsg.Assignment) {
	for _, topic := range topics {
		assignment.TopicPartitions = append(assignment.TopicPartitions,
			kmsg.AssignmentTopicPartition{TopicID: topicUUID(topic.TopicID), Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return assignment
}
