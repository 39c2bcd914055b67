package balance

import (
	"cmp"
	"slices"
)

const (
	// Two brokers may differ by toleratedGapPercent of the average broker's bytes. A plan that copies
	// anything aims for half of that, so that a little more traffic does not call for the next.
	toleratedGapPercent, settledGapPercent = 10, 5
	// minGapBytes is a difference that is never worth a move.
	minGapBytes = 1 << 20
	// maxCopyPerGain bounds the bytes that are copied for each that evens out.
	maxCopyPerGain = 8
	// maxCandidates bounds the replicas that are compared for one move.
	maxCandidates = 64
)

// spreadOverRacks moves replicas until no rack has two more of a partition than one that could take it.
func (l *layout) spreadOverRacks() (changed bool) {
	for _, p := range largestFirst(l.partitions) {
		for !p.Pinned && len(p.holders) > 1 {
			from := slices.MaxFunc(p.holders, func(a, b *broker) int {
				return cmp.Or(p.inRack(a.rack, nil)-p.inRack(b.rack, nil), len(a.held)-len(b.held), rank(a != p.leader)-rank(b != p.leader), p.compareLoad(a, b))
			})
			others := p.inRack(from.rack, from)
			if others == 0 || !slices.ContainsFunc(l.open, func(b *broker) bool { return p.inRack(b.rack, from) < others && p.mayMove(from, b) }) {
				break
			}
			to, _ := l.bestTarget(p, from) // There is one, as just seen.
			p.move(from, to)
			changed = true
		}
	}
	return changed
}

// level has shift move something from a heavier broker to a lighter one, the most
// unequal first, until no two that differ by more than gap have anything to shift.
func (l *layout) level(weight func(*broker) int64, gap int64, shift func(from, to *broker) bool) (changed bool) {
	brokers, stuck := slices.Clone(l.open), map[[2]*broker]bool{}
	shiftOnce := func() bool {
		slices.SortFunc(brokers, func(a, b *broker) int {
			return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.ID, b.ID))
		})
		for _, from := range slices.Backward(brokers) {
			for _, to := range brokers {
				if weight(from)-weight(to) <= gap {
					break
				}
				if pair := [2]*broker{from, to}; !stuck[pair] {
					if shift(from, to) {
						return true
					}
					stuck[pair] = true
				}
			}
		}
		return false
	}
	for shiftOnce() {
		changed = true
	}
	return changed
}

func (l *layout) evenOutCounts() bool {
	return l.level(func(b *broker) int64 { return int64(len(b.held)) }, 1, shiftReplica)
}

// shiftReplica prefers a replica that moves anyway, then one of a topic that the two share
// unevenly, and then the size that leaves their bytes equal once their counts are.
func shiftReplica(from, to *broker) bool {
	wantedBytes := (from.bytes - to.bytes) / int64(len(from.held)-len(to.held))
	cost := func(p *partition) int { return rank(p.copiedTo(to)) - rank(p.copiedTo(from)) }
	surplus := func(p *partition) int { return min(p.topic.replicas[from]-p.topic.replicas[to], 2) }
	var best *partition
	candidates := 0
	for p := range scattered(from.held) {
		if !p.mayMove(from, to) {
			continue
		}
		if best == nil || cmp.Or(cost(p)-cost(best), surplus(best)-surplus(p), cmp.Compare(distance(p.Bytes, wantedBytes), distance(best.Bytes, wantedBytes))) < 0 {
			best = p
		}
		if candidates++; candidates == maxCandidates {
			break
		}
	}
	if best != nil {
		best.move(from, to)
	}
	return best != nil
}

// scattered yields each item once, in an order whose beginning is a fair sample.
func scattered(items []*partition) func(yield func(*partition) bool) {
	const prime = 2654435761
	return func(yield func(*partition) bool) {
		for i := range uint64(len(items)) {
			if !yield(items[(i+1)*prime%uint64(len(items))]) {
				return
			}
		}
	}
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

func (l *layout) evenOutBytes(gapPercent int) bool {
	var bytes, replicas int64
	for _, b := range l.open {
		bytes, replicas = bytes+b.bytes, replicas+int64(len(b.held))
	}
	if replicas == 0 {
		return false
	}
	// Where one partition outweighs all others, shuffling those would gain next to nothing.
	minGainBytes := max(bytes/replicas/4, 1)
	gapBytes := max(bytes/int64(len(l.open))*int64(gapPercent)/100, minGapBytes)
	return l.level(func(b *broker) int64 { return b.bytes }, gapBytes, func(from, to *broker) bool { return shiftBytes(from, to, minGainBytes) })
}

// shiftBytes swaps a larger replica for a smaller one, so that the counts stay even.
// A broker that has more replicas than the other may also get none back.
func shiftBytes(from, to *broker, minGainBytes int64) bool {
	gapBytes := from.bytes - to.bytes
	var best struct {
		out, back *partition
		gainBytes int64
	}
	consider := func(out, back *partition, backBytes int64) {
		shiftedBytes := out.Bytes - backBytes
		gainBytes := min(shiftedBytes, gapBytes-shiftedBytes)
		if gainBytes > best.gainBytes && gainBytes >= minGainBytes && gainBytes*maxCopyPerGain >= out.Bytes+backBytes {
			best.out, best.back, best.gainBytes = out, back, gainBytes
		}
	}
	backs := slices.DeleteFunc(slices.Clone(to.held), func(p *partition) bool { return !p.mayMove(to, from) })
	above := 0
	for _, out := range from.held {
		if !out.mayMove(from, to) {
			continue
		}
		if len(from.held) > len(to.held) {
			consider(out, nil, 0)
		}
		for above < len(backs) && backs[above].Bytes < out.Bytes-gapBytes/2 {
			above++
		}
		for _, back := range backs[max(above-1, 0):min(above+1, len(backs))] {
			consider(out, back, back.Bytes)
		}
	}
	if best.back != nil {
		best.back.move(to, from)
	}
	if best.out != nil {
		best.out.move(from, to)
	}
	return best.out != nil
}
