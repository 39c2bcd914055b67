package rules

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/pattern"
)

// unchangedTimeout is a heartbeat's rebalance timeout when it is as before.
const unchangedTimeout = -1

func (e ConsumerHeartbeat) apply(s *Shard, ticket Ticket) {
	defer s.writeAsOne()()
	var reply codec.ConsumerHeartbeatReply
	err := e.check()
	if err == nil {
		reply, err = s.findOrDraft(e.Group).consumerHeartbeat(e)
	}
	// A reply that tells a member nothing new need not wait for a stalled write.
	prompt := err == nil && len(s.effects.Writes) == 0 && reply.Assignment == nil && reply.MemberEpoch == e.MemberEpoch && e.MemberEpoch > 0
	s.reply(Reply{Ticket: ticket, Prompt: prompt, Err: err, Consumer: reply})
}

func (e ConsumerHeartbeat) check() error {
	invalid := func(why string) error { return errcode.Errorf(errcode.InvalidRequest, "%s", why) }
	for _, id := range []*string{&e.MemberID, e.InstanceID, e.RackID} {
		if id != nil && (strings.TrimSpace(*id) == "" || len(*id) > maxNameBytes || !utf8.ValidString(*id)) {
			return errcode.Errorf(errcode.InvalidRequest, "%.64q: a member id, instance id or rack id has 1 to %d bytes of UTF-8, and is not blank", *id, maxNameBytes)
		}
	}
	switch joins := e.MemberEpoch == codec.JoinEpoch; {
	case joins && e.RebalanceTimeoutMillis == unchangedTimeout:
		return invalid("a member that joins must give its rebalance timeout")
	case joins && (e.Owned == nil || len(e.Owned) > 0):
		return invalid("a member that joins must give an empty list of the partitions that it owns")
	case joins && e.Topics == nil && e.Regex == nil:
		return invalid("a member that joins must give topics or a regular expression")
	case e.MemberEpoch == codec.AwayEpoch && e.InstanceID == nil:
		return invalid("only a member with an instance id can leave for a while")
	case e.MemberEpoch < codec.AwayEpoch:
		return invalid("no member epoch is below -2")
	case e.Assignor != nil && *e.Assignor != uniformAssignor && *e.Assignor != rangeAssignor:
		return errcode.Errorf(errcode.UnsupportedAssignor, "there is no assignor %.64q; set group.remote.assignor to %s or %s", *e.Assignor, uniformAssignor, rangeAssignor)
	case e.Regex != nil:
		return pattern.Check(*e.Regex)
	}
	return nil
}

func (e ConsumerHeartbeat) instanceID() string { return *cmp.Or(e.InstanceID, new("")) }

// isFull is how a member that may have missed a reply asks for its assignment.
func (e ConsumerHeartbeat) isFull() bool {
	return e.RebalanceTimeoutMillis != unchangedTimeout && (e.Topics != nil || e.Regex != nil) && e.Owned != nil
}

// profile returns last with what e says anew.
func (e ConsumerHeartbeat) profile(last profile) profile {
	p := profile{
		clientID: clip(e.ClientID), clientHost: clip(e.ClientHost), rebalanceTimeout: last.rebalanceTimeout, topics: last.topics,
		rackID: *cmp.Or(e.RackID, &last.rackID), regex: *cmp.Or(e.Regex, &last.regex), assignor: *cmp.Or(e.Assignor, &last.assignor),
		sight: e.Sight,
	}
	if e.RebalanceTimeoutMillis != unchangedTimeout {
		p.rebalanceTimeout = max(time.Duration(e.RebalanceTimeoutMillis)*time.Millisecond, minRebalanceTime)
	}
	if e.Topics != nil {
		p.topics = slices.Compact(slices.Sorted(slices.Values(e.Topics)))
	}
	return p
}

func (g *group) consumerHeartbeat(e ConsumerHeartbeat) (codec.ConsumerHeartbeatReply, error) {
	c := g.consumers
	switch {
	case e.MemberEpoch <= codec.JoinEpoch && e.Unwritable != nil:
		return codec.ConsumerHeartbeatReply{}, e.Unwritable
	case e.MemberEpoch == codec.JoinEpoch:
		return g.joinConsumer(e)
	case c == nil:
		return codec.ConsumerHeartbeatReply{}, g.errNoConsumerGroup()
	}
	m, err := c.identify(e.MemberID, e.instanceID())
	if err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	if e.MemberEpoch < codec.JoinEpoch {
		c.leave(m, e.MemberEpoch)
		return codec.ConsumerHeartbeatReply{MemberID: m.id, MemberEpoch: e.MemberEpoch}, nil
	}
	if err := m.checkEpoch(e.MemberEpoch, reportOf(e.Owned)); err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	c.renewSession(m)
	p := e.profile(m.profile)
	if m.regex == "" {
		m.sight = p.sight // It changes nothing for this member.
	}
	if c.catalog == g.shard.catalog && c.settled(m) && p.subscribesAs(&m.profile) && p.sight == m.sight && p.rackID == m.rackID && p.rebalanceTimeout == m.rebalanceTimeout {
		return c.heartbeatReply(m, e.isFull()), nil
	}
	if e.Unwritable != nil {
		return codec.ConsumerHeartbeatReply{}, e.Unwritable
	}
	next, err := c.prepare(m, p)
	if err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	return c.advance(next, e), nil
}

