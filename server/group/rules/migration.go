package rules

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A group uses the consumer protocol from the join of its first such member. It
// returns to the classic protocol when only classic members are left, or when
// one joins it while it is empty. Its offsets stay throughout.

// plainAssignors need nothing from an assignment but its partitions.
var plainAssignors = []string{"range", "roundrobin", "sticky", "cooperative-sticky"}

// draftUpgrade returns the classic group as a consumerGroup, and changes nothing.
func (g *group) draftUpgrade() (*consumerGroup, error) {
	if len(g.members) == 0 {
		return newConsumerGroup(g, firstGroupEpoch), nil
	}
	refuse := func(why string) error {
		return errcode.Errorf(errcode.UnknownGroup, "group %q cannot move to the consumer protocol, since %s; stop its members first, or use another group", g.name, why)
	}
	if g.protocolType != consumerProtocolType {
		return nil, refuse("its members are not consumers")
	}
	c, claims := newConsumerGroup(g, g.generation), make([]report, len(g.members))
	for i, m := range g.members {
		subscribed, readable := parseSubscription(m.subscription(g.protocol), g.shard.catalog)
		assigned, hasUserData, ok := parseAssignment(m.assignment, g.shard.catalog)
		if !readable || !ok {
			return nil, refuse("a member's subscription or assignment is malformed")
		}
		if hasUserData && !slices.Contains(plainAssignors, g.protocol) {
			return nil, refuse("it has an assignor of its own")
		}
		c.members[m.id] = &consumer{
			id: m.id, instanceID: m.instanceID, profile: m.profile(subscribed.topics),
			epoch: g.generation, previousEpoch: g.generation, commitSequence: m.commitSequence,
		}
		c.adopt(c.members[m.id], assigned)
		claims[i] = subscribed.owned
	}
	// In the midst of a cooperative rebalance, members read partitions that no assignment lists.
	for i, m := range g.members {
		c.adopt(c.members[m.id], claims[i])
	}
	return c, nil
}

func (c *consumerGroup) adopt(m *consumer, partitions report) {
	for s := range partitions {
		c.hold(m, s, holding{sinceEpoch: m.epoch})
	}
	m.target = m.sortedHeld()
}

// subscription is for the group's protocol or, if the member does not offer that, for its favourite.
func (m *member) subscription(protocol string) []byte {
	if metadata, offered := m.metadata(protocol); offered || len(m.protocols) == 0 {
		return metadata
	}
	return m.protocols[0].Metadata
}

func (m *member) profile(topics []string) profile {
	return profile{
		clientID: m.clientID, clientHost: m.clientHost, topics: topics, protocols: m.protocols,
		sessionTimeout: m.sessionTimeout, rebalanceTimeout: max(m.rebalanceTimeout, minRebalanceTime),
	}
}

// upgrade puts a draft in force. Its epoch is about to rise, which stores it.
func (g *group) upgrade(c *consumerGroup) {
	for _, m := range g.members {
		g.refuseWaiting(m, errRebalancing)
	}
	if g.generation > 0 {
		g.shard.write(Record{Key: groupKey(g.name)})
	}
	g.consumers = c
	g.restore(group{})
	for _, m := range c.sorted() {
		c.renewSession(m)
		c.storeMember(m)
	}
}

// dropConsumers leaves a classic group with no members.
func (g *group) dropConsumers() {
	if g.consumers != nil {
		g.shard.write(g.consumers.tombstones()...)
		g.consumers = nil
		g.recount()
	}
}

// maybeDowngrade starts a classic rebalance, if there are members and all are classic.
func (c *consumerGroup) maybeDowngrade() bool {
	g := c.group
	var members []*member
	for _, m := range c.sorted() {
		if !m.classic() {
			return false
		}
		members = append(members, &member{
			id: m.id, instanceID: m.instanceID, clientID: m.clientID, clientHost: m.clientHost, protocols: m.protocols,
			sessionTimeout: m.sessionTimeout, rebalanceTimeout: m.rebalanceTimeout, expires: m.expires, commitSequence: m.commitSequence,
			// No member is sent this. Should the group be upgraded again at once, it says who may still read what.
			assignment: c.classicAssignment(m.sortedHeld()),
		})
	}
	if len(members) == 0 {
		return false
	}
	g.dropConsumers()
	g.restore(group{state: stable, generation: c.epoch, protocolType: consumerProtocolType, members: members})
	g.protocol = g.electProtocol()
	g.prepareRebalance()
	g.store()
	return true
}

// offer reports whether the classic members, but for self, all offer one of protocols.
func (c *consumerGroup) offer(protocols []codec.GroupProtocol, self *consumer) bool {
	return slices.ContainsFunc(protocols, func(wanted codec.GroupProtocol) bool {
		for _, m := range c.members {
			if m != self && m.classic() && !slices.ContainsFunc(m.protocols, func(p codec.GroupProtocol) bool { return p.Name == wanted.Name }) {
				return false
			}
		}
		return true
	})
}
