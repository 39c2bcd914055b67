package controller

import (
	"cmp"
	"slices"
)

// placer picks replicas among the open brokers, one partition at a time. It spreads
// them over racks. Within that it evens out a topic first, since its partitions tend to be equally busy, and
// breaks ties by the load of the whole cluster.
type placer struct {
	brokers []*brokerLoad
	// heirs counts partitions by preferred leader and second replica. Evening
	// it out shares a dead broker's leaderships among all the others.
	heirs map[[2]int32]int
}

type brokerLoad struct {
	id                          int32
	rack                        string
	topicLeaders, topicReplicas int
	leaders, replicas           int
}

// newPlacer places partitions of a topic, which is nil if it is new.
func (c *Controller) newPlacer(placed *topic) *placer {
	pl := &placer{heirs: map[[2]int32]int{}}
	for _, member := range c.openBrokers() {
		pl.brokers = append(pl.brokers, &brokerLoad{id: member.ID, rack: c.racks[member.ID]})
	}
	for _, t := range c.names { // Sums do not depend on the order.
		for _, p := range t.partitions {
			pl.count(p.state.Wanted(), t == placed)
		}
	}
	return pl
}

func (pl *placer) count(replicas []int32, inTopic bool) {
	if len(replicas) > 1 {
		pl.heirs[[2]int32(replicas)]++
	}
	for _, b := range pl.brokers {
		position := slices.Index(replicas, b.id)
		if position < 0 {
			continue
		}
		leads := 1 - min(position, 1)
		b.leaders, b.replicas = b.leaders+leads, b.replicas+1
		if inTopic {
			b.topicLeaders, b.topicReplicas = b.topicLeaders+leads, b.topicReplicas+1
		}
	}
}

// spread picks up to count of the candidates, in their order, but each from a rack that has the fewest so far.
func spread(holders, candidates []*brokerLoad, count int) (picked []*brokerLoad) {
	inRack := map[string]int{}
	for _, b := range holders {
		inRack[b.rack]++
	}
	for len(picked) < count && len(candidates) > 0 {
		next := slices.MinFunc(candidates, func(a, b *brokerLoad) int { return inRack[a.rack] - inRack[b.rack] })
		inRack[next.rack]++
		picked, candidates = append(picked, next), slices.DeleteFunc(candidates, func(b *brokerLoad) bool { return b == next })
	}
	return picked
}

// extend returns a partition's replicas with more after them, up to count.
func (pl *placer) extend(replicas []int32, count int32) []int32 {
	holds := func(b *brokerLoad) bool { return slices.Contains(replicas, b.id) }
	holders := slices.DeleteFunc(slices.Clone(pl.brokers), func(b *brokerLoad) bool { return !holds(b) })
	others := slices.DeleteFunc(slices.Clone(pl.brokers), holds)
	slices.SortStableFunc(others, func(a, b *brokerLoad) int { return cmp.Or(a.topicReplicas-b.topicReplicas, a.replicas-b.replicas) })
	extended := slices.Clone(replicas)
	for _, b := range spread(holders, others, int(count)-len(replicas)) {
		b.topicReplicas, b.replicas, extended = b.topicReplicas+1, b.replicas+1, append(extended, b.id)
	}
	return extended
}

// place returns the replicas of one more partition, the preferred leader first.
func (pl *placer) place(count int32) []int32 {
	leader := slices.MinFunc(pl.brokers, func(a, b *brokerLoad) int {
		return cmp.Or(a.topicLeaders-b.topicLeaders, a.leaders-b.leaders, a.topicReplicas-b.topicReplicas, a.replicas-b.replicas)
	})
	byHeirs := func(a, b *brokerLoad) int {
		return pl.heirs[[2]int32{leader.id, a.id}] - pl.heirs[[2]int32{leader.id, b.id}]
	}
	followers := slices.DeleteFunc(slices.Clone(pl.brokers), func(b *brokerLoad) bool { return b == leader })
	slices.SortStableFunc(followers, func(a, b *brokerLoad) int {
		// Those who have yet to lead in this turn are about to get a replica anyway.
		return cmp.Or(a.topicReplicas-b.topicReplicas, a.replicas-b.replicas, byHeirs(a, b), b.topicLeaders-a.topicLeaders, b.leaders-a.leaders)
	})
	followers = spread([]*brokerLoad{leader}, followers, int(count)-1)
	slices.SortStableFunc(followers, byHeirs)
	replicas := []int32{leader.id}
	for _, follower := range followers {
		replicas = append(replicas, follower.id)
	}
	pl.count(replicas, true)
	return replicas
}
