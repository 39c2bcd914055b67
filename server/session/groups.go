package session

import (
	"cmp"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/server/group/rules"
)

// FindCoordinator returns a group's coordinator, as the caller reaches it.
func (c *Call) FindCoordinator(request codec.GroupRequest) (codec.BrokerAddress, error) {
	if err := c.Authorize(codec.OpDescribe, Group(request.Group)); err != nil {
		return codec.BrokerAddress{}, err
	}
	return c.core.config.Groups.Find(c.ctx, c.Caller().Listener, request)
}

// JoinGroup returns once the group's next generation has gathered. The
// coordinator keeps the request's slices.
func (c *Call) JoinGroup(request codec.JoinGroupRequest) (codec.JoinGroupReply, error) {
	if err := c.Authorize(codec.OpRead, Group(request.Group)); err != nil {
		return codec.JoinGroupReply{}, err
	}
	caller := c.Caller()
	request.ClientID = cmp.Or(request.ClientID, caller.ClientID)
	request.ClientHost, _, _ = net.SplitHostPort(caller.Address.String())
	return c.core.config.Groups.Join(c.ctx, request)
}

// SyncGroup returns a member's share. The coordinator keeps the request's slices.
func (c *Call) SyncGroup(request codec.SyncGroupRequest) (codec.SyncGroupReply, error) {
	if err := c.Authorize(codec.OpRead, Group(request.Group)); err != nil {
		return codec.SyncGroupReply{}, err
	}
	return c.core.config.Groups.Sync(c.ctx, request)
}

// Heartbeat keeps a member in its group, and tells it of a rebalance.
func (c *Call) Heartbeat(member codec.GroupMember) (codec.Empty, error) {
	if err := c.Authorize(codec.OpRead, Group(member.Group)); err != nil {
		return codec.Empty{}, err
	}
	return c.core.config.Groups.Heartbeat(c.ctx, member)
}

// LeaveGroup removes a member at once.
func (c *Call) LeaveGroup(member codec.GroupMember) (codec.Empty, error) {
	if err := c.Authorize(codec.OpRead, Group(member.Group)); err != nil {
		return codec.Empty{}, err
	}
	return c.core.config.Groups.Leave(c.ctx, member)
}

// ConsumerHeartbeat serves a member of the consumer protocol. The coordinator keeps the request's texts.
func (c *Call) ConsumerHeartbeat(request codec.ConsumerHeartbeatRequest) (codec.ConsumerHeartbeatReply, error) {
	if err := c.Authorize(codec.OpRead, Group(request.Group)); err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	if err := c.authorizeTopics(codec.OpDescribe, request.Topics); err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	caller := c.Caller()
	request.ClientID = caller.ClientID
	request.ClientHost, _, _ = net.SplitHostPort(caller.Address.String())
	if c.RequiresAuth() {
		request.Sight = sight{c.Policy(), c.identity()}
	}
	return c.core.config.Groups.ConsumerHeartbeat(c.ctx, request)
}

// sight is a caller's codec.Sight under one policy.
type sight struct {
	policy *policy.Policy
	who    policy.Identity
}

func (s sight) Shows(topic string) bool {
	return s.who.Principal == adminPrincipal || s.policy.Operations(s.who, Topic(topic)).Has(codec.OpDescribe)
}

// DescribeConsumerGroup returns a group of the consumer protocol, and its members.
func (c *Call) DescribeConsumerGroup(request codec.GroupRequest) (codec.ConsumerGroupDescription, error) {
	if err := c.Authorize(codec.OpDescribe, Group(request.Group)); err != nil {
		return codec.ConsumerGroupDescription{}, err
	}
	if err := c.reserveListing(); err != nil {
		return codec.ConsumerGroupDescription{}, err
	}
	group, err := c.core.config.Groups.DescribeConsumers(c.ctx, request)
	for _, member := range group.Members {
		for _, topic := range slices.Concat(member.Assignment, member.Target) {
			if err := c.Authorize(codec.OpDescribe, Topic(topic.Topic)); err != nil {
				return codec.ConsumerGroupDescription{}, withoutName(err, "a topic that the group reads")
			}
		}
	}
	return group, err
}