// checkEpoch lets a member speak in its previous epoch, if all that it reads is still its own.
func (m *consumer) checkEpoch(epoch int32, owned report) error {
	missedReply := epoch == m.previousEpoch && epoch < m.epoch && owned != nil
	for s := range owned {
		missedReply = missedReply && m.isAssigned(s)
	}
	if m.classic() || epoch != m.epoch && !missedReply {
		return errcode.Errorf(errcode.FencedMemberEpoch, "the member is in epoch %d, not %d; give up all partitions and join again", m.epoch, epoch)
	}
	return nil
}

func (g *group) joinConsumer(e ConsumerHeartbeat) (reply codec.ConsumerHeartbeatReply, err error) {
	c := g.consumers
	if c == nil {
		if c, err = g.draftUpgrade(); err != nil {
			return reply, err
		}
	}
	m, err := c.placeOf(e.MemberID, e.instanceID())
	if err != nil {
		return reply, err
	}
	if m.id != e.MemberID && m.epoch != codec.AwayEpoch && !m.classic() {
		return reply, errcode.Errorf(errcode.UnreleasedInstance,
			"member %q still has instance id %q; stop it or let its session end, or give each process its own", m.id, m.instanceID)
	}
	next, err := c.prepare(m, e.profile(m.profile))
	if err != nil {
		return reply, err
	}
	if g.consumers == nil {
		g.upgrade(c)
	}
	c.rename(m, e.MemberID)
	return c.advance(next, e), nil
}

// placeOf returns the member that one who joins is or replaces, or else a new one.
func (c *consumerGroup) placeOf(memberID, instanceID string) (*consumer, error) {
	namesake, static := c.members[memberID], c.byInstance(instanceID)
	if namesake != nil && instanceID != "" && namesake != static {
		return nil, errcode.Errorf(errcode.FencedInstance, "member %q has instance id %q, not %q; join with a new member id", memberID, namesake.instanceID, instanceID)
	}
	return cmp.Or(static, namesake, &consumer{id: memberID, instanceID: instanceID}), nil
}

// rename gives a static member's place, and its partitions, to its new process.
func (c *consumerGroup) rename(m *consumer, id string) {
	if m.id == id {
		return
	}
	delete(c.members, m.id)
	c.group.shard.write(Record{Key: consumerKey(c.group.name, m.id)})
	m.id, m.epoch, m.previousEpoch, m.commitSequence = id, codec.JoinEpoch, codec.JoinEpoch, 0
	c.members[id] = m
}

// advance has a change take effect, and moves its member towards its target.
func (c *consumerGroup) advance(next change, e ConsumerHeartbeat) codec.ConsumerHeartbeatReply {
	m := next.member
	stored, assigned := c.memberRecord(m), m.assigned()
	c.update(next)
	if c.reconcile(m, reportOf(e.Owned)) || e.MemberEpoch == codec.JoinEpoch {
		if m.deadline = (time.Time{}); m.revoking() {
			m.deadline = c.group.shard.after(m.rebalanceTimeout)
		}
	}
	if record := c.memberRecord(m); !bytes.Equal(record.Value, stored.Value) {
		c.group.shard.write(record)
	}
	c.renewSession(m)
	return c.heartbeatReply(m, e.isFull() || !slices.Equal(assigned, m.assigned()))
}

func (c *consumerGroup) heartbeatReply(m *consumer, withAssignment bool) codec.ConsumerHeartbeatReply {
	reply := codec.ConsumerHeartbeatReply{MemberID: m.id, MemberEpoch: m.epoch, IntervalMillis: int32(c.group.shard.config.HeartbeatInterval.Milliseconds())}
	if withAssignment {
		reply.Assignment = byTopic(m.assigned())
	}
	return reply
}

// leave keeps the partitions of a member that is away until its session ends.
func (c *consumerGroup) leave(m *consumer, epoch int32) {
	if epoch == codec.LeaveEpoch {
		c.remove(m)
		return
	}
	for s, h := range m.held {
		if h.revoking {
			c.release(m, s)
		}
	}
	m.epoch, m.deadline = codec.AwayEpoch, time.Time{}
	c.storeMember(m)
}

func (g *group) errNoConsumerGroup() error {
	if g.shard.groups[g.name] == nil {
		return errUnknownGroup(g.name)
	}
	return errcode.Errorf(errcode.UnknownGroup, "group %q uses the classic protocol, not the consumer protocol", g.name)
}
