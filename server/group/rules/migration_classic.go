package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A classic member of a consumerGroup sees a group in which it is never the leader.
// Its generation is its member epoch. A heartbeat tells it to join whenever it has
// a step to take, the join takes that step, and the sync brings the outcome.

func (c *consumerGroup) joinClassic(ticket Ticket, e Join) error {
	g, id := c.group, e.MemberID
	defer g.shard.writeAsOne()()
	if id == "" {
		id = e.newMemberID()
	} else if e.InstanceID != "" || !g.uninvite(id) {
		if _, err := c.identifyClassic(e.GroupMember); err != nil {
			return err
		}
	}
	m, err := c.placeOf(id, e.InstanceID)
	if err != nil {
		return err
	}
	subscribed, readable := parseSubscription(e.Protocols[0].Metadata, g.shard.catalog)
	if e.ProtocolType != consumerProtocolType || !readable || !c.offer(e.Protocols, m) {
		return errcode.Errorf(errcode.InconsistentGroupProtocol,
			"group %q uses the consumer protocol; a classic member must be a consumer, and offer an assignor that the other classic members offer", g.name)
	}
	if e.MemberID == "" && e.RequireMemberID && e.InstanceID == "" {
		if err := g.checkSize(); err != nil {
			return err
		}
		return g.invite(ticket, e)
	}
	asked := e.member(id)
	next, err := c.prepare(m, asked.profile(subscribed.topics))
	if err != nil {
		return err
	}
	c.rename(m, id)
	c.update(next)
	c.reconcile(m, subscribed.owned)
	c.storeMember(m)
	c.renewSession(m)
	m.deadline = g.shard.after(m.rebalanceTimeout)
	g.shard.reply(Reply{Ticket: ticket, Join: codec.JoinGroupReply{MemberID: id, Generation: m.epoch, ProtocolType: consumerProtocolType, Protocol: m.protocols[0].Name}})
	c.maybeDowngrade()
	return nil
}

func (c *consumerGroup) identifyClassic(who codec.GroupMember) (*consumer, error) {
	m, err := c.identify(who.MemberID, who.InstanceID)
	if err == nil && !m.classic() {
		return nil, errUnknownMember(who.MemberID)
	}
	return m, err
}

// currentClassic returns the member that speaks, if it does so in its epoch, and renews its session.
func (c *consumerGroup) currentClassic(who codec.GroupMember) (*consumer, error) {
	m, err := c.identifyClassic(who)
	if err != nil {
		return nil, err
	}
	if who.Generation != m.epoch {
		return nil, m.errStale(who.Generation)
	}
	c.renewSession(m)
	return m, nil
}

func (c *consumerGroup) syncClassic(ticket Ticket, e Sync) error {
	m, err := c.currentClassic(e.GroupMember)
	if err != nil {
		return err
	}
	if err := e.checkProtocol(consumerProtocolType, m.protocols[0].Name); err != nil {
		return err
	}
	if m.epoch < c.epoch && !m.revoking() {
		return c.askToJoin(m)
	}
	m.deadline = time.Time{}
	c.group.shard.reply(Reply{Ticket: ticket, Sync: codec.SyncGroupReply{
		ProtocolType: consumerProtocolType, Protocol: m.protocols[0].Name, Assignment: c.classicAssignment(m.assigned()),
	}})
	return nil
}

func (c *consumerGroup) heartbeatClassic(who codec.GroupMember) error {
	m, err := c.currentClassic(who)
	if err != nil {
		return err
	}
	// Each join stops an eager member, so it waits until all of its target is free.
	waits := slices.ContainsFunc(m.target, func(s slot) bool { return c.holders[s] != nil && c.holders[s] != m })
	if m.epoch < c.epoch || !c.settled(m) && !waits {
		return c.askToJoin(m)
	}
	return nil
}

func (c *consumerGroup) askToJoin(m *consumer) error {
	if m.deadline.IsZero() {
		m.deadline = c.group.shard.after(m.rebalanceTimeout)
	}
	return errRebalancing
}

// leaveClassic removes a member of either protocol, since admin clients use it too.
func (c *consumerGroup) leaveClassic(who codec.GroupMember) error {
	if m := c.byInstance(who.InstanceID); m != nil && who.MemberID == "" {
		who.MemberID = m.id
	}
	m, err := c.identify(who.MemberID, who.InstanceID)
	if err == nil {
		c.remove(m)
	}
	return err
}
