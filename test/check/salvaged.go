package check

import "slices"

// Salvaged is what clients saw of a partition that may lose more disks than it can
// survive. It may then lose records, but only those that its operator was told of.
// No two records may share a value. The zero value is empty. It is for one goroutine.
type Salvaged struct {
	// places numbers the values in the order that they were sent.
	places  map[string]int
	seen    []Record
	givenUp []loss
}

// loss is a range of offsets. It excuses no record that is sent later, since offsets may be used again.
type loss struct {
	from, until int64
	sent        int
}

// Sent notes that a producer was handed a value.
func (s *Salvaged) Sent(value string) {
	if s.places == nil {
		s.places = make(map[string]int)
	}
	s.places[value] = len(s.places)
}

// Seen notes that a value was acknowledged, or read, at an offset.
func (s *Salvaged) Seen(value string, offset int64) {
	s.seen = append(s.seen, Record{Offset: offset, Value: value})
}

// GivenUp notes that the operator was told of the loss of the offsets in [from, until).
func (s *Salvaged) GivenUp(from, until int64) {
	s.givenUp = append(s.givenUp, loss{from, until, len(s.places)})
}

// Verify requires each log to have all that was seen and not given up.
func (s *Salvaged) Verify(logs ...Log) error {
	f := &findings{counts: map[error]int{}}
	for _, log := range logs {
		stored := make(map[int64]string, len(log.Records))
		for _, r := range log.Records {
			stored[r.Offset] = r.Value
			if _, sent := s.places[r.Value]; !sent {
				f.add(ErrNeverSent, "%s has %.40q at offset %d", log.Replica, r.Value, r.Offset)
			}
		}
		for _, r := range s.seen {
			if stored[r.Offset] != r.Value && !s.excused(r) {
				f.add(ErrLost, "%s lacks %.40q at offset %d, which was not given up", log.Replica, r.Value, r.Offset)
			}
		}
	}
	return f.err()
}

func (s *Salvaged) excused(r Record) bool {
	return slices.ContainsFunc(s.givenUp, func(l loss) bool {
		return l.from <= r.Offset && r.Offset < l.until && s.places[r.Value] < l.sent
	})
}
