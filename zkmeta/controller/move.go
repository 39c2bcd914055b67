package controller

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// A move only adds replicas, until the new list is as safe as the old one was:
//
//	Queued       Replicas is the old list
//	Copying      Replicas has both lists. The new replicas join the ISR, and vouch for their logs
//	HandingOver  if the leader is to go, it makes way as it would for a preferred replica
//	done         Replicas is the new list, and the others remove their logs
//
// Each step is one change of the partition's state, so any controller can go on from it.

// maxCopies bounds the copies that one broker sends at once, and those that one receives.
const maxCopies = 8

// copySpacing lies between the starts of paced copies to one broker, while the cluster takes writes. Whatever its
// size, a move costs some views and synced files. Small logs would have those come in bursts, which producers feel.
const copySpacing = 250 * time.Millisecond

// moveQueue is looked through only when something in it can have changed,
// so that moves add nothing to the cost of a checkpoint.
type moveQueue struct {
	// open has the oldest first.
	open   []*partition
	due    bool
	wakeAt time.Time
	// committedAt is when a checkpoint last advanced, and copyBegunAt when each broker last got a new replica.
	committedAt time.Time
	copyBegunAt map[int32]time.Time
}

// moveWork is what a controller keeps of a move beside the stored state.
type moveWork struct {
	vouching *vouching
	// renewAt is when the clock allows the leader's next epoch.
	renewAt time.Time
}

// copyCounts has, by broker, the copies under way.
type copyCounts struct{ sent, received map[int32]int }

func (q *moveQueue) add(p *partition) {
	if q.due = true; p.moving == nil {
		p.moving = &moveWork{}
		q.open = append(q.open, p)
	}
}

// reached reports whether a time has come, and if not asks to be woken then.
func (q *moveQueue) reached(now, at time.Time) bool {
	if now.Before(at) {
		q.wakeAt = earliest(q.wakeAt, at)
	}
	return !now.Before(at)
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (c *Controller) runMoves() {
	q := &c.moves
	if !q.due && (q.wakeAt.IsZero() || c.now.Before(q.wakeAt)) {
		return
	}
	filling := map[int32]int{}
	for q.due = true; q.due; {
		c.growInternalTopics()
		q.due, q.wakeAt = false, time.Time{}
		q.open = slices.DeleteFunc(q.open, func(p *partition) bool {
			if p.state.Move == nil || c.names[p.topic.record.Name] != p.topic {
				p.moving = nil
			}
			return p.moving == nil
		})
		copies := c.countCopies()
		for _, p := range q.open {
			c.advanceMove(p, copies, filling)
		}
	}
}

// countCopies leaves out those whose target is down, so that they hold up no others.
func (c *Controller) countCopies() copyCounts {
	copies := copyCounts{sent: map[int32]int{}, received: map[int32]int{}}
	for _, p := range c.moves.open {
		for _, id := range p.state.Replicas {
			if p.election == nil && p.state.Copying(id) && c.liveMember(id) != codec.NoMember {
				copies.sent[p.state.Leader.ID]++
				copies.received[id]++
			}
		}
	}
	return copies
}

func (c *Controller) advanceMove(p *partition, copies copyCounts, filling map[int32]int) {
	s := &p.state
	if slices.Equal(s.Replicas, s.Move.To) && len(s.Adding()) == 0 && !tree.Rebuilding(*s) {
		c.finishMove(p) // It is cancelled, and needs no leader for that.
		return
	}
	if p.election != nil {
		return
	}
	if s.Move.Phase == tree.Queued {
		c.beginCopying(p, copies)
	}
	ready, leaving := s.SafeOnNewReplicas(p.topic.record.Settings.MinISR), s.Removing()
	if !ready {
		// Only what an earlier move left half copied can go. Even that may have
		// been in sync, and have counted towards the last commit.
		tooFew := len(s.ISR) < int(p.topic.record.Settings.MinISR)
		leaving = slices.DeleteFunc(leaving, func(id int32) bool { return tooFew || !s.Copying(id) })
		if s.Move.Phase == tree.HandingOver {
			c.setPhase(p, tree.Copying)
		}
	}
	leaderLeaves := slices.Contains(leaving, s.Leader.ID)
	switch {
	case leaderLeaves && s.Move.Phase == tree.HandingOver:
		c.preferNewReplicas(p)
	case len(leaving) > 0 && !c.vouched(p, leaving, filling):
	case leaderLeaves:
		c.setPhase(p, tree.HandingOver)
		c.preferNewReplicas(p)
	case ready:
		c.finishMove(p)
	case len(leaving) > 0:
		c.dropReplicas(p, leaving)
	}
}

// beginCopying adds the new replicas, if it is the move's turn.
func (c *Controller) beginCopying(p *partition, copies copyCounts) {
	s := &p.state
	added := tree.Without(s.Move.To, s.Replicas)
	if len(added) > 0 {
		busy := func(id int32) bool { return copies.received[id] >= maxCopies }
		if copies.sent[s.Leader.ID] >= maxCopies || slices.ContainsFunc(added, busy) || !c.spacedOut(p, added) || !c.fenceFormer(p, added) {
			return
		}
		for _, member := range c.liveReplicas(added) {
			copies.sent[s.Leader.ID]++
			copies.received[member.ID]++
			c.moves.copyBegunAt[member.ID] = c.now
		}
		c.setReplicas(p, slices.Concat(s.Replicas, added))
	}
	c.setPhase(p, tree.Copying)
}

// spacedOut reports whether copies may begin now. Those that make a partition safer do not wait.
func (c *Controller) spacedOut(p *partition, added []int32) bool {
	s, q := &p.state, &c.moves
	if s.Move.RateBytes == codec.Unpaced || len(s.ISR) < len(s.Move.To) || c.now.Sub(q.committedAt) > copySpacing {
		return true
	}
	return !slices.ContainsFunc(added, func(id int32) bool { return !q.reached(c.now, q.copyBegunAt[id].Add(copySpacing)) })
}

func (p *partition) stayingISR(leaving []int32) []codec.Member {
	return slices.DeleteFunc(slices.Clone(p.state.ISR), func(m codec.Member) bool { return slices.Contains(leaving, m.ID) })
}

// preferNewReplicas puts those that stay and are in sync first. A leader
// yields to the first replica, and an election goes by this order.
func (c *Controller) preferNewReplicas(p *partition) {
	s := &p.state
	first := slices.DeleteFunc(slices.Clone(s.Move.To), func(id int32) bool { return !s.InSync(id) })
	if replicas := slices.Concat(first, tree.Without(s.Replicas, first)); !slices.Equal(replicas, s.Replicas) {
		s.Replicas = replicas
		c.writes.touchState(p)
	}
}

func (c *Controller) setPhase(p *partition, phase tree.MovePhase) {
	move := *p.state.Move
	move.Phase = phase
	p.state.Move = &move
	c.writes.touchState(p)
}

func (c *Controller) finishMove(p *partition) {
	move := p.state.Move
	p.state.Move = nil
	c.setReplicas(p, move.To)
	c.fitMinISR(p.topic, move)
}
