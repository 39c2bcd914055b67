package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

// maxBarred bounds the drained brokers, and the forgotten ones. Of those the earliest makes way.
const maxBarred = 128

func (c *Controller) directives() tree.Directives { return c.writes.changes.Directives }

func (c *Controller) setDirectives(directives tree.Directives) {
	if !directives.Equal(c.directives()) {
		c.writes.changes.Directives, c.writes.directives = directives, true
	}
}

func (r *round) addDirectives() {
	r.queue.directives = false
	r.add(tree.Op{Kind: tree.Set, Path: tree.ChangesPath, Data: tree.Encode(r.queue.changes)})
}

func (c *Controller) changeDirectives(change codec.DirectiveChange) (codec.ForgetReply, error) {
	switch directives := c.directives(); {
	case change.Forget != nil:
		return c.forget(*change.Forget)
	case change.Drain != 0:
		return codec.ForgetReply{}, c.drain(change.Drain)
	case change.Undrain != 0:
		c.setDirectives(directives.Without(change.Undrain))
	case change.Rejoin != nil && directives.Returned(*change.Rejoin) && c.isLive(*change.Rejoin):
		c.notice("broker %d was forgotten and is back; it has removed its logs, and takes replicas again", change.Rejoin.ID)
		c.setDirectives(directives.Without(change.Rejoin.ID))
	case change.ThrottleBytes != nil:
		directives.ThrottleBytes = *change.ThrottleBytes
		c.setDirectives(directives)
	}
	return codec.ForgetReply{}, nil
}

// openBrokers are the live ones that take new replicas.
func (c *Controller) openBrokers() []codec.Member {
	return slices.DeleteFunc(slices.Clone(c.live), func(m codec.Member) bool { return c.directives().Bars(m.ID) })
}

func (c *Controller) checkNotLastOpen(id int32) error {
	if open := c.openBrokers(); len(open) == 1 && open[0].ID == id {
		return errcode.Errorf(errcode.InvalidAssignment, "too few brokers: broker %d is the last that takes replicas; start another first", id)
	}
	return nil
}

// drain only bars the broker. The moves off it are a request of their own.
func (c *Controller) drain(id int32) error {
	directives := c.directives()
	switch {
	case directives.Bars(id):
		return nil
	case len(directives.Drained) >= maxBarred:
		return errcode.Errorf(errcode.InvalidAssignment, `%d brokers are drained, which is the limit: end one of them with "echolog cluster forget"`, maxBarred)
	}
	if err := c.checkNotLastOpen(id); err != nil {
		return err
	}
	directives.Drained = append(slices.Clone(directives.Drained), id)
	c.setDirectives(directives)
	return nil
}

func (c *Controller) forget(r codec.ForgetRequest) (reply codec.ForgetReply, err error) {
	member := c.liveMember(r.Broker)
	reply.Live = member != codec.NoMember
	var held []*partition
	known := reply.Live || c.directives().Bars(r.Broker)
	for p := range c.allPartitions {
		known = known || slices.ContainsFunc(p.state.Former, func(f tree.FormerReplica) bool { return f.ID == r.Broker })
		if slices.Contains(p.state.Replicas, r.Broker) || slices.Contains(p.state.Wanted(), r.Broker) {
			held, reply.ShortTopics = append(held, p), append(reply.ShortTopics, p.topic.record.Name)
		}
	}
	deleted := c.deletedWaitingFor(r.Broker)
	reply.DroppedReplicas, reply.ShortTopics, reply.DeletedTopics = len(held), slices.Compact(reply.ShortTopics), len(deleted)
	if !known && len(held)+len(deleted) == 0 {
		return reply, errcode.Errorf(errcode.InvalidAssignment, `the cluster knows nothing of a broker %d: "echolog cluster moves" lists those that it knows`, r.Broker)
	}
	if err := c.checkForget(r, reply.Live, held); err != nil || r.DryRun {
		return reply, err
	}

	for _, p := range held {
		c.dropReplicas(p, []int32{r.Broker})
	}
	if !reply.Live { // One that runs removes its files by itself, for as long as it runs.
		c.stopWaitingFor(r.Broker)
	}
	directives := c.directives().Without(r.Broker)
	directives.Forgotten = append(directives.Forgotten[max(len(directives.Forgotten)+1-maxBarred, 0):], codec.Member{ID: r.Broker, Epoch: member.Epoch})
	c.setDirectives(directives)
	return reply, nil
}

func (c *Controller) deletedWaitingFor(broker int32) (ids []codec.TopicID) {
	for id, t := range c.topics {
		if slices.Contains(t.record.RemoveFrom, broker) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b codec.TopicID) int { return slices.Compare(a[:], b[:]) })
	return ids
}

func (c *Controller) stopWaitingFor(broker int32) {
	c.forgetFormer(broker)
	c.noteRemoved(codec.RemovedTopics{Broker: broker, Topics: c.deletedWaitingFor(broker)})
}

// finishForgetting is for the brokers that were forgotten while they ran, and have stopped since.
func (c *Controller) finishForgetting() {
	directives := c.directives()
	directives.Forgotten = slices.Clone(directives.Forgotten)
	for i, member := range directives.Forgotten {
		if member.Epoch != 0 && !c.isLive(member) {
			c.stopWaitingFor(member.ID)
			directives.Forgotten[i].Epoch = 0
		}
	}
	c.setDirectives(directives)
}

// checkForget gives up a replica only if a leader is known to have all that it may have.
func (c *Controller) checkForget(r codec.ForgetRequest, live bool, held []*partition) error {
	refuse := func(format string, args ...any) error {
		return errcode.Errorf(errcode.InvalidAssignment, format, args...)
	}
	if live && len(held) > 0 {
		return refuse(`broker %d runs and holds %d replicas: first move them with "echolog cluster drain %d --wait"`, r.Broker, len(held), r.Broker)
	}
	for _, p := range held {
		switch left, minISR := len(tree.Without(p.state.Replicas, []int32{r.Broker})), int(p.topic.record.Settings.MinISR); {
		case !c.isLive(p.state.Leader):
			return refuse(`%v is offline, so broker %d may have its last copy: start that broker, give the partition up with "echolog topic recover", or delete the topic`, p, r.Broker)
		case p.state.Move != nil && slices.Contains(p.state.Move.From, r.Broker) && slices.Contains(p.state.Move.To, r.Broker):
			return refuse(`%v is moving and keeps its replica on broker %d, so both the move and a cancel may wait for that: first run "echolog cluster drain %d --wait"`, p, r.Broker, r.Broker)
		case p.state.Move != nil:
			return refuse(`%v is moving, and broker %d has a part in that: wait for the move, or end it with "echolog cluster moves --cancel"`, p, r.Broker)
		case r.DropReplicas && left < minISR:
			return refuse(`%v would have %d replicas and its min-isr is %d: first lower that with "echolog topic alter"`, p, left, minISR)
		}
	}
	if len(held) > 0 && !r.DropReplicas {
		return refuse(`broker %d is down and holds %d replicas: copy them to other brokers with "echolog cluster drain %d --wait", or give them up with --drop-replicas`,
			r.Broker, len(held), r.Broker)
	}
	return c.checkNotLastOpen(r.Broker)
}
