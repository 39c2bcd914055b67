package storage

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Salvaged describes a log once its damage is taken out.
type Salvaged struct {
	Lost []codec.OffsetRange
	// AsidePath is the directory that has the removed bytes, if any were removed.
	AsidePath string
	EndOffset int64
	Epochs    Epochs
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
	s := salvage{log: l, apply: apply, Salvaged: Salvaged{EndOffset: first, Epochs: l.epochs.since(first).before(first)}}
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
	if !apply {
		return s.Salvaged, nil
	}
	if len(s.rewrites) > 0 || l.halted != nil {
		if err := s.commit(); err != nil {
			return Salvaged{}, withCode(err)
		}
	}
	l.clearDamageIf(func(*DamageError) bool { return true })
	return s.Salvaged, nil
}

// salvageSources returns the segments as they should be.
func (l *Log) salvageSources() []segment {
	active := l.active
	if l.halted != nil {
		if len(l.halted.strays) > 0 {
			return l.halted.strays
		}
		active.extent, active.index.recent = l.halted.synced, nil
	}
	return append(slices.Clone(l.manifest.closed), active)
}

type salvage struct {
	Salvaged
	log      *Log
	apply    bool
	kept     []segment
	rewrites []*rewrite
}

// span is a range of positions in a file.
type span struct{ start, end int64 }

// sift sorts one segment into sound batches and spans of other bytes.
func (s *salvage) sift(source *segment) error {
	sc, err := s.log.openScanner(source)
	if err != nil {
		return err
	}
	defer sc.close()
	if source.number != s.log.active.number || s.log.halted == nil {
		sc.sizeBytes = min(sc.sizeBytes, source.sizeBytes)
	}
	x := expectation{synced: source.extent, history: s.log.epochs, historyEnd: s.log.active.endOffset}
	found := source.emptied()
	found.endOffset = max(found.endOffset, s.EndOffset)
	successor := *source
	successor.baseOffset = found.endOffset
	var sound, bad []span
	for position := int64(0); position < max(sc.sizeBytes, source.sizeBytes); {
		b, next, err := s.nextSound(sc, &x, position, found.endOffset, source.gaps)
		if err != nil {
			return err
		}
		if next > position {
			bad = append(bad, span{position, next})
			s.lose(found.endOffset, b, source)
		}
		if b == nil {
			break
		}
		found.add(b, source.lastWriteMillis)
		found.index.recent = found.index.recent[:0]
		s.EndOffset, s.Epochs, position = b.NextOffset(), s.Epochs.with(b), next+int64(len(b))
		if last := len(sound) - 1; last >= 0 && sound[last].end == next {
			sound[last].end = position
		} else {
			sound = append(sound, span{next, position})
		}
	}
	if !s.apply {
		return nil
	}
	if len(bad) == 0 && found.stamps == source.stamps && found.sizeBytes == source.sizeBytes && found.endOffset == source.endOffset {
		s.kept = append(s.kept, *source)
		return nil
	}
	if err := s.putAside(sc, bad); err != nil {
		return err
	}
	return s.rewrite(sc, &successor, sound)
}

// nextSound returns the first sound batch from a position on, and where it
// starts. If there is none, it returns where the synced bytes end.
func (s *salvage) nextSound(sc *scanner, x *expectation, start, endOffset int64, gaps bool) (codec.Batch, int64, error) {
	try := func(position int64) (codec.Batch, error) {
		header, err := sc.bytesAt(position, codec.BatchHeaderBytes)
		if err == nil {
			// The stamps rule out nearly every position before a CRC is spent on it.
			err = x.check(header, position, endOffset, s.Epochs.last(), gaps || position > start)
		}
		var b codec.Batch
		if err == nil {
			b, err = sc.batchAt(position)
		}
		if _, flawed := errors.AsType[flaw](err); flawed {
			return nil, nil
		}
		return b, err
	}
	if b, err := try(start); b != nil || err != nil || start >= x.synced.sizeBytes {
		return b, start, err
	}
	// The damaged batch's length is tried first, since a payload may look like a batch.
	if sizeBytes, err := sc.sizeAt(start); err == nil {
		next := start + int64(sizeBytes)
		if b, err := try(next); b != nil || err != nil {
			return b, next, err
		}
	}
	for position := start + 1; position <= min(x.synced.sizeBytes, sc.sizeBytes); position++ {
		if b, err := try(position); b != nil || err != nil {
			return b, position, err
		}
	}
	return nil, x.synced.sizeBytes, nil
}

// lose records the offsets from one up to the next sound batch, or to the end of source.
func (s *salvage) lose(from int64, next codec.Batch, source *segment) {
	until := source.endOffset
	if next != nil {
		until = next.BaseOffset()
	}
	switch last := len(s.Lost) - 1; {
	case until <= from || until == maxOffset:
	case last >= 0 && s.Lost[last].Until == from:
		s.Lost[last].Until = until
	default:
		s.Lost = append(s.Lost, codec.OffsetRange{From: from, Until: until})
	}
}

func (s *salvage) putAside(sc *scanner, spans []span) error {
	l := s.log
	parent := filepath.Join(l.dir.path, asideName)
	dir := filepath.Join(parent, fmt.Sprintf("%s-%s-%d", filepath.Base(filepath.Dir(l.path)), filepath.Base(l.path), l.era))
	for _, bad := range spans {
		if bad.start >= sc.sizeBytes {
			continue
		}
		if err := l.fs.MkdirAll(dir); err != nil {
			return err
		}
		file, err := l.fs.OpenWritable(filepath.Join(dir, fmt.Sprintf("%s.%d", filepath.Base(sc.path), bad.start)))
		if err != nil {
			return err
		}
		_, err = io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(sc.file, bad.start, bad.end-bad.start))
		if err := errors.Join(err, file.Sync(), file.Close(), l.fs.SyncDir(dir), l.fs.SyncDir(parent), l.fs.SyncDir(l.dir.path)); err != nil {
			return err
		}
		s.AsidePath = dir
	}
	return nil
}

func (s *salvage) rewrite(sc *scanner, source *segment, spans []span) error {
	out, err := s.log.startRewrite(source)
	if err != nil {
		return err
	}
	s.rewrites = append(s.rewrites, out)
	for _, sound := range spans {
		for position := sound.start; position < sound.end; {
			b, err := sc.batchAt(position)
			if err == nil {
				err = out.add(b, source)
			}
			if err != nil {
				return err
			}
			position += int64(len(b))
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
