package session

import (
	"cmp"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// itemBytes is about what a group, a member or an offset takes in a reply, beside its names.
const itemBytes = 128

// DescribeGroups returns a page of the groups that this broker coordinates, with members and
// offsets. It is made of the calls for one group, so it shows a caller no more than those do.
// A page ends with the group that fills the memory reserved for it.
func (c *Call) DescribeGroups(request codec.DescribeGroupsRequest) (codec.DescribeGroupsReply, error) {
	listed, err := c.ListGroups(codec.Empty{})
	if err != nil {
		return codec.DescribeGroupsReply{}, err
	}
	slices.SortFunc(listed.Groups, func(a, b codec.GroupDescription) int { return cmp.Compare(a.Group, b.Group) })
	reply, pageBytes := codec.DescribeGroupsReply{Groups: []codec.GroupWithOffsets{}}, 0
	for _, summary := range listed.Groups {
		if summary.Group <= request.After || !c.Allowed(codec.OpDescribe, Group(summary.Group)) {
			continue
		}
		if pageBytes >= listingBytes {
			reply.Next = reply.Groups[len(reply.Groups)-1].Group
			break
		}
		group, groupBytes, err := c.groupWithOffsets(summary.Group)
		if errors.Is(err, errcode.UnknownGroup) {
			continue
		} else if err != nil {
			return codec.DescribeGroupsReply{}, err
		}
		reply.Groups, pageBytes = append(reply.Groups, group), pageBytes+groupBytes
	}
	return reply, nil
}

func (c *Call) groupWithOffsets(name string) (group codec.GroupWithOffsets, sizeBytes int, err error) {
	if group.GroupDescription, err = c.DescribeGroup(codec.GroupRequest{Group: name}); err != nil {
		return group, 0, err
	}
	committed, err := c.FetchOffsets(codec.FetchOffsetsRequest{Group: name, ForDisplay: true})
	if err != nil {
		return group, 0, err
	}
	group.Offsets, sizeBytes = committed.Offsets, itemBytes+len(name)
	for i := range group.Members {
		member := &group.Members[i]
		member.Metadata = nil
		sizeBytes += itemBytes + len(member.MemberID) + len(member.ClientID) + len(member.Assignment)
	}
	for i := range group.Offsets {
		group.Offsets[i].Metadata = ""
		sizeBytes += itemBytes + len(group.Offsets[i].Topic)
	}
	return group, sizeBytes, nil
}
