package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

var groupAPIs = []api{
	{kmsg.OffsetCommit, 2, 8, answer((*call).offsetCommit)},
	{kmsg.OffsetFetch, 1, 8, answer((*call).offsetFetch)},
	{kmsg.FindCoordinator, 0, 4, answer((*call).findCoordinator)},
	{kmsg.JoinGroup, 0, 9, answer((*call).joinGroup)},
	{kmsg.Heartbeat, 0, 4, answer((*call).heartbeat)},
	{kmsg.LeaveGroup, 0, 5, answer((*call).leaveGroup)},
	{kmsg.SyncGroup, 0, 5, answer((*call).syncGroup)},
	{kmsg.DescribeGroups, 0, 5, answer((*call).describeGroups)},
	{kmsg.ListGroups, 0, 4, answer((*call).listGroups)},
	{kmsg.DeleteGroups, 0, 2, answer((*call).deleteGroups)},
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

func forCommit(code errcode.Code) errcode.Code {
	if code == errcode.TooLarge {
		return errInvalidCommitOffsetSize
	}
	return forGroup(code)
}
