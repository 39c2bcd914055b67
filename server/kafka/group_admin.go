package kafka

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// describeGroups knows only classic groups. Clients ask ConsumerGroupDescribe first.
func (c *call) describeGroups(request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, name := range distinct(request.Groups, itself) {
		group, err := c.DescribeGroup(codec.GroupRequest{Group: name})
		if group.Type == codec.ConsumerGroup {
			err = errcode.Errorf(errcode.UnknownGroup, "group %q uses the consumer protocol; ask with ConsumerGroupDescribe", name)
		}
		result := kmsg.DescribeGroupsResponseGroup{Group: name}
		if errors.Is(err, errcode.UnknownGroup) {
			if group, result.ErrorMessage = (codec.GroupDescription{State: "Dead"}), message(err); request.Version < 6 {
				err = nil
			}
		}
		result.ErrorCode, result.AuthorizedOperations = c.code(forGroup, err), c.operations(request.IncludeAuthorizedOperations && err == nil, session.Group(name))
		// During a rebalance, the protocol is yet to be chosen.
		stable := group.State == "Stable"
		if result.State, result.ProtocolType = group.State, group.ProtocolType; stable {
			result.Protocol = group.Protocol
		}
		for _, m := range group.Members {
			described := kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, ClientHost: javaHost(m.ClientHost), MemberAssignment: m.Assignment,
			}
			if stable {
				described.ProtocolMetadata = m.Metadata
			}
			result.Members = append(result.Members, described)
		}
		response.Groups = append(response.Groups, result)
	}
	return response
}

// javaHost writes an address as Java does. Programs that read a member's host strip the slash.
func javaHost(address string) string { return "/" + address }

func (c *call) listGroups(request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	reply, err := c.ListGroups(codec.Empty{})
	response := &kmsg.ListGroupsResponse{ErrorCode: c.code(forListGroups, err)}
	hasState, hasType := filterOf(request.StatesFilter), filterOf(request.TypesFilter)
	for _, group := range reply.Groups {
		if groupType := cmp.Or(group.Type, codec.ClassicGroup); hasState(group.State) && hasType(groupType) {
			response.Groups = append(response.Groups,
				kmsg.ListGroupsResponseGroup{Group: group.Group, ProtocolType: group.ProtocolType, GroupState: group.State, GroupType: groupType})
		}
	}
	return response
}

// filterOf ignores case. With no words it passes all.
func filterOf(words []string) func(string) bool {
	for i, word := range words {
		words[i] = strings.ToLower(strings.TrimSpace(word))
	}
	slices.Sort(words)
	return func(word string) bool {
		_, found := slices.BinarySearch(words, strings.ToLower(word))
		return found || len(words) == 0
	}
}

func (c *call) deleteGroups(request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	response := kmsg.NewPtrDeleteGroupsResponse()
	for _, name := range distinct(request.Groups, itself) {
		_, err := c.DeleteGroup(codec.GroupRequest{Group: name})
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: c.code(forGroup, err), ErrorMessage: message(err)})
	}
	return response
}
