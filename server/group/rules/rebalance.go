package rules

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (g *group) awaitRebalance(m *member, ticket Ticket) {
	m.joining = ticket
	g.prepareRebalance()
	g.maybeStartGeneration()
}

func (g *group) prepareRebalance() {
	if g.state == preparing {
		return
	}
	for _, m := range g.members {
		if m.syncing != 0 {
			g.shard.reply(Reply{Ticket: m.syncing, Err: errRebalancing})
			m.syncing = 0
			g.renewSession(m)
		}
	}
	g.state = preparing
	g.restartDeadline()
}

func (g *group) restartDeadline() {
	if g.state == empty {
		g.deadline = g.shard.after(emptyGroupTime)
		return
	}
	longest := minRebalanceTime
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	g.deadline = g.shard.after(longest)
}

func (g *group) maybeStartGeneration() {
	if !slices.ContainsFunc(g.members, func(m *member) bool { return m.joining == 0 }) {
		g.startGeneration()
	}
}

// startGeneration stores the new generation before any member hears of it, so
// that no later coordinator hands out the same number.
func (g *group) startGeneration() {
	g.generation++
	if len(g.members) == 0 {
		g.state, g.protocol, g.leaderID = empty, "", ""
		g.notice(Notice{Kind: Emptied})
	} else {
		g.state, g.protocol = completing, g.electProtocol()
		if leader := g.byID(g.leaderID); leader == nil || leader.joining == 0 {
			g.leaderID = g.find(func(m *member) bool { return m.joining != 0 }).id
		}
	}
	for _, m := range g.members {
		m.assignment, m.synced = nil, false
	}
	g.recount()
	g.restartDeadline()
	g.store()
	for _, m := range g.members {
		if m.joining != 0 {
			g.shard.reply(Reply{Ticket: m.joining, Join: g.joinReply(m)})
			m.joining = 0
			g.renewSession(m)
		}
	}
}

func (e Sync) apply(s *Shard, ticket Ticket) {
	if err := s.findOrDraft(e.Group).sync(ticket, e); err != nil {
		s.reply(Reply{Ticket: ticket, Err: err})
	}
}

func (g *group) sync(ticket Ticket, e Sync) error {
	if g.consumers != nil {
		return g.consumers.syncClassic(ticket, e)
	}
	m, err := g.current(e.GroupMember)
	if err != nil {
		return err
	}
	if err := e.checkProtocol(g.protocolType, g.protocol); err != nil {
		return err
	}
	if g.state == preparing {
		return errRebalancing
	}
	if g.state == completing && m.id == g.leaderID {
		if err := g.assign(e.Assignments); err != nil {
			return err
		}
	}
	g.refuseWaiting(m, errRebalancing)
	m.syncing, m.synced = ticket, true
	if g.state == stable {
		g.answerSyncs()
	}
	return nil
}

func (e Sync) checkProtocol(protocolType, protocol string) error {
	if e.ProtocolType != nil && *e.ProtocolType != protocolType || e.Protocol != nil && *e.Protocol != protocol {
		return errcode.Errorf(errcode.InconsistentGroupProtocol, "the member is of type %q and assigns by %q, as its join was told", protocolType, protocol)
	}
	return nil
}

func (g *group) assign(assignments map[string][]byte) error {
	addedBytes := 0
	for _, m := range g.members {
		addedBytes += len(assignments[m.id])
	}
	if err := g.makeRoom(addedBytes); err != nil {
		return err
	}
	for _, m := range g.members {
		m.assignment = assignments[m.id]
	}
	g.recount()
	g.state = stable
	g.store()
	g.notice(Notice{Kind: Rebalanced})
	return nil
}

func (g *group) answerSyncs() {
	for _, m := range g.members {
		if m.syncing != 0 {
			g.shard.reply(Reply{Ticket: m.syncing, Sync: codec.SyncGroupReply{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment}})
			m.syncing = 0
			g.renewSession(m)
		}
	}
}

// A heartbeat's reply is prompt, or a stalled write would cost members their sessions.
func (e Heartbeat) apply(s *Shard, ticket Ticket) {
	s.reply(Reply{Ticket: ticket, Prompt: true, Err: s.findOrDraft(e.Group).heartbeat(codec.GroupMember(e))})
}

func (g *group) heartbeat(who codec.GroupMember) error {
	if g.consumers != nil {
		return g.consumers.heartbeatClassic(who)
	}
	m, err := g.current(who)
	if err != nil {
		return err
	}
	if g.renewSession(m); g.state == preparing {
		return errRebalancing
	}
	return nil
}

func (e Leave) apply(s *Shard, ticket Ticket) {
	s.reply(Reply{Ticket: ticket, Err: s.findOrDraft(e.Group).leave(codec.GroupMember(e))})
}

func (g *group) leave(who codec.GroupMember) error {
	if g.uninvite(who.MemberID) {
		return nil
	}
	if g.consumers != nil {
		return g.consumers.leaveClassic(who)
	}
	if m := g.byInstance(who.InstanceID); m != nil && who.MemberID == "" {
		who.MemberID = m.id
	}
	leaver, err := g.identify(who)
	if err == nil {
		g.remove(func(m *member) bool { return m == leaver })
	}
	return err
}

// remove takes the matching members out, and has the others rebalance.
func (g *group) remove(match func(*member) bool) {
	before := len(g.members)
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		if !match(m) {
			return false
		}
		g.refuseWaiting(m, errUnknownMember(m.id))
		return true
	})
	if len(g.members) == before {
		return
	}
	g.recount()
	g.prepareRebalance()
	g.maybeStartGeneration()
	if g.state == preparing {
		// Or the next coordinator would wait a session for those who are gone.
		g.store()
	}
}
