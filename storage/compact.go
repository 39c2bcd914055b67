package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
)

// tombstoneMark says that by cleanedMillis, compaction had removed the values
// hidden by the tombstones below untilOffset.
type tombstoneMark struct{ untilOffset, cleanedMillis int64 }

// maxTombstoneMarks bounds the manifest. Past it the latest mark is moved on,
// which only keeps its tombstones for longer.
const maxTombstoneMarks = 16

// maxSwaps is how often a pass commits, at most. Each commit copies the list of
// segments, and until then the old files take their room beside the new.
const maxSwaps = 64

// errOvertaken ends a pass whose segments were cut, trimmed or replaced under it.
var errOvertaken = errors.New("the log changed under compaction")

// Compact drops the records that a later one of the same key supersedes, in the
// closed segments below committed that are older than MinCompactionLag, and those of aborted
// transactions. It stops before any transaction whose marker is not below committed. Offsets stay as they are. It returns at once
// unless there is enough to gain. Keys that do not fit in memoryBytes are sorted on
// disk. One goroutine at a time may call it.
//
// A tombstone goes only below purgeBelow, and only TombstoneTime after the pass
// that removed the values it hides.
func (l *Log) Compact(ctx context.Context, committed, purgeBelow int64, memoryBytes int) error {
	for begun := false; ; begun = true {
		p := l.planPass(committed, purgeBelow, begun)
		if p == nil {
			return nil
		}
		err := p.run(ctx, memoryBytes)
		if err == nil {
			continue
		}
		l.structure.Lock()
		overtaken := p.overtaken(l.manifest) || l.isClosed()
		if !overtaken {
			l.reportDamage(l.manifest, err)
		}
		l.structure.Unlock()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case overtaken:
			return nil
		}
		return withCode(err)
	}
}

// pass is one sweep over a log: it finds the records that new ones supersede,
// then rewrites every segment up to there.
type pass struct {
	log      *Log
	manifest *manifest
	settings settings.Values
	// rest has the segments that are still to be replaced. Those of its first
	// that are rewritten have their successors in finished.
	rest      []segment
	rewritten int
	finished  []*rewrite
	// Keys are mapped from dirtyOffset to mappedOffset, and tombstones go below purgeOffset.
	dirtyOffset, mappedOffset, purgeOffset int64
	cleaner                                cleaner
	judge                                  Judge
}

// planPass returns nil if no pass is worth its cost.
func (l *Log) planPass(committed, purgeBelow int64, begun bool) *pass {
	l.mu.Lock()
	m, settings := l.manifest, l.settings
	l.mu.Unlock()
	if !settings.Compact || len(l.damagedSegments()) > 0 || l.Failure() != nil {
		return nil
	}
	committed = l.endedBelow(committed)
	segments := m.closedBelow(committed)
	if count := len(segments); count > 0 && m.limitOf(&segments[count-1]) > committed {
		segments = segments[:count-1]
	}
	nowMillis := l.now().UnixMilli()
	// A pass covers a prefix of the log, so that no key occurs twice below the cleaned offset.
	young := func(s segment) bool { return !elapsed(settings.MinCompactionLag, s.lastWriteMillis, nowMillis) }
	if settings.MinCompactionLag > 0 {
		if first := slices.IndexFunc(segments, young); first >= 0 {
			segments = segments[:first]
		}
	}
	if len(segments) == 0 {
		return nil
	}
	limit := m.limitOf(&segments[len(segments)-1])
	var purgeOffset, cleanBytes, dirtyBytes int64
	for _, mark := range m.tombstones {
		if mark.untilOffset <= min(purgeBelow, limit) && elapsed(settings.TombstoneTime, mark.cleanedMillis, nowMillis) {
			purgeOffset = max(purgeOffset, mark.untilOffset)
		}
	}
	overdue := false
	for i := range segments {
		if s := &segments[i]; s.endOffset <= max(m.cleanedOffset, s.baseOffset) {
			cleanBytes += s.sizeBytes
		} else {
			dirtyBytes += s.sizeBytes
			overdue = overdue || begun || elapsed(settings.SegmentTime, s.lastWriteMillis, nowMillis) ||
				!settings.MaxCompactionLag.Allows(nowMillis-s.firstWriteMillis)
		}
	}
	if purgeOffset == 0 && !overdue && (dirtyBytes == 0 || 2*dirtyBytes < cleanBytes) {
		return nil
	}
	return &pass{
		log: l, manifest: m, settings: settings, rest: segments, judge: Judge{log: l, asRead: m},
		dirtyOffset: max(m.cleanedOffset, segments[0].baseOffset), mappedOffset: limit, purgeOffset: purgeOffset,
	}
}

func (p *pass) overtaken(current *manifest) bool {
	return current.voids(p.manifest) || current.cleanedOffset < p.manifest.cleanedOffset ||
		slices.ContainsFunc(p.rest, func(s segment) bool { return !current.has(&s) })
}

