package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

var groupAPIs = []api{
	{kmsg.OffsetCommit, 0, 10, answer((*call).offsetCommit)},
	{kmsg.OffsetFetch, 0, 10, answer((*call).offsetFetch)},
	{kmsg.FindCoordinator, 0, 6, answer((*call).findCoordinator)},
	{kmsg.JoinGroup, 0, 9, answer((*call).joinGroup)},
	{kmsg.Heartbeat, 0, 4, answer((*call).heartbeat)},
	{kmsg.LeaveGroup, 0, 5, answer((*call).leaveGroup)},
	{kmsg.SyncGroup, 0, 5, answer((*call).syncGroup)},
	{kmsg.DescribeGroups, 0, 6, answer((*call).describeGroups)},
	{kmsg.ListGroups, 0, 5, answer((*call).listGroups)},
	{kmsg.DeleteGroups, 0, 3, answer((*call).deleteGroups)},
	{kmsg.OffsetDelete, 0, 0, answer((*call).offsetDelete)},
	{kmsg.ConsumerGroupHeartbeat, 0, 1, answer((*call).consumerHeartbeat)},
	{kmsg.ConsumerGroupDescribe, 0, 1, answer((*call).describeConsumerGroups)},
}

const errInvalidCommitOffsetSize errcode.Code = 28

// forGroup turns the troubles of the offsets topic into those of a coordinator.
func forGroup(code errcode.Code) errcode.Code {
	switch {
	case code == errcode.CoordinatorLoading || code == errcode.NotCoordinator:
		return code
	case code == errcode.NotLeader:
		return errcode.NotCoordinator
	case code.Retriable():
		return errcode.CoordinatorNotAvailable
	default:
		return forAdmin(code)
	}
}

// forFindCoordinator uses the one code at which every client asks again.
func forFindCoordinator(code errcode.Code) errcode.Code {
	if code.Retriable() {
		return errcode.CoordinatorNotAvailable
	}
	return forAdmin(code)
}

// replacing returns forGroup with one of its codes replaced.
func replacing(code, by errcode.Code) translation {
	return func(cause errcode.Code) errcode.Code {
		if translated := forGroup(cause); translated != code {
			return translated
		}
		return by
	}
}

// The Java client retries, for each request, only those of a coordinator's three
// codes that Kafka sends for it. It hands any other to the application.
var (
	forOffsetFetch = replacing(errcode.CoordinatorNotAvailable, errcode.NotCoordinator)
	forSync        = replacing(errcode.CoordinatorLoading, errcode.RebalanceInProgress)
	// A session starts afresh once the load is over, so the member may as well go on.
	forHeartbeat  = replacing(errcode.CoordinatorLoading, errcode.OK)
	forListGroups = replacing(errcode.NotCoordinator, errcode.CoordinatorLoading)

	forCommit            = replacing(errcode.TooLarge, errInvalidCommitOffsetSize)
	forConsumerHeartbeat = replacing(errcode.InvalidGroup, errcode.InvalidRequest)
)
