package replica

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage/vfs"
)

// A call to the disk hangs once it has taken longer than MaxLag. It cannot be
// cancelled, so all that can be done is to let nothing else wait for it.

// diskHang is the calls that hang now. It is immutable.
type diskHang struct {
	path string // of the oldest
	logs map[codec.PartitionID]string
}

// Tick looks for calls to the disk that do not return. It comes before the partitions' Tick.
func (h *Host) Tick() {
	stalls := h.config.Dir.Tick()
	h.logJournalFailure()
	h.writes.SetSpare(len(stalls))
	h.reads.SetSpare(len(stalls))
	var hang *diskHang
	oldest := 0
	for _, stall := range stalls {
		if stall.Sweeps <= h.hangTicks() {
			continue
		}
		if hang == nil {
			hang = &diskHang{logs: make(map[codec.PartitionID]string)}
		}
		if stall.Sweeps > oldest {
			hang.path, oldest = stall.Path, stall.Sweeps
		}
		if stall.InLog {
			hang.logs[stall.Partition] = stall.Path
		}
	}
	switch before := h.hang.Swap(hang); {
	case before == nil && hang != nil:
		h.config.Logger.Error("the disk hangs; other replicas take over where they can", "error", h.DiskHang())
	case before != nil && hang == nil:
		h.config.Logger.Info("the disk answers again")
	}
}

func (h *Host) logJournalFailure() {
	failure := h.config.Dir.Journal().Failure
	switch {
	case failure != nil && !h.journalFailed:
		h.config.Logger.Warn("cannot write the journal; each partition syncs by itself meanwhile, which is slower", "error", failure)
	case failure == nil && h.journalFailed:
		h.config.Logger.Info("the journal works again")
	}
	h.journalFailed = failure != nil
}

func (h *Host) hangTicks() int { return max(int(h.config.MaxLag/TickInterval), 2) }

// DiskHang names a call to the disk that hangs, and is nil if none does.
func (h *Host) DiskHang() error {
	if hang := h.hang.Load(); hang != nil {
		return h.hangOf(hang.path)
	}
	return nil
}

func (h *Host) hangOf(path string) error {
	return fmt.Errorf("a call on %q has not returned in %v; check the disk", path, h.config.MaxLag)
}

// hangState is what a hung disk means for one partition. p.mu guards it.
type hangState struct {
	// reads is open while reads may go to the disk.
	reads *readGate
	// writerErr is set while the writer is stuck: in a call of its own, or behind those of others.
	writerErr error
	// writing is the group that the writer has taken, until it is published.
	writing []pendingAppend
	// syncTicks counts those for which batches have waited for a sync with syncedOffset unmoved.
	syncTicks    int
	syncedOffset int64
}

func (p *Partition) countStuckTick() {
	p.busyTicks++
	if p.log == nil {
		return
	}
	synced := p.log.SyncedOffset()
	if p.failure != nil || synced != p.hang.syncedOffset {
		p.hang.syncTicks, p.hang.syncedOffset = 0, synced
	}
	if synced < p.log.EndOffset() {
		p.hang.syncTicks++
	}
}

// stuckTicks is how long the writer, or the sync of what it wrote, has got nowhere.
func (p *Partition) stuckTicks() int {
	if p.log == nil || p.log.SyncedOffset() != p.hang.syncedOffset {
		return p.busyTicks
	}
	return max(p.busyTicks, p.hang.syncTicks)
}

// readGate sends away the readers that wait for the disk. err is set before closed is.
type readGate struct {
	closed chan struct{}
	err    error
}

func newReadGate() *readGate { return &readGate{closed: make(chan struct{})} }

func (g *readGate) close(err error) {
	if g.err == nil {
		g.err = err
		close(g.closed)
	}
}

// tickHang passes leadership on, and frees all that waits for a disk that hangs.
func (p *Partition) tickHang() {
	hang := p.host.hang.Load()
	var path string
	if hang != nil {
		path = hang.logs[p.id]
	}
	if p.hang.writerErr = nil; hang != nil && p.stuckTicks() >= p.host.hangTicks() {
		p.hang.writerErr = p.hangError(cmp.Or(path, hang.path))
		p.abandonWork(p.hang.writerErr)
		p.announceRole() // A broker that was elected then asks for another election.
	}
	switch {
	case path != "":
		p.hang.reads.close(p.hangError(path))
	case p.hang.reads.err != nil:
		p.hang.reads = newReadGate()
	}
	switch {
	case p.leader == nil || !p.leader.HasSuccessor():
	case p.hang.writerErr != nil:
		p.step(rules.Failed{})
	case path != "":
		p.step(rules.HandOver{Now: p.host.config.Now()}) // The writer works, so nothing need be lost.
	}
}

func (p *Partition) hung() bool { return p.hang.writerErr != nil || p.hang.reads.err != nil }

func (p *Partition) hangError(path string) error {
	return errcode.Errorf(errcode.StorageFailure, "%s on broker %d: %v", p.name, p.assignment.Self.ID, p.host.hangOf(path))
}

// abandonWork answers all that waits for the writer, which gives its memory back to
// the other partitions. The batches that the writer has taken may still be stored.
func (p *Partition) abandonWork(err error) {
	p.awaitingCommit.failAll(err)
	p.awaitingSync.failAll(err)
	for i := range p.hang.writing {
		a := &p.hang.writing[i]
		a.done.Acknowledge(codec.NoOffset, err)
		a.done = answered{}
	}
	for _, a := range slices.Concat(p.inbox.appends, p.heldAppends) {
		a.refuse(err)
	}
	for _, answer := range p.inbox.answers {
		answer.done()
	}
	p.finishTrims(err)
	p.hang.writing, p.inbox.appends, p.heldAppends, p.inbox.answers = nil, nil, nil, nil
}

// answered stands in for a producer that has been told of a failure.
type answered struct{}

func (answered) Acknowledge(int64, error) {}

// fromDisk returns what read does, unless the log hangs or closes first: a fetch, or a link
// to a follower, serves other partitions too. A result that comes too late goes to discard.
func fromDisk[Result any](p *Partition, read func() Result, discard func(Result)) (none Result, err error) {
	p.mu.Lock()
	gate := p.hang.reads
	err = gate.err
	p.mu.Unlock()
	if err != nil {
		return none, err
	}
	results, panics := make(chan Result), make(chan string, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				panics <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
		}()
		result := inSlot(p.host.reads, read)
		select {
		case results <- result:
		case <-gate.closed:
			discard(result)
		}
	}()
	select {
	case result := <-results:
		return result, nil
	case cause := <-panics:
		panic(cause) // The caller knows whether that costs a connection or the broker.
	case <-gate.closed:
		return none, gate.err
	}
}

// askDisk is fromDisk for a read that holds no buffer. After an error, read may still be running.
func (p *Partition) askDisk(read func() error) error {
	readErr, err := fromDisk(p, read, func(error) {})
	return cmp.Or(err, p.noteReadError(readErr))
}

func inSlot[Result any](s *vfs.Slots, work func() Result) Result {
	s.Enter()
	defer s.Leave()
	return work()
}
