package storage

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
)

// A snapshot has the producers as they were at a segment's base offset.

func (ps *producers) snapshot() []byte {
	version := ps.version()
	return finishSeal(ps.append(beginSeal(nil, kindProducers, version), version))
}

// version is the lowest that can hold the producers.
func (ps *producers) version() int {
	if ps.hasTransactions() {
		return withTransactions
	}
	return 1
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
// lost too, they count as forgotten, but for those that seem to have an open transaction.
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
	anyHoles := false
	for i := first; i < len(earlier) && err == nil; i++ {
		var holes bool
		holes, err = l.recordSegment(&ps, &earlier[i], m.epochs)
		anyHoles = anyHoles || holes
	}
	if anyHoles {
		ps.keepOnlyOpen(s.highestProducerID)
	}
	return ps, err
}

// recordSegment gives ps the sound batches of a closed segment.
func (l *Log) recordSegment(ps *producers, s *segment, history Epochs) (holes bool, err error) {
	nextOffset := s.baseOffset
	record := func(b codec.Batch) error {
		if b.BaseOffset() >= nextOffset {
			ps.record(b, s.lastWriteMillis)
			nextOffset = b.NextOffset()
		}
		return nil
	}
	_, err = l.scanSegment(s, history, record)
	if _, holes = errors.AsType[*DamageError](err); holes {
		_, err = l.visitSound(s, history, s.endOffset, func(_ int64, b codec.Batch) error { return record(b) })
	}
	return holes, err
}

func (ps *producers) append(dst []byte, version int) []byte {
	dst = appendFields(dst, ps.forgottenID, int64(len(ps.byID)))
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		p := ps.byID[id]
		dst = appendFields(dst, id, int64(p.epoch), p.lastWriteMillis, int64(len(p.window)))
		for _, s := range p.window {
			dst = appendFields(dst, int64(s.baseSequence)<<32|int64(uint32(s.lastSequence)), s.baseOffset)
		}
		if version == withTransactions {
			dst = p.transactions().append(dst)
		}
	}
	return dst
}

func parseProducers(in *fields) producers {
	ps := producers{forgottenID: in.next()}
	count := in.count(6)
	in.Require(count <= maxProducers && ps.forgottenID >= codec.NoProducer)
	var all []*producer
	for i := 0; i < count && !in.Failed(); i++ {
		p := &producer{id: in.next(), epoch: int16(in.next()), lastWriteMillis: in.next(), window: make([]sentBatch, in.count(2))}
		for j := range p.window {
			sequences := in.next()
			p.window[j] = sentBatch{int32(sequences >> 32), int32(sequences), in.next()}
		}
		if in.version == withTransactions {
			p.transactional = parseTransactions(in)
		}
		if in.Require(p.id >= 0 && (i == 0 || p.id > all[i-1].id) && (len(p.window) > 0 || p.transactional != nil) && len(p.window) <= codec.ProducerWindow) {
			all = append(all, p)
		}
	}
	slices.SortStableFunc(all, func(a, b *producer) int { return cmp.Compare(a.lastOffset(), b.lastOffset()) })
	ps.byID = make(map[int64]*producer, len(all))
	for _, p := range all {
		if ps.admit(p); p.isOpen() {
			ps.open = append(ps.open, p)
		}
	}
	slices.SortFunc(ps.open, func(a, b *producer) int { return cmp.Compare(a.transactional.firstOffset, b.transactional.firstOffset) })
	return ps
}
