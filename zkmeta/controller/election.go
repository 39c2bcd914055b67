package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	// holderGrace is how long an election with a holder waits for the other live replicas.
	holderGrace = 500 * time.Millisecond
	// explainAfter is how long a silent replica delays the reason why a partition is offline.
	explainAfter = 2 * time.Second
	// A replica that did not answer is asked again, after a pause that doubles.
	firstRetry, lastRetry = 5 * time.Millisecond, 250 * time.Millisecond
	// offlineRetry is how often a replica that cannot lead is asked again.
	offlineRetry = 2 * time.Second
	// maxFaultBytes bounds a replica's share of an offline reason, and so the size of a page.
	maxFaultBytes = 384
)

// electionQueue is looked through only when something in it can have changed,
// so that offline partitions add nothing to the cost of a checkpoint.
type electionQueue struct {
	open       []*election
	due        bool
	awaitRound bool
	wakeAt     time.Time
}

// election is the search for a partition's leader. Reports are refused
// meanwhile, so the checkpoint stands still.
type election struct {
	partition *partition
	// round must be finished before any probe, so that the checkpoint asked about is the stored one.
	round      uint64
	candidates []candidate // in the order of the replicas
	began      time.Time
	heldSince  time.Time // when a holder was first known
}

// candidate is what one registration of a replica has said.
type candidate struct {
	member codec.Member // codec.NoMember while the broker is down
	result *codec.ProbeResult
	asking uint64 // the request in flight, or 0
	askAt  time.Time
	pause  time.Duration
}

func (v candidate) holds() bool { return v.result != nil && v.result.Holds && v.result.Fault == "" }

func (v candidate) awaited() bool { return v.member != codec.NoMember && v.result == nil }

// revokeLeader takes no more reports from the leader, and starts an election.
func (c *Controller) revokeLeader(p *partition, reason string) {
	p.state.Leader, p.state.Offline = codec.NoMember, reason
	c.writes.touchState(p)
	c.openElection(p)
}

// openElection replaces any election that the partition has.
func (c *Controller) openElection(p *partition) {
	p.election = &election{partition: p, round: c.writes.coveringRound(), candidates: make([]candidate, len(p.state.Replicas))}
	c.elections.open = append(c.elections.open, p.election)
	c.elections.due = true
}

func (e *election) over() bool { return e.partition.election != e }

func (c *Controller) runElections() {
	q := &c.elections
	if !q.due && (q.wakeAt.IsZero() || c.now.Before(q.wakeAt)) {
		return
	}
	q.due, q.awaitRound, q.wakeAt = false, false, time.Time{}
	filling := map[int32]int{}
	for _, e := range q.open {
		switch {
		case e.over() || e.partition.recovery.applying():
		case e.round > c.writes.finished:
			q.awaitRound = true
		default:
			c.runElection(e, filling)
		}
	}
	q.open = slices.DeleteFunc(q.open, (*election).over)
}

func (c *Controller) runElection(e *election, filling map[int32]int) {
	p := e.partition
	if e.began.IsZero() {
		e.began = c.now
	}
	for i, id := range p.state.Replicas {
		if member := c.liveMember(id); member != e.candidates[i].member {
			e.candidates[i] = candidate{member: member}
		}
	}
	switch {
	case !c.epochDue(e):
	case tree.Rebuilding(p.state):
		c.electRebuilt(e)
	default:
		c.electHolder(e)
	}
	if e.over() {
		return
	}
	for i := range e.candidates {
		if v := &e.candidates[i]; v.member != codec.NoMember && v.asking == 0 && !v.holdsFor(p) && c.reached(v.askAt) {
			v.asking = c.probe(p, v.member, codec.SalvageNone, filling)
		}
	}
}

// holdsFor reports whether there is no need to ask again. In a rebuild every
// log holds the empty checkpoint, and the election can last for days.
func (v candidate) holdsFor(p *partition) bool { return v.holds() && !tree.Rebuilding(p.state) }

// reached reports whether a time has come, and if not asks to be woken then.
func (c *Controller) reached(at time.Time) bool {
	if !c.now.Before(at) {
		return true
	}
	if c.elections.wakeAt.IsZero() || at.Before(c.elections.wakeAt) {
		c.elections.wakeAt = at
	}
	return false
}

// hear notes a replica's answer to a request; result is nil if there was none.
func (c *Controller) hear(p *partition, request uint64, result *codec.ProbeResult) {
	if p.election == nil {
		return
	}
	i := slices.IndexFunc(p.election.candidates, func(v candidate) bool { return v.asking == request })
	if i < 0 || result != nil && c.adoptPlacement(p, result.Later) {
		return
	}
	v := &p.election.candidates[i]
	v.asking = 0
	if result == nil {
		v.pause = min(max(2*v.pause, firstRetry), lastRetry)
		v.askAt = c.now.Add(v.pause)
		return
	}
	v.result, v.askAt = result, c.now.Add(offlineRetry)
}

