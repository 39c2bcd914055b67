package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Source asks another replica for a range. The copy needs to last only until the next call to that source.
type Source func(codec.RangeQuery) (c codec.RangeCopy, answered bool)

// OnWriter has the log's writer run a step, and returns once that has run or never will.
type OnWriter func(step func() error) error

// Mend fills what it can of the known holes from sources, and returns the offsets
// that it filled. It goes on beside the writer, which only swaps the files. One
// goroutine at a time may call it or GiveUp.
func (l *Log) Mend(ctx context.Context, sources []Source, onWriter OnWriter) ([]codec.OffsetRange, error) {
	var filled []codec.OffsetRange
	// What one patch leaves may need another way, such as a renewal.
	for before := l.offsetsInHoles(); ; {
		more, err := l.mendOnce(ctx, sources, onWriter)
		filled = append(filled, more...)
		left := l.offsetsInHoles()
		if err != nil || left == 0 || left >= before {
			return filled, err
		}
		before = left
	}
}

func (l *Log) offsetsInHoles() (count int64) {
	for _, sv := range l.damagedSegments() {
		count += sv.offsetsInHoles()
	}
	return count
}

func (l *Log) mendOnce(ctx context.Context, sources []Source, onWriter OnWriter) (filled []codec.OffsetRange, err error) {
	err = l.patchEach(ctx, onWriter, func(p *patch) error {
		p.sources, p.allAnswered = sources, true
		if err := p.mend(); err != nil || !p.improves() {
			return err
		}
		if err := onWriter(p.commit); err != nil {
			return err
		}
		filled = append(filled, p.filled...)
		return nil
	})
	return filled, err
}

// GiveUp turns the known holes into gaps, and copies their bytes aside. The log
// keeps its end. Without apply, it only says which offsets that would lose.
//
// asked has the holes that a Mend has tried in vain. A segment with any other is left as it is.
func (l *Log) GiveUp(ctx context.Context, asked []*DamageError, apply bool, onWriter OnWriter) (lost []codec.OffsetRange, asidePath string, err error) {
	err = l.patchEach(ctx, onWriter, func(p *patch) error {
		sv, err := p.surveyWithin(asked)
		if err == nil && apply {
			p.givingUp = true
			if err = p.rewrite(&p.segment, sv.stretches, maxOffset); err == nil {
				err = onWriter(p.commit)
			}
		}
		if err != nil {
			return err
		}
		for _, hole := range sv.holes {
			lost = withRange(lost, max(hole.Offset, p.manifest.startOffset), hole.Until)
		}
		asidePath = cmp.Or(p.asidePath, asidePath)
		return nil
	})
	return lost, asidePath, err
}

// surveyWithin surveys the segment, and fails if it has a hole outside those of asked.
func (p *patch) surveyWithin(asked []*DamageError) (*survey, error) {
	sv, err := p.log.surveySegment(&p.view, p.log.fs.Open, true)
	if err != nil || holeOutside(sv.holes, asked) == nil {
		return sv, err
	}
	// A lenient survey may draw a hole wider than the kind that Mend goes by.
	if err := p.log.surveyView(&p.view, p.log.fs.Open); err != nil {
		return nil, err
	}
	if hole := holeOutside(p.survey.holes, asked); hole != nil {
		return nil, fmt.Errorf("no other replica has been asked about this yet: %w", hole)
	}
	return p.survey, nil
}

func holeOutside(holes, bounds []*DamageError) *DamageError {
	for _, hole := range holes {
		if !slices.ContainsFunc(bounds, func(b *DamageError) bool {
			return b.File == hole.File && b.Offset <= hole.Offset && hole.Until <= b.Until
		}) {
			return hole
		}
	}
	return nil
}

// withRange adds offsets that follow those of ranges.
func withRange(ranges []codec.OffsetRange, from, until int64) []codec.OffsetRange {
	switch last := len(ranges) - 1; {
	case until <= from:
	case last >= 0 && ranges[last].Until == from:
		ranges[last].Until = until
	default:
		ranges = append(ranges, codec.OffsetRange{From: from, Until: until})
	}
	return ranges
}

