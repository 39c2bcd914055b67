package storage

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// edgeGap lies before a stray of a compacted log. Compaction may have left it, or a file is missing.
type edgeGap struct {
	missing stretch
	// open has the transactions that span it, each up to its latest batch.
	open []span
}

func (s *salvage) newEdgeGap(missing stretch) *edgeGap {
	gap := &edgeGap{missing: missing}
	for _, p := range s.siftedProducers.open {
		gap.open = append(gap.open, span{from: p.transactional.firstOffset, until: p.lastOffset() + 1})
	}
	return gap
}

// followTransactions finds those that the salvage leaves open. A hole before a sound batch ends all.
func (s *salvage) followTransactions(stray *siftedSegment, sc *scanner) error {
	for _, found := range stray.stretches {
		if found.damage != nil {
			if found.offset < found.endOffset && found.endOffset != maxOffset {
				s.siftedProducers = producers{}
			}
			continue
		}
		err := found.read(sc, func(b codec.Batch) error {
			s.siftedProducers.record(b, 0)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// judgeGaps makes a hole of a gap in a transaction that never ends, since compaction passes no open one.
// Its marker may be missing there. At any other gap, a hole would only make the log forget its producers.
func (s *salvage) judgeGaps() {
	endless := map[int64]bool{}
	for _, p := range s.siftedProducers.open {
		endless[p.transactional.firstOffset] = true
	}
	var endedUntil int64 // A hole ends the transactions before it.
	for i := range s.sifted {
		switch stray := &s.sifted[i]; {
		case stray.gap == nil:
		case slices.ContainsFunc(stray.gap.open, func(t span) bool { return endless[t.from] && t.until > endedUntil }):
			stray.beginWith(stray.gap.missing)
			endedUntil = stray.gap.missing.endOffset
		default:
			s.Incomplete = true
		}
	}
}
