package assign

import (
	"cmp"
	"maps"
	"slices"
)

// Uniform evens out the members' loads as far as their subscriptions allow, and
// moves as few owned partitions as it can. It returns each member's sorted share.
func Uniform(members []Member, counts Counts) [][]Partition {
	return even(members, counts, resolveClaims(members, counts))
}

// CooperativeSticky is Uniform, but a partition that must move goes to nobody in
// this round: its owner gives it up and rejoins. Free partitions are balanced before any
// owned one is touched, so that second round finds an even assignment without moving more.
func CooperativeSticky(members []Member, counts Counts) (shares [][]Partition, heldBack bool) {
	claims := resolveClaims(members, counts)
	shares = even(members, counts, claims)
	for i, share := range shares {
		shares[i] = slices.DeleteFunc(share, func(p Partition) bool {
			c, claimed := claims[p]
			return claimed && c.member != i
		})
		heldBack = heldBack || len(shares[i]) < len(share)
	}
	return shares, heldBack
}

func even(members []Member, counts Counts, claims map[Partition]claim) [][]Partition {
	b := newBalance(members)
	b.deal(counts, claims)
	b.level(false)
	b.level(true)

	shares := make([][]Partition, len(members))
	for i, h := range b.holders {
		for _, pile := range h.piles {
			for _, index := range slices.Concat(pile.kept, pile.free) {
				shares[i] = append(shares[i], Partition{pile.topic.name, index})
			}
		}
		slices.SortFunc(shares[i], comparePartitions)
	}
	return shares
}

// contested stands for the member of a partition that several claim. All must give it up.
const contested = -1

type claim struct {
	member     int
	generation int32
}

// resolveClaims believes the claim from the latest generation.
func resolveClaims(members []Member, counts Counts) map[Partition]claim {
	claims := map[Partition]claim{}
	for i, m := range members {
		for _, partition := range m.Owned {
			switch rival, claimed := claims[partition]; {
			case partition.Partition >= counts[partition.Topic]:
			case !claimed || m.Generation > rival.generation:
				claims[partition] = claim{i, m.Generation}
			case m.Generation == rival.generation && rival.member != i:
				claims[partition] = claim{contested, m.Generation}
			}
		}
	}
	return claims
}

// balance is a graph: a member has one pile for each topic that it reads.
type balance struct {
	holders []*holder
	topics  []*sharedTopic
}

type holder struct {
	member int
	load   int
	piles  []*pile
}

type sharedTopic struct {
	name  string
	piles []*pile
}

type pile struct {
	holder *holder
	topic  *sharedTopic
	// kept are partitions that the holder owns already.
	kept, free []int32
}

func newBalance(members []Member) *balance {
	b := &balance{}
	byName := map[string]*sharedTopic{}
	for _, name := range slices.Sorted(maps.Keys(readersByTopic(members))) {
		byName[name] = &sharedTopic{name: name}
		b.topics = append(b.topics, byName[name])
	}
	for i, m := range members {
		h := &holder{member: i}
		for _, name := range m.Topics {
			p := &pile{holder: h, topic: byName[name]}
			h.piles, p.topic.piles = append(h.piles, p), append(p.topic.piles, p)
		}
		b.holders = append(b.holders, h)
	}
	return b
}

// deal leaves partitions with their owners, and then gives each other one to
// the least loaded of its readers.
func (b *balance) deal(counts Counts, claims map[Partition]claim) {
	unowned := make([][]int32, len(b.topics))
	for t, topic := range b.topics {
		for index := range counts[topic.name] {
			c, claimed := claims[Partition{topic.name, index}]
			i, reads := slices.BinarySearchFunc(topic.piles, c.member, func(p *pile, member int) int { return cmp.Compare(p.holder.member, member) })
			if !claimed || !reads {
				unowned[t] = append(unowned[t], index)
				continue
			}
			topic.piles[i].kept = append(topic.piles[i].kept, index)
			topic.piles[i].holder.load++
		}
	}
	for t, topic := range b.topics {
		for _, index := range unowned[t] {
			slices.MinFunc(topic.piles, func(a, b *pile) int { return cmp.Compare(a.holder.load, b.holder.load) }).add(index)
		}
	}
}

func (p *pile) add(index int32) {
	p.free = append(p.free, index)
	p.holder.load++
}

func (p *pile) take() (index int32) {
	from := &p.free
	if len(p.free) == 0 {
		from = &p.kept
	}
	last := len(*from) - 1
	index, *from = (*from)[last], (*from)[:last]
	p.holder.load--
	return index
}

// handover moves one partition between two piles of a topic.
type handover struct{ from, to *pile }

// level passes partitions along chains of members, from the most loaded to one
// with at least two fewer, until there is no such chain.
func (b *balance) level(moveKept bool) {
	byLoad := slices.Clone(b.holders)
	for moved := true; moved; {
		slices.SortStableFunc(byLoad, func(a, b *holder) int { return cmp.Compare(b.load, a.load) })
		// What a search reached in vain is of no use to one from a lighter member.
		search := chainSearch{moveKept: moveKept, reachedBy: make([]*handover, len(b.holders)), seen: map[*sharedTopic]bool{}}
		moved = slices.ContainsFunc(byLoad, search.relieve)
	}
}

type chainSearch struct {
	moveKept bool
	// reachedBy is by member, and has an empty handover where a search began.
	reachedBy []*handover
	reached   int
	seen      map[*sharedTopic]bool
}

// relieve takes a partition off source, if that makes the loads more even.
func (s *chainSearch) relieve(source *holder) bool {
	if s.reachedBy[source.member] != nil {
		return false
	}
	s.reachedBy[source.member] = &handover{}
	s.reached++
	lightest := source
	for queue := []*holder{source}; len(queue) > 0; queue = queue[1:] {
		queue = s.reach(queue, queue[0], false)
		if s.moveKept {
			queue = s.reach(queue, queue[0], true)
		}
		if queue[0].load < lightest.load {
			lightest = queue[0]
		}
	}
	if lightest.load+2 > source.load {
		return false
	}
	for step := s.reachedBy[lightest.member]; step.from != nil; step = s.reachedBy[step.from.holder.member] {
		step.to.add(step.from.take())
	}
	return true
}

// reach adds to queue the members to whom h could pass a free, or a kept, partition.
func (s *chainSearch) reach(queue []*holder, h *holder, kept bool) []*holder {
	for _, from := range h.piles {
		if s.reached == len(s.reachedBy) {
			break
		}
		if movable := len(from.free) > 0 || kept && len(from.kept) > 0; !movable || s.seen[from.topic] {
			continue
		}
		s.seen[from.topic] = true
		for _, to := range from.topic.piles {
			if s.reachedBy[to.holder.member] == nil {
				s.reachedBy[to.holder.member] = &handover{from, to}
				s.reached++
				queue = append(queue, to.holder)
			}
		}
	}
	return queue
}
