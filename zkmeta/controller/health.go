package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// moveInterval spaces the searches for leaders that are cut off, since an election may bring the same one back.
const moveInterval = 5 * time.Second

// Health is the Condition of each registered broker. It is immutable.
type Health map[codec.Member]Condition

// Condition is what is wrong with one broker. The zero value is a sound one.
type Condition struct {
	// BrokenLinks are the brokers that it cannot reach, or that cannot reach it, by id.
	BrokenLinks []int32
	// UnreachedBy counts those that cannot reach it.
	UnreachedBy int
	DiskHung    bool
}

// Assess combines what the brokers say. A broken link counts against both of its
// ends, so a broker that is cut off, and blames all others, comes out worst itself.
func Assess(said map[codec.Member]tree.Health) Health {
	health := make(Health, len(said))
	for member, word := range said {
		condition := Condition{DiskHung: word.DiskHung}
		for other, otherWord := range said {
			unreached := slices.Contains(otherWord.Unreachable, member)
			if unreached {
				condition.UnreachedBy++
			}
			if unreached || slices.Contains(word.Unreachable, other) {
				condition.BrokenLinks = append(condition.BrokenLinks, other.ID)
			}
		}
		slices.Sort(condition.BrokenLinks)
		health[member] = condition
	}
	return health
}

// Sound reports whether nothing is wrong.
func (c Condition) Sound() bool { return len(c.BrokenLinks) == 0 && !c.DiskHung }

// Equal reports whether two conditions are the same.
func (c Condition) Equal(other Condition) bool {
	return slices.Equal(c.BrokenLinks, other.BrokenLinks) && c.UnreachedBy == other.UnreachedBy && c.DiskHung == other.DiskHung
}

// compareLinks is negative if a is the better connected.
func (h Health) compareLinks(a, b codec.Member) int {
	return cmp.Or(cmp.Compare(len(h[a].BrokenLinks), len(h[b].BrokenLinks)), cmp.Compare(h[a].UnreachedBy, h[b].UnreachedBy))
}

// BetterConnected reports whether a would make a better leader than b. Disks do
// not count, since a hung file need not concern the partition.
func (h Health) BetterConnected(a, b codec.Member) bool { return h.compareLinks(a, b) < 0 }

// Fitter reports whether a would make a better controller than b. The order is
// strict, so while the conditions last the role cannot go round in a circle.
func (h Health) Fitter(a, b codec.Member) bool {
	order := h.compareLinks(a, b)
	return order < 0 || order == 0 && !h[a].DiskHung && h[b].DiskHung
}

// Fittest reports whether no broker is Fitter than member.
func (h Health) Fittest(member codec.Member) bool {
	for other := range h {
		if h.Fitter(other, member) {
			return false
		}
	}
	return true
}

// CutOff reports whether member has lost its links to most brokers, and no other is worse off.
func (h Health) CutOff(member codec.Member) bool {
	for other := range h {
		if h.BetterConnected(member, other) {
			return false
		}
	}
	return 2*len(h[member].BrokenLinks) >= len(h) && len(h) > 1
}

// HealthKnown brings the brokers' Health. It is repeated while any of them is not sound.
type HealthKnown struct {
	Health Health
	// Lasting says that the session of a broker that is merely dead would have expired by now.
	Lasting bool
}

func (e HealthKnown) applyTo(c *Controller) {
	c.health = e.Health
	if !e.Lasting || c.now.Before(c.nextMoveAt) {
		return
	}
	c.nextMoveAt = c.now.Add(moveInterval)
	moved := 0
	for p := range c.allPartitions {
		if p.election == nil && c.hasBetterConnectedReplica(p) {
			c.revokeCutOffLeader(p)
			moved++
		}
	}
	if moved > 0 {
		c.notice("electing new leaders for %d partitions, since theirs are cut off from other brokers", moved)
	}
}

// hasBetterConnectedReplica looks outside the ISR only if that is too small to commit, or if
// the leader is alone in it and has committed nothing, as when the others missed its election.
// Otherwise the leader has gone on, and those replicas lack committed records.
func (c *Controller) hasBetterConnectedReplica(p *partition) bool {
	candidates := p.state.ISR
	aloneAndIdle := len(candidates) == 1 && p.checkpoint.Offset == p.state.Elected.Offset
	if aloneAndIdle || len(candidates) < int(p.topic.record.Settings.MinISR) {
		candidates = c.liveReplicas(p.state.Replicas)
	}
	return slices.ContainsFunc(candidates, func(m codec.Member) bool { return c.health.BetterConnected(m, p.state.Leader) })
}

// revokeCutOffLeader counts the leader as a holder, though it may be out of a probe's
// reach. So if no other replica holds the checkpoint, the partition does not go offline.
func (c *Controller) revokeCutOffLeader(p *partition) {
	leader := p.state.Leader
	c.revokeLeader(p, fmt.Sprintf("electing a leader, since broker %d is cut off from other brokers", leader.ID))
	p.election.candidates[slices.Index(p.state.Replicas, leader.ID)] = candidate{
		member: leader,
		result: &codec.ProbeResult{Partition: p.id, Replica: leader, Checkpoint: p.checkpoint, Log: p.checkpoint, Holds: true, Reluctant: true},
	}
}
