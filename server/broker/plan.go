package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/balance"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// A plan leaves a twentieth of each disk free, or maxSpareBytes, for what producers write meanwhile.
const spareDivisor, maxSpareBytes = 20, 1 << 30

// Plan plans the moves that meet a goal, and starts all of them or none.
func (b *Broker) Plan(ctx context.Context, request codec.PlanRequest) (codec.PlanReply, error) {
	// Barring comes between two plans: a drain that cannot work changes nothing, and one
	// that can also takes the replicas that were placed while it was planned.
	if request.Drain != 0 && !request.DryRun {
		trial := request
		trial.DryRun = true
		if _, err := b.Plan(ctx, trial); err != nil {
			return codec.PlanReply{}, err
		}
		if _, err := b.changeDirectives(ctx, codec.DirectiveChange{Drain: request.Drain}); err != nil {
			return codec.PlanReply{}, err
		}
	}
	s, err := b.survey(ctx, codec.UsageRequest{AllLogs: true})
	if err != nil {
		return codec.PlanReply{}, err
	}
	if err := s.FeatureLevel.Require(feature.Level2, "moving replicas"); err != nil {
		return codec.PlanReply{}, err
	}
	p := newPlanner(s)
	if err := p.plan(request); err != nil {
		return codec.PlanReply{}, err
	}
	reply, order := p.describe(), p.order(request)
	if len(order.Moves) > 0 {
		err = b.Move(ctx, order)
	}
	return reply, err
}

// planner is a survey in the words of package balance.
type planner struct {
	*survey
	cluster balance.Cluster
	// states are by the cluster's partitions, and so are the keys of the maps.
	states []surveyed
	moves  map[int][]int32
	// joined are the moves under way that serve the same goal.
	joined, cancelled map[int]bool
	notes             []string
}

// newPlanner takes a broker that does not answer for one that is down.
func newPlanner(s *survey) *planner {
	p := &planner{survey: s, states: slices.Collect(s.partitions), moves: map[int][]int32{}, joined: map[int]bool{}, cancelled: map[int]bool{}}
	comingBytes := map[int32]int64{}
	for _, known := range p.states {
		for _, id := range known.state.Adding() {
			if progress := known.log.Move; progress != nil {
				comingBytes[id] += min(progress.BytesLeft, known.log.Bytes)
			}
		}
		p.cluster.Partitions = append(p.cluster.Partitions, balance.Partition{
			Topic: known.topic, Index: known.index, Replicas: known.state.Wanted(), Bytes: known.log.Bytes,
			Pinned: known.state.Move != nil || p.unsound(known.state),
		})
	}
	for _, id := range slices.Sorted(maps.Keys(s.usage)) {
		usage := s.usage[id]
		p.cluster.Brokers = append(p.cluster.Brokers, balance.Broker{
			ID: id, Rack: s.Brokers[id].Rack, Drained: s.Directives.Bars(id),
			RoomBytes: usage.FreeBytes - min(usage.TotalBytes/spareDivisor, maxSpareBytes) - comingBytes[id],
		})
	}
	return p
}

func (s *survey) answers(broker int32) bool {
	_, answered := s.usage[broker]
	return answered
}

// unsound partitions have no leader, or a replica on a broker that is down and may come back.
func (s *survey) unsound(state *tree.PartitionState) bool {
	return !s.answers(state.Leader.ID) || slices.ContainsFunc(state.Replicas, func(id int32) bool { return !s.answers(id) && !s.Directives.Bars(id) })
}

func (p *planner) plan(request codec.PlanRequest) (err error) {
	var moves []balance.Move
	var serves func(surveyed) bool
	switch goals := count(request.Rebalance, request.Drain != 0, request.Replicas != nil, len(request.Moves) > 0); {
	case goals != 1:
		return errcode.Errorf(errcode.InvalidRequest, "a plan has one goal, and the request names %d", goals)
	case request.RateBytes < codec.Unpaced:
		return errcode.Errorf(errcode.InvalidRequest, "a rate of %d is unusable: give bytes per second, 0 for the default, or -1 for no limit", request.RateBytes)
	case request.Rebalance:
		moves, serves = p.rebalance(), func(surveyed) bool { return true }
	case request.Drain != 0:
		moves, err = p.drain(request.Drain)
		serves = func(known surveyed) bool { return slices.Contains(known.state.Removing(), request.Drain) }
	case request.Replicas != nil:
		moves, err = p.setReplicas(*request.Replicas)
		serves = func(known surveyed) bool { return known.topic == request.Replicas.Topic }
	default:
		moves, err = p.asGiven(request.Moves)
		serves = func(surveyed) bool { return false }
	}
	for _, move := range moves {
		p.moves[move.Partition] = move.To
		if err == nil && !slices.Equal(move.To, p.states[move.Partition].state.Wanted()) {
			err = p.checkLiveCopy(p.states[move.Partition])
		}
	}
	for i, known := range p.states {
		if err == nil && known.state.Move != nil && p.moves[i] == nil && serves(known) {
			p.joined[i] = true
		}
	}
	return err
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// order is the plan as the controller takes it.
func (p *planner) order(request codec.PlanRequest) codec.MoveRequest {
	order := codec.MoveRequest{RateBytes: request.RateBytes, ValidateOnly: request.DryRun}
	for i, known := range p.states {
		if p.moves[i] != nil || p.cancelled[i] || p.joined[i] && request.RateBytes != codec.DefaultRate {
			order.Moves = append(order.Moves, codec.PartitionMove{Topic: known.topic, Partition: known.index, To: p.moves[i], Cancel: p.cancelled[i]})
		}
	}
	return order
}

func (p *planner) describe() codec.PlanReply {
	reply, before, after := codec.PlanReply{Moves: []codec.MoveStatus{}, Notes: p.notes}, p.newLoads(), p.newLoads()
	for i, known := range p.states {
		from, to := known.state.Replicas, known.state.Wanted()
		if known.state.Move != nil {
			from = known.state.Move.From
		}
		if p.joined[i] {
			reply.Moves = append(reply.Moves, p.describeMove(known))
		} else if p.moves[i] != nil {
			to = p.moves[i]
			bytes := known.log.Bytes * int64(len(tree.Without(to, from)))
			if known.state.Move != nil || !slices.Equal(from, to) {
				reply.Moves = append(reply.Moves, codec.MoveStatus{Topic: known.topic, Partition: known.index, From: from, To: to, Bytes: bytes, BytesLeft: bytes, LogBytes: known.log.Bytes})
			}
		}
		before.count(from, known.log.Bytes)
		after.count(to, known.log.Bytes)
	}
	for id := range before.byID {
		after.of(id)
	}
	for id, load := range after.byID {
		if was := before.of(id); load.FreeBytes != codec.Unknown {
			load.FreeBytes += was.Bytes - load.Bytes
		}
	}
	reply.Before, reply.After = before.list(), after.list()
	return reply
}

func (l brokerLoads) count(replicas []int32, bytes int64) {
	for i, id := range replicas {
		load := l.of(id)
		load.Replicas, load.Leaders, load.Bytes = load.Replicas+1, load.Leaders+count(i == 0), load.Bytes+bytes
	}
}