// DeleteOffsets removes some of a group's offsets.
func (c *Call) DeleteOffsets(request codec.DeleteOffsetsRequest) (codec.DeleteOffsetsReply, error) {
	if err := c.Authorize(codec.OpDelete, Group(request.Group)); err != nil {
		return codec.DeleteOffsetsReply{}, err
	}
	if err := c.authorizeTopics(codec.OpRead, slices.Collect(maps.Keys(request.Partitions))); err != nil {
		return codec.DeleteOffsetsReply{}, err
	}
	reply, err := c.core.config.Groups.DeleteOffsets(c.ctx, request)
	if len(request.Partitions) > 0 {
		c.Audit("delete offsets", err, slog.String("group", request.Group), asJSON("partitions", request.Partitions), asJSON("kept", reply.Subscribed))
	}
	return reply, err
}

// CommitOffsets moves all the offsets or none.
func (c *Call) CommitOffsets(request codec.CommitOffsetsRequest) (codec.Empty, error) {
	if err := c.mayCommit(&request); err != nil {
		return codec.Empty{}, err
	}
	_, err := c.core.config.Groups.Commit(c.ctx, request)
	if err == nil && request.MemberID == "" && c.startsResetting(request.Group) {
		c.Audit("set offsets", nil, slog.String("group", request.Group), slog.Int("partitions", len(request.Offsets)))
	}
	return codec.Empty{}, err
}

// reset is a commit from outside a group. That is how an operator moves offsets, but
// also how a consumer commits that picks its own partitions, every few seconds.
type reset struct {
	group string
	at    time.Time
}

// startsResetting is false while a connection goes on committing to one group with no pause of a minute.
func (s *Session) startsResetting(group string) bool {
	last := s.lastReset.Swap(&reset{group, time.Now()})
	return last == nil || last.group != group || time.Since(last.at) > time.Minute
}

// CheckOffset says why CommitOffsets would refuse a request that held offset.
func (c *Call) CheckOffset(offset codec.GroupOffset) error {
	if _, err := c.ResolveAfresh(codec.OpRead, offset.Topic, offset.Partition); err != nil {
		return err
	}
	return rules.CheckOffsetMetadata(offset.Metadata)
}

// FetchOffsets returns a group's committed offsets in the topics that the caller may describe.
func (c *Call) FetchOffsets(request codec.FetchOffsetsRequest) (codec.FetchOffsetsReply, error) {
	if err := c.Authorize(codec.OpDescribe, Group(request.Group)); err != nil {
		return codec.FetchOffsetsReply{}, err
	}
	if err := c.authorizeTopics(codec.OpDescribe, request.Topics); err != nil {
		return codec.FetchOffsetsReply{}, err
	}
	if err := c.reserveListing(); err != nil {
		return codec.FetchOffsetsReply{}, err
	}
	reply, err := c.core.config.Groups.Offsets(c.ctx, request)
	if len(request.Topics) == 0 { // To leave out one that was asked for would say that it has no commit.
		reply.Offsets = slices.DeleteFunc(reply.Offsets, func(offset codec.GroupOffset) bool { return c.hidesTopic(offset.Topic) })
		reply.Unstable = slices.DeleteFunc(reply.Unstable, func(offset codec.UnstableOffset) bool { return c.hidesTopic(offset.Topic) })
	}
	return reply, err
}

// DescribeGroup returns a group and its members.
func (c *Call) DescribeGroup(request codec.GroupRequest) (codec.GroupDescription, error) {
	if err := c.Authorize(codec.OpDescribe, Group(request.Group)); err != nil {
		return codec.GroupDescription{}, err
	}
	if err := c.reserveListing(); err != nil {
		return codec.GroupDescription{}, err
	}
	return c.core.config.Groups.Describe(c.ctx, request)
}

// ListGroups returns the groups that this broker coordinates: all to whoever may describe the cluster, and else those that the caller may describe.
func (c *Call) ListGroups(request codec.Empty) (codec.ListGroupsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ListGroupsReply{}, err
	}
	reply, err := c.core.config.Groups.List(c.ctx, request)
	if !c.Allowed(codec.OpDescribe, Cluster) {
		reply.Groups = slices.DeleteFunc(reply.Groups, func(group codec.GroupDescription) bool { return !c.Allowed(codec.OpDescribe, Group(group.Group)) })
	}
	return reply, err
}

// DeleteGroup removes a group that has no members, and its offsets.
func (c *Call) DeleteGroup(request codec.GroupRequest) (codec.Empty, error) {
	if err := c.Authorize(codec.OpDelete, Group(request.Group)); err != nil {
		return codec.Empty{}, err
	}
	_, err := c.core.config.Groups.Delete(c.ctx, request)
	c.Audit("delete group", err, slog.String("group", request.Group))
	return codec.Empty{}, err
}