// amend commits a change unless the pass was overtaken.
func (p *pass) amend(change func(next *manifest)) error {
	return p.log.amend(func(next *manifest) error {
		if p.overtaken(next) {
			return errOvertaken
		}
		change(next)
		return nil
	})
}

func (p *pass) run(ctx context.Context, memoryBytes int) error {
	superseded, err := p.findSuperseded(ctx, memoryBytes)
	if err != nil {
		return err
	}
	defer superseded.discard()
	p.rest = p.rest[:min(len(p.rest), len(p.manifest.closedBelow(p.mappedOffset)))]
	last := &p.rest[len(p.rest)-1]
	ps, err := p.log.producersAt(p.manifest, p.manifest.holding(p.manifest.limitOf(last)))
	if err != nil {
		return err
	}
	p.cleaner = cleaner{
		superseded: superseded, judge: &p.judge, epochs: p.manifest.epochs, producers: ps, hasData: map[int64]bool{},
		endOffset: last.endOffset, mappedOffset: p.mappedOffset, purgeOffset: p.purgeOffset,
		purgesMarkers: p.purgeOffset > p.manifest.purgedOffset,
	}
	for swapAt := len(p.rest) / maxSwaps; len(p.rest) > 0 && err == nil; {
		// What is finished is kept after a failure too: on a full disk, it makes room.
		if err = p.rewriteGroup(ctx); err != nil || p.rewritten > swapAt || p.rewritten == len(p.rest) {
			err = cmp.Or(err, p.swap())
		}
	}
	return err
}

// rewriteGroup cleans segments into one until that is half full, so that small ones merge.
func (p *pass) rewriteGroup(ctx context.Context) error {
	out, err := p.log.startRewrite(&p.rest[p.rewritten])
	if err != nil {
		return err
	}
	count := p.rewritten
	for ; err == nil && count < len(p.rest) && p.mayMerge(&out.segment, &p.rest[count]); count++ {
		source := &p.rest[count]
		_, err = p.log.scanSegment(source, p.manifest.epochs, func(b codec.Batch) error {
			b, err := p.cleaner.clean(b)
			if b != nil {
				err = out.add(b, source)
			}
			return cmp.Or(err, ctx.Err(), p.log.Failure())
		})
	}
	if err == nil {
		err = out.finish()
	}
	if err != nil {
		out.close()
		return err
	}
	p.rewritten, p.finished = count, append(p.finished, out)
	return nil
}

// mayMerge reports whether a rewrite takes in another segment. Retention waits for
// a segment's last write, so old records that kept merging with new ones would never expire.
func (p *pass) mayMerge(out, next *segment) bool {
	if out.sizeBytes == 0 {
		return true
	}
	expires := p.settings.Deletes() && p.settings.RetentionTime != settings.Unlimited
	spansTooLong := expires && elapsed(min(p.settings.SegmentTime, p.settings.RetentionTime), out.firstWriteMillis, next.lastWriteMillis)
	return out.sizeBytes <= p.settings.SegmentBytes/2 && !spansTooLong
}

// swap puts the finished segments in the place of those that they were made from.
func (p *pass) swap() error {
	if len(p.finished) == 0 {
		return nil
	}
	successors := make([]segment, len(p.finished))
	for i, out := range p.finished {
		successors[i] = out.segment
	}
	err := p.amend(func(next *manifest) {
		first := len(next.closedBelow(successors[0].baseOffset))
		next.closed = slices.Concat(next.closed[:first], successors, next.closed[first+p.rewritten:])
		next.purgedOffset = max(next.purgedOffset, p.purgedSoFar())
		if p.rewritten == len(p.rest) {
			p.recordProgress(next)
		}
	})
	if err == nil {
		p.rest = p.rest[p.rewritten:]
	}
	for _, out := range p.finished {
		out.close()
	}
	p.rewritten, p.finished = 0, nil
	return err
}

// purgedSoFar goes no further than the rewritten segments. The pass may yet stop at a
// hole, and the tombstones behind that may be the only ones that can mend another replica.
func (p *pass) purgedSoFar() int64 {
	if p.rewritten == len(p.rest) {
		return p.purgeOffset
	}
	reached := p.rest[p.rewritten-1].endOffset
	if p.cleaner.purgedMarker {
		reached = max(reached, p.manifest.purgedOffset+1) // It must change, wherever that lay.
	}
	return min(p.purgeOffset, reached)
}

func (p *pass) recordProgress(next *manifest) {
	next.cleanedOffset = max(next.cleanedOffset, p.mappedOffset)
	marks := slices.DeleteFunc(slices.Clone(next.tombstones), func(mark tombstoneMark) bool {
		return mark.untilOffset <= min(p.purgeOffset, p.mappedOffset)
	})
	if until := p.cleaner.tombstonesUntil; until > p.dirtyOffset {
		marks = append(marks[:min(len(marks), maxTombstoneMarks-1)], tombstoneMark{until, p.log.now().UnixMilli()})
	}
	next.tombstones = marks
}
