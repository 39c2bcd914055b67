package storage

import (
	"errors"

	"github.com/echolog/echolog/codec"
)

// surveyor makes a survey. A batch's CRC leaves out its base offset and epoch, so
// a jump in either needs a witness: the index, the history, or the segment's stamps.
type surveyor struct {
	log     *Log
	scanner *scanner
	segment *segment
	x       expectation
	// fromOffset is where the first batch may begin.
	fromOffset int64
	// lenient takes any batch whose stamps are in order.
	lenient bool
	// suspects has the positions of batches that pass their CRC and are yet not believed.
	suspects map[int64]bool

	found *survey
	// jumps has the positions on both sides of each jump that only the stamps vouch for.
	jumps []int64
	// anchor is the next batch whose place is known: an index entry, or the segment's end.
	anchor     indexEntry
	anchorSlot int64
	indexed    bool
}

func (l *Log) newSurveyor(sc *scanner, s *segment, history Epochs, historyEnd int64) *surveyor {
	sc.sizeBytes = min(sc.sizeBytes, s.sizeBytes)
	x := expectation{synced: s.extent, history: history, historyEnd: historyEnd}
	return &surveyor{log: l, scanner: sc, segment: s, x: x, fromOffset: s.baseOffset, suspects: map[int64]bool{}}
}

// survey reads the segment once, and again for each set of suspects that it finds.
func (w *surveyor) survey() (*survey, error) {
	for {
		suspects, err := w.walk()
		if err != nil {
			return nil, err
		}
		altered := !w.lenient && len(w.found.holes) == 0 && w.found.stamps != w.segment.stamps
		if suspects == nil && altered {
			suspects = w.jumps
		}
		switch {
		case len(w.suspects)+len(suspects) > maxSuspects:
			w.begin()
			w.addHole(w.fromOffset, w.segment.sizeBytes, nil, errSuspect)
			return w.found, nil
		case len(suspects) == 0 && altered:
			// Every batch has a witness, so it is the stamps that must be renewed.
			_, endOffset := w.end()
			w.addHole(endOffset, w.segment.sizeBytes, nil, errSuspect)
			return w.found, nil
		case len(suspects) == 0:
			return w.found, nil
		}
		for _, position := range suspects {
			w.suspects[position] = true
		}
	}
}

func (w *surveyor) begin() {
	w.found = &survey{segment: *w.segment, epochs: w.x.history.before(w.x.historyEnd)}
	w.jumps, w.anchor, w.anchorSlot, w.indexed = nil, indexEntry{position: -1}, -1, true
}

// end returns how far the survey has come.
func (w *surveyor) end() (position, offset int64) {
	if last := len(w.found.stretches) - 1; last >= 0 {
		return w.found.stretches[last].endPosition, w.found.stretches[last].endOffset
	}
	return 0, w.fromOffset
}

// step is a batch that was taken, and where the log stood before it.
type step struct {
	position, offsetBefore    int64
	epochBefore               int32
	offsetJumped, epochJumped bool
}

// walk goes through the segment, unless it meets two batches of which either may be wrong.
func (w *surveyor) walk() (suspects []int64, err error) {
	w.begin()
	var last step
	for position, offset := w.end(); position < w.segment.sizeBytes; position, offset = w.end() {
		b, err := w.batchAt(position, offset, false)
		next := step{position: position, offsetBefore: offset, epochBefore: w.found.epochs.last()}
		if found, flawed := errors.AsType[flaw](err); flawed {
			if w.contradicts(last, position, offset) {
				return []int64{last.position, position}, nil
			}
			b, err = w.passHole(&next, found)
		} else if err == nil {
			next.offsetJumped = b.BaseOffset() != offset && position != w.anchor.position
		}
		if err != nil || b == nil {
			return nil, err
		}
		next.epochJumped = b.BaseOffset() >= w.x.historyEnd && b.LeaderEpoch() > max(0, next.epochBefore)
		if (next.offsetJumped || next.epochJumped) && len(w.jumps) <= maxSuspects {
			w.jumps = append(w.jumps, last.position, next.position)
		}
		w.addBatch(b)
		last = next
	}
	return nil, nil
}

