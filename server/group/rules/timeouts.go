package rules

import (
	"slices"
	"time"
)

// expire acts on the deadlines that have passed, and watches the others.
func (g *group) expire() {
	s := g.shard
	g.dropInvitations(func(i invitation) bool { return s.due(i.expires) })
	if g.consumers != nil {
		g.consumers.expire()
	}
	g.expel(SessionEnded, func(m *member) bool { return !m.waiting() && s.due(m.expires) })
	if s.due(g.deadline) {
		g.deadline = time.Time{}
		g.stopWaiting()
	}
	s.watch(g.deadline)
	for _, i := range g.invited {
		s.watch(i.expires)
	}
	for _, m := range g.members {
		if !m.waiting() {
			s.watch(m.expires)
		}
	}
}

func (g *group) stopWaiting() {
	switch g.state {
	case empty:
		if len(g.invited) > 0 {
			g.restartDeadline()
		} else if !g.hasOffsets() && g.size() == 0 {
			g.delete()
		}
	case preparing:
		// A static member keeps its place for as long as its session lasts.
		g.expel(TooSlow, func(m *member) bool { return m.joining == 0 && m.instanceID == "" })
		if slices.ContainsFunc(g.members, (*member).waiting) {
			g.startGeneration()
		} else {
			g.restartDeadline()
		}
	case completing, stable:
		g.expel(TooSlow, func(m *member) bool { return !m.synced })
	}
}

// resume gives every member a whole session in which to find the new coordinator.
func (g *group) resume() {
	sequences := make(map[string]int64)
	for _, o := range g.offsets {
		sequences[o.committer] = max(sequences[o.committer], o.sequence)
	}
	for _, t := range g.pending {
		for _, o := range t.offsets {
			sequences[o.committer] = max(sequences[o.committer], o.sequence)
		}
	}
	if g.consumers != nil {
		g.consumers.resume(sequences)
	}
	for _, m := range g.members {
		m.synced, m.commitSequence = g.state == stable, sequences[m.id]
		g.renewSession(m)
	}
	g.restartDeadline()
}
