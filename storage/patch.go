package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
)

var errNoCopy = errors.New("no replica has the whole range")

// patch is new files for damaged segments. They have every sound batch of the old,
// and what could be had for the holes. A hole that stays is a hole in the new file too.
type patch struct {
	log *Log
	ctx context.Context
	// view is of the damaged segment.
	view
	ends    []codec.LogEnd
	sources []Source
	// allAnswered says that no source has failed to.
	allAnswered bool
	// givingUp makes gaps of the holes.
	givingUp bool
	// Below replacedUntil, sound batches are replaced too; see renew.
	replacedUntil int64
	renewal       *renewal
	// inParts takes what it can of copies that would need a renewal.
	inParts bool
	// cleanOffset and purgedOffset are what the log's will be.
	cleanOffset, purgedOffset int64

	replaced []segment
	rewrites []*rewrite
	filled   []codec.OffsetRange
	// closedHoles and keptHoles count. remaining surveys the last rewrite, if that has holes.
	closedHoles, keptHoles int
	remaining              *survey
	// asideHole is the last that was put aside, which each of its parts would do again.
	asideHole *stretch
	asidePath string
}

func (l *Log) newPatch(ctx context.Context, offset int64) (*patch, error) {
	p := &patch{log: l, ctx: ctx}
	if err := l.viewOf(&p.view, offset); err != nil {
		return nil, err
	}
	p.cleanOffset, p.purgedOffset = p.manifest.cleanOffset(), p.manifest.purgedOffset
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.manifest.voids(p.manifest) {
		return nil, errOvertaken
	}
	p.ends = l.provenEnds()
	return p, nil
}

// improves goes by what is left, since a gap that is learnt inside a hole leaves no trace.
func (p *patch) improves() bool {
	return len(p.rewrites) > 0 && (p.keptHoles == 0 || p.closedHoles > 0 || p.remaining.offsetsInHoles() < p.survey.offsetsInHoles())
}

// close removes the new files, unless they were committed.
func (p *patch) close() {
	for _, out := range p.rewrites {
		out.close()
	}
	p.rewrites = nil
}

// rewrite writes the successor of a segment, with the batches that end by untilOffset.
func (p *patch) rewrite(source *segment, stretches []stretch, untilOffset int64) error {
	l := p.log
	if _, err := l.roomFor(source.sizeBytes); err != nil {
		return err
	}
	sc, err := l.openScanner(source)
	if err != nil {
		return err
	}
	defer sc.close()
	out, err := l.startRewrite(source)
	if err != nil {
		return err
	}
	p.replaced, p.rewrites = append(p.replaced, *source), append(p.rewrites, out)
	out.segment.gaps = source.gaps
	for i := range stretches {
		if s := &stretches[i]; s.damage == nil {
			err = out.addSound(sc, s, source, untilOffset)
		} else {
			err = p.fill(out, sc, s, source)
		}
		if err := errors.Join(err, p.ctx.Err()); err != nil {
			return err
		}
	}
	if err := out.finish(); err != nil || p.keptHoles == 0 {
		return err
	}
	v := p.view
	v.segment = out.segment
	p.remaining, err = l.surveySegment(&v, l.fs.Open, false)
	return err
}

// addSound appends the batches of a sound stretch that end by untilOffset.
func (r *rewrite) addSound(sc *scanner, s *stretch, source *segment, untilOffset int64) error {
	return s.read(sc, func(b codec.Batch) error {
		if b.NextOffset() > untilOffset {
			return nil
		}
		return r.addInPlace(b, source)
	})
}

// addInPlace is add for a segment that has gaps only if it must.
func (r *rewrite) addInPlace(b codec.Batch, source *segment) error {
	r.segment.gaps = r.segment.gaps || b.BaseOffset() != r.segment.endOffset
	return r.add(b, source)
}

// add puts a batch into a hole.
func (p *patch) add(out *rewrite, b codec.Batch, source *segment) error {
	if err := p.leaveGap(out, b.BaseOffset(), source); err != nil {
		return err
	}
	return out.addInPlace(b, source)
}

