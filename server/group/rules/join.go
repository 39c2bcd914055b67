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
)

func (e Join) apply(s *Shard, ticket Ticket) {
	err := e.check()
	if err == nil {
		err = s.findOrDraft(e.Group).join(ticket, e)
	}
	if err != nil {
		s.reply(Reply{Ticket: ticket, Err: err})
	}
}

func (e Join) sessionTimeout() time.Duration {
	return time.Duration(e.SessionTimeoutMillis) * time.Millisecond
}

func (e Join) check() error {
	if timeout := e.sessionTimeout(); timeout < minSessionTimeout || timeout > maxSessionTimeout {
		return errcode.Errorf(errcode.InvalidSessionTimeout, "%v is not between %v and %v", timeout, minSessionTimeout, maxSessionTimeout)
	}
	if e.ProtocolType == "" || len(e.Protocols) == 0 || len(e.Protocols) > maxProtocols {
		return errcode.Errorf(errcode.InconsistentGroupProtocol, "a member names a protocol type and offers 1 to %d protocols", maxProtocols)
	}
	names := []string{e.InstanceID, e.ProtocolType}
	for _, p := range e.Protocols {
		names = append(names, p.Name)
	}
	for _, name := range names {
		if len(name) > maxNameBytes || !utf8.ValidString(name) {
			return errcode.Errorf(errcode.InvalidRequest, "%.64q: an instance id or protocol name has at most %d bytes of UTF-8", name, maxNameBytes)
		}
	}
	return nil
}

// newMemberID begins with the instance id and a dash, by which some Kafka
// clients recognize their former selves.
func (e Join) newMemberID() string {
	return cmp.Or(e.InstanceID, clip(e.ClientID), "member") + "-" + e.Unique
}

// clip bounds a text that is only ever shown, and so is no reason to refuse a member.
func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "")
}

// member returns the member that e asks to be.
func (e Join) member(id string) member {
	m := member{
		id: id, instanceID: e.InstanceID, clientID: clip(e.ClientID), clientHost: clip(e.ClientHost),
		sessionTimeout: e.sessionTimeout(), rebalanceTimeout: e.sessionTimeout(), protocols: e.Protocols,
	}
	if e.RebalanceTimeoutMillis > 0 {
		m.rebalanceTimeout = time.Duration(e.RebalanceTimeoutMillis) * time.Millisecond
	}
	return m
}

func (g *group) join(ticket Ticket, e Join) error {
	if g.consumers != nil && g.size() > 0 {
		return g.consumers.joinClassic(ticket, e)
	}
	if e.MemberID == "" {
		if former := g.byInstance(e.InstanceID); former != nil {
			return g.replace(former, ticket, e)
		}
		if err := g.checkSize(); err != nil {
			return err
		}
		if e.RequireMemberID && e.InstanceID == "" {
			return g.invite(ticket, e)
		}
		return g.add(e.newMemberID(), ticket, e)
	}
	if e.InstanceID == "" && g.uninvite(e.MemberID) {
		return g.add(e.MemberID, ticket, e)
	}
	m, err := g.identify(e.GroupMember)
	if err != nil {
		return err
	}
	return g.rejoin(m, ticket, e)
}

func (g *group) checkSize() error {
	if g.size()+len(g.invited) >= maxMembers {
		return errcode.Errorf(errcode.GroupFull, "group %q already has %d members", g.name, maxMembers)
	}
	return nil
}

func (g *group) invite(ticket Ticket, e Join) error {
	if err := g.checkProtocols(nil, e); err != nil {
		return err
	}
	id := e.newMemberID()
	if err := g.shard.admit(g, invitationBytes); err != nil {
		return err
	}
	g.invited = append(g.invited, invitation{memberID: id, expires: g.shard.after(e.sessionTimeout())})
	g.shard.bytes += invitationBytes
	g.shard.reply(Reply{Ticket: ticket, Prompt: true, Join: codec.JoinGroupReply{MemberID: id, JoinAgain: true, Generation: codec.NoGeneration}})
	return nil
}

func (g *group) uninvite(memberID string) bool {
	return g.dropInvitations(func(i invitation) bool { return i.memberID == memberID })
}

func (g *group) dropInvitations(match func(invitation) bool) (dropped bool) {
	before := len(g.invited)
	g.invited = slices.DeleteFunc(g.invited, match)
	g.shard.bytes -= (before - len(g.invited)) * invitationBytes
	return len(g.invited) < before
}

