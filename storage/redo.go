package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// redoPlan is the entries for the latest segment of one log. A log settles before it
// takes another segment or era, so no earlier ones matter.
type redoPlan struct {
	key       segmentKey
	batches   []plannedBatch
	confirmed extent
}

type plannedBatch struct {
	position      int64
	file          *journalFile
	at, sizeBytes int32
}

// planRedo reads journal files, and passes over what is torn or damaged in them.
func (d *Dir) planRedo(files []*journalFile) (map[codec.PartitionID]*redoPlan, error) {
	plans := make(map[codec.PartitionID]*redoPlan)
	for _, f := range files {
		data, unreadable, err := readSealed(d.fs, d.pathOfJournal(f))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// Its confirmations are out of reach too, so no hole would show what was lost.
		if unreadable && data == nil {
			return nil, fmt.Errorf("the disk cannot open %s: mend the disk, or remove that file and lose the records that only it has", d.pathOfJournal(f))
		}
		err = eachEntry(data, f.salt, func(at int, entry *journalEntry) {
			key := entry.key
			plan := plans[key.partition]
			if plan == nil || cmp.Or(cmp.Compare(key.era, plan.key.era), cmp.Compare(key.number, plan.key.number)) > 0 {
				plan = &redoPlan{key: key}
				plans[key.partition] = plan
			}
			switch {
			case key != plan.key:
			case entry.batch != nil:
				plan.batches = append(plan.batches, plannedBatch{entry.position, f, int32(at), int32(entry.sizeBytes)})
			case entry.confirmed.sizeBytes > plan.confirmed.sizeBytes:
				plan.confirmed = entry.confirmed
			}
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.pathOfJournal(f), err)
		}
	}
	return plans, nil
}

// inheritedJournal returns the files that an earlier process left, and what is in them.
func (d *Dir) inheritedJournal() (files []*journalFile, plans map[codec.PartitionID]*redoPlan, err error) {
	names, err := d.fs.List(d.journalPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, name := range names {
		if f, ours := parseJournalName(name); ours {
			files = append(files, f)
		}
	}
	plans, err = d.planRedo(files)
	return files, plans, err
}

// redo durably writes the journal's batches to their places, for recovery to find. It
// raises the synced bound to what was confirmed, so a batch that the journal has lost
// is a hole. It may be repeated, and l is of no further use.
func (l *Log) redo(plan *redoPlan) error {
	names, err := l.fs.List(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	m, err := l.manifestFor(plan.key, names)
	if m == nil {
		return err
	}
	n, err := l.readBounds(m)
	if err != nil || !l.hasManifest && n.latestEra > m.era {
		return err
	}
	from := n.synced.sizeBytes
	if !l.hasManifest {
		// The entries may be of an era that has ended, so they may only add to what is there.
		if from, err = l.soundEnd(&m.active, from); err != nil || !slices.ContainsFunc(plan.batches, func(b plannedBatch) bool { return b.position == from }) {
			return err
		}
	}
	batches := slices.DeleteFunc(slices.Clone(plan.batches), func(b plannedBatch) bool { return b.position < from })
	raisesBound := plan.confirmed.sizeBytes > n.synced.sizeBytes && l.hasManifest
	if len(batches) == 0 && !raisesBound {
		return nil
	}
	slices.SortFunc(batches, func(a, b plannedBatch) int { return cmp.Compare(a.position, b.position) })
	err = l.changeSynced(m.active.name(), func(segment vfs.File) error { return l.copyBatches(segment, plan.key, batches) })
	if err == nil && raisesBound {
		if err = l.replaceUnreadableBounds(); err == nil {
			err = l.changeSynced(boundsName, func(bounds vfs.File) error {
				l.boundsFile = bounds
				return l.storeSyncedBound(m.era, m.active.number, plan.confirmed)
			})
		}
	}
	if err == nil && (!slices.Contains(names, m.active.name()) || !slices.Contains(names, boundsName)) {
		err = l.fs.SyncDir(l.path)
	}
	return err
}

// manifestFor returns nil unless key names the active segment. With the manifest lost it
// trusts the key, so that a salvage finds the batches.
func (l *Log) manifestFor(key segmentKey, names []string) (*manifest, error) {
	m, lost, err := l.readManifest(names)
	switch {
	case err != nil:
		return nil, err
	case l.hasManifest && key == segmentKey{l.partition, m.era, m.active.number}:
		return m, nil
	case lost == nil:
		return nil, nil
	}
	for _, name := range names {
		if baseOffset, number, ok := parseFileName(name, segmentSuffix); ok && number == key.number {
			m.era, m.active.baseOffset, m.active.number = key.era, baseOffset, number
			return m, nil
		}
	}
	return nil, nil
}

// soundEnd returns where the batches end that follow a position, short of any that a spare brought along.
func (l *Log) soundEnd(s *segment, position int64) (int64, error) {
	sc, err := l.openScanner(s)
	if err != nil {
		return 0, err
	}
	defer sc.close()
	for {
		b, err := sc.batchAt(position)
		if _, flawed := errors.AsType[flaw](err); flawed || err == nil && b.BaseOffset() < s.baseOffset {
			return position, nil
		} else if err != nil {
			return 0, err
		}
		position += int64(len(b))
	}
}

func (l *Log) changeSynced(name string, change func(vfs.File) error) error {
	file, err := l.fs.OpenWritable(l.pathOf(name))
	if err != nil {
		return err
	}
	if err = change(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (l *Log) copyBatches(segment vfs.File, key segmentKey, batches []plannedBatch) error {
	for len(batches) > 0 {
		count := slices.IndexFunc(batches, func(b plannedBatch) bool { return b.file != batches[0].file })
		if count < 0 {
			count = len(batches)
		}
		if err := l.copyFromFile(segment, key, batches[:count]); err != nil {
			return err
		}
		batches = batches[count:]
	}
	return nil
}

// copyFromFile checks each entry again, since a running broker may have written over it.
func (l *Log) copyFromFile(segment vfs.File, key segmentKey, batches []plannedBatch) error {
	source, err := l.fs.Open(l.dir.pathOfJournal(batches[0].file))
	if err != nil {
		return err
	}
	defer source.Close()
	var data []byte
	for _, b := range batches {
		data = slices.Grow(data[:0], int(b.sizeBytes))[:b.sizeBytes]
		_, err := source.ReadAt(data, int64(b.at))
		if cannotRead(err) {
			// As in the plan, such a sector counts as zeros, which the entry may well have had there.
			_, err = readSectors(source, data, int64(b.at))
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if entry, err := parseEntry(data); err == nil && entry.key == key && entry.position == b.position {
			if err := writeOverBadSectors(segment, entry.batch, b.position); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeOverBadSectors falls back on whole pages, since the kernel reads a page of which
// it is to write a part. What could not be read becomes zeros, and so stays a hole.
func writeOverBadSectors(file vfs.File, data []byte, position int64) error {
	if _, err := file.WriteAt(data, position); !cannotRead(err) {
		return err
	}
	pageBytes := os.Getpagesize()
	lead := int(position % int64(pageBytes))
	pages := make([]byte, (lead+len(data)+pageBytes-1)/pageBytes*pageBytes)
	if _, err := readSectors(file, pages, position-int64(lead)); err != nil {
		return err
	}
	copy(pages[lead:], data)
	_, err := file.WriteAt(pages, position-int64(lead))
	return err
}
