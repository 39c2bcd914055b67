package storage

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
)

// halt is the state of a log to which nothing may be added.
//
// With holes in the part of the active segment that recovery had to replay, the
// log's end is known but its producers are not. It can be read, and a patch ends the
// halt. Without a manifest not even the end is known, and the log seems empty.
type halt struct {
	damage *DamageError
	// doubts are the holes in which the leader epoch changes at an unknown offset.
	doubts []codec.OffsetRange
	// survey is of the active segment, and nil if the manifest is lost.
	survey *survey
	// strays are the segment files that were found when the manifest is lost.
	strays []segment
	// trimmedOffset is the start offset that the bounds then have, or 0.
	trimmedOffset int64
}

func (h *halt) lostManifest() bool { return h != nil && h.survey == nil }

func (t *tail) doubts() []codec.OffsetRange {
	if t.halted == nil {
		return nil
	}
	return t.halted.doubts
}

// historyEnd is the offset below which every epoch is known.
func (t *tail) historyEnd() int64 {
	if doubts := t.doubts(); len(doubts) > 0 {
		return doubts[0].From
	}
	return t.active.endOffset
}

// Doubts returns the holes in which Epochs may name too early an epoch. There are
// any only while the active segment waits for a patch.
func (l *Log) Doubts() []codec.OffsetRange {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.doubts()
}

// LostManifest returns the damage that hides the whole log, or nil. Truncate, Reset or Salvage end it.
func (l *Log) LostManifest() *DamageError {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.halted.lostManifest() {
		return l.halted.damage
	}
	return nil
}

// Holes returns the known damage to segments, in the order of offsets.
func (l *Log) Holes() []*DamageError {
	var holes []*DamageError
	for _, sv := range l.damagedSegments() {
		holes = append(holes, sv.holes...)
	}
	return holes
}

func (l *Log) damagedSegments() []*survey {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.surveys) == 0 {
		return nil
	}
	maps.DeleteFunc(l.surveys, func(_ int64, sv *survey) bool { return !l.manifest.has(&sv.segment) })
	return slices.SortedFunc(maps.Values(l.surveys), func(a, b *survey) int { return cmp.Compare(a.segment.baseOffset, b.segment.baseOffset) })
}

// remember keeps a survey that was made under m, unless the log has moved on. It
// forgets the segment's holes if the survey has none.
func (l *Log) remember(m *manifest, sv *survey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch number := sv.segment.number; {
	case l.manifest.voids(m) || !l.manifest.has(&sv.segment):
	case len(sv.holes) > 0:
		if l.surveys == nil {
			l.surveys = map[int64]*survey{}
		}
		l.surveys[number] = sv
	case l.halted == nil || number != l.active.number:
		delete(l.surveys, number)
	}
}

// rememberActive follows a recovery or a cut, after which an earlier survey of the active segment is void.
func (l *Log) rememberActive() {
	l.mu.Lock()
	delete(l.surveys, l.active.number)
	l.mu.Unlock()
	if l.halted != nil && l.halted.survey != nil {
		l.remember(l.currentManifest(), l.halted.survey)
	}
}

// reportDamage remembers damage, if err is any, that a scan met in a closed segment
// of m. Until that is surveyed, all that follows in it counts as the hole.
func (l *Log) reportDamage(m *manifest, err error) {
	damage, damaged := errors.AsType[*DamageError](err)
	if !damaged {
		return
	}
	i := slices.IndexFunc(m.closed, func(s segment) bool { return l.pathOf(s.name()) == damage.File })
	if i >= 0 && l.surveyOf(&m.closed[i]) == nil {
		l.remember(m, &survey{segment: m.closed[i], holes: []*DamageError{damage}})
	}
}

func (l *Log) surveyOf(s *segment) *survey {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.surveys[s.number]
}

// surveyView surveys the segment of v, and remembers the outcome.
func (l *Log) surveyView(v *view, open opener) error {
	sv, err := l.surveySegment(v, open, false)
	if err == nil {
		v.survey = sv
		l.remember(v.manifest, sv)
	}
	return err
}

func (l *Log) surveySegment(v *view, open opener, lenient bool) (*survey, error) {
	sc, err := newScanner(open, l.pathOf(v.segment.name()))
	if err != nil {
		return nil, err
	}
	defer sc.close()
	w := l.newSurveyor(sc, &v.segment, v.epochs, v.historyEnd)
	w.lenient = lenient
	return w.survey()
}

// readAround serves a request from one sound stretch of a damaged segment.
func (l *Log) readAround(v *view, request readRequest, alloc func(int) []byte) (data []byte, resumeOffset int64, err error) {
	s := v.survey.holding(request.from)
	if s.damage != nil {
		return nil, 0, s.damage
	}
	sizeBytes := int(s.endPosition - s.position)
	data = alloc(sizeBytes)[:sizeBytes]
	if err := l.readAt(v, data, s.position, request.uncached); err != nil {
		return nil, 0, err
	}
	var start, end int
	err = s.visit(data, func(b codec.Batch) error {
		if b.NextOffset() > request.until || end > start && int64(end-start+len(b)) > request.maxBytes {
			return errStop
		}
		if end += len(b); b.NextOffset() <= request.from {
			start = end
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStop) {
		return nil, 0, err
	}
	return data[start:end:end], s.endOffset, nil
}

// replayAround is replay of a whole segment that may have holes. If it has, the result is halted.
func (l *Log) replayAround(m *manifest, s *segment, x *expectation) (tail, error) {
	end, err := l.replay(m, s, x, maxOffset)
	damage, damaged := errors.AsType[*DamageError](err)
	if !damaged {
		return end, err
	}
	switch c, err := l.readRecoveryPoint(m, s); {
	case err != nil:
		return tail{}, err
	case c != nil:
		x.history, x.historyEnd = c.epochs, c.extent.endOffset
	}
	sc, err := l.openScanner(s)
	if err != nil {
		return tail{}, err
	}
	defer sc.close()
	// The producers are those from before the first hole, whose open transactions hold readers back.
	end = tail{era: m.era, active: *s, producers: end.producers, allocatedBytes: max(sc.sizeBytes, x.synced.sizeBytes)}
	if x.synced != s.extent {
		end.active.extent, end.active.index.recent = x.synced, nil
	}
	fileBytes := sc.sizeBytes
	sv, err := l.newSurveyor(sc, &end.active, x.history, x.historyEnd).survey()
	if err != nil {
		return tail{}, err
	}
	if len(sv.holes) == 0 {
		// The damage has passed, as a read error may. The producers are unknown all the same.
		sv.holes = []*DamageError{damage}
	}
	end.epochs, end.halted = slices.Clip(sv.epochs), &halt{damage: sv.holes[0], doubts: sv.doubts, survey: sv}
	sc.sizeBytes = fileBytes
	nowMillis := l.now().UnixMilli()
	err = sc.scan(&end.active, x, func(b codec.Batch) error {
		end.add(b, nowMillis)
		return nil
	})
	return end, err
}
