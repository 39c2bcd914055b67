package console

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/echolog/echolog/client"
)

const (
	// scanTime bounds the search for one page. The next page goes on where it stopped.
	scanTime = 20 * time.Second
	// firstWindowOffsets is what a backward scan reads at first, in all partitions together.
	firstWindowOffsets = 1000
	// A backward scan's window grows until it holds so many records. Offsets may
	// have gaps of any size, so its width in offsets has no bound.
	windowRecords = 16_000
	windowGrowth  = 8
)

// span is the offsets of a partition that a scan has yet to cover: those from
// from, up to and not including until. Forwards from rises, and backwards until falls.
type span struct {
	partition   int32
	from, until int64
	// end is the partition's, as the scan began.
	end int64
	// closed says that the rest cannot make this page.
	closed bool

	// A log is read only forwards, so a backward scan reads windows, each just before the
	// last. A forward scan has one. The current one has the offsets from first up to stop.
	first, stop int64
	reading     bool
	width       int64
	// read counts the window's records, and oldestMillis is the time of its first.
	read         int
	oldestMillis exact
}

// scan fills one page of records, with bounded memory, and tells of its progress.
type scan struct {
	query    recordQuery
	filter   filter
	consumer *client.Consumer
	emit     func(event) error
	spans    map[int32]*span
	offline  []int32
	best     best

	// reading counts the spans with a window under way.
	reading         int
	read, readBytes int64
	totalOffsets    float64
	emittedAt       time.Time
	changed         bool
}

func (s *scan) named(partition int32) client.TopicPartition {
	return client.TopicPartition{Topic: s.query.Topic, Partition: partition}
}

// page emits events until the page is known, or for at most limit.
func (s *scan) page(ctx context.Context, limit time.Duration) error {
	timedOut, err := s.fill(ctx, limit)
	if err != nil {
		return err
	}
	last := s.progress()
	last.Records, last.End, last.Next = s.best.rows(), "complete", map[int32]exact{}
	for index, span := range s.spans {
		if span.from >= span.until {
			continue
		}
		if last.Next[index] = exact(span.from); s.best.backwards {
			last.Next[index] = exact(span.until)
		}
		if last.End = "full"; timedOut {
			last.End = "time"
		}
	}
	// A partition that has gone offline since the page before keeps its place for when it is back.
	for _, index := range s.offline {
		if at, more := s.query.Cursor[index]; more {
			last.Next[index] = at
		}
	}
	return s.emit(last)
}

func (s *scan) fill(ctx context.Context, limit time.Duration) (timedOut bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.totalOffsets, s.emittedAt = s.offsetsLeft(), time.Now()
	for err == nil {
		if err = s.openWindows(bounded); s.reading == 0 {
			break
		}
		for err == nil && s.reading > 0 {
			err = s.poll(bounded)
		}
	}
	if bounded.Err() == nil || ctx.Err() != nil {
		return false, err
	}
	// What a backward window found before it was cut short does not join the records after it.
	for index, span := range s.spans {
		if span.reading && s.best.backwards {
			s.best.remove(index, func(r recordRow) bool { return int64(r.Offset) < span.until })
		}
	}
	return true, nil
}

func (s *scan) openWindows(ctx context.Context) error {
	var open []*span
	for _, span := range s.spans {
		if !span.closed && span.from < span.until {
			open = append(open, span)
		}
	}
	if len(open) == 0 {
		return nil
	}
	positions := make(map[client.TopicPartition]client.Position, len(open))
	for _, span := range open {
		if span.first, span.stop = span.from, span.until; s.best.backwards {
			span.widen(len(open))
			span.first = max(span.from, span.until-span.width)
		}
		span.reading, span.read = true, 0
		positions[s.named(span.partition)] = client.AtOffset(span.first)
	}
	s.reading = len(open)
	return s.consumer.Assign(ctx, positions)
}

func (s *span) widen(partitions int) {
	switch {
	case s.width == 0:
		s.width = int64(min(max(firstWindowOffsets/partitions, 1), maxRows+1))
	case s.read < windowRecords:
		s.width = min(s.width, math.MaxInt64/windowGrowth) * windowGrowth
	}
}

func (s *scan) poll(ctx context.Context) error {
	tick, cancel := context.WithTimeout(ctx, eventInterval)
	defer cancel()
	records, err := s.consumer.Poll(tick, 0)
	if err != nil && (ctx.Err() != nil || !errors.Is(err, tick.Err())) {
		return err
	}
	for i := range records {
		s.take(&records[i])
	}
	// A window may end in a gap or a marker, and then no record tells of its end.
	if !s.consumer.Buffered() {
		for partition, at := range s.consumer.Assignment() {
			s.advance(s.spans[partition.Partition], at.Offset)
		}
	}
	if time.Since(s.emittedAt) < eventInterval {
		return nil
	}
	return s.emit(s.progress())
}

func (s *scan) take(r *client.Record) {
	span := s.spans[r.Partition]
	if !span.reading || r.Offset >= span.stop {
		s.advance(span, r.Offset)
		return
	}
	at := recordRow{Partition: r.Partition, TimeMillis: exact(r.Timestamp.UnixMilli())}
	if span.read++; span.read == 1 {
		span.oldestMillis = at.TimeMillis
	}
	if !s.best.backwards && s.pastPage(&at) {
		s.close(span, r.Offset)
		return
	}
	if s.count(r); s.filter.passes(r) && r.Offset >= span.first {
		s.changed = true
		if dropped, overflowed := s.best.add(newRecordRow(r, rowBytes)); overflowed {
			s.close(s.spans[dropped.Partition], int64(dropped.Offset))
		}
	}
	s.advance(span, r.Offset+1)
}

func (s *scan) count(r *client.Record) {
	s.read, s.readBytes = s.read+1, s.readBytes+int64(len(r.Key)+len(r.Value))
}

func (s *scan) pastPage(at *recordRow) bool {
	return s.best.full() && s.best.compare(at, s.best.last()) > 0
}

// close leaves the record at offset, and all beyond it, to the next page.
func (s *scan) close(span *span, offset int64) {
	if span.closed = true; !s.best.backwards {
		span.from = offset
		s.endWindow(span)
		return
	}
	span.first, span.until = offset+1, max(span.until, offset+1)
	if span.first >= span.stop {
		s.endWindow(span)
	}
}

// advance notes that a window has been read up to offset.
func (s *scan) advance(span *span, offset int64) {
	if !span.reading {
		return
	}
	if !s.best.backwards {
		span.from = min(offset, span.stop)
	}
	if offset < span.stop {
		return
	}
	if s.endWindow(span); s.best.backwards {
		span.until = span.first
		span.closed = span.closed || span.read > 0 && s.pastPage(&recordRow{Partition: span.partition, TimeMillis: span.oldestMillis})
	}
}

func (s *scan) endWindow(span *span) {
	if span.reading {
		span.reading, s.reading = false, s.reading-1
		s.consumer.Unassign(s.named(span.partition))
	}
}

func (s *scan) offsetsLeft() (offsets float64) {
	for _, span := range s.spans {
		offsets += float64(max(span.until-span.from, 0))
	}
	return offsets
}

func (s *scan) progress() event {
	e := event{Read: s.read, ReadBytes: s.readBytes, Share: 1 - s.offsetsLeft()/max(s.totalOffsets, 1), Offline: len(s.offline)}
	if s.changed {
		e.Records = s.best.rows()
	}
	s.emittedAt, s.changed = time.Now(), false
	return e
}
