package controller

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// salvage is what would be left if one replica were kept.
type salvage struct {
	log           *codec.ProbeResult
	lost          []codec.OffsetRange
	incomplete    bool  // lost may lack offsets
	lostCommitted int64 // a count of offsets
	intactUntil   int64
}

// compareSalvages puts the better one first.
func compareSalvages(a, b salvage) int {
	return cmp.Or(cmp.Compare(a.lostCommitted, b.lostCommitted), cmp.Compare(a.doubt(), b.doubt()), cmp.Compare(b.intactUntil, a.intactUntil), compareRecency(b.log, a.log))
}

// doubt ranks a log last that may lack more than is counted.
func (s salvage) doubt() int {
	if s.log.Incomplete {
		return 1
	}
	return 0
}

func assess(p *partition, log *codec.ProbeResult) salvage {
	plans, committed := p.recovery.plans, p.checkpoint
	lost, unseen := slices.Clone(log.Lost), log.Incomplete
	if tree.Rebuilding(p.state) {
		// With no checkpoint, the latest log is the best guess, and any record elsewhere may count.
		committed = slices.MaxFunc(plans, compareRecency).Log
		for _, other := range plans {
			lost = append(lost, codec.OffsetRange{From: provenEnd(log, other), Until: formerEnd(other)})
		}
		unseen = len(plans) < len(p.state.Replicas) || slices.ContainsFunc(plans, func(plan *codec.ProbeResult) bool { return plan.Fault != "" || plan.Incomplete })
	}
	end, known := validEnd(log, plans, committed, p.state)
	if len(p.state.Replicas) == 1 && slices.ContainsFunc(log.Lost, func(r codec.OffsetRange) bool { return r.From < committed.Offset && committed.Offset <= r.Until }) {
		// Damage may have taken all of the checkpoint's epoch, but a lone replica has no other history.
		end, known = log.Log.Offset, true
	}
	lost = append(lost, codec.OffsetRange{From: end, Until: committed.Offset})
	s := salvage{log: log, lost: mergeRanges(lost, committed.StartOffset), incomplete: unseen || !known || log.Vanished, intactUntil: log.Log.Offset}
	for _, gap := range s.lost {
		s.lostCommitted += max(0, min(gap.Until, committed.Offset)-gap.From)
		s.intactUntil = min(s.intactUntil, gap.From)
	}
	return s
}

// formerEnd is where a log ended before its damage.
func formerEnd(log *codec.ProbeResult) int64 {
	if len(log.Lost) == 0 {
		return log.Log.Offset
	}
	return max(log.Log.Offset, log.Lost[len(log.Lost)-1].Until)
}

// validEnd returns how far a log follows the committed history. Any log with the
// checkpoint's epoch shows that history, and so does the checkpoint at the last
// election. A log that is older than both may have left it at any offset, so
// its end is only a guess.
func validEnd(log *codec.ProbeResult, others []*codec.ProbeResult, committed codec.Checkpoint, state tree.PartitionState) (end int64, known bool) {
	if end, found := epochEnd(log, committed.Epoch); found {
		return end, true
	}
	for _, other := range others {
		if _, found := epochEnd(other, committed.Epoch); found {
			return provenEnd(log, other), true
		}
	}
	if end, known = epochEnd(log, state.Elected.Epoch); !known {
		end = log.Log.Offset
	}
	if !tree.Rebuilding(state) {
		end = min(end, state.Elected.Offset)
	}
	for _, start := range log.Epochs {
		if start.Epoch > committed.Epoch {
			end = min(end, start.Offset)
		}
	}
	return max(end, log.Log.StartOffset), known || end <= max(log.Log.StartOffset, committed.StartOffset)
}

// provenEnd is sharedEnd, but trusts no epoch that the other log has begin where one of its holes ends,
// or at the hole's last offset. A salvage guesses that, and the epoch may have begun anywhere in the hole.
func provenEnd(log, other *codec.ProbeResult) int64 {
	end := sharedEnd(log, other)
	for _, hole := range other.Lost {
		guessed := func(start codec.EpochStart) bool {
			return max(end, hole.Until-1) <= start.Offset && start.Offset <= hole.Until
		}
		if hole.From < end && slices.ContainsFunc(other.Epochs, guessed) {
			return hole.From
		}
	}
	return end
}

// mergeRanges returns the offsets of ranges from start on, in order and without overlaps.
func mergeRanges(ranges []codec.OffsetRange, start int64) []codec.OffsetRange {
	slices.SortFunc(ranges, func(a, b codec.OffsetRange) int { return cmp.Compare(a.From, b.From) })
	var merged []codec.OffsetRange
	for _, r := range ranges {
		r.From = max(r.From, start)
		switch last := len(merged) - 1; {
		case r.From >= r.Until:
		case last >= 0 && r.From <= merged[last].Until:
			merged[last].Until = max(merged[last].Until, r.Until)
		default:
			merged = append(merged, r)
		}
	}
	return merged
}
