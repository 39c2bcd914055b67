package history

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
)

const (
	// A digest is written once nothing has been added for quietTime, or after maxDigestTime.
	quietTime     = 400 * time.Millisecond
	maxDigestTime = 5 * time.Second
	// maxExamples bounds the partitions that one line names.
	maxExamples = 5
)

// An aspect is what an event tells of a partition: one of these, or the standing of the replica with that broker id.
type aspect int32

const (
	leadership aspect = -1 - iota
	writability
	placement
)

type facts [2]struct {
	name   string
	broker int32
}

// event is something that happened to one partition. Those that differ only in detail share a line.
type event struct {
	level          slog.Level
	message, cause string
	facts          facts
	detail         string
}

type line struct {
	event
	partitions int
	examples   []string
}

type subject struct {
	partition codec.PartitionID
	aspect    aspect
}

// digest sums up the events of a few seconds, so that a failover of 10,000 partitions takes a few lines.
type digest struct {
	now, firstAt, lastAt time.Time

	lines  []line
	latest map[event]int
	// told has the last line of each subject. No event joins a line before that, or the log would end on a stale state.
	told map[subject]int
}

func (d *digest) add(c change, about aspect, e event) {
	if len(d.lines) == 0 {
		d.firstAt, d.latest, d.told = d.now, make(map[event]int), make(map[subject]int)
	}
	d.lastAt = d.now
	key, s := e, subject{c.id(), about}
	key.detail = ""
	index, found := d.latest[key]
	if last, told := d.told[s]; !found || told && last >= index {
		index = len(d.lines)
		d.lines, d.latest[key] = append(d.lines, line{event: e}), index
	}
	d.told[s] = index
	l := &d.lines[index]
	if l.partitions++; len(l.examples) < maxExamples {
		l.examples = append(l.examples, fmt.Sprintf("%s/%d", c.topic.Name, c.index))
	}
}

func (d *digest) due(now time.Time) bool {
	return len(d.lines) > 0 && (now.Sub(d.lastAt) >= quietTime || now.Sub(d.firstAt) >= maxDigestTime)
}

func (d *digest) flush(logger *slog.Logger) {
	for _, l := range d.lines {
		var attributes []slog.Attr
		for _, fact := range l.facts {
			if fact.name != "" {
				attributes = append(attributes, slog.Int(fact.name, int(fact.broker)))
			}
		}
		if l.cause != "" {
			attributes = append(attributes, slog.String("cause", l.cause))
		}
		attributes = append(attributes, slog.Int("partitions", l.partitions), examples(l.examples, l.partitions))
		if l.detail != "" {
			attributes = append(attributes, slog.String("first", l.detail))
		}
		logger.LogAttrs(context.Background(), l.level, l.message, attributes...)
	}
	d.lines, d.latest, d.told = nil, nil, nil
}

func examples(names []string, total int) slog.Attr {
	text := strings.Join(names, ",")
	if total > len(names) {
		text += ",..."
	}
	return slog.String("which", text)
}