// patchEach begins a patch for each damaged segment. A failure in one does not hold up the others.
func (l *Log) patchEach(ctx context.Context, onWriter OnWriter, work func(*patch) error) error {
	var errs []error
	for _, sv := range l.damagedSegments() {
		if l.currentManifest().active.number == sv.segment.number {
			if err := onWriter(l.rollIfDamaged); err != nil {
				errs = append(errs, err)
				continue
			}
		}
		p, err := l.newPatch(ctx, sv.segment.baseOffset)
		if err == nil && p.survey != nil {
			err = work(p)
			p.close()
		}
		// A segment that was cut, trimmed or compacted away needs no patch.
		if err != nil && l.currentManifest().has(&sv.segment) {
			errs = append(errs, withCode(err))
		}
	}
	return errors.Join(errs...)
}

// rollIfDamaged lets a patch work on a file that no longer grows. That of a halted log does not anyway.
func (l *Log) rollIfDamaged() error {
	if l.halted != nil || l.surveyOf(&l.active) == nil {
		return l.Failure()
	}
	return l.roll()
}

// mend writes the patch, unless nothing can be gained. That is found out cheaply,
// since a hole of which there is no copy is tried again and again.
func (p *patch) mend() error {
	l := p.log
	if len(p.survey.stretches) > 0 && !p.promising() && p.renewal == nil {
		return nil
	}
	if err := l.surveyView(&p.view, l.fs.Open); err != nil {
		return err
	}
	p.renewal = nil
	switch {
	case p.promising():
		// With no holes left this moves the segment off sectors that have failed once.
		return p.rewrite(&p.segment, p.survey.stretches, maxOffset)
	case p.renewal == nil:
		return nil
	}
	begun := *p
	if err := p.renew(*p.renewal); !errors.Is(err, errNoCopy) {
		return err
	}
	// This comes last, since it may leave many small holes.
	p.close()
	*p = begun
	if p.inParts = true; p.promising() {
		return p.rewrite(&p.segment, p.survey.stretches, maxOffset)
	}
	return nil
}

// promising reports whether a rewrite would close a hole, or a part of one.
func (p *patch) promising() bool {
	holes := slices.DeleteFunc(slices.Clone(p.survey.stretches), func(s stretch) bool { return s.damage == nil })
	return len(holes) == 0 || slices.ContainsFunc(holes, func(hole stretch) bool {
		if hole.endOffset == hole.offset || p.readsAgain(&hole) {
			return true
		}
		_, found := p.fetch(&hole, hole.offset)
		return found || p.mayDrop(hole.endOffset)
	})
}

// readsAgain reports whether a hole came of a read error that has passed, or of a
// disk that has lost what the page cache still has.
func (p *patch) readsAgain(hole *stretch) bool {
	if reason := flaw(hole.damage.Reason); reason == errOffsetOrder || reason == errEpochOrder || reason == errSuspect {
		return false
	}
	sc, err := p.log.openScanner(&p.segment)
	if err != nil {
		return false
	}
	defer sc.close()
	_, err = sc.batchAt(hole.position)
	return err == nil
}

// renewal is a hole whose copies lack tombstones below purgedOffset, while this
// log may still have values that those hid.
type renewal struct{ holeOffset, purgedOffset int64 }

// renew replaces the whole log up to a hole, so that no deleted key returns.
func (p *patch) renew(r renewal) error {
	p.cleanOffset, p.purgedOffset = r.purgedOffset, r.purgedOffset
	// A sound batch gives way only to a whole copy.
	stale := func(s *segment, endOffset int64) stretch {
		damage := &DamageError{File: p.log.pathOf(s.name()), Offset: s.baseOffset, Until: endOffset}
		return stretch{offset: s.baseOffset, endOffset: endOffset, damage: damage, lastEpoch: s.lastEpoch}
	}
	p.replacedUntil = r.holeOffset
	for _, s := range p.manifest.closedBelow(p.segment.baseOffset) {
		if err := p.rewrite(&s, []stretch{stale(&s, s.endOffset)}, maxOffset); err != nil {
			return err
		}
	}
	rest := p.survey.stretches[len(p.survey.before(r.holeOffset)):]
	return p.rewrite(&p.segment, append([]stretch{stale(&p.segment, r.holeOffset)}, rest...), maxOffset)
}
