package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/assign"
)

// firstGroupEpoch is that of a group before its first member, whose epoch is thus 2, as on Kafka.
const firstGroupEpoch = 1

// A consumerGroup is the membership of a group in the consumer protocol, which has no
// barrier at which all members stop. Three numbers follow one another:
//
//  1. epoch rises when members, subscriptions or subscribed topics change.
//  2. assignmentEpoch catches up once each member has a new target.
//  3. A member's epoch catches up once it has given up what is not in its target.
//
// A partition is given to a member only while no other holds it.
type consumerGroup struct {
	group *group

	epoch, assignmentEpoch int32
	// topicsDigest stands for the subscribed topics, their ids and sizes, as of epoch.
	topicsDigest digest
	// catalog is the one that topicsDigest was last checked against.
	catalog *Catalog
	// pausedUntil is when a large group may get new targets again.
	pausedUntil time.Time

	members map[string]*consumer
	// holders has the member of each key of a held map.
	holders map[slot]*consumer
}

func newConsumerGroup(g *group, epoch int32) *consumerGroup {
	return &consumerGroup{group: g, epoch: epoch, assignmentEpoch: epoch, members: map[string]*consumer{}, holders: map[slot]*consumer{}}
}

// sorted returns the members in the assignors' order.
func (c *consumerGroup) sorted() []*consumer {
	return slices.SortedFunc(maps.Values(c.members), func(a, b *consumer) int {
		return assign.CompareMembers(a.instanceID, a.id, b.instanceID, b.id)
	})
}

func (c *consumerGroup) byInstance(id string) *consumer {
	if id == "" {
		return nil
	}
	for _, m := range c.members {
		if m.instanceID == id {
			return m
		}
	}
	return nil
}

// identify returns the member that speaks.
func (c *consumerGroup) identify(memberID, instanceID string) (*consumer, error) {
	m := c.members[memberID]
	if instanceID != "" && (m == nil || m.instanceID != instanceID) {
		if c.byInstance(instanceID) != nil {
			return nil, errFenced(instanceID)
		}
		m = nil
	}
	if m == nil {
		return nil, errUnknownMember(memberID)
	}
	return m, nil
}

func (c *consumerGroup) renewSession(m *consumer) {
	timeout := c.group.shard.config.SessionTimeout
	if m.classic() {
		timeout = m.sessionTimeout
	}
	m.expires = c.group.shard.after(timeout)
}

// settled reports whether m reads exactly its target, in the group's epoch.
func (c *consumerGroup) settled(m *consumer) bool {
	return m.epoch == c.epoch && len(m.held) == len(m.target) && !slices.ContainsFunc(m.target, func(s slot) bool { return !m.isAssigned(s) })
}

// reconcile takes m one step towards its target, and reports whether anything changed.
// First m gives up what it must, in its old epoch. Then it gets what is free.
func (c *consumerGroup) reconcile(m *consumer, owned report) (changed bool) {
	for s, h := range m.held {
		if h.revoking && owned.mayOwn(s) {
			return false
		}
	}
	epoch, mustRevoke := m.epoch, false
	for s, h := range m.held {
		switch {
		case h.revoking || !m.isTarget(s) && !owned.mayOwn(s):
			c.release(m, s)
			changed = true
		case !m.isTarget(s):
			m.held[s] = holding{sinceEpoch: h.sinceEpoch, revoking: true}
			changed, mustRevoke = true, true
		}
	}
	if !mustRevoke {
		m.epoch = c.assignmentEpoch
		for _, s := range m.target {
			changed = c.hold(m, s, holding{sinceEpoch: m.epoch}) || changed
		}
	}
	if changed = changed || m.epoch != epoch; changed {
		m.previousEpoch = epoch
	}
	return changed
}

// hold gives m a partition, unless somebody has it.
func (c *consumerGroup) hold(m *consumer, s slot, h holding) bool {
	if c.holders[s] != nil {
		return false
	}
	if m.held == nil {
		m.held = map[slot]holding{}
	}
	c.holders[s], m.held[s] = m, h
	return true
}

func (c *consumerGroup) release(m *consumer, s slot) {
	delete(m.held, s)
	delete(c.holders, s)
}

// remove takes members out. The next heartbeat of another has their partitions shared out.
func (c *consumerGroup) remove(leavers ...*consumer) {
	if len(leavers) == 0 {
		return
	}
	g := c.group
	defer g.shard.writeAsOne()()
	for _, m := range leavers {
		for s := range m.held {
			c.release(m, s)
		}
		delete(c.members, m.id)
		g.shard.write(Record{Key: consumerKey(g.name, m.id)})
	}
	g.recount()
	if c.maybeDowngrade() {
		return
	}
	if c.epoch++; len(c.members) == 0 {
		c.assignmentEpoch = c.epoch
		g.notice(Notice{Kind: Emptied})
	}
	c.store()
	g.maybeLinger()
}

func (c *consumerGroup) store() {
	c.group.storedAt = c.group.shard.now
	c.group.shard.write(c.record())
}

// expire removes the members that are past a deadline, and watches the others.
func (c *consumerGroup) expire() {
	s := c.group.shard
	var late []*consumer
	for _, m := range c.sorted() {
		if s.due(m.expires) || s.due(m.deadline) {
			kind := TooSlow
			if late = append(late, m); s.due(m.expires) {
				kind = SessionEnded
			}
			c.group.notice(Notice{Kind: kind, MemberID: m.id, ClientHost: m.clientHost})
		} else {
			s.watch(m.expires)
			s.watch(m.deadline)
		}
	}
	c.remove(late...)
}

func (c *consumerGroup) resume(sequences map[string]int64) {
	for _, m := range c.sorted() {
		// A compacted log may show two holders on the way, so holders is made only now.
		held := m.held
		m.held = nil
		for s, h := range held {
			c.hold(m, s, h)
		}
		m.commitSequence = sequences[m.id]
		c.renewSession(m)
		if !m.classic() && m.revoking() {
			m.deadline = c.group.shard.after(m.rebalanceTimeout)
		}
	}
}

func (c *consumerGroup) stateName() string {
	switch {
	case len(c.members) == 0:
		return stateNames[empty]
	case c.epoch > c.assignmentEpoch:
		return "Assigning"
	}
	for _, m := range c.members {
		if !c.settled(m) {
			return "Reconciling"
		}
	}
	return stateNames[stable]
}

func (c *consumerGroup) describe() codec.ConsumerGroupDescription {
	catalog := c.group.shard.catalog
	description := codec.ConsumerGroupDescription{State: c.stateName(), Assignor: c.electAssignor(), Epoch: c.epoch, AssignmentEpoch: c.assignmentEpoch}
	for _, m := range c.sorted() {
		description.Members = append(description.Members, codec.ConsumerDescription{
			MemberID: m.id, InstanceID: m.instanceID, RackID: m.rackID, ClientID: m.clientID, ClientHost: m.clientHost,
			MemberEpoch: m.epoch, Classic: m.classic(), Topics: m.topics, Regex: m.regex,
			Assignment: catalog.named(m.sortedHeld()), Target: catalog.named(m.target),
		})
	}
	return description
}

func (c *consumerGroup) describeAsClassic() (members []codec.MemberDescription) {
	for _, m := range c.sorted() {
		members = append(members, codec.MemberDescription{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost,
			Metadata: appendSubscription(m.topics), Assignment: c.classicAssignment(m.sortedHeld()),
		})
	}
	return members
}