func (p *patch) leaveGap(out *rewrite, until int64, source *segment) error {
	return out.addEpochStarts(p.epochs.before(min(until, p.historyEnd)), source)
}

// addEpochStarts gives an empty batch to each of the epochs that begins past the end of the
// rewrite, since a replay or a copy of the log learns the epochs from the batches.
func (r *rewrite) addEpochStarts(epochs Epochs, source *segment) error {
	for _, start := range epochs[len(epochs.before(r.segment.endOffset)):] {
		if err := r.addInPlace(codec.EmptyBatch(start.Offset, start.Offset+1, start.Epoch, source.lastWriteMillis), source); err != nil {
			return err
		}
	}
	return nil
}

// fill writes what the sources have of a hole.
func (p *patch) fill(out *rewrite, sc *scanner, hole *stretch, source *segment) error {
	keptBefore := p.keptHoles
	for from := hole.offset; from < hole.endOffset; {
		c, found := p.fetch(hole, from)
		if !found {
			c = codec.RangeCopy{From: hole.endOffset, Until: hole.endOffset}
		}
		if err := errors.Join(p.ctx.Err(), p.pass(out, sc, hole, source, from, c.From)); err != nil {
			return err
		}
		if err := p.take(out, source, &c); err != nil {
			return err
		}
		if from = c.Until; p.hasOnlyBatch(&c, hole) {
			from, p.filled = hole.endOffset, withRange(p.filled, from, hole.endOffset)
		}
	}
	if p.keptHoles == keptBefore {
		p.closedHoles++
	}
	if err := p.leaveGap(out, hole.endOffset, source); err != nil {
		return err
	}
	if hole.endOffset == p.endOffset && out.segment.endOffset < hole.endOffset {
		return out.addInPlace(codec.EmptyBatch(hole.endOffset-1, hole.endOffset, hole.lastEpoch, source.lastWriteMillis), source) // The log keeps its end.
	}
	return nil
}

// hasOnlyBatch reports whether c begins with the one batch that a hole held. The rest was a
// gap, which no replica may be left to vouch for. Below the start, c may be stand-ins.
func (p *patch) hasOnlyBatch(c *codec.RangeCopy, hole *stretch) bool {
	return hole.oneBatch && hole.offset >= p.manifest.startOffset && len(c.Batches) > 0 && codec.Batch(c.Batches).BaseOffset() == hole.offset
}

func (p *patch) take(out *rewrite, source *segment, c *codec.RangeCopy) error {
	if purged := min(c.PurgedOffset, c.Until); purged > c.From {
		p.purgedOffset = max(p.purgedOffset, purged)
	}
	if len(c.Batches) > 0 {
		p.cleanOffset = min(p.cleanOffset, max(c.From, c.CleanedOffset))
	}
	p.filled = withRange(p.filled, max(c.From, p.replacedUntil), c.Until)
	return eachBatch(c.Batches, func(b codec.Batch) error { return p.add(out, b, source) })
}

// mayDrop reports whether a hole that ends at an offset may go unfilled. Nobody reads
// below the start, but a replica that was not heard may know the producers there.
func (p *patch) mayDrop(endOffset int64) bool {
	return p.allAnswered && endOffset <= p.manifest.startOffset
}