func (c *Controller) electHolder(e *election) {
	p := e.partition
	var holders []*codec.ProbeResult
	for _, v := range e.candidates {
		if v.holds() {
			holders = append(holders, v.result)
		}
	}
	if len(holders) == 0 {
		e.heldSince = time.Time{}
		c.explain(e, fmt.Sprintf("no sound replica is known to hold the committed log, which reaches offset %d at least", p.checkpoint.Offset))
		return
	}
	if e.heldSince.IsZero() {
		e.heldSince = c.now
	}
	slices.SortStableFunc(holders, func(a, b *codec.ProbeResult) int {
		return cmp.Or(p.unfitness(a)-p.unfitness(b), c.health.compareLinks(a.Replica, b.Replica))
	})
	c.passOverUnreported(p, holders)
	if e.worthWaiting(holders) && !c.reached(e.heldSince.Add(holderGrace)) {
		return
	}
	// A broker that is stopping or full would stall commits, so it is in the ISR only where commits need it.
	var isr []codec.Member
	for _, holder := range holders {
		if len(isr) == 0 || !holder.Reluctant || len(isr) < int(p.topic.record.Settings.MinISR) {
			isr = append(isr, holder.Replica)
		}
	}
	c.installLeader(p, holders[0].Replica, isr, e.highestEpoch())
}

// passOverUnreported takes the holders in order, and moves another to the front if the first reports no
// links. That one only seems the best, and would yield to the preferred replica even if that is cut off.
func (c *Controller) passOverUnreported(p *partition, holders []*codec.ProbeResult) {
	i := slices.IndexFunc(holders, func(holder *codec.ProbeResult) bool {
		return !c.health[holder.Replica].Unreported || holder.Replica.ID == p.state.Replicas[0]
	})
	if i > 0 && p.unfitness(holders[i]) == p.unfitness(holders[0]) && !c.health.BetterConnected(holders[0].Replica, holders[i].Replica) {
		holders[0], holders[i] = holders[i], holders[0]
	}
}

// worthWaiting reports whether a replica that has yet to answer could improve on the holders,
// which are in order. One outside the ISR, as on a broker that is starting, can join it later.
func (e *election) worthWaiting(holders []*codec.ProbeResult) bool {
	p := e.partition
	needed := max(int(p.topic.record.Settings.MinISR), 1)
	enough := len(holders) >= needed && p.unfitness(holders[needed-1]) == 0
	return slices.ContainsFunc(e.candidates, func(v candidate) bool {
		return v.awaited() && (!enough || slices.Contains(p.state.ISR, v.member))
	})
}

// unfitness orders holders: willing before reluctant, then those in the ISR first.
func (p *partition) unfitness(holder *codec.ProbeResult) int {
	score := 0
	if holder.Reluctant {
		score += 2
	}
	if !slices.Contains(p.state.ISR, holder.Replica) {
		score++
	}
	return score
}

func (e *election) results() []*codec.ProbeResult {
	var results []*codec.ProbeResult
	for _, v := range e.candidates {
		if v.result != nil {
			results = append(results, v.result)
		}
	}
	return results
}

// installLeader ends the election, with a leader epoch above highestEpoch.
func (c *Controller) installLeader(p *partition, leader codec.Member, isr []codec.Member, highestEpoch int32) {
	p.election = nil
	p.state.Leader, p.state.LeaderEpoch, p.state.Elected, p.state.Offline = leader, highestEpoch+1, p.checkpoint, ""
	c.setISR(p, slices.DeleteFunc(c.liveReplicas(p.state.Replicas), func(m codec.Member) bool { return !slices.Contains(isr, m) }))
	c.abandonRecovery(p, errNotOffline(p))
}

// explain stores why the partition is offline, once that is known and only if it changed.
func (c *Controller) explain(e *election, cause string) {
	if slices.ContainsFunc(e.candidates, candidate.awaited) && !c.reached(e.began.Add(explainAfter)) {
		return
	}
	p := e.partition
	parts := []string{cause}
	for i, v := range e.candidates {
		parts = append(parts, fmt.Sprintf("broker %d %s", p.state.Replicas[i], v.describe()))
	}
	reason := strings.Join(parts, "; ") + `. Bring back a broker that has the log, or see what "echolog topic recover" would lose`
	if reason != p.state.Offline {
		p.state.Offline = reason
		c.writes.touchState(p)
	}
}

func (v candidate) describe() string {
	switch {
	case v.member == codec.NoMember:
		return "is down"
	case v.result == nil:
		return "does not answer"
	case v.result.Fault != "":
		return "has a fault: " + strings.ToValidUTF8(v.result.Fault[:min(len(v.result.Fault), maxFaultBytes)], "")
	case v.result.Log.Offset == 0:
		return "has an empty log"
	default:
		return fmt.Sprintf("ends at offset %d in leader epoch %d", v.result.Log.Offset, v.result.Log.Epoch)
	}
}
