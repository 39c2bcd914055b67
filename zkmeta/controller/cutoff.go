package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// moveInterval spaces the searches for leaders that are cut off, since an election may bring the same one back.
const moveInterval = 5 * time.Second

// A replica outside the ISR usually lacks committed records, and an election that
// only brings the leader back would stop writes for nothing. So such a replica
// is asked in a pre-election, which leaves the leader in place until a holder has answered.

// preElectionQueue has those that begin once round is finished, and their checkpoints are stored.
type preElectionQueue struct {
	waiting []preElection
	round   uint64
}

type preElection struct {
	partition  *partition
	checkpoint codec.Checkpoint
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
	var preElections []preElection
	moved := 0
	for p := range c.allPartitions {
		better := c.betterConnectedReplicas(p)
		inISR := func(m codec.Member) bool { return slices.Contains(p.state.ISR, m) }
		switch {
		case len(better) == 0:
		// With an ISR that is too small, the leader cannot have gone on without the others.
		case slices.ContainsFunc(better, inISR) || len(p.state.ISR) < int(p.topic.record.Settings.MinISR):
			c.revokeCutOffLeader(p)
			moved++
		case p.preElectionProbes == 0:
			preElections = append(preElections, preElection{p, p.checkpoint})
		}
	}
	c.preElections = preElectionQueue{waiting: preElections, round: c.writes.coveringRound()}
	c.noticeMoved(moved)
}

func (c *Controller) noticeMoved(partitions int) {
	if partitions > 0 {
		c.notice("electing new leaders for %d partitions, since theirs are cut off from other brokers", partitions)
	}
}

// betterConnectedReplicas compares with the leader, and is empty if there is none or the topic is deleted.
func (c *Controller) betterConnectedReplicas(p *partition) []codec.Member {
	if p.election != nil || p.topic.record.Deleted() {
		return nil
	}
	return slices.DeleteFunc(c.liveReplicas(p.state.Replicas), func(m codec.Member) bool { return !c.health.BetterConnected(m, p.state.Leader) })
}

func (c *Controller) runPreElections() {
	if len(c.preElections.waiting) == 0 || c.preElections.round > c.writes.finished {
		return
	}
	filling := map[int32]int{}
	for _, waiting := range c.preElections.waiting {
		if p := waiting.partition; p.checkpoint == waiting.checkpoint {
			for _, replica := range c.betterConnectedReplicas(p) {
				c.probes[c.probe(p, replica, codec.SalvageNone, filling)].preElection = true
				p.preElectionProbes++
			}
		}
	}
	c.preElections = preElectionQueue{}
}

// hearPreElection starts an election if the replica would win it; result is nil if there was no answer.
func (c *Controller) hearPreElection(p *partition, result *codec.ProbeResult) (moved bool) {
	p.preElectionProbes--
	moved = candidate{result: result}.holds() && !result.Reluctant && slices.Contains(c.betterConnectedReplicas(p), result.Replica)
	if moved {
		c.revokeCutOffLeader(p)
	}
	return moved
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
