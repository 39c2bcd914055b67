package controller

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// maxListed bounds a partition's replicas during a move: the old, the new, and those of a move that it replaced.
const maxListed = 3 * maxReplicas

// setReplicas gives a partition a new list, on which its leader, if any, must be.
func (c *Controller) setReplicas(p *partition, replicas []int32) {
	s := &p.state
	before := s.Replicas
	s.Replicas = replicas
	c.noteFormer(p, before)
	c.nextGeneration(p)
	if isr := p.stayingISR(tree.Without(before, replicas)); len(isr) < len(s.ISR) {
		c.setISR(p, isr)
	}
	if p.election != nil && !slices.Equal(before, replicas) {
		c.restartElection(p)
	}
	c.moves.due = true
}

// dropReplicas takes brokers off a partition's list, whatever they hold. None of them may lead it.
func (c *Controller) dropReplicas(p *partition, brokers []int32) {
	c.setReplicas(p, tree.Without(p.state.Replicas, brokers))
}

// restartElection follows a change of the replicas, by which the candidates are numbered.
func (c *Controller) restartElection(p *partition) {
	c.abandonRecovery(p, errReplicasChanged(p))
	c.revokeLeader(p, p.state.Offline)
}

// nextGeneration goes by the clock, so that generations also rise where the store has lost some.
func (c *Controller) nextGeneration(p *partition) {
	if c.level() >= feature.Level2 {
		p.state.Generation = max(p.state.Generation+1, c.now.UnixMilli())
	}
	c.writes.touchState(p)
}

// noteFormer brings Former up to date with Replicas, given brokers that may have the log.
func (c *Controller) noteFormer(p *partition, brokers []int32) {
	s := &p.state
	gone := tree.Without(brokers, s.Replicas)
	if c.level() < feature.Level2 || len(gone)+len(s.Former) == 0 {
		return
	}
	s.Former = slices.DeleteFunc(slices.Clone(s.Former), func(f tree.FormerReplica) bool {
		return slices.Contains(gone, f.ID) || slices.Contains(s.Replicas, f.ID)
	})
	for _, id := range gone {
		s.Former = append(s.Former, tree.FormerReplica{ID: id, LeaderEpoch: s.LeaderEpoch})
	}
	c.writes.touchState(p)
}

// forgetFormer is for a broker that never returns, so that no deleted topic waits for it.
func (c *Controller) forgetFormer(broker int32) {
	isBroker := func(f tree.FormerReplica) bool { return f.ID == broker }
	for p := range c.allPartitions {
		if slices.ContainsFunc(p.state.Former, isBroker) {
			p.state.Former = slices.DeleteFunc(slices.Clone(p.state.Former), isBroker)
			c.writes.touchState(p)
		}
	}
}

// fenceFormer comes before brokers are added, and reports false if that must wait. A leader that
// missed a broker's removal would take its old acks for those of the new, empty log. So if one
// was removed in this leader epoch, the same leader goes on in the next.
func (c *Controller) fenceFormer(p *partition, added []int32) bool {
	s := &p.state
	if !slices.ContainsFunc(s.Former, func(f tree.FormerReplica) bool { return f.LeaderEpoch == s.LeaderEpoch && slices.Contains(added, f.ID) }) {
		return true
	}
	if s.LeaderEpoch >= firstClockEpoch { // As in epochDue.
		if p.moving.renewAt.IsZero() {
			p.moving.renewAt = earliest(time.Unix(clockOriginUnix+int64(s.LeaderEpoch)+1, 0), c.now.Add(time.Second))
		}
		if !c.moves.reached(c.now, p.moving.renewAt) {
			return false
		}
	}
	p.moving.renewAt = time.Time{}
	c.installLeader(p, s.Leader, s.ISR, s.LeaderEpoch)
	return true
}

// adoptPlacement takes a disk's word that an offline partition has moved since the store's
// state of it. It reports whether it did, which begins the election anew.
func (c *Controller) adoptPlacement(p *partition, later *codec.Placement) bool {
	s := &p.state
	if later == nil || later.Generation <= s.Generation || !plausiblePlacement(later) || p.recovery.applying() {
		return false
	}
	before := s.Replicas
	move := &tree.Move{From: later.From, To: later.To, Holders: int32(len(later.From))}
	s.Replicas, s.Generation, s.CountChosen, s.Move = later.Replicas, later.Generation, later.CountChosen, nil
	if !tree.Rebuilding(*s) {
		// The store is from a backup. Its replicas may have taken writes since, so they go as in any move.
		s.Replicas = slices.Concat(later.Replicas, tree.Without(before, later.Replicas))
		c.nextGeneration(p)
		if len(move.To) == 0 {
			move.From, move.To = later.Replicas, later.Replicas
		}
	}
	if len(move.To) > 0 {
		s.Move = move
		c.moves.add(p)
	}
	c.noteFormer(p, before)
	c.restartElection(p)
	return true
}

func plausiblePlacement(placement *codec.Placement) bool {
	return plausibleReplicas(placement.Replicas) && (len(placement.To) == 0 || plausibleReplicas(placement.To) && plausibleReplicas(placement.From))
}

func plausibleReplicas(replicas []int32) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(replicas)))
	return len(distinct) == len(replicas) && len(distinct) > 0 && len(distinct) <= maxListed && distinct[0] >= 0
}
