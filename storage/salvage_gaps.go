package storage

import "slices"

// planGaps follows the sifting of all files, since only then is it known which holes sound batches follow.
func (s *salvage) planGaps() {
	if s.log.halted.lostManifest() {
		s.judgeGaps()
	}
	s.Epochs = slices.Clone(s.Epochs.before(s.EndOffset))
	for _, file := range s.sifted {
		// A gap before a hole counts as lost too, since the log may end there now.
		lostFrom := file.fromOffset
		for j := range file.stretches {
			found := &file.stretches[j]
			if found.damage != nil && found.endOffset != maxOffset {
				s.Lost = withRange(s.Lost, lostFrom, found.endOffset)
				s.guessEpoch(found)
			}
			lostFrom = found.endOffset
		}
	}
	if s.log.halted.lostManifest() {
		s.Lost = withRange(s.Lost, s.EndOffset, s.sifted[len(s.sifted)-1].source.baseOffset)
		s.Incomplete = s.Incomplete || s.endsInDamage
	}
}

// mayHideMarker reports whether a hole must end with a batch that ends all transactions.
// Else the next one of a producer would take in the records from before the hole.
func (s *salvage) mayHideMarker(hole *stretch) bool {
	return s.hasTransactions && hole.offset < hole.endOffset && hole.endOffset < s.EndOffset && s.Epochs.At(hole.endOffset-1) >= 0
}

// guessEpoch gives that batch the epoch of the next: a follower that ends in the hole could not copy an earlier one than its own.
func (s *salvage) guessEpoch(hole *stretch) {
	next := len(s.Epochs.before(hole.endOffset))
	if s.mayHideMarker(hole) && hole.endOffset > s.historyEnd && next < len(s.Epochs) && s.Epochs[next].Offset == hole.endOffset {
		s.Epochs[next].Offset--
	}
}

// leaveGap is for a hole that sound batches follow.
func (s *salvage) leaveGap(out *rewrite, hole *stretch, source *segment) error {
	if !s.mayHideMarker(hole) {
		return out.addEpochStarts(s.Epochs.before(hole.endOffset), source)
	}
	offset, now := hole.endOffset-1, s.log.now()
	if err := out.addEpochStarts(s.Epochs.before(offset), source); err != nil {
		return err
	}
	return out.add(forgetting(offset, s.Epochs.At(offset), now.UnixMicro(), everyProducer, now.UnixMilli()), source)
}
