package sim

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// startMover has the operator move replicas for as long as the faults last, in most runs.
func (o *operator) startMover() {
	if o.alone() || o.chance(0.2) {
		return
	}
	o.every(o.process, pick(o.world, 200*time.Millisecond, 600*time.Millisecond, 2*time.Second), func() {
		if o.faulting {
			o.moveAtRandom()
		} else if !o.drilling {
			o.finishMoves()
		}
	})
}

func (o *operator) move(request codec.MoveRequest) {
	o.command(func(ctx context.Context, at *instance) { _ = at.broker.Move(ctx, request) })
}

func (o *operator) moveAtRandom() {
	s := pick(o.world, o.streams...)
	// The checks rest on two copies of each record, but for the topics that may lose some.
	move, fewest := codec.PartitionMove{Topic: s.topic, Partition: s.id.Index}, 2
	if scratch := o.scratchTopics(); len(scratch) > 0 && o.chance(0.2) {
		move.Topic, move.Partition, fewest = scratch[0].Name, o.random.Int32N(int32(len(scratch[0].Partitions))), 1
	} else if s == o.fragile {
		fewest = 1
	}
	switch moving := o.stateOf(s).Move != nil; {
	case moving && o.chance(0.3):
		move.Cancel = true
	case moving && o.chance(0.4): // Only the rate changes.
	default:
		count := pick(o.world, 3, 3, fewest+o.random.IntN(len(o.machines)-fewest+1))
		for _, i := range o.random.Perm(len(o.machines))[:count] {
			move.To = append(move.To, o.machines[i].id)
		}
	}
	o.move(codec.MoveRequest{Moves: []codec.PartitionMove{move}, RateBytes: pick(o.world, codec.DefaultRate, codec.Unpaced, 4<<10, 32<<10)})
}

// finishMoves hurries the slow ones, and gives each partition back enough replicas for a drill.
func (o *operator) finishMoves() {
	for _, s := range o.streams {
		state := o.stateOf(s)
		move := codec.PartitionMove{Topic: s.topic, Partition: s.id.Index}
		if o.short(s) {
			move.To = slices.Concat(state.Wanted(), tree.Without(o.brokerIDs(), state.Wanted()))[:o.replicas]
		}
		if len(move.To) > 0 || state.Move != nil && state.Move.RateBytes > 0 {
			o.move(codec.MoveRequest{Moves: []codec.PartitionMove{move}, RateBytes: codec.Unpaced})
		}
	}
}

func (c *cluster) brokerIDs() (ids []int32) {
	for _, m := range c.machines {
		ids = append(ids, m.id)
	}
	return ids
}

// short reports whether a move has left a partition with fewer replicas than it began with.
func (c *cluster) short(s *stream) bool {
	state := c.stateOf(s)
	return s != c.fragile && !tree.Rebuilding(state) && len(state.Wanted()) < int(c.replicas) && !c.drilling
}

func (c *cluster) moving() bool {
	return slices.ContainsFunc(c.streams, func(s *stream) bool { return c.stateOf(s).Move != nil || c.short(s) })
}

// moveOff is the drill that empties a broker. Its leaderships pass by handovers, which lose nothing.
func moveOff(c *cluster, m *machine, _ time.Time) {
	c.onlyHandovers = true
	var request codec.MoveRequest
	for _, s := range c.streams {
		replicas := c.stateOf(s).Replicas
		to := tree.Without(slices.Concat(replicas, tree.Without(c.brokerIDs(), replicas)), []int32{m.id})
		request.Moves = append(request.Moves, codec.PartitionMove{Topic: s.topic, Partition: s.id.Index, To: to[:min(len(to), len(replicas))]})
	}
	_ = m.running.broker.Move(m.running.life, request) // It is refused at feature level 1.
}
