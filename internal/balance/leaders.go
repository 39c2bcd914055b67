package balance

import (
	"cmp"
	"slices"
)

// replaceLeaders chooses one for each partition whose preferred leader has lost its replica.
func (l *layout) replaceLeaders() {
	for _, p := range l.partitions {
		if p.leader != nil || len(p.holders) == 0 {
			continue
		}
		// A replica that left and came back has not moved.
		returned := func(b *broker) bool { return len(p.Replicas) > 0 && b.ID == p.Replicas[0] }
		p.setLeader(slices.MinFunc(p.holders, func(a, b *broker) int {
			return cmp.Or(rank(!a.live || a.Drained)-rank(!b.live || b.Drained), rank(returned(b))-rank(returned(a)),
				a.leaders-b.leaders, p.topic.leaders[a]-p.topic.leaders[b])
		}))
	}
}

// handovers has, for two brokers, the partitions that the first leads and the second holds.
type handovers map[[2]*broker][]*partition

// evenOutLeaders copies nothing. If a broker shares no partition with one that leads too
// few, the brokers between them each take a leadership and pass another on.
func (l *layout) evenOutLeaders() {
	possible := handovers{}
	// Those that move anyway come last, and so are found first.
	for _, copies := range []bool{false, true} {
		for p := range scattered(l.partitions) {
			if !p.Pinned && p.copies() == copies {
				possible.add(p)
			}
		}
	}
	for brokers := slices.Clone(l.open); ; {
		slices.SortFunc(brokers, func(a, b *broker) int { return cmp.Or(b.leaders-a.leaders, cmp.Compare(a.ID, b.ID)) })
		if !slices.ContainsFunc(brokers, func(from *broker) bool { return possible.relieve(from, brokers) }) {
			return
		}
	}
}

func (h handovers) add(p *partition) {
	for _, b := range p.holders {
		if pair := [2]*broker{p.leader, b}; b != p.leader {
			h[pair] = append(h[pair], p)
		}
	}
}

// relieve passes one leadership of from to the broker with the fewest that it can reach.
// The brokers are in order, those that lead most first.
func (h handovers) relieve(from *broker, brokers []*broker) bool {
	fewest := brokers[len(brokers)-1].leaders
	if from.leaders < fewest+2 {
		return false
	}
	before, best := map[*broker]*broker{from: nil}, from
	for queue := []*broker{from}; len(queue) > 0 && best.leaders > fewest; queue = queue[1:] {
		for _, b := range brokers {
			if _, seen := before[b]; !seen && len(h.between(queue[0], b)) > 0 {
				if before[b], queue = queue[0], append(queue, b); b.leaders < best.leaders {
					best = b
				}
			}
		}
	}
	if from.leaders < best.leaders+2 {
		return false
	}
	for to := best; to != from; to = before[to] {
		h.pass(before[to], to)
	}
	return true
}

// between drops the entries at the list's end that have changed their leader since.
func (h handovers) between(from, to *broker) []*partition {
	pair := [2]*broker{from, to}
	list := h[pair]
	for len(list) > 0 && list[len(list)-1].leader != from {
		list = list[:len(list)-1]
		h[pair] = list
	}
	return list
}

// pass prefers a partition that the plan changes anyway, and then the topic that the two lead most unevenly.
func (h handovers) pass(from, to *broker) {
	list := h.between(from, to)
	untouched := func(p *partition) int { return rank(!p.copies() && p.Replicas[0] == from.ID) }
	surplus := func(p *partition) int { return p.topic.leaders[from] - p.topic.leaders[to] }
	last := len(list) - 1
	for i := max(len(list)-maxCandidates, 0); i < last; i++ {
		if p, best := list[i], list[last]; p.leader == from && cmp.Or(untouched(p)-untouched(best), surplus(best)-surplus(p)) < 0 {
			list[i], list[last] = best, p
		}
	}
	list[last].setLeader(to)
	h.add(list[last])
}