func (g *group) add(id string, ticket Ticket, e Join) error {
	m := e.member(id)
	if err := g.checkProtocols(nil, e); err != nil {
		return err
	}
	if err := g.makeRoom(m.bytes()); err != nil {
		return err
	}
	defer g.shard.writeAsOne()()
	g.dropConsumers()
	g.protocolType = e.ProtocolType
	g.members = append(g.members, &m)
	g.recount()
	g.awaitRebalance(&m, ticket)
	return nil
}

// rejoin starts a rebalance, unless m only asks again for a reply that it
// lost. A leader that joins a stable group wants to assign anew.
func (g *group) rejoin(m *member, ticket Ticket, e Join) error {
	unchanged := e.ProtocolType == g.protocolType && slices.EqualFunc(m.protocols, e.Protocols, func(a, b codec.GroupProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	if unchanged && (g.state == completing || g.state == stable && m.id != g.leaderID) {
		g.renewSession(m)
		g.shard.reply(Reply{Ticket: ticket, Join: g.joinReply(m)})
		return nil
	}
	if err := g.update(m, m.id, e); err != nil {
		return err
	}
	g.refuseWaiting(m, errRebalancing)
	g.awaitRebalance(m, ticket)
	return nil
}

// replace gives a static member's place to its new process, and fences the old one.
func (g *group) replace(m *member, ticket Ticket, e Join) error {
	formerID, wasLeader, formerType := m.id, m.id == g.leaderID, g.protocolType
	if err := g.update(m, e.newMemberID(), e); err != nil {
		return err
	}
	g.shard.reply(Reply{Ticket: m.joining, Err: errFenced(m.instanceID), Join: codec.JoinGroupReply{MemberID: formerID}})
	m.joining = 0
	g.refuseWaiting(m, errFenced(m.instanceID))
	m.commitSequence = 0
	if wasLeader {
		g.leaderID = m.id
	}
	// While completing, the leader may be assigning to the former id.
	if g.state != stable || g.protocolType != formerType || g.electProtocol() != g.protocol {
		g.awaitRebalance(m, ticket)
		return nil
	}
	g.store()
	reply := g.joinReply(m)
	if wasLeader {
		reply.SkipAssignment, reply.FormerID = true, formerID
	}
	g.shard.reply(Reply{Ticket: ticket, Join: reply})
	return nil
}

// update takes over what e says of m, or changes nothing.
func (g *group) update(m *member, id string, e Join) error {
	if err := g.checkProtocols(m, e); err != nil {
		return err
	}
	next := e.member(id)
	next.instanceID, next.assignment, next.commitSequence = m.instanceID, m.assignment, m.commitSequence
	next.joining, next.syncing, next.synced = m.joining, m.syncing, m.synced
	if err := g.makeRoom(next.bytes() - m.bytes()); err != nil {
		return err
	}
	*m, g.protocolType = next, e.ProtocolType
	g.recount()
	return nil
}

// checkProtocols keeps the invariant that all members offer a common protocol.
// self is the member whose offer e replaces, if any.
func (g *group) checkProtocols(self *member, e Join) error {
	other := g.find(func(m *member) bool { return m != self })
	if other == nil {
		return nil
	}
	shared := func(p codec.GroupProtocol) bool { return g.allOffer(p.Name, self) }
	if e.ProtocolType == g.protocolType && slices.ContainsFunc(e.Protocols, shared) {
		return nil
	}
	var inUse []string
	for _, p := range other.protocols {
		if shared(p) {
			inUse = append(inUse, p.Name)
		}
	}
	return errcode.Errorf(errcode.InconsistentGroupProtocol, "the members of group %q are of type %q and assign by %q; offer one of those", g.name, g.protocolType, inUse)
}

func (g *group) allOffer(protocol string, except *member) bool {
	return !slices.ContainsFunc(g.members, func(m *member) bool {
		_, offered := m.metadata(protocol)
		return !offered && m != except
	})
}

// electProtocol lets each member vote for its favourite among the common
// protocols. The oldest member's order breaks a tie.
func (g *group) electProtocol() string {
	var common []string
	for _, p := range g.members[0].protocols {
		if g.allOffer(p.Name, nil) {
			common = append(common, p.Name)
		}
	}
	votes := make([]int, len(common))
	for _, m := range g.members {
		for _, p := range m.protocols {
			if i := slices.Index(common, p.Name); i >= 0 {
				votes[i]++
				break
			}
		}
	}
	return common[slices.Index(votes, slices.Max(votes))]
}

func (g *group) joinReply(m *member) codec.JoinGroupReply {
	reply := codec.JoinGroupReply{MemberID: m.id, Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, LeaderID: g.leaderID}
	if m.id == g.leaderID {
		reply.Members = g.describeMembers()
	}
	return reply
}
