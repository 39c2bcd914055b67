package controller

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Health is the Condition of each registered broker. It is immutable.
type Health map[codec.Member]Condition

// Condition is what is wrong with one broker. The zero value is a sound one.
type Condition struct {
	// BrokenLinks are the brokers that it cannot reach, or that cannot reach it, by id.
	BrokenLinks []int32
	// UnreachedBy counts those that cannot reach it.
	UnreachedBy int
	DiskHung    bool
	// Unreported marks a broker that says nothing, as one of the first release. It may have more BrokenLinks.
	Unreported bool
}

// Assess combines what the brokers say. A broken link counts against both of its
// ends, so a broker that is cut off, and blames all others, comes out worst itself.
func Assess(said map[codec.Member]tree.Health, unreported []codec.Member) Health {
	health := make(Health, len(said))
	for member, word := range said {
		condition := Condition{DiskHung: word.DiskHung, Unreported: slices.Contains(unreported, member)}
		for other, otherWord := range said {
			unreached := slices.Contains(otherWord.Unreachable, member)
			if unreached {
				condition.UnreachedBy++
			}
			if unreached || slices.Contains(word.Unreachable, other) {
				condition.BrokenLinks = append(condition.BrokenLinks, other.ID)
			}
		}
		slices.Sort(condition.BrokenLinks)
		health[member] = condition
	}
	return health
}

// Sound reports whether nothing is wrong.
func (c Condition) Sound() bool { return len(c.BrokenLinks) == 0 && !c.DiskHung }

// Equal reports whether two conditions are the same.
func (c Condition) Equal(other Condition) bool {
	return slices.Equal(c.BrokenLinks, other.BrokenLinks) && c.UnreachedBy == other.UnreachedBy &&
		c.DiskHung == other.DiskHung && c.Unreported == other.Unreported
}

// compareLinks is negative if a is the better connected.
func (h Health) compareLinks(a, b codec.Member) int {
	return cmp.Or(cmp.Compare(len(h[a].BrokenLinks), len(h[b].BrokenLinks)), cmp.Compare(h[a].UnreachedBy, h[b].UnreachedBy))
}

// BetterConnected reports whether a would make a better leader than b. Disks do
// not count, since a hung file need not concern the partition.
//
// An Unreported broker may fail to reach the same brokers as b. So it is better
// only if more brokers reach it, or if b has lost most of its links.
func (h Health) BetterConnected(a, b codec.Member) bool {
	proven := !h[a].Unreported || h[a].UnreachedBy < h[b].UnreachedBy || h.lostMostLinks(b)
	return proven && h.compareLinks(a, b) < 0
}

func (h Health) lostMostLinks(member codec.Member) bool {
	return 2*len(h[member].BrokenLinks) >= len(h) && len(h) > 1
}

// Fitter reports whether a would make a better controller than b. The order is
// strict, so while the conditions last the role cannot go round in a circle.
func (h Health) Fitter(a, b codec.Member) bool {
	return h.BetterConnected(a, b) || h.compareLinks(a, b) == 0 && !h[a].DiskHung && h[b].DiskHung
}

// Fittest reports whether no broker is Fitter than member.
func (h Health) Fittest(member codec.Member) bool {
	for other := range h {
		if h.Fitter(other, member) {
			return false
		}
	}
	return true
}

// CutOff reports whether member has lost its links to most brokers, and no other is worse off.
func (h Health) CutOff(member codec.Member) bool {
	for other := range h {
		if h.BetterConnected(member, other) {
			return false
		}
	}
	return h.lostMostLinks(member)
}
