package session

import (
	"cmp"
	"net"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/group/rules"
)

// FindCoordinator returns a group's coordinator, as the caller reaches it.
func (c *Call) FindCoordinator(request codec.GroupRequest) (codec.BrokerAddress, error) {
	return c.core.config.Groups.Find(c.ctx, c.Caller().Listener, request)
}

// JoinGroup returns once the group's next generation has gathered. The
// coordinator keeps the request's slices.
func (c *Call) JoinGroup(request codec.JoinGroupRequest) (codec.JoinGroupReply, error) {
	caller := c.Caller()
	request.ClientID = cmp.Or(request.ClientID, caller.ClientID)
	request.ClientHost, _, _ = net.SplitHostPort(caller.Address.String())
	return c.core.config.Groups.Join(c.ctx, request)
}

// SyncGroup returns a member's share. The coordinator keeps the request's slices.
func (c *Call) SyncGroup(request codec.SyncGroupRequest) (codec.SyncGroupReply, error) {
	return c.core.config.Groups.Sync(c.ctx, request)
}

// Heartbeat keeps a member in its group, and tells it of a rebalance.
func (c *Call) Heartbeat(member codec.GroupMember) (codec.Empty, error) {
	return c.core.config.Groups.Heartbeat(c.ctx, member)
}

// LeaveGroup removes a member at once.
func (c *Call) LeaveGroup(member codec.GroupMember) (codec.Empty, error) {
	return c.core.config.Groups.Leave(c.ctx, member)
}

// ConsumerHeartbeat serves a member of the consumer protocol. The coordinator keeps the request's texts.
func (c *Call) ConsumerHeartbeat(request codec.ConsumerHeartbeatRequest) (codec.ConsumerHeartbeatReply, error) {
	caller := c.Caller()
	request.ClientID = caller.ClientID
	request.ClientHost, _, _ = net.SplitHostPort(caller.Address.String())
	return c.core.config.Groups.ConsumerHeartbeat(c.ctx, request)
}

// DescribeConsumerGroup returns a group of the consumer protocol, and its members.
func (c *Call) DescribeConsumerGroup(request codec.GroupRequest) (codec.ConsumerGroupDescription, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ConsumerGroupDescription{}, err
	}
	return c.core.config.Groups.DescribeConsumers(c.ctx, request)
}

// DeleteOffsets removes some of a group's offsets.
func (c *Call) DeleteOffsets(request codec.DeleteOffsetsRequest) (codec.DeleteOffsetsReply, error) {
	return c.core.config.Groups.DeleteOffsets(c.ctx, request)
}

// CommitOffsets moves all the offsets or none.
func (c *Call) CommitOffsets(request codec.CommitOffsetsRequest) (codec.Empty, error) {
	return c.core.config.Groups.Commit(c.ctx, request)
}

// CheckOffset says why CommitOffsets would refuse a request that held offset.
func (c *Call) CheckOffset(offset codec.GroupOffset) error {
	_, err := c.Resolve(offset.Topic, offset.Partition)
	if err != nil && c.refreshView() {
		_, err = c.Resolve(offset.Topic, offset.Partition)
	}
	if err != nil {
		return err
	}
	return rules.CheckOffsetMetadata(offset.Metadata)
}

// FetchOffsets returns a group's committed offsets.
func (c *Call) FetchOffsets(request codec.FetchOffsetsRequest) (codec.FetchOffsetsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.FetchOffsetsReply{}, err
	}
	return c.core.config.Groups.Offsets(c.ctx, request)
}

// DescribeGroup returns a group and its members.
func (c *Call) DescribeGroup(request codec.GroupRequest) (codec.GroupDescription, error) {
	if err := c.reserveListing(); err != nil {
		return codec.GroupDescription{}, err
	}
	return c.core.config.Groups.Describe(c.ctx, request)
}

// ListGroups returns the groups that this broker coordinates.
func (c *Call) ListGroups(request codec.Empty) (codec.ListGroupsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ListGroupsReply{}, err
	}
	return c.core.config.Groups.List(c.ctx, request)
}

// DeleteGroup removes a group that has no members, and its offsets.
func (c *Call) DeleteGroup(request codec.GroupRequest) (codec.Empty, error) {
	return c.core.config.Groups.Delete(c.ctx, request)
}
