package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
)

// redoPatience is how long a start waits for redos while none ends.
const redoPatience = 2 * time.Second

// debt is what the journal may hold that one log's segment lacks. Such a log cannot be opened until it is redone.
type debt struct {
	files []*journalFile

	// paying is held during a redo, and guards the rest.
	paying sync.Mutex
	paid   bool
	// plan is nil until the files have been read.
	plan *redoPlan
}

// recoverJournal moves what an earlier process left in the journal to the segments.
// A log for which that fails or hangs keeps a debt, and holds up no other.
func (d *Dir) recoverJournal() error {
	j := d.journal
	files, plans, err := d.inheritedJournal()
	if err != nil {
		return fmt.Errorf("cannot read the journal: %w", err)
	}
	for id, plan := range plans {
		j.noteEra(plan.key.era)
		j.debts[id] = &debt{plan: plan}
	}
	ended := make(chan struct{}, len(plans))
	for _, id := range sortedPartitions(plans) {
		d.background.Go(func() {
			d.syncSlots.Enter()
			defer d.syncSlots.Leave()
			_ = d.payDebt(id) // Opening the log tries again, and reports it.
			ended <- struct{}{}
		})
	}
	for left := len(plans); left > 0; left-- {
		select {
		case <-ended:
		case <-time.After(redoPatience):
			left = 0
		}
	}
	j.mu.Lock()
	j.inherited = files
	j.mu.Unlock()
	if j.removeInherited() {
		j.nextEra.Store(0)
	}
	return nil
}

// payDebt comes before the recovery of a log.
func (d *Dir) payDebt(id codec.PartitionID) error {
	j := d.journal
	j.mu.Lock()
	owed := j.debts[id]
	j.mu.Unlock()
	if owed == nil {
		return nil
	}
	owed.paying.Lock()
	defer owed.paying.Unlock()
	if owed.paid {
		return nil
	}
	if owed.plan == nil {
		plans, err := d.planRedo(owed.files)
		if err != nil {
			return err
		}
		owed.plan = cmp.Or(plans[id], &redoPlan{})
	}
	if err := d.newLog(id, noTime).redo(owed.plan); err != nil {
		return fmt.Errorf("cannot move batches from the journal to their segment: %w", err)
	}
	owed.paid = true
	j.forgive(id)
	return nil
}

// turnToDebt leaves the claim of a log whose sync has failed to the next recovery of its files.
func (j *journal) turnToDebt(l *Log) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if files := l.claim.files; len(files) > 0 {
		if earlier := j.debts[l.partition]; earlier != nil {
			files = slices.Concat(earlier.files, files)
		}
		j.debts[l.partition], l.claim.files = &debt{files: files}, nil
	}
}

// checkNotRedoing comes before a log's removal, since a redo that hangs could go on in a later log of that name.
func (j *journal) checkNotRedoing(id codec.PartitionID) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if owed := j.debts[id]; owed != nil {
		if !owed.paying.TryLock() {
			return fmt.Errorf("%s is still being redone; check the disk", j.dir.logPath(id))
		}
		owed.paying.Unlock()
	}
	return nil
}

// forgive ends the debts of logs that were redone or removed.
func (j *journal) forgive(ids ...codec.PartitionID) {
	j.mu.Lock()
	for _, id := range ids {
		if owed := j.debts[id]; owed != nil {
			j.release(owed.files)
			delete(j.debts, id)
		}
	}
	inherited := len(j.inherited) > 0
	j.mu.Unlock()
	if inherited {
		j.removeInherited()
	}
}

func (j *journal) forgiveTopic(topic codec.TopicID) {
	j.mu.Lock()
	ids := sortedPartitions(j.debts)
	j.mu.Unlock()
	j.forgive(slices.DeleteFunc(ids, func(id codec.PartitionID) bool { return id.Topic != topic })...)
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
