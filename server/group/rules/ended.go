package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// An ending is the last transaction of a producer id whose marker reached the Shard. It refuses a
// commit that was verified before that marker and arrives after it. Such a commit has a timeout of
// seconds, so an ending is soon forgotten. One that came later still would stay pending under its old
// number, which the next transaction drops, or else the search for orphans.
type ending struct {
	number int64
	at     time.Time
}

func (s *Shard) noteEnded(producerID, number int64) {
	former, known := s.ended[producerID]
	if number <= former.number {
		return
	}
	if !known && len(s.ended) >= maxEndings {
		s.forgetEndings(func(place int, _ ending) bool { return place < maxEndings/2 })
	}
	s.ended[producerID] = ending{number: number, at: s.now}
	s.write(endingRecord(producerID, number))
	s.planEndingsSweep()
}

func (s *Shard) planEndingsSweep() {
	if s.sweepEndingsAt.IsZero() && len(s.ended) > 0 {
		s.sweepEndingsAt = s.now.Add(endingTime)
	}
	s.watch(s.sweepEndingsAt)
}

func (s *Shard) sweepEndings() {
	if s.due(s.sweepEndingsAt) {
		s.sweepEndingsAt = time.Time{}
		s.forgetEndings(func(_ int, e ending) bool { return s.due(e.at.Add(endingTime)) })
	}
	s.planEndingsSweep()
}

// forgetEndings tells match each ending's place, counted from the oldest.
func (s *Shard) forgetEndings(match func(place int, e ending) bool) {
	oldestFirst := slices.SortedFunc(maps.Keys(s.ended), func(a, b int64) int {
		return cmp.Or(s.ended[a].at.Compare(s.ended[b].at), cmp.Compare(a, b))
	})
	var tombstones []Record
	for place, id := range oldestFirst {
		if match(place, s.ended[id]) {
			delete(s.ended, id)
			tombstones = append(tombstones, Record{Key: endingKey(id)})
		}
	}
	s.write(tombstones...)
}