// passHole adds the hole that begins at a step, and moves that on to the next sound batch, which it returns.
func (w *surveyor) passHole(at *step, reason flaw) (next codec.Batch, err error) {
	start, baseOffset, indexed := at.position, at.offsetBefore, w.indexed
	// A gap before the hole is no part of it. Another replica may need this one's word for that gap.
	if start == w.anchor.position {
		baseOffset = max(baseOffset, w.anchor.offset)
	}
	claimedBytes, _ := w.scanner.sizeAt(start) // It is 0 if the header is lost.
	var vouched bool
	if next, at.position, vouched, err = w.resume(start, baseOffset); err != nil {
		return nil, err
	}
	at.offsetJumped = !vouched
	hole := w.addHole(baseOffset, at.position, next, reason)
	hole.oneBatch = w.segment.gaps && indexed && vouched && start+int64(claimedBytes) == at.position
	return next, nil
}

// contradicts reports whether the batch at a position would be in order, had the last one not jumped.
// Its header is a witness even if the rest of it is damaged.
func (w *surveyor) contradicts(last step, position, endOffset int64) bool {
	if !last.offsetJumped && !last.epochJumped {
		return false
	}
	header, err := w.scanner.bytesAt(position, codec.BatchHeaderBytes)
	if err == nil {
		_, err = codec.BatchSize(header) // Zeros would pass for offset 0 in epoch 0.
	}
	if err != nil {
		return false
	}
	err = w.checkStamps(header, position, endOffset, false)
	jumped := errors.Is(err, errOffsetOrder) && last.offsetJumped || errors.Is(err, errEpochOrder) && last.epochJumped
	return jumped && w.x.check(header, position, last.offsetBefore, min(last.epochBefore, w.found.epochs.At(last.offsetBefore)), true) == nil
}

func (w *surveyor) addBatch(b codec.Batch) {
	sv := w.found
	position, offset := w.end()
	if last := len(sv.stretches) - 1; last < 0 || sv.stretches[last].damage != nil || position-sv.stretches[last].position >= stretchBytes {
		sv.stretches = append(sv.stretches, stretch{position: position, offset: offset})
	}
	s := &sv.stretches[len(sv.stretches)-1]
	s.endPosition, s.endOffset, s.stamps = position+int64(len(b)), b.NextOffset(), withStamps(s.stamps, b)
	sv.epochs, sv.batchEpochs, sv.stamps = sv.epochs.with(b), sv.batchEpochs.with(b), withStamps(sv.stamps, b)
	sv.hasTransactions = sv.hasTransactions || b.IsTransactional()
}

// addHole ends a hole at the next sound batch, which is nil at the segment's end.
func (w *surveyor) addHole(offset, endPosition int64, next codec.Batch, reason flaw) *stretch {
	sv := w.found
	hole := stretch{offset: offset, endPosition: endPosition, endOffset: w.segment.endOffset, lastEpoch: w.segment.lastEpoch}
	if next != nil {
		hole.endOffset, hole.lastEpoch = next.BaseOffset(), next.LeaderEpoch()
	}
	hole.position, _ = w.end()
	hole.damage = &DamageError{File: w.scanner.path, Position: hole.position, Offset: hole.offset, Until: hole.endOffset, Reason: reason.Error()}
	sv.stretches, sv.holes = append(sv.stretches, hole), append(sv.holes, hole.damage)

	switch unknownFrom := max(hole.offset, w.x.historyEnd); {
	case unknownFrom >= hole.endOffset:
	case hole.lastEpoch <= max(0, sv.epochs.last()):
		sv.epochs = sv.epochs.withStart(codec.EpochStart{Epoch: hole.lastEpoch, Offset: unknownFrom})
	default:
		sv.doubts = append(sv.doubts, codec.OffsetRange{From: unknownFrom, Until: hole.endOffset})
		if next == nil {
			sv.epochs = sv.epochs.withStart(codec.EpochStart{Epoch: hole.lastEpoch, Offset: hole.endOffset - 1})
		}
	}
	return &sv.stretches[len(sv.stretches)-1]
}