// pass deals with offsets of a hole that no source has.
func (p *patch) pass(out *rewrite, sc *scanner, hole *stretch, source *segment, from, until int64) error {
	if from == until {
		return nil
	}
	lastEpoch := p.epochs.At(until - 1)
	if until > p.historyEnd {
		lastEpoch = max(0, lastEpoch, out.segment.lastEpoch)
	}
	trimmed := p.mayDrop(until)
	if !trimmed && from < p.replacedUntil {
		return errNoCopy
	}
	if !trimmed && p.asideHole != hole {
		asidePath, err := p.log.putAside(sc, hole, p.manifest.era)
		if p.asidePath, p.asideHole = cmp.Or(asidePath, p.asidePath), hole; err != nil {
			return err
		}
	}
	if trimmed || p.givingUp {
		// An empty batch ends the gap, so that a copy of the log finds the same epoch there, and
		// trusts no sequence from before it. Producer ids begin at the clock's microseconds.
		now := p.log.now()
		return p.add(out, forgetting(until-1, lastEpoch, now.UnixMicro(), everyProducer, now.UnixMilli()), source)
	}
	// The hole stays, as a header of zeros. Its old bytes might pass for a batch in a new file.
	p.keptHoles, out.hasHoles = p.keptHoles+1, true
	s := &out.segment
	if from != s.endOffset {
		s.gaps = true
		s.indexEnd(from) // Else the hole would take the gap in again.
	}
	s.sizeBytes, s.endOffset, s.lastEpoch = s.sizeBytes+codec.BatchHeaderBytes, until, lastEpoch
	// A search by time must not pass over it.
	s.maxTimestampMillis = max(s.maxTimestampMillis, source.maxTimestampMillis)
	_, err := out.buffer.Write(make([]byte, codec.BatchHeaderBytes))
	return err
}

// commit puts the new files in place of the old. It is for the writer.
//
// It begins an era, which ends any pass of compaction: that would not know of the
// values that the patch brings back.
func (p *patch) commit() error {
	l := p.log
	if err := l.Sync(); err != nil {
		return err
	}
	if err := l.prepareToWrite(); err != nil {
		return err
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	m := l.manifest
	if m.voids(p.manifest) || m.purgedOffset != p.manifest.purgedOffset {
		return errOvertaken
	}
	closed, active := slices.Clone(m.closed), l.active
	for i, old := range p.replaced {
		switch {
		case !m.has(&old), old.number == active.number && old.sizeBytes != active.sizeBytes:
			return errOvertaken
		case old.number == active.number:
			active = p.rewrites[i].segment
		default:
			closed[len(m.closedBelow(old.baseOffset))] = p.rewrites[i].segment
		}
	}
	next := m.cutTo(closed, active, l.epochs)
	next.purgedOffset = p.purgedOffset
	next.uncleanFrom(p.cleanOffset)
	if err := l.beginEraWith(next); err != nil {
		return err
	}
	if p.remaining != nil && p.remaining.segment.number != active.number {
		l.remember(next, p.remaining)
	}
	return nil
}

// beginEraWith commits a structure whose active segment is the present one, or a
// rewrite. The caller holds l.structure.
func (l *Log) beginEraWith(next *manifest) error {
	end, active, known := l.tail, next.active, l.surveyOf(&l.active)
	var err error
	if active.number != l.active.number {
		x := expectation{synced: active.extent, history: l.epochs, historyEnd: min(l.historyEnd(), active.endOffset)}
		if end, err = l.replayAround(next, &active, &x); err != nil {
			return withCode(err)
		}
	}
	if end.file, err = l.fs.OpenWritable(l.pathOf(active.name())); err != nil {
		return l.failUnlessPassing(err)
	}
	if err = l.beginEra(next, &end); err == nil && known != nil {
		l.remember(next, known)
	}
	return err
}

// truncateAround is Truncate of a segment that has holes below the cut. The caller holds l.structure.
func (l *Log) truncateAround(offset int64) error {
	p, err := l.newPatch(context.Background(), offset)
	if err != nil {
		return err
	}
	defer p.close()
	if err := l.surveyView(&p.view, l.fs.Open); err != nil {
		return withCode(err)
	}
	kept := slices.Clone(p.survey.before(offset))
	if last := len(kept) - 1; last >= 0 && kept[last].damage != nil {
		kept[last].endOffset = min(kept[last].endOffset, offset)
	}
	if err := p.rewrite(&p.segment, kept, offset); err != nil {
		return withCode(err)
	}
	return l.beginEraWith(p.manifest.cutTo(p.manifest.closedBelow(p.segment.baseOffset), p.rewrites[0].segment, l.epochs))
}
