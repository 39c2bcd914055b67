package storage

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/stack"
	"github.com/echolog/echolog/storage/vfs"
)

const (
	maxRoundBytes = 2 << 20

	// After a failure the journal rests for pauseTicks. A round that takes stallTicks is not waited for.
	pauseTicks = 4
	stallTicks = 3
)

// journal syncs the small writes of all logs together. Each round is one write and one
// sync, and takes whatever has gathered during the last.
//
// It is only ever a faster way. When it is full, fails or stalls, the groups that wait
// for it are diverted to syncs of their own segments, where they already are.
type journal struct {
	dir *Dir
	// nextEra is above the era of every entry that may be on disk, and 0 if there is none.
	nextEra atomic.Int64
	// closed says that groups are turned away. It changes under mu.
	closed atomic.Bool

	// mu is never held across I/O. It comes before any log's mu.
	mu sync.Mutex
	// roomMade is signalled when gathering is emptied.
	roomMade           sync.Cond
	gathering, writing round
	// running says that a goroutine has writing, unconfirmed and the open file.
	running     bool
	unconfirmed []journaledGroup
	// confirmDue asks for a round though no group waits.
	confirmDue bool

	// failure is that of the latest round.
	failure                error
	inRound, full, stalled bool
	// ticks counts calls of tick. The others are moments in that count.
	ticks, pausedUntil, roundBegan int64

	files journalFiles
	load  journalLoad
	claims
}

// round is the entries of one write.
type round struct {
	data   []byte
	groups []journaledGroup
}

// journaledGroup is the batches of one write to a segment.
type journaledGroup struct {
	log      *Log
	tails    int64
	key      segmentKey
	position int64
	end      extent
	batches  int
}

func newJournal(d *Dir) *journal {
	j := &journal{dir: d, files: journalFiles{salt: rand.Int64()}}
	j.debts = make(map[codec.PartitionID]*debt)
	j.roomMade.L = &j.mu
	return j
}

func (j *journal) roundBytes() int { return int(min(maxRoundBytes, j.files.fileBytes/4)) }

// costOf counts a group's confirmation too, which bounds those that the next round carries.
func costOf(batches int, sizeBytes int64) int {
	return int(sizeBytes) + batches*batchEntryBytes + confirmationBytes
}

// takes reports whether a group is worth offering.
func (j *journal) takes(l *Log, batches int, sizeBytes int64) bool {
	return j.load.admits(sizeBytes, &l.mediumPeriod) && costOf(batches, sizeBytes) <= j.roundBytes() &&
		!j.closed.Load() && j.dir.FeatureLevel() >= feature.Level2
}

// add copies a group into the next round, and waits for room there. Unless it reports
// false, the log will hear through noteJournaled or settleSoon.
func (j *journal) add(group *journaledGroup, batches [][]byte) bool {
	costBytes := costOf(len(batches), group.end.sizeBytes-group.position)
	j.mu.Lock()
	defer j.mu.Unlock()
	next := &j.gathering
	for !j.closed.Load() && len(next.data)+len(next.groups)*confirmationBytes+costBytes > j.roundBytes() {
		j.roomMade.Wait()
	}
	if j.closed.Load() {
		return false
	}
	j.provide(next)
	position := group.position
	for _, batch := range batches {
		next.data = appendBatchEntry(next.data, j.files.salt, &group.key, position, batch)
		position += int64(len(batch))
	}
	next.groups = append(next.groups, *group)
	j.noteEra(group.key.era)
	j.start()
	return true
}

// provide gives a round room for its own entries, and the confirmations of the one before.
func (j *journal) provide(r *round) {
	if r.data == nil {
		r.data = vfs.AlignedBuffer(2 * j.roundBytes())[:0]
	}
}

func (j *journal) noteEra(era int64) {
	if era >= j.nextEra.Load() {
		j.nextEra.Store(era + 1)
	}
}

func (j *journal) start() {
	if !j.running {
		j.running = true
		j.dir.background.Go(j.run)
	}
}