// advanceAnchor finds the first anchor at or after a position. It gives the index up at its first bad entry.
func (w *surveyor) advanceAnchor(position int64) error {
	entries := indexReader{log: w.log, segment: w.segment}
	for w.anchor.position < position {
		w.anchorSlot++
		w.anchor = entries.entry(w.anchorSlot)
		if errors.Is(entries.err, errMismatch) {
			w.anchor, w.indexed = entries.entry(w.segment.indexEntries), false
		} else if entries.err != nil {
			return entries.err
		}
	}
	return nil
}

// batchAt returns the batch at a position if it may follow endOffset, or else a flaw.
func (w *surveyor) batchAt(position, endOffset int64, afterHole bool) (codec.Batch, error) {
	if err := w.advanceAnchor(position); err != nil {
		return nil, err
	}
	b, err := w.scanner.batchAt(position)
	if err != nil {
		return nil, err
	}
	if w.suspects[position] {
		return nil, errSuspect
	}
	if err := w.checkStamps(b, position, endOffset, afterHole); err != nil {
		return nil, err
	}
	if !w.lenient && position+int64(len(b)) == w.segment.sizeBytes && (b.NextOffset() != w.segment.endOffset || b.LeaderEpoch() != w.segment.lastEpoch) {
		return nil, errSuspect
	}
	return b, nil
}

// checkStamps needs only the header of b.
func (w *surveyor) checkStamps(b codec.Batch, position, endOffset int64, afterHole bool) error {
	anchored := position == w.anchor.position
	// Every batch that follows a gap has an index entry.
	gapAllowed := afterHole || w.segment.gaps && (anchored || !w.indexed || w.lenient)
	if anchored && b.BaseOffset() != w.anchor.offset || !anchored && b.NextOffset() > w.anchor.offset {
		return errOffsetOrder
	}
	return w.x.check(b, position, endOffset, w.found.epochs.At(b.BaseOffset()), gapAllowed)
}

// resume returns the first sound batch after the flawed one at start, and its
// position. If there is none, it returns the segment's size. vouched says that
// something besides the batch itself gives its base offset.
func (w *surveyor) resume(start, endOffset int64) (b codec.Batch, position int64, vouched bool, err error) {
	// The flawed batch's own header comes first, since its payload may look like a batch.
	if header, err := w.scanner.bytesAt(start, codec.BatchHeaderBytes); err == nil {
		nextOffset := endOffset + codec.Batch(header).NextOffset() - codec.Batch(header).BaseOffset()
		if sizeBytes, err := codec.BatchSize(header); err == nil && start+int64(sizeBytes) < w.segment.sizeBytes {
			w := *w // Looking ahead must not move the anchor.
			if b, err := w.batchAt(start+int64(sizeBytes), endOffset, true); err == nil && b.BaseOffset() == nextOffset {
				return b, start + int64(sizeBytes), true, nil
			}
		}
	}
	for position = start + 1; position+codec.BatchHeaderBytes <= w.scanner.sizeBytes; position++ {
		if err := w.advanceAnchor(position); err != nil {
			return nil, 0, false, err
		}
		header, err := w.scanner.bytesAt(position, codec.BatchHeaderBytes)
		// The stamps rule out nearly every position before a CRC is spent on it.
		if err == nil && w.checkStamps(header, position, endOffset, true) != nil {
			continue
		}
		if err == nil {
			b, err = w.batchAt(position, endOffset, true)
		} else if isUnreadable(err) {
			position |= sectorBytes - 1
		}
		if _, flawed := errors.AsType[flaw](err); !flawed {
			return b, position, position == w.anchor.position, err
		}
	}
	return nil, w.segment.sizeBytes, false, nil
}
