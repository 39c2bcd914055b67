package check

import (
	"cmp"
	"fmt"
	"slices"
)

// describe keeps the first fact of a kind.
func describe(fact *string, format string, args ...any) {
	if *fact == "" {
		*fact = fmt.Sprintf(format, args...)
	}
}

// identify returns the write of a record that is shown as committed, or nil if there is none.
func (j *trial) identify(who, partition, value string, offset int64) *write {
	w := j.byValue[value]
	switch {
	case w == nil || w.Partition != partition:
		j.add(ErrNeverSent, "%s has %.40q at offset %d of %s", who, value, offset, partition)
		return nil
	case w.offset >= 0 && w.offset != offset:
		j.add(ErrMoved, "%s has %.40q at offset %d of %s, acknowledged at %d", who, value, offset, partition, w.offset)
	}
	return w
}

func (j *trial) hearReaders() {
	shownAt := make(map[string]int64)
	for _, f := range j.fetches {
		next := f.from
		for _, r := range f.records {
			if first, shown := shownAt[r.Value]; shown && first != r.Offset || r.Offset < next {
				j.add(ErrDuplicated, "%s was given %.40q once more, at offset %d of %s", f.reader, r.Value, r.Offset, f.partition)
				continue
			}
			shownAt[r.Value], next = r.Offset, r.Offset+1
			switch w := j.identify(f.reader, f.partition, r.Value, r.Offset); {
			case w == nil:
			case w.of.askedAt > f.at:
				j.add(ErrAbortedRead, "%s read %.40q at offset %d of %s before any request to commit it", f.reader, r.Value, r.Offset, f.partition)
			default:
				describe(&j.evidence[w.of].read, "%s read %.40q at offset %d of %s", f.reader, r.Value, r.Offset, f.partition)
			}
		}
	}
}

// examine leaves compacted partitions for last: what they must hold depends on what has committed.
func (j *trial) examine(partitions []Partition) {
	committed := make(map[*MarkedLog]map[*write]bool)
	for _, p := range partitions {
		if p.StableOffset != p.EndOffset {
			j.add(ErrStuck, "the stable offset of %s stays at %d, below %d", p.Name, p.StableOffset, p.EndOffset)
		}
		for i := range p.Replicas {
			committed[&p.Replicas[i]] = j.readMarkers(&p, p.Replicas[i])
		}
	}
	for _, compacted := range []bool{false, true} {
		for _, p := range partitions {
			if p.Compacted != compacted {
				continue
			}
			acked := j.acknowledgedIn(p)
			for i, log := range p.Replicas {
				j.findMissing(acked, log, committed[&p.Replicas[i]])
			}
			j.findSkipped(acked, p.Name)
			j.findUnstable(acked, p.Name)
		}
	}
}

// readMarkers gives each record the outcome of its producer's next marker, and returns those that committed.
// A patch may join a superseded record to a range that has lost its marker. If that hides the record, findMissing judges it.
func (j *trial) readMarkers(p *Partition, log MarkedLog) map[*write]bool {
	partition, markersAreOwn := p.Name, !p.Compacted || !p.Patched
	committed, open := make(map[*write]bool), make(map[int64][]Marked)
	for _, entry := range log.Entries {
		if entry.Marker == NoMarker {
			open[entry.ProducerID] = append(open[entry.ProducerID], entry)
			continue
		}
		for _, r := range open[entry.ProducerID] {
			if w := j.byValue[r.Value]; entry.Marker == AbortMarker && w != nil {
				// A copy that came late, and was aborted, harms nobody.
				if markersAreOwn && (w.offset < 0 || w.offset == r.Offset) {
					describe(&j.evidence[w.of].aborted, "%s has %.40q aborted at offset %d of %s", log.Replica, r.Value, r.Offset, partition)
				}
			} else if committed[w] {
				j.add(ErrDuplicated, "%s has %.40q once more, at offset %d of %s", log.Replica, r.Value, r.Offset, partition)
			} else if w = j.identify(log.Replica, partition, r.Value, r.Offset); w != nil {
				committed[w] = true
				describe(&j.evidence[w.of].stored, "%s has %.40q committed at offset %d of %s", log.Replica, r.Value, r.Offset, partition)
			}
		}
		delete(open, entry.ProducerID)
	}
	for _, entry := range log.Entries {
		if records := open[entry.ProducerID]; len(records) > 0 && records[0] == entry {
			j.add(ErrStuck, "%s has no marker after %.40q at offset %d of %s", log.Replica, entry.Value, entry.Offset, partition)
		}
	}
	return committed
}

