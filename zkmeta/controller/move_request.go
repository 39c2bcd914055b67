package controller

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// minRateBytes keeps a rate that was meant in other units from stalling a move for years.
const minRateBytes = 1 << 10

// requestMoves checks all of a request before it changes anything.
func (c *Controller) requestMoves(r codec.MoveRequest) error {
	if err := c.level().Require(feature.Level2, "moving replicas"); err != nil {
		return err
	}
	if r.RateBytes < minRateBytes && r.RateBytes != codec.DefaultRate && r.RateBytes != codec.Unpaced {
		return errcode.Errorf(errcode.InvalidRequest, "a move cannot run at %d bytes per second: give at least %d", r.RateBytes, minRateBytes)
	}
	partitions := make([]*partition, len(r.Moves))
	targets := make(map[*partition][]int32, len(r.Moves))
	for i, move := range r.Moves {
		p, err := c.findNamedPartition(move.Topic, move.Partition)
		if err != nil {
			return err
		}
		if _, repeated := targets[p]; repeated {
			return errcode.Errorf(errcode.InvalidRequest, "%s is named twice: give each partition one list of replicas", p)
		}
		if targets[p], err = c.targetOf(p, move); err != nil {
			return err
		}
		partitions[i] = p
	}
	if err := checkMovedMinISR(partitions, targets); err != nil || r.ValidateOnly {
		return err
	}
	for _, p := range partitions {
		if c.choosesCount(p, targets[p]) {
			p.state.CountChosen = true
		}
		c.setMove(p, slices.Clone(targets[p]), r.RateBytes)
	}
	return nil
}

func (c *Controller) findNamedPartition(name string, index int32) (*partition, error) {
	t, err := c.findTopic(name)
	if err != nil {
		return nil, err
	}
	p := c.findPartition(codec.PartitionID{Topic: t.record.ID, Index: index})
	if p == nil {
		return nil, errcode.Errorf(errcode.UnknownPartition, "topic %q has partitions 0 to %d, and no partition %d", name, len(t.partitions)-1, index)
	}
	return p, nil
}

// targetOf returns the replicas that a partition is to have.
func (c *Controller) targetOf(p *partition, move codec.PartitionMove) ([]int32, error) {
	s := &p.state
	switch {
	case move.Cancel && len(move.To) > 0:
		return nil, errcode.Errorf(errcode.InvalidRequest, "the move of %s is both cancelled and given replicas: ask for one or the other", p)
	case move.Cancel && s.Move != nil && tree.Rebuilding(*s):
		// A new generation would overrule the disks that are yet to be heard.
		return nil, errcode.Errorf(errcode.PartitionOffline, "%s is still being rebuilt: cancel its move once it has a leader", p)
	case move.Cancel && s.Move != nil:
		return s.Move.From, nil
	case len(move.To) == 0 || slices.Equal(move.To, s.Wanted()):
		return s.Wanted(), nil
	}
	return move.To, cmp.Or(c.checkTargets(p, move.To), c.checkSource(p))
}

func (c *Controller) checkTargets(p *partition, to []int32) error {
	s := &p.state
	if len(to) > maxReplicas {
		return errcode.Errorf(errcode.InvalidReplicas, "a partition has 1 to %d replicas, not %d", maxReplicas, len(to))
	}
	from := s.Replicas
	if s.Move != nil {
		from = s.Move.From
	}
	for i, id := range to {
		switch down := c.liveMember(id) == codec.NoMember; {
		case slices.Contains(to[:i], id):
			return errcode.Errorf(errcode.InvalidReplicas, "broker %d is named twice for %s: a broker holds one replica of a partition", id, p)
		case down && !slices.Contains(s.Replicas, id) && !slices.Contains(s.Wanted(), id):
			return errcode.Errorf(errcode.InvalidReplicas, `broker %d is unknown or down, so it cannot take %s: start it, or pick one that "echolog cluster status" lists`, id, p)
		case c.directives().Bars(id) && !slices.Contains(from, id) && !slices.Contains(s.Wanted(), id):
			return c.checkOpen(id)
		case down && len(to) < len(from):
			return errcode.Errorf(errcode.InvalidReplicas, "%s would keep its replica on broker %d, which is down, and give up others: start that broker, or leave it out", p, id)
		}
	}
	if len(s.Replicas)+len(tree.Without(to, s.Replicas)) > maxListed {
		return errcode.Errorf(errcode.InvalidReplicas, "%s would have over %d replicas while it moves: let its move finish, or cancel that", p, maxListed)
	}
	return nil
}

// checkSource lets a move wait out an election, as long as a replica that is in sync is running.
func (c *Controller) checkSource(p *partition) error {
	if len(p.state.ISR) == 0 {
		return errcode.Errorf(errcode.PartitionOffline, `%s cannot move, since no running broker is known to have its records: start one of the brokers %v, or see "echolog topic recover"`,
			p, p.state.Replicas)
	}
	return nil
}

// setMove starts, replaces or re-paces a move. To cancel one is to aim it at where it came from.
func (c *Controller) setMove(p *partition, to []int32, rateBytes int64) {
	s := &p.state
	move := tree.Move{From: s.Replicas, To: s.Replicas, Holders: int32(len(s.ISR))}
	if s.Move != nil {
		move = *s.Move
	}
	sameTarget := slices.Equal(to, move.To)
	if sameTarget && (s.Move == nil || rateBytes == codec.DefaultRate) {
		return
	}
	if !sameTarget {
		move.To, move.Phase = to, tree.Queued
		if s.Move != nil {
			c.nextGeneration(p) // Or a rebuild would go on with the move that this one replaces.
		}
	}
	move.RateBytes = cmp.Or(rateBytes, move.RateBytes)
	s.Move = &move
	c.writes.touchState(p)
	c.moves.add(p)
}

func errReplicasChanged(p *partition) error {
	return errcode.Errorf(errcode.LeaderNotAvailable, "the replicas of %s have changed meanwhile: try again", p)
}
