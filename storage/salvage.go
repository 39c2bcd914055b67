package storage

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Salvaged describes a log once its damage is taken out.
type Salvaged struct {
	Lost []codec.OffsetRange
	// AsidePath is the directory that has the removed bytes, if any were removed.
	AsidePath string
	// StartOffset is below the first file if no trim is known to have removed what lay before that.
	StartOffset, EndOffset int64
	Epochs                 Epochs
	// Incomplete says that Lost may lack offsets, which only a manifest would show.
	Incomplete bool
}

// Salvage reads the whole log and finds every sound batch, also after damage.
// With apply it keeps just those, at their offsets, and copies the other bytes
// aside. Without, it changes nothing. Offsets lost at the very end are used again.
func (l *Log) Salvage(apply bool) (Salvaged, error) {
	l.staged.drop()
	if err := l.Sync(); err != nil {
		return Salvaged{}, err
	}
	if apply {
		if err := l.prepareToWrite(); err != nil {
			return Salvaged{}, err
		}
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	first := l.manifest.first().baseOffset
	s := salvage{log: l, historyEnd: first, Salvaged: Salvaged{StartOffset: l.StartOffset(), EndOffset: first}}
	if l.halted.lostManifest() {
		s.StartOffset = min(first, l.halted.trimmedOffset)
		s.Lost = withRange(nil, s.StartOffset, first)
	} else {
		s.historyEnd = max(first, l.historyEnd())
	}
	s.Epochs, s.hasTransactions = l.epochs.since(first).before(s.historyEnd), l.producers.hasTransactions()
	defer func() {
		for _, out := range s.rewrites {
			out.close()
		}
	}()
	for _, source := range l.salvageSources() {
		if err := s.sift(&source); err != nil {
			return Salvaged{}, withCode(err)
		}
	}
	if s.planGaps(); !apply {
		return s.Salvaged, nil
	}
	for i := range s.sifted {
		if err := s.keep(&s.sifted[i]); err != nil {
			return Salvaged{}, withCode(err)
		}
	}
	if len(s.rewrites) > 0 || l.halted != nil {
		if err := s.commit(); err != nil {
			return Salvaged{}, withCode(err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.surveys)
	return s.Salvaged, nil
}

// salvageSources returns the segments as they should be.
func (l *Log) salvageSources() []segment {
	if l.halted != nil && len(l.halted.strays) > 0 {
		return l.halted.strays
	}
	return append(slices.Clone(l.manifest.closed), l.active)
}

type salvage struct {
	Salvaged
	log      *Log
	sifted   []siftedSegment
	kept     []segment
	rewrites []*rewrite
	// Below historyEnd the epochs are known, also those that began in a hole.
	historyEnd      int64
	hasTransactions bool
	// Only a log without a manifest needs these. They are of the files kept, and sifted, so far.
	producers, siftedProducers  producers
	endsWithBatch, endsInDamage bool
}

type siftedSegment struct {
	source segment
	// fromOffset is past what earlier files have.
	fromOffset int64
	stretches  []stretch
	sound      bool
	gap        *edgeGap
}

// sift finds the sound batches of one segment.
func (s *salvage) sift(source *segment) error {
	l := s.log
	sc, err := l.openScanner(source)
	if err != nil {
		return err
	}
	defer sc.close()
	w := l.newSurveyor(sc, source, l.epochs, l.historyEnd())
	if l.halted.lostManifest() {
		w = l.newSurveyor(sc, source, s.Epochs, s.EndOffset)
	}
	w.lenient, w.fromOffset = true, max(source.baseOffset, s.EndOffset)
	sv, err := w.survey()
	if err != nil {
		return err
	}
	for _, start := range sv.batchEpochs {
		s.Epochs = s.Epochs.withStart(start)
	}
	sound := len(sv.holes) == 0 && sv.stamps == source.stamps && source.endOffset != maxOffset
	sifted := siftedSegment{source: *source, fromOffset: w.fromOffset, stretches: sv.stretches, sound: sound}
	if l.halted.lostManifest() {
		err = s.siftStray(&sifted, sc, sv.batchEpochs)
	}
	for _, found := range sifted.stretches {
		if found.damage == nil {
			s.EndOffset = found.endOffset
		}
	}
	s.sifted, s.hasTransactions = append(s.sifted, sifted), s.hasTransactions || sv.hasTransactions
	return err
}

func (s *salvage) keep(found *siftedSegment) error {
	if found.sound {
		s.kept = append(s.kept, found.source)
		return nil
	}
	sc, err := s.log.openScanner(&found.source)
	if err != nil {
		return err
	}
	defer sc.close()
	successor := found.source
	if successor.baseOffset = found.fromOffset; !s.log.halted.lostManifest() {
		return s.rewrite(sc, &successor, found.stretches)
	}
	if err := s.restoreSnapshot(&successor); err != nil {
		return err
	}
	if err := s.rewrite(sc, &successor, found.stretches); err != nil {
		return err
	}
	_, err = s.log.recordSegment(&s.producers, &s.kept[len(s.kept)-1], s.Epochs)
	return err
}

// putAside copies what can be read of a hole, and returns the directory if there was anything.
func (l *Log) putAside(sc *scanner, hole *stretch, era int64) (dir string, err error) {
	endPosition := min(hole.endPosition, sc.sizeBytes)
	if hole.position >= endPosition {
		return "", nil
	}
	parent := filepath.Join(l.dir.path, asideName)
	dir = filepath.Join(parent, fmt.Sprintf("%s-%s-%d", filepath.Base(filepath.Dir(l.path)), filepath.Base(l.path), era))
	if err := l.fs.MkdirAll(dir); err != nil {
		return "", err
	}
	file, err := l.fs.OpenWritable(filepath.Join(dir, fmt.Sprintf("%s.%d", filepath.Base(sc.path), hole.position)))
	if err != nil {
		return "", err
	}
	for position := hole.position; position < endPosition && err == nil; position += sectorBytes - position%sectorBytes {
		var sector []byte
		if sector, err = sc.bytesAt(position, int(min(endPosition-position, sectorBytes-position%sectorBytes))); err == nil {
			_, err = file.WriteAt(sector, position-hole.position)
		} else if isUnreadable(err) {
			err = nil
		}
	}
	return dir, errors.Join(err, file.Sync(), file.Close(), l.fs.SyncDir(dir), l.fs.SyncDir(parent), l.fs.SyncDir(l.dir.path))
}

func (s *salvage) rewrite(sc *scanner, source *segment, stretches []stretch) error {
	out, err := s.log.startRewrite(source)
	if err != nil {
		return err
	}
	s.rewrites = append(s.rewrites, out)
	for i := range stretches {
		var dir string
		if found := &stretches[i]; found.damage == nil {
			err = out.addSound(sc, found, source, maxOffset)
		} else {
			if dir, err = s.log.putAside(sc, found, s.log.era); err == nil && found.endOffset < s.EndOffset {
				err = s.leaveGap(out, found, source)
			}
		}
		if s.AsidePath = cmp.Or(dir, s.AsidePath); err != nil {
			return err
		}
	}
	if err := out.finish(); err != nil {
		return err
	}
	// Without a manifest, two files may claim one base offset.
	if last := len(s.kept) - 1; last >= 0 && s.kept[last].baseOffset == source.baseOffset {
		s.kept = s.kept[:last]
	}
	s.kept = append(s.kept, out.segment)
	return nil
}

// commit ends the log with its last sound batch, as any copy of it would end.
func (s *salvage) commit() error {
	l, count := s.log, len(s.kept)
	for count > 1 && s.kept[count-1].sizeBytes == 0 {
		count--
	}
	last := s.kept[count-1]
	next := l.manifest.cutTo(s.kept[:count-1], last, s.Epochs)
	end, err := l.replay(next, &last, &expectation{synced: last.extent, history: s.Epochs, historyEnd: last.endOffset}, last.endOffset)
	if err != nil {
		return err
	}
	if end.file, err = l.fs.OpenWritable(l.pathOf(last.name())); err != nil {
		return err
	}
	return l.beginEra(next, &end)
}
