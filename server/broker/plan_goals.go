package broker

import (
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/balance"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/controller"
)

func (p *planner) rebalance() []balance.Move {
	unsound := 0
	for _, known := range p.states {
		unsound += count(p.unsound(known.state))
	}
	if unsound > 0 {
		p.notes = append(p.notes, fmt.Sprintf(`%d partitions stay as they are, since they are offline or have a replica on a broker that is down: start it, or run "echolog cluster drain" for it`, unsound))
	}
	for _, broker := range p.cluster.Brokers {
		if broker.Drained {
			p.notes = append(p.notes, fmt.Sprintf(`broker %d is drained and gets nothing: "echolog cluster drain %d --undo" ends that`, broker.ID, broker.ID))
		}
	}
	moves := balance.Rebalance(p.cluster)
	roomy := balance.Cluster{Brokers: slices.Clone(p.cluster.Brokers), Partitions: p.cluster.Partitions}
	for i := range roomy.Brokers {
		roomy.Brokers[i].RoomBytes = 1 << 62
	}
	if err := balance.CheckRoom(p.cluster, balance.Rebalance(roomy)); err != nil {
		p.notes = append(p.notes, "the plan stops short of an even share, since "+errcode.AsError(err).Message)
	}
	return moves
}

func (p *planner) drain(id int32) ([]balance.Move, error) {
	_, known := p.Brokers[id]
	for _, partition := range p.states {
		known = known || slices.Contains(partition.state.Replicas, id) || slices.Contains(partition.state.Wanted(), id)
	}
	if !known && !p.Directives.Bars(id) {
		return nil, errcode.Errorf(errcode.InvalidAssignment, `there is no broker %d that runs or holds replicas: "echolog cluster moves" lists the brokers`, id)
	}
	return balance.Drain(p.cluster, id)
}

// checkLiveCopy lets a move wait out an election, but not the return of a dead broker.
func (p *planner) checkLiveCopy(partition surveyed) error {
	if slices.ContainsFunc(partition.state.ISR, func(m codec.Member) bool { return p.answers(m.ID) }) {
		return nil
	}
	return errcode.Errorf(errcode.InvalidAssignment,
		`the last copy of partition %d of %q may be on a dead broker, since none that runs is known to have its records: start one of the brokers %v, give the partition up with "echolog topic recover", or delete the topic`,
		partition.index, partition.topic, partition.state.Replicas)
}

func (p *planner) setReplicas(wanted codec.ReplicaCount) ([]balance.Move, error) {
	switch {
	case p.Topics[wanted.Topic] == nil:
		return nil, unknownTopic(wanted.Topic)
	case wanted.Count < 1:
		return nil, errcode.Errorf(errcode.InvalidReplicas, "a partition needs at least 1 replica, not %d", wanted.Count)
	}
	return balance.SetReplicas(p.cluster, wanted.Topic, int(wanted.Count))
}

// asGiven checks what the controller cannot know: whether the new replicas' brokers answer, and have room.
func (p *planner) asGiven(given []codec.PartitionMove) (moves []balance.Move, err error) {
	firsts, named := map[string]int{}, map[int]bool{}
	for i, known := range slices.Backward(p.states) {
		firsts[known.topic] = i
	}
	for _, move := range given {
		topic := p.Topics[move.Topic]
		if topic == nil {
			return nil, unknownTopic(move.Topic)
		}
		if err := checkIndex(topic, move.Partition); err != nil {
			return nil, err
		}
		i := firsts[move.Topic] + int(move.Partition)
		if move.Cancel {
			p.cancelled[i] = true
			continue
		}
		if err := p.checkTargets(p.states[i], move.To, named[i]); err != nil {
			return nil, err
		}
		moves, named[i] = append(moves, balance.Move{Partition: i, To: move.To}), true
	}
	return moves, balance.CheckRoom(p.cluster, moves)
}

func (p *planner) checkTargets(partition surveyed, to []int32, namedBefore bool) error {
	refuse := func(format string, args ...any) error {
		return errcode.Errorf(errcode.InvalidAssignment, "partition %d of %q %s", partition.index, partition.topic, fmt.Sprintf(format, args...))
	}
	switch {
	case namedBefore:
		return refuse("is named twice: give one list of replicas for it")
	case len(to) == 0 || len(to) > controller.MaxReplicas:
		return refuse("is given %d replicas: give 1 to %d", len(to), controller.MaxReplicas)
	}
	for i, id := range to {
		switch {
		case slices.Contains(to[:i], id):
			return refuse("is given broker %d twice: name each broker once", id)
		case !p.answers(id) && !slices.Contains(partition.state.Replicas, id):
			return refuse(`is given broker %d, which is unknown or down: "echolog cluster status" lists those that run`, id)
		}
	}
	return nil
}