func (j *journal) run() {
	stack.Grow()
	for {
		// One request may have woken many writers, which should share the round.
		runtime.Gosched()
		file, position := j.beginRound()
		if file == nil {
			return
		}
		took, err := j.writeRound(file, position)
		if err == nil {
			for i := range j.writing.groups {
				if group := &j.writing.groups[i]; group.log.noteJournaled(group) {
					j.unconfirmed = append(j.unconfirmed, *group)
				}
			}
		}
		j.endRound(took, err)
	}
}

// beginRound returns the place for what has gathered. If it returns none, the caller must end.
func (j *journal) beginRound() (file *journalFile, position int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	due := len(j.gathering.groups) > 0 || j.confirmDue && len(j.unconfirmed) > 0
	if j.confirmDue = false; due {
		file, position = j.files.reserve(vfs.Aligned(len(j.gathering.data) + len(j.unconfirmed)*confirmationBytes))
		j.full = file == nil
		j.reconsider()
	}
	if file == nil {
		j.running = false
		return nil, 0
	}
	j.provide(&j.gathering)
	j.gathering, j.writing, j.inRound, j.roundBegan = j.writing, j.gathering, true, j.ticks
	j.roomMade.Broadcast()
	for i := range j.writing.groups {
		j.claim(j.writing.groups[i].log, file)
	}
	j.earnTurns(len(j.writing.data))
	j.settleMore()
	return file, position
}

func (j *journal) writeRound(file *journalFile, position int64) (took time.Duration, err error) {
	data, batches := j.writing.data, 0
	for i := range j.unconfirmed {
		data = appendConfirmation(data, j.files.salt, &j.unconfirmed[i].key, &j.unconfirmed[i].end)
	}
	clear(j.unconfirmed)
	j.unconfirmed = j.unconfirmed[:0]
	for i := range j.writing.groups {
		batches += j.writing.groups[i].batches
	}
	// A torn write must not spoil an earlier round, so no two share a block.
	blocks := data[:vfs.Aligned(len(data))]
	clear(blocks[len(data):])
	began := time.Now()
	err = j.writeSynced(file, blocks, position)
	took = time.Since(began)
	j.dir.observeSync(took, batches)
	return took, err
}

func (j *journal) endRound(took time.Duration, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.load.noteRound(len(j.writing.data), took)
	if j.failure, j.inRound, j.stalled = err, false, false; err != nil {
		j.pausedUntil = j.ticks + pauseTicks
		j.files.leaveCurrent()
		j.writing.divert()
	}
	j.writing.empty()
	j.reconsider()
}

// reconsider opens or closes the journal. Closed, it keeps no group waiting.
func (j *journal) reconsider() {
	closed := j.full || j.stalled || j.ticks < j.pausedUntil
	if j.closed.Store(closed); closed {
		j.gathering.divert()
		j.gathering.empty()
		j.roomMade.Broadcast()
	}
}

func (r *round) divert() {
	for i := range r.groups {
		r.groups[i].log.settleSoon()
	}
}

func (r *round) empty() {
	clear(r.groups)
	r.data, r.groups = r.data[:0], r.groups[:0]
}

func (j *journal) tick() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ticks++
	j.load.tick(time.Now(), j.full)
	if j.inRound && !j.stalled && j.ticks-j.roundBegan >= stallTicks {
		j.stalled = true
		j.writing.divert()
	}
	j.reconsider()
	if !j.running && len(j.unconfirmed) > 0 && !j.closed.Load() {
		j.confirmDue = true
		j.start()
	}
	// A sync that hangs must not hold up those of other logs.
	j.settling = 0
	j.settleMore()
}

// JournalStatus is how a directory's journal stands.
type JournalStatus struct {
	// UsedBytes is the size of the files that cannot be written over yet.
	UsedBytes, CapacityBytes int64
	// Failure is that of the latest write. Logs sync their own segments meanwhile.
	Failure error
}

// Journal does not touch the disk.
func (d *Dir) Journal() JournalStatus {
	j := d.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return JournalStatus{UsedBytes: int64(j.files.used()) * j.files.fileBytes, CapacityBytes: journalFileCount * j.files.fileBytes, Failure: j.failure}
}
