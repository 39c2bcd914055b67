package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// LogReport is what Verify found in one log.
type LogReport struct {
	// Identity has only Partition set if its file is missing or damaged.
	Identity               Identity
	Path                   string
	StartOffset, EndOffset int64
	Segments               int
	// These count what is sound.
	Batches, Records, Bytes int64
	// Damage has every hole, and a manifest that is lost.
	Damage []*DamageError
}

// StoredBatch is a batch and where it lies. It is valid only during a visit.
type StoredBatch struct {
	Identity Identity
	File     string
	Position int64
	Batch    codec.Batch
}

// Verify checks every batch in the data directory of a stopped broker, and
// changes nothing. Damage is in the reports, not in the error. A torn tail is not
// damage, and nor is a fault in a file that the broker can rebuild.
func Verify(fileSystem vfs.FS, path string) ([]LogReport, error) {
	d, err := lockDir(fileSystem, path)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return Dump(fileSystem, path, func(Identity) bool { return true }, func(StoredBatch) error { return nil })
}

// Dump is Verify of the wanted logs that also visits each sound batch, in order.
// It stops at the first error of visit, and returns it. It takes no lock: on a
// running broker, a segment that is removed meanwhile shows as damage.
func Dump(fileSystem vfs.FS, path string, wanted func(Identity) bool, visit func(StoredBatch) error) ([]LogReport, error) {
	d := newDir(fileSystem, path)
	if err := d.readLabel(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q has no %s: give the directory that the broker has as its data directory", path, labelName)
	} else if err != nil {
		return nil, err
	}
	partitions, err := d.Logs()
	if err != nil {
		return nil, err
	}
	_, plans, err := d.inheritedJournal()
	if err != nil {
		return nil, err
	}
	reports := make([]LogReport, 0, len(partitions))
	for _, id := range partitions {
		identity, err := d.readIdentity(id)
		if err != nil && !unusable(err) {
			return reports, err
		}
		identity.Partition = id
		if !wanted(identity) {
			continue
		}
		report, err := d.inspect(identity, plans[id], visit)
		if err != nil {
			return reports, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// inspect shows a log as a start would leave it: with what the journal has for it, if anything.
func (d *Dir) inspect(identity Identity, plan *redoPlan, visit func(StoredBatch) error) (LogReport, error) {
	if plan != nil {
		d = newDir(vfs.Overlay(d.fs), d.path)
		// A broker that has stopped meanwhile has settled all, and removed its journal.
		if err := d.newLog(identity.Partition, noTime).redo(plan); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return LogReport{}, err
		}
	}
	l := d.newLog(identity.Partition, noTime)
	names, err := d.fs.List(l.path)
	if err == nil {
		_, err = l.load(names)
	}
	if err != nil {
		return LogReport{}, err
	}
	report := LogReport{Identity: identity, Path: l.path, StartOffset: l.StartOffset(), EndOffset: l.EndOffset()}
	for _, s := range append(slices.Clone(l.manifest.closed), l.active) {
		report.Segments++
		sv, err := l.visitSound(&s, l.epochs, l.historyEnd(), func(position int64, b codec.Batch) error {
			report.Batches++
			report.Records += int64(b.RecordCount())
			report.Bytes += int64(len(b))
			return visit(StoredBatch{Identity: identity, File: l.pathOf(s.name()), Position: position, Batch: b})
		})
		if sv != nil {
			report.Damage = append(report.Damage, sv.holes...)
		}
		if err != nil {
			return report, err
		}
	}
	if lost := l.LostManifest(); lost != nil {
		report.Damage = append(report.Damage, lost)
	}
	return report, nil
}

// visitSound returns a survey even if visit fails.
func (l *Log) visitSound(s *segment, history Epochs, historyEnd int64, visit func(position int64, b codec.Batch) error) (*survey, error) {
	sc, err := l.openScanner(s)
	if err != nil {
		return nil, err
	}
	defer sc.close()
	sv, err := l.newSurveyor(sc, s, history, historyEnd).survey()
	if err != nil {
		return nil, err
	}
	for _, found := range sv.stretches {
		for position := found.position; found.damage == nil && position < found.endPosition; {
			b, err := sc.batchAt(position)
			if err == nil {
				err = visit(position, b)
			}
			if err != nil {
				return sv, err
			}
			position += int64(len(b))
		}
	}
	return sv, nil
}
