package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// parallelRedos is how many logs a start redoes at once.
const parallelRedos = 16

// debt is what the journal may hold that one log's segment lacks. Such a log cannot be opened until it is redone.
type debt struct {
	files []*journalFile
	// plan is nil until the files have been read.
	plan *redoPlan
}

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
		data, _, err := readSealed(d.fs, d.pathOfJournal(f))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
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

// recoverJournal moves what an earlier process left in the journal to the segments.
// A log for which that fails keeps a debt, and holds up no other.
func (d *Dir) recoverJournal() error {
	j := d.journal
	files, plans, err := d.inheritedJournal()
	if err != nil {
		return fmt.Errorf("cannot read the journal: %w", err)
	}
	var redos errgroup.Group
	redos.SetLimit(parallelRedos)
	for _, id := range sortedPartitions(plans) {
		j.noteEra(plans[id].key.era)
		redos.Go(func() error {
			if d.newLog(id, noTime).redo(plans[id]) != nil {
				j.mu.Lock()
				defer j.mu.Unlock()
				j.debts[id] = &debt{plan: plans[id]}
			}
			return nil
		})
	}
	_ = redos.Wait() // None returns an error.
	if j.inherited = files; j.removeInherited() {
		j.nextEra.Store(0)
	}
	return nil
}

// removeInherited durably removes an earlier process's files, once all is redone, and reports whether they are gone.
func (j *journal) removeInherited() bool {
	d := j.dir
	j.mu.Lock()
	files, owed := j.inherited, len(j.debts) > 0
	if !owed {
		j.inherited = nil
	}
	j.mu.Unlock()
	if owed {
		return false
	}
	var err error
	for _, f := range files {
		err = errors.Join(err, d.watchdog.RemoveFile(d.pathOfJournal(f)))
	}
	// Even with none to remove: the earlier process may have been killed as it removed them.
	if syncErr := d.fs.SyncDir(d.journalPath()); !errors.Is(syncErr, fs.ErrNotExist) {
		err = errors.Join(err, syncErr)
	}
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.noteEra(0)
	}
	return err == nil
}

// payDebt comes before the recovery of a log.
func (l *Log) payDebt() error {
	j := l.dir.journal
	j.mu.Lock()
	owed := j.debts[l.partition]
	j.mu.Unlock()
	if owed == nil {
		return nil
	}
	if owed.plan == nil {
		plans, err := l.dir.planRedo(owed.files)
		if err != nil {
			return err
		}
		owed.plan = cmp.Or(plans[l.partition], &redoPlan{})
	}
	if err := l.dir.newLog(l.partition, l.now).redo(owed.plan); err != nil {
		return fmt.Errorf("cannot move batches from the journal to their segment: %w", err)
	}
	j.forgive(func(id codec.PartitionID) bool { return id == l.partition })
	return nil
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
	m, _, err := l.readManifest(names)
	if err != nil || !l.hasManifest || plan.key != (segmentKey{l.partition, m.era, m.active.number}) {
		return err
	}
	n, err := l.readBounds(m)
	if err != nil {
		return err
	}
	batches := slices.DeleteFunc(slices.Clone(plan.batches), func(b plannedBatch) bool { return b.position < n.synced.sizeBytes })
	raisesBound := plan.confirmed.sizeBytes > n.synced.sizeBytes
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
	if err == nil && !(slices.Contains(names, m.active.name()) && slices.Contains(names, boundsName)) {
		err = l.fs.SyncDir(l.path)
	}
	return err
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
		if _, err := source.ReadAt(data, int64(b.at)); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if entry, err := parseEntry(data); err == nil && entry.key == key && entry.position == b.position {
			if _, err := segment.WriteAt(entry.batch, b.position); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveSpentEra voids the journal's entries for batches that recovery has dropped,
// before their places are written again.
func (l *Log) leaveSpentEra() error {
	if !l.eraSpent {
		return nil
	}
	l.structure.Lock()
	defer l.structure.Unlock()
	return l.beginEraWith(l.manifest.cutTo(l.manifest.closed, l.active, l.epochs))
}
