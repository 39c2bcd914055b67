// Package balance plans where replicas go. It is pure and deterministic: the same
// cluster gets the same plan. It is not a public API.
package balance

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/echolog/echolog/internal/errcode"
)

// Broker is a live broker. One that holds replicas and is not listed is down, and its rack is unknown.
type Broker struct {
	ID int32
	// Rack is empty for all brokers that state none, which so count as one rack.
	Rack string
	// Drained brokers take no replicas.
	Drained bool
	// RoomBytes is how much may be copied to it. What a plan takes off it does not add
	// to that, since the old replica stays until the new one is complete.
	RoomBytes int64
}

// Partition has the replicas that it will have once any move under way is done.
type Partition struct {
	Topic string
	Index int32
	// Replicas has the preferred leader first.
	Replicas []int32
	Bytes    int64
	// Pinned partitions count as load, but Rebalance leaves them alone.
	Pinned bool
}

// Cluster is what a plan starts from.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// Move gives a partition new replicas, or only a new preferred leader.
type Move struct {
	// Partition is an index of Cluster.Partitions.
	Partition int
	To        []int32
}

// Rebalance meets these goals in order, none at the cost of an earlier one: drained brokers
// are empty, replicas are spread over racks, and brokers have equal shares of replicas,
// of bytes and of leaders. The cluster that it leaves gets an empty plan.
func Rebalance(cluster Cluster) []Move {
	l := newLayout(cluster)
	for _, b := range l.brokers {
		for _, p := range largestFirst(b.held) {
			if b.Drained && !p.Pinned {
				if to, err := l.bestTarget(p, b); err == nil {
					p.move(b, to)
				}
			}
		}
	}
	// Each step lowers the first of three sums that it changes, so this ends.
	for gapPercent := toleratedGapPercent; ; gapPercent = settledGapPercent {
		changed := l.spreadOverRacks()
		if changed = l.evenOutCounts() || changed; changed {
			gapPercent = settledGapPercent
		}
		if !l.evenOutBytes(gapPercent) && !changed {
			break
		}
	}
	l.replaceLeaders()
	l.evenOutLeaders()
	return l.moves()
}

// Drain moves each replica of one broker, live or down, and nothing else.
func Drain(cluster Cluster, id int32) ([]Move, error) {
	l := newLayout(cluster)
	from := l.broker(id)
	l.open = slices.DeleteFunc(l.open, func(b *broker) bool { return b == from })
	for _, p := range largestFirst(from.held) {
		to, err := l.bestTarget(p, from)
		if err != nil {
			return nil, err
		}
		p.move(from, to)
	}
	l.replaceLeaders()
	return l.moves(), nil
}

// SetReplicas gives each partition of a topic so many replicas, by only adding or only removing.
func SetReplicas(cluster Cluster, topic string, count int) ([]Move, error) {
	l := newLayout(cluster)
	for _, p := range largestFirst(l.partitions) {
		for p.Topic == topic && len(p.holders) > count {
			p.drop(p.leastNeeded())
		}
		for p.Topic == topic && len(p.holders) < count {
			to, err := l.bestTarget(p, nil)
			if err != nil {
				return nil, err
			}
			p.add(to)
		}
	}
	l.replaceLeaders()
	return l.moves(), nil
}

// CheckRoom refuses moves that would copy more to a broker than it has room for.
func CheckRoom(cluster Cluster, moves []Move) error {
	neededBytes := map[int32]int64{}
	for _, move := range moves {
		p := &cluster.Partitions[move.Partition]
		for _, id := range move.To {
			if !slices.Contains(p.Replicas, id) {
				neededBytes[id] += p.Bytes
			}
		}
	}
	for _, b := range cluster.Brokers {
		if neededBytes[b.ID] > max(b.RoomBytes, 0) {
			return errcode.Errorf(errcode.InvalidAssignment, "broker %d has too little disk: it would get %s, and has room for %s; free some, or choose another broker",
				b.ID, formatBytes(neededBytes[b.ID]), formatBytes(b.RoomBytes))
		}
	}
	return nil
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// bestTarget finds the broker for a replica that leaves from, or for a further one if from is nil.
func (l *layout) bestTarget(p *partition, from *broker) (*broker, error) {
	var best, roomiest *broker
	for _, b := range l.open {
		switch {
		case slices.Contains(p.holders, b):
		case !p.fits(b):
			if roomiest == nil || b.RoomBytes > roomiest.RoomBytes {
				roomiest = b
			}
		case best == nil || cmp.Or(p.inRack(b.rack, from)-p.inRack(best.rack, from), p.compareLoad(b, best)) < 0:
			best = b
		}
	}
	switch {
	case best != nil:
		return best, nil
	case roomiest != nil:
		return nil, errcode.Errorf(errcode.InvalidAssignment, "too little disk: partition %d of %q has %s, and the most room that the plan leaves is %s, on broker %d; free some, or add a broker",
			p.Index, p.Topic, formatBytes(p.Bytes), formatBytes(roomiest.RoomBytes), roomiest.ID)
	}
	return nil, errcode.Errorf(errcode.InvalidReplicas, `too few brokers: every running broker that is not drained (%d in all) has a replica of partition %d of %q; start another broker, or give the topic fewer replicas with "echolog topic alter --replicas"`,
		len(l.open), p.Index, p.Topic)
}

// leastNeeded keeps the preferred leader unless that is down or drained.
func (p *partition) leastNeeded() *broker {
	return slices.MaxFunc(p.holders, func(a, b *broker) int {
		return cmp.Or(
			rank(!a.live)-rank(!b.live), rank(a.Drained)-rank(b.Drained), rank(a != p.leader)-rank(b != p.leader),
			p.inRack(a.rack, nil)-p.inRack(b.rack, nil), p.compareLoad(a, b))
	})
}

// compareLoad is negative if a is the better place for p.
func (p *partition) compareLoad(a, b *broker) int {
	return cmp.Or(len(a.held)-len(b.held), p.topic.replicas[a]-p.topic.replicas[b], cmp.Compare(a.bytes, b.bytes))
}

func largestFirst(partitions []*partition) []*partition {
	return slices.SortedFunc(slices.Values(partitions), func(a, b *partition) int { return bySize(b, a) })
}

func rank(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
