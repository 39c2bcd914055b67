package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

// recovery is an operator's request to bring back an offline partition. It asks
// the live replicas what a salvage would leave, and then salvages the best one.
// Until that last step the election goes on, and a holder ends the recovery.
type recovery struct {
	id       uint64
	accepted bool
	offline  string
	asking   []uint64
	plans    []*codec.ProbeResult
	chosen   codec.Member // codec.NoMember while planning
}

func (r *recovery) applying() bool { return r != nil && r.chosen != codec.NoMember }

func errNotOffline(p *partition) error {
	return errcode.Errorf(errcode.InvalidRequest, "%s is not offline, so there is nothing to recover: broker %d leads it", p, p.state.Leader.ID)
}

func (c *Controller) startRecovery(id uint64, request codec.RecoverRequest) error {
	p, err := c.findNamedPartition(request.Topic, request.Partition)
	switch {
	case err != nil:
		return err
	case p.election == nil:
		return errNotOffline(p)
	case p.recovery != nil || p.election.round > c.writes.finished || !c.epochDue(p.election):
		return errcode.Errorf(errcode.LeaderNotAvailable, "an election or another recovery of %s is under way: try again", p)
	case len(p.state.Replicas) == 0:
		return c.recoverUnassigned(id, p, request.AcceptDataLoss)
	}
	members := c.liveReplicas(p.state.Replicas)
	if len(members) == 0 {
		return errcode.Errorf(errcode.InvalidRequest, "no replica of %s is running: start one of the brokers %v, with an empty data directory if its own is lost", p, p.state.Replicas)
	}
	p.recovery = &recovery{id: id, accepted: request.AcceptDataLoss, offline: p.state.Offline, chosen: codec.NoMember}
	for _, member := range members {
		p.recovery.asking = append(p.recovery.asking, c.probe(p, member, codec.SalvagePlan, map[int32]int{}))
	}
	return nil
}

// recoverUnassigned gives new replicas to a partition that a rebuild found on
// no disk. Nobody knows its offsets, so none can be named as lost. A broker that
// turns out to have the log removes it.
func (c *Controller) recoverUnassigned(id uint64, p *partition, accepted bool) error {
	replicas := p.topic.replicaCount()
	if err := c.checkReplicas(replicas); err != nil {
		return err
	}
	assigned := c.newPlacer(p.topic).place(replicas)
	reply := codec.RecoverReply{Offline: p.state.Offline, Broker: assigned[0], Incomplete: true, Applied: accepted}
	if accepted {
		p.topic.record.Reassigned = append(slices.Clip(p.topic.record.Reassigned), p.id.Index)
		c.writes.touchTopic(p.topic)
		c.nextGeneration(p) // No disk may send the partition back to the brokers that are given up.
		c.assignRebuilt(p, assigned)
	}
	c.answer(Answer{ID: id, Reply: codec.ControlReply{Recover: reply}})
	return nil
}

func (c *Controller) abandonRecovery(p *partition, err error) {
	if p.recovery != nil {
		c.fail(p.recovery.id, err)
		p.recovery = nil
	}
}

func (c *Controller) hearSalvage(p *partition, request uint64, from codec.Member, result *codec.ProbeResult) {
	r := p.recovery
	if r == nil || !slices.Contains(r.asking, request) {
		return
	}
	r.asking = slices.DeleteFunc(r.asking, func(id uint64) bool { return id == request })
	switch {
	case result == nil:
		// Going on without it could give up records that it has.
		c.abandonRecovery(p, errcode.Errorf(errcode.LeaderNotAvailable, "broker %d did not answer about %s: try again, or stop that broker to recover without it", from.ID, p))
	case result.Unsure:
		c.abandonRecovery(p, errcode.Errorf(errcode.LeaderNotAvailable, "broker %d cannot tell what no replica of %s has: %s. Try again, or stop a broker to recover without it", from.ID, p, result.Fault))
	case r.applying():
		c.finishRecovery(p, result)
	default:
		r.plans = append(r.plans, result)
		if len(r.asking) == 0 {
			c.chooseSalvage(p)
		}
	}
}

func (c *Controller) chooseSalvage(p *partition) {
	r := p.recovery
	slices.SortFunc(r.plans, func(a, b *codec.ProbeResult) int {
		return slices.Index(p.state.Replicas, a.Replica.ID) - slices.Index(p.state.Replicas, b.Replica.ID)
	})
	var options []salvage
	for _, plan := range r.plans {
		// Its own plan is void, and the others may count on mending from it.
		if !c.isLive(plan.Replica) {
			c.abandonRecovery(p, errcode.Errorf(errcode.LeaderNotAvailable, "broker %d left while the recovery of %s was planned: bring it back if you can, and try again", plan.Replica.ID, p))
			return
		}
		if plan.Fault == "" {
			options = append(options, assess(p, plan))
		}
	}
	if len(options) == 0 {
		c.abandonRecovery(p, errUnsalvageable(p, r.plans[0]))
		return
	}
	best := slices.MinFunc(options, compareSalvages)
	if !r.accepted {
		c.answerRecovery(p, best, false)
		return
	}
	r.chosen = best.log.Replica
	r.asking = []uint64{c.probe(p, r.chosen, codec.SalvageApply, map[int32]int{})}
}

func errUnsalvageable(p *partition, log *codec.ProbeResult) error {
	return errcode.Errorf(errcode.InvalidRequest, "%s cannot be salvaged on broker %d: %s. Repair that and restart the broker, or start another replica", p, log.Replica.ID, log.Fault)
}

func (c *Controller) finishRecovery(p *partition, log *codec.ProbeResult) {
	if log.Fault != "" {
		c.abandonRecovery(p, errUnsalvageable(p, log))
		return
	}
	r, outcome := p.recovery, assess(p, log)
	highest := max(p.election.highestEpoch(), highestEpoch(r.plans))
	rebuilding := tree.Rebuilding(p.state)
	if rebuilding || !log.Holds {
		checkpoint := log.Log
		checkpoint.StartOffset = min(max(checkpoint.StartOffset, p.checkpoint.StartOffset), checkpoint.Offset)
		if rebuilding {
			checkpoint.StartOffset = trimmedStart(log, r.plans)
			c.nextGeneration(p) // What only an absent broker knows of a move is given up too.
		}
		c.setCheckpoint(p, checkpoint)
	}
	// The answer must wait for the write that installs the leader.
	c.writes.touchState(p)
	c.answerRecovery(p, outcome, true)
	c.installLeader(p, log.Replica, []codec.Member{log.Replica}, highest)
	c.notice("%s is recovered on broker %d, giving up the offset ranges %v", p, log.Replica.ID, outcome.lost)
}

func (c *Controller) answerRecovery(p *partition, s salvage, applied bool) {
	c.answer(Answer{ID: p.recovery.id, Reply: codec.ControlReply{Recover: codec.RecoverReply{
		Offline: p.recovery.offline, Broker: s.log.Replica.ID, Lost: s.lost, Incomplete: s.incomplete, Applied: applied, AsidePath: s.log.AsidePath,
	}}})
	p.recovery = nil
}
