package kafka

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/session"
)

// The kinds of coordinator.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func (c *call) findCoordinator(request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	response := kmsg.NewPtrFindCoordinatorResponse()
	if request.Version < 4 {
		found := c.coordinatorOf(request.CoordinatorType, request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	for _, key := range request.CoordinatorKeys {
		found := c.coordinatorOf(request.CoordinatorType, key)
		found.ErrorMessage = cmp.Or(found.ErrorMessage, new(""))
		response.Coordinators = append(response.Coordinators, found)
	}
	return response
}

func (c *call) coordinatorOf(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	var broker codec.BrokerAddress
	var err error
	switch kind {
	case groupCoordinator:
		broker, err = c.FindCoordinator(codec.GroupRequest{Group: key})
	case transactionCoordinator:
		if err = checkTransactions(c.Session); err == nil {
			broker, err = c.FindTransactionCoordinator(codec.TransactionRequest{TransactionalID: key})
		}
	default:
		err = errcode.Errorf(errcode.InvalidRequest, "there is no coordinator of type %d, and share groups are not supported; use a consumer group", kind)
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
	case errors.Is(err, errcode.GroupDenied):
		response.ErrorCode = c.code(forGroup, err)
		return response
	case err != nil:
		response.MemberID, response.ErrorCode = cmp.Or(request.MemberID, reply.MemberID), c.code(forGroup, err)
		return response
	case reply.JoinAgain:
		response.MemberID, response.ErrorCode = reply.MemberID, int16(errcode.MemberIDRequired)
		return response
	case reply.SkipAssignment && request.Version < 9:
		// An older client skips the assignment only if it takes another for the leader.
		reply.LeaderID, reply.Members = reply.FormerID, nil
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
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return &kmsg.SyncGroupResponse{ErrorCode: c.code(forSync, errcode.InconsistentGroupProtocol)}
	}
	assignments := make(map[string][]byte, len(request.GroupAssignment))
	for _, share := range request.GroupAssignment {
		assignments[share.MemberID] = bytes.Clone(share.MemberAssignment)
	}
	reply, err := c.SyncGroup(codec.SyncGroupRequest{
		GroupMember: member(request.Group, request.MemberID, request.InstanceID, request.Generation), Assignments: assignments,
		ProtocolType: request.ProtocolType, Protocol: request.Protocol,
	})
	return &kmsg.SyncGroupResponse{
		ErrorCode: c.code(forSync, err), ProtocolType: orNull(reply.ProtocolType), Protocol: orNull(reply.Protocol), MemberAssignment: reply.Assignment,
	}
}

func (c *call) heartbeat(request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	_, err := c.Heartbeat(member(request.Group, request.MemberID, request.InstanceID, request.Generation))
	return &kmsg.HeartbeatResponse{ErrorCode: c.code(forHeartbeat, err)}
}

func (c *call) leaveGroup(request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := cmp.Or(c.Authorize(codec.OpRead, session.Group(request.Group)), naming.CheckGroup(request.Group)); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: c.code(forGroup, err)}
	}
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
