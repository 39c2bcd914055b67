package balance

import (
	"cmp"
	"slices"
)

// layout is the cluster as the plan so far leaves it. A replica may move several times
// in it; only where it ends up counts.
type layout struct {
	// brokers includes those that are down, and open has those that take replicas.
	brokers, open []*broker
	partitions    []*partition
}

type broker struct {
	Broker
	live bool
	// rack is a number for the name. A broker that is down has one of its own.
	rack int
	// held is ordered bySize.
	held    []*partition
	bytes   int64
	leaders int
}

type topic struct{ replicas, leaders map[*broker]int }

type partition struct {
	// Partition stays as it was given.
	*Partition
	position int
	topic    *topic
	holders  []*broker
	// leader is nil from when it loses its replica until replaceLeaders.
	leader *broker
}

func newLayout(cluster Cluster) *layout {
	l, racks, topics := &layout{}, map[string]int{}, map[string]*topic{}
	for _, given := range slices.SortedFunc(slices.Values(cluster.Brokers), func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) }) {
		if _, known := racks[given.Rack]; !known {
			racks[given.Rack] = len(l.brokers)
		}
		b := &broker{Broker: given, live: true, rack: racks[given.Rack]}
		if l.brokers = append(l.brokers, b); !b.Drained {
			l.open = append(l.open, b)
		}
	}
	for i := range cluster.Partitions {
		p := &partition{Partition: &cluster.Partitions[i], position: i}
		if topics[p.Topic] == nil {
			topics[p.Topic] = &topic{replicas: map[*broker]int{}, leaders: map[*broker]int{}}
		}
		p.topic, l.partitions = topics[p.Topic], append(l.partitions, p)
	}
	for _, p := range slices.SortedFunc(slices.Values(l.partitions), bySize) {
		for _, id := range p.Replicas {
			p.add(l.broker(id))
		}
		if len(p.holders) > 0 {
			p.setLeader(p.holders[0])
		}
	}
	return l
}

// broker takes an id that it does not know for that of a broker that is down.
func (l *layout) broker(id int32) *broker {
	for _, b := range l.brokers {
		if b.ID == id {
			return b
		}
	}
	l.brokers = append(l.brokers, &broker{Broker: Broker{ID: id}, rack: len(l.brokers)})
	return l.brokers[len(l.brokers)-1]
}

// bySize is a total order. It mixes the topics among partitions of one size.
func bySize(a, b *partition) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	if a.Bytes != b.Bytes {
		return cmp.Compare(a.Bytes, b.Bytes)
	}
	return cmp.Compare(uint64(a.position)*goldenRatio, uint64(b.position)*goldenRatio)
}

// copiedTo reports whether a replica on b has to be copied there.
func (p *partition) copiedTo(b *broker) bool { return !slices.Contains(p.Replicas, b.ID) }

func (p *partition) add(b *broker) {
	i, _ := slices.BinarySearchFunc(b.held, p, bySize)
	b.held, p.holders = slices.Insert(b.held, i, p), append(p.holders, b)
	p.count(b, 1)
}

func (p *partition) drop(b *broker) {
	i, _ := slices.BinarySearchFunc(b.held, p, bySize)
	b.held = slices.Delete(b.held, i, i+1)
	p.holders = slices.DeleteFunc(p.holders, func(holder *broker) bool { return holder == b })
	if p.count(b, -1); p.leader == b {
		p.setLeader(nil)
	}
}

func (p *partition) count(b *broker, delta int) {
	p.topic.replicas[b] += delta
	b.bytes += int64(delta) * p.Bytes
	if p.copiedTo(b) {
		b.RoomBytes -= int64(delta) * p.Bytes
	}
}

func (p *partition) move(from, to *broker) {
	p.drop(from)
	p.add(to)
}

func (p *partition) setLeader(b *broker) {
	if p.leader != nil {
		p.leader.leaders--
		p.topic.leaders[p.leader]--
	}
	if p.leader = b; b != nil {
		b.leaders++
		p.topic.leaders[b]++
	}
}

func (p *partition) fits(b *broker) bool { return p.Bytes <= max(b.RoomBytes, 0) || !p.copiedTo(b) }

// inRack counts the replicas in a rack, without that of one broker.
func (p *partition) inRack(rack int, without *broker) (count int) {
	for _, b := range p.holders {
		count += rank(b.rack == rack && b != without)
	}
	return count
}

// mayMove allows no move that leaves the replicas less spread over racks.
func (p *partition) mayMove(from, to *broker) bool {
	return !p.Pinned && !slices.Contains(p.holders, to) && p.fits(to) &&
		(from.rack == to.rack || p.inRack(to.rack, nil) < p.inRack(from.rack, nil))
}

// copies reports whether the plan copies p anywhere.
func (p *partition) copies() bool { return slices.ContainsFunc(p.holders, p.copiedTo) }

// moves keeps the order of the replicas that stay, behind the leader.
func (l *layout) moves() (moves []Move) {
	for _, p := range l.partitions {
		if p.leader == nil {
			continue
		}
		to := []int32{p.leader.ID}
		for _, id := range p.Replicas {
			if id != to[0] && slices.ContainsFunc(p.holders, func(b *broker) bool { return b.ID == id }) {
				to = append(to, id)
			}
		}
		for _, b := range p.holders {
			if !slices.Contains(to, b.ID) {
				to = append(to, b.ID)
			}
		}
		if !slices.Equal(to, p.Replicas) {
			moves = append(moves, Move{Partition: p.position, To: to})
		}
	}
	return moves
}
