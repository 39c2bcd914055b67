package replica

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
)

// A call to the disk hangs once it has taken longer than MaxLag. It cannot be
// cancelled, so all that can be done is to let nothing else wait for it.

// maxSpareSlots bounds the slots that stand in for those of stalled calls, each of which holds a thread.
const maxSpareSlots = 1024

// diskHang is the calls that hang now. It is immutable.
type diskHang struct {
	path string // of the oldest
	logs map[codec.PartitionID]string
}

// Tick looks for calls to the disk that do not return. It comes before the partitions' Tick.
func (h *Host) Tick() {
	stalls := h.config.Dir.Sweep()
	h.syncs.setSpare(len(stalls))
	h.reads.setSpare(len(stalls))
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

// diskSlots is a semaphore that gets a spare slot for each stalled call, since that may hold one for ever.
type diskSlots struct {
	slots
	// spare is how many of the last maxSpareSlots are in service. Only Host.Tick uses it.
	spare int
}

func newDiskSlots(count int) diskSlots {
	s := diskSlots{slots: make(slots, count+maxSpareSlots)}
	for range maxSpareSlots {
		s.enter()
	}
	return s
}

func (s *diskSlots) setSpare(count int) {
	for ; s.spare < min(count, maxSpareSlots); s.spare++ {
		s.leave()
	}
	for ; s.spare > count; s.spare-- {
		select {
		case s.slots <- struct{}{}:
		default:
			return // All are taken, so the next Tick tries again.
		}
	}
}

// hangState is what a hung disk means for one partition. p.mu guards it.
type hangState struct {
	// reads is open while reads may go to the disk.
	reads *readGate
	// writerErr is set while the writer is stuck: in a call of its own, or behind those of others.
	writerErr error
	// writing is the group that the writer has taken, until it is published.
	writing []pendingAppend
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
	if p.hang.writerErr = nil; hang != nil && p.busyTicks >= p.host.hangTicks() {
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
	for _, a := range slices.Concat(p.inbox.appends, p.earlyAppends) {
		a.refuse(err)
	}
	for _, answer := range p.inbox.answers {
		answer.done()
	}
	p.finishTrims(err)
	p.hang.writing, p.inbox.appends, p.earlyAppends, p.inbox.answers = nil, nil, nil, nil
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
		result := inSlot(p.host.reads.slots, read)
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

func inSlot[Result any](s slots, work func() Result) Result {
	s.enter()
	defer s.leave()
	return work()
}
