package kafka

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// groupCoordinator is the kind of coordinator that is not for transactions.
const groupCoordinator = 0

func (c *call) findCoordinator(request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	response := kmsg.NewPtrFindCoordinatorResponse()
	if request.Version < 4 {
		found := c.coordinatorOf(request.CoordinatorType, request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, c.coordinatorOf(request.CoordinatorType, key))
	}
	return response
}

func (c *call) coordinatorOf(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	var broker codec.BrokerAddress
	err := errTransactions
	if kind == groupCoordinator {
		broker, err = c.FindCoordinator(codec.GroupRequest{Group: key})
	} else {
		c.Warn(noTransactions)
	}
	found := kmsg.FindCoordinatorResponseCoordinator{
		Key: key, NodeID: codec.NoBroker, Port: -1, ErrorCode: c.code(forFindCoordinator, err), ErrorMessage: message(err),
	}
	if err == nil {
		found.NodeID = broker.ID
		found.Host, found.Port = splitAddress(broker.Address)
	}
	return found
}

func member(group, memberID string, instanceID *string, generation int32) codec.GroupMember {
	return codec.GroupMember{Group: group, MemberID: memberID, InstanceID: orEmpty(instanceID), Generation: generation}
}

func (c *call) joinGroup(request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	join := codec.JoinGroupRequest{
		GroupMember:          member(request.Group, request.MemberID, request.InstanceID, codec.NoGeneration),
		SessionTimeoutMillis: request.SessionTimeoutMillis, RebalanceTimeoutMillis: request.RebalanceTimeoutMillis,
		ProtocolType: request.ProtocolType, RequireMemberID: request.Version >= 4,
	}
	for _, protocol := range request.Protocols {
		// The coordinator keeps these bytes, and the frame returns to its pool.
		join.Protocols = append(join.Protocols, codec.GroupProtocol{Name: protocol.Name, Metadata: bytes.Clone(protocol.Metadata)})
	}
	reply, err := c.JoinGroup(join)

	response := kmsg.NewPtrJoinGroupResponse()
	switch {
	case err != nil:
		response.MemberID, response.ErrorCode = request.MemberID, c.code(forGroup, err)
		return response
	case reply.JoinAgain:
		response.MemberID, response.ErrorCode = reply.MemberID, int16(errcode.MemberIDRequired)
		return response
	case reply.SkipAssignment && request.Version < 9:
		// An older client skips the assignment only if it takes another for the leader.
		reply.LeaderID, reply.Members = reply.LeaderID+"-previous", nil
	}
	response.MemberID, response.Generation, response.LeaderID = reply.MemberID, reply.Generation, reply.LeaderID
	response.ProtocolType, response.Protocol, response.SkipAssignment = &reply.ProtocolType, &reply.Protocol, reply.SkipAssignment
	for _, m := range reply.Members {
		response.Members = append(response.Members,
			kmsg.JoinGroupResponseMember{MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), ProtocolMetadata: m.Metadata})
	}
	return response
}

func (c *call) syncGroup(request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	assignments := make(map[string][]byte, len(request.GroupAssignment))
	for _, share := range request.GroupAssignment {
		assignments[share.MemberID] = bytes.Clone(share.MemberAssignment)
	}
	reply, err := c.SyncGroup(codec.SyncGroupRequest{
		GroupMember: member(request.Group, request.MemberID, request.InstanceID, request.Generation), Assignments: assignments,
	})
	return &kmsg.SyncGroupResponse{
		ErrorCode: c.code(forGroup, err), ProtocolType: orNull(reply.ProtocolType), Protocol: orNull(reply.Protocol), MemberAssignment: reply.Assignment,
	}
}

func (c *call) heartbeat(request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	_, err := c.Heartbeat(member(request.Group, request.MemberID, request.InstanceID, request.Generation))
	return &kmsg.HeartbeatResponse{ErrorCode: c.code(forGroup, err)}
}

func (c *call) leaveGroup(request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	leave := func(memberID string, instanceID *string) int16 {
		_, err := c.LeaveGroup(member(request.Group, memberID, instanceID, codec.NoGeneration))
		return c.code(forGroup, err)
	}
	response := kmsg.NewPtrLeaveGroupResponse()
	if request.Version < 3 {
		response.ErrorCode = leave(request.MemberID, nil)
	}
	for _, m := range request.Members {
		code := leave(m.MemberID, m.InstanceID)
		if errcode.Code(code).Retriable() { // Clients look for the coordinator's errors here.
			return &kmsg.LeaveGroupResponse{ErrorCode: code}
		}
		response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: code})
	}
	return response
}

func (c *call) describeGroups(request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, name := range distinct(request.Groups, itself) {
		group, err := c.DescribeGroup(codec.GroupRequest{Group: name})
		if errors.Is(err, errcode.UnknownGroup) {
			group.State, err = "Dead", nil
		}
		result := kmsg.NewDescribeGroupsResponseGroup()
		result.Group, result.ErrorCode = name, c.code(forGroup, err)
		result.State, result.ProtocolType, result.Protocol = group.State, group.ProtocolType, group.Protocol
		for _, m := range group.Members {
			result.Members = append(result.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		response.Groups = append(response.Groups, result)
	}
	return response
}

func (c *call) listGroups(request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	reply, err := c.ListGroups(codec.Empty{})
	response := &kmsg.ListGroupsResponse{ErrorCode: c.code(forGroup, err)}
	for _, group := range reply.Groups {
		isState := func(state string) bool { return strings.EqualFold(state, group.State) }
		if len(request.StatesFilter) == 0 || slices.ContainsFunc(request.StatesFilter, isState) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{Group: group.Group, ProtocolType: group.ProtocolType, GroupState: group.State})
		}
	}
	return response
}

func (c *call) deleteGroups(request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	response := kmsg.NewPtrDeleteGroupsResponse()
	for _, name := range request.Groups {
		_, err := c.DeleteGroup(codec.GroupRequest{Group: name})
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: c.code(forGroup, err)})
	}
	return response
}
