package storage

import (
	"bytes"
	"slices"

	"github.com/echolog/echolog/codec"
)

// siftStray follows the survey of a file that no manifest describes.
func (s *salvage) siftStray(stray *siftedSegment, sc *scanner, batchEpochs Epochs) error {
	// An interrupted rewrite leaves files that overlap, and the later one hides any gap before it.
	last := len(s.sifted) - 1
	overlaps := last >= 0 && stray.source.baseOffset < max(s.EndOffset, s.sifted[last].source.baseOffset+1)
	s.Incomplete = s.Incomplete || overlaps
	s.joinStray(stray, batchEpochs)
	if !overlaps || len(batchEpochs) > 0 {
		s.endsWithBatch = stray.endsWithBatch()
	}
	if s.log.settings.Compact {
		if err := s.followTransactions(stray, sc); err != nil {
			return err
		}
	}
	damaged, err := stray.endsInDamage(sc)
	s.endsInDamage = damaged || s.endsInDamage && len(batchEpochs) == 0
	return err
}

// joinStray has a stray begin where the sound batches of earlier files end. Only its name says how far
// those should have reached. All that they lack becomes one hole, up to this file's first sound batch.
func (s *salvage) joinStray(stray *siftedSegment, batchEpochs Epochs) {
	if s.EndOffset < stray.fromOffset && len(batchEpochs) > 0 {
		missing := stretch{offset: s.EndOffset, endOffset: batchEpochs[0].Offset, damage: &DamageError{Reason: errMissing.Error()}}
		switch first := &stray.stretches[0]; {
		case first.damage != nil:
			first.offset = s.EndOffset
		case s.log.settings.Compact && s.endsWithBatch:
			stray.gap = s.newEdgeGap(missing)
		default:
			stray.beginWith(missing)
		}
	}
	stray.fromOffset = s.EndOffset
}

func (stray *siftedSegment) beginWith(hole stretch) {
	stray.stretches = slices.Insert(stray.stretches, 0, hole)
}

func (stray *siftedSegment) endsWithBatch() bool {
	return len(stray.stretches) > 0 && stray.stretches[len(stray.stretches)-1].damage == nil
}

// endsInDamage reports whether a stray's last sound batch is followed by more than the zeros of a write.
func (stray *siftedSegment) endsInDamage(sc *scanner) (bool, error) {
	if len(stray.stretches) == 0 || stray.endsWithBatch() {
		return false, nil
	}
	for position := stray.stretches[len(stray.stretches)-1].position; position < sc.sizeBytes; position += sectorBytes {
		data, err := sc.bytesAt(position, int(min(sectorBytes, sc.sizeBytes-position)))
		if err != nil && !isUnreadable(err) {
			return false, err
		}
		if err != nil || !bytes.Equal(data, zeros[:len(data)]) {
			return true, nil
		}
	}
	return false, nil
}

// restoreSnapshot is for a stray, since only the manifest said which snapshot is whose. That of the
// first has the producers of trimmed records, and is found unless the segment was ever rewritten.
func (s *salvage) restoreSnapshot(stray *segment) error {
	l := s.log
	if len(s.kept) == 0 {
		stray.highestProducerID = 0
		ps, err := l.readSnapshot(stray)
		if unusable(err) {
			ps, err = producers{forgottenID: codec.NoProducer}, nil
		}
		s.producers, stray.highestProducerID = ps, ps.highestID()
		return err
	}
	if stray.highestProducerID = s.producers.highestID(); stray.highestProducerID == codec.NoProducer {
		return nil
	}
	return writeSynced(l.fs, l.pathOf(stray.snapshotName()), s.producers.snapshot())
}
