package storage

import (
	"errors"

	"github.com/echolog/echolog/codec"
)

// A snapshot has the producers as they were at a segment's base offset.

func (ps *producers) snapshot() []byte {
	return finishSeal(ps.append(beginSeal(nil, kindProducers, 1)))
}

func parseSnapshot(data []byte) (producers, error) {
	in := unseal(data, kindProducers)
	ps := parseProducers(in)
	return ps, in.finish()
}

func (l *Log) readSnapshot(s *segment) (producers, error) {
	if s.highestProducerID == codec.NoProducer {
		return producers{forgottenID: codec.NoProducer}, nil
	}
	data, _, err := readSealed(l.fs, l.pathOf(s.snapshotName()))
	if err != nil {
		return producers{}, err
	}
	return parseSnapshot(data)
}

// producersAt returns the producers at the base offset of s. If its snapshot is
// lost, they are worked out from the segments before it; and where those are
// lost too, they count as forgotten.
func (l *Log) producersAt(m *manifest, s *segment) (producers, error) {
	earlier := m.closedBelow(s.baseOffset)
	first := len(earlier)
	ps, err := l.readSnapshot(s)
	for unusable(err) && first > 0 {
		first--
		ps, err = l.readSnapshot(&earlier[first])
	}
	if unusable(err) {
		ps, err = producers{forgottenID: s.highestProducerID}, nil
	}
	for i := first; i < len(earlier) && err == nil; i++ {
		_, err = l.scanSegment(&earlier[i], m.epochs, func(b codec.Batch) error {
			ps.record(b, earlier[i].lastWriteMillis)
			return nil
		})
	}
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return producers{forgottenID: s.highestProducerID}, nil
	}
	return ps, err
}
