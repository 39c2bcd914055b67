package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/echolog/echolog/storage/vfs"
)

const (
	journalName      = "journal"
	journalFileCount = 32
	// The journal takes a part of its volume, within these bounds.
	journalDivisor  = 32
	minJournalBytes = journalFileCount * 16 << 10
	maxJournalBytes = 1 << 30
	// A round that fits this often in maxPreparedBytes prepares the blocks of those to come.
	minPreparedRounds = 8
	maxPreparedBytes  = 256 << 10
)

// journalFile is written over again and again, since a sync of blocks that a file
// has had before has no metadata to write.
type journalFile struct {
	salt, slot int64
	// claims counts the logs that need it. The journal's mu guards it.
	claims int

	// The rest is for the goroutine that writes rounds.
	allocatedBytes, writtenBytes int64
	nameSynced                   bool
}

func (d *Dir) journalPath() string { return filepath.Join(d.path, journalName) }

func (d *Dir) pathOfJournal(f *journalFile) string {
	return filepath.Join(d.journalPath(), fmt.Sprintf("%016x-%02d", f.salt, f.slot))
}

func parseJournalName(name string) (*journalFile, bool) {
	left, right, _ := strings.Cut(name, "-")
	salt, saltErr := strconv.ParseUint(left, 16, 63)
	slot, slotErr := strconv.ParseUint(right, 10, 31)
	return &journalFile{salt: int64(salt), slot: int64(slot)}, saltErr == nil && slotErr == nil
}

// journalFiles hands out places in the files. The journal's mu guards it.
type journalFiles struct {
	salt, fileBytes int64
	all, free       []*journalFile
	current         *journalFile
	position        int64

	// These are for the goroutine that writes rounds.
	opened *journalFile
	handle vfs.File
}

// LimitJournal replaces the size that OpenDir chose for the journal. Call it before any log is opened.
func (d *Dir) LimitJournal(sizeBytes int64) {
	d.journal.files.fileBytes = int64(vfs.Aligned(int(min(max(sizeBytes, minJournalBytes), maxJournalBytes) / journalFileCount)))
}

func (fs *journalFiles) used() int { return len(fs.all) - len(fs.free) }

// reserve returns no file if all are claimed.
func (fs *journalFiles) reserve(sizeBytes int) (file *journalFile, position int64) {
	if fs.position+int64(sizeBytes) > fs.fileBytes {
		fs.leaveCurrent()
	}
	switch {
	case fs.current != nil:
	case len(fs.free) > 0:
		fs.current, fs.free = fs.free[0], fs.free[1:]
	case len(fs.all) < journalFileCount:
		fs.current = &journalFile{salt: fs.salt, slot: int64(len(fs.all))}
		fs.all = append(fs.all, fs.current)
	default:
		return nil, 0
	}
	position = fs.position
	fs.position += int64(sizeBytes)
	return fs.current, position
}

func (fs *journalFiles) leaveCurrent() {
	if left := fs.current; left != nil {
		fs.current, fs.position = nil, 0
		fs.freeIfUnclaimed(left)
	}
}

func (fs *journalFiles) freeIfUnclaimed(f *journalFile) {
	if f.claims == 0 && f != fs.current {
		fs.free = append(fs.free, f)
	}
}

// writeSynced makes whole blocks durable.
func (j *journal) writeSynced(f *journalFile, blocks []byte, position int64) error {
	d, files := j.dir, &j.files
	if err := j.open(f); err != nil {
		return err
	}
	if neededBytes := position + int64(len(blocks)); neededBytes > f.allocatedBytes {
		targetBytes := min(2*neededBytes, files.fileBytes)
		if _, err := d.roomFor(d.path, targetBytes-f.allocatedBytes, false); err != nil {
			return err
		}
		if err := files.handle.Allocate(f.allocatedBytes, targetBytes-f.allocatedBytes); err != nil {
			return err
		}
		f.allocatedBytes = targetBytes
	}
	blocks = f.withPreparedBlocks(blocks, position)
	if _, err := files.handle.WriteAt(blocks, position); err != nil {
		return err
	}
	f.writtenBytes = max(f.writtenBytes, position+int64(len(blocks)))
	return files.handle.Sync()
}

// withPreparedBlocks adds zeros to a small round that reaches new blocks, within the capacity of blocks.
// The next rounds then have no metadata to sync, even in a file's first use.
func (f *journalFile) withPreparedBlocks(blocks []byte, position int64) []byte {
	roundBytes := len(blocks)
	if position+int64(roundBytes) <= f.writtenBytes || roundBytes*minPreparedRounds > maxPreparedBytes {
		return blocks
	}
	blocks = blocks[:max(roundBytes, min(maxPreparedBytes, vfs.Aligned(cap(blocks)/2), int(f.allocatedBytes-position)))]
	clear(blocks[roundBytes:])
	return blocks
}

func (j *journal) open(f *journalFile) (err error) {
	d, files := j.dir, &j.files
	if files.opened == f {
		return nil
	}
	files.closeHandle()
	if !f.nameSynced {
		if err := d.fs.MkdirAll(d.journalPath()); err != nil {
			return err
		}
	}
	if files.handle, err = d.fs.OpenDirect(d.pathOfJournal(f)); err != nil {
		return err
	}
	if !f.nameSynced {
		if err := errors.Join(d.fs.SyncDir(d.journalPath()), d.fs.SyncDir(d.path)); err != nil {
			return err
		}
	}
	files.opened, f.nameSynced = f, true
	return nil
}

func (fs *journalFiles) closeHandle() {
	if fs.handle != nil {
		_ = fs.handle.Close() // All that counts was synced.
	}
	fs.opened, fs.handle = nil, nil
}

// close removes the files that no log needs, which after a clean stop is all of them.
func (j *journal) close() error {
	j.files.closeHandle()
	var err error
	for _, f := range j.files.all {
		if f.claims == 0 {
			err = errors.Join(err, j.dir.watchdog.RemoveFile(j.dir.pathOfJournal(f)))
		}
	}
	return err
}