// An acknowledged write may be removed by compaction from removableAt on.
type acknowledged struct {
	*write
	removableAt moment
}

// acknowledgedIn returns a partition's writes by offset.
func (j *trial) acknowledgedIn(p Partition) (acked []acknowledged) {
	for _, t := range j.all {
		for _, w := range t.writes {
			if w.Partition == p.Name && w.offset >= 0 {
				acked = append(acked, acknowledged{w, never})
			}
		}
	}
	slices.SortStableFunc(acked, func(a, b acknowledged) int { return cmp.Compare(a.offset, b.offset) })
	if !p.Compacted {
		return acked
	}
	supersededAt := make(map[string]moment)
	for i, w := range slices.Backward(acked) {
		at := cmp.Or(supersededAt[w.Key], never)
		if acked[i].removableAt = at; j.mayHaveCommitted(w.of) {
			supersededAt[w.Key] = min(at, w.of.askedAt)
		}
		if w.Tombstone {
			acked[i].removableAt = min(at, w.of.askedAt)
		}
	}
	return acked
}

func (j *trial) findMissing(acked []acknowledged, log MarkedLog, committed map[*write]bool) {
	values := make(map[string]*write) // by key: the last that the log holds so far
	for _, w := range acked {
		switch {
		case committed[w.write]:
			values[w.Key] = w.write
		case w.offset < log.StartOffset:
		case w.removableAt == never:
			describe(&j.evidence[w.of].missing, "%s lacks %.40q at offset %d of %s", log.Replica, w.Value, w.offset, w.Partition)
		case w.Tombstone && j.hasCommitted(w.of) && values[w.Key] != nil && !values[w.Key].Tombstone && !followed(acked, w.write, committed):
			j.add(ErrResurrected, "%s has %.40q in %s, and not the tombstone at offset %d", log.Replica, values[w.Key].Value, w.Partition, w.offset)
		}
	}
}

// followed reports whether a log has a later record of w's key.
func followed(acked []acknowledged, w *write, committed map[*write]bool) bool {
	return slices.ContainsFunc(acked, func(later acknowledged) bool {
		return later.offset > w.offset && later.Key == w.Key && committed[later.write]
	})
}

// findUnstable goes by the transactions that committed, since any other may have timed out unseen.
func (j *trial) findUnstable(acked []acknowledged, partition string) {
	for _, w := range acked {
		passed := func(s stableRange) bool {
			return s.at < w.of.askedAt && s.from <= w.offset && w.offset < s.until && s.partition == partition
		}
		if j.hasCommitted(w.of) && w.of.askedAt != never && slices.ContainsFunc(j.stable, passed) {
			j.add(ErrUnstable, "%s was open at offset %d of %s", w.of.name, w.offset, partition)
		}
	}
}

func (j *trial) findSkipped(acked []acknowledged, partition string) {
	for _, f := range j.fetches {
		if f.partition != partition {
			continue
		}
		first, _ := slices.BinarySearchFunc(acked, f.from, func(w acknowledged, offset int64) int { return cmp.Compare(w.offset, offset) })
		given := f.records
		for _, w := range acked[first:] {
			if w.offset >= f.until {
				break
			}
			for len(given) > 0 && given[0].Offset < w.offset {
				given = given[1:]
			}
			if (len(given) == 0 || given[0].Value != w.Value) && f.at < w.removableAt {
				describe(&j.evidence[w.of].missing, "%s passed over %.40q at offset %d of %s", f.reader, w.Value, w.offset, partition)
			}
		}
	}
}
