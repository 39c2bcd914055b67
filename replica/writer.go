package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

// tasks is a set of things for the writer to do.
type tasks uint8

const (
	reconfigure tasks = 1 << iota
	beginRole
	maintainLog
	trimLog
	serveInbox
)

// inbox is the writer's work. Its queues hold buffers that are charged to the
// broker's memory budget until they are answered, which is their bound.
type inbox struct {
	tasks   tasks
	appends []pendingAppend
	answers []pendingAnswer
	probes  []pendingProbe
	// steps come from the one caller that is mending.
	steps []*writerStep
}

// writer is the state that only the writer goroutine touches.
type writer struct {
	// spareAnswers and the inbox swap their slices, so that neither allocates.
	spareAnswers []pendingAnswer
}

func (p *Partition) post(work tasks) {
	idle := p.inbox.tasks == 0
	p.inbox.tasks, p.restsUntil = p.inbox.tasks|work, time.Time{}
	if idle {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// Run is the partition's writer goroutine. When ctx ends it closes the log.
func (p *Partition) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closed = true
		// The writer may hang, and no Tick comes any more.
		p.endRole()
		p.abandonWork(p.errClosed())
		p.hang.reads.close(p.errClosed())
		p.post(serveInbox)
	})()
	for range p.wake {
		for ctx.Err() == nil && p.busy() {
			// Work that arrives during the wait for a slot joins this group.
			p.host.writes.Enter()
			p.write()
			p.host.writes.Leave()
		}
		if ctx.Err() != nil {
			break
		}
	}
	p.placement.stores.Wait()
	// Closing opens files too, and all partitions close at once.
	p.host.writes.Enter()
	defer p.host.writes.Leave()
	return p.close()
}

// busy reports whether the writer has anything to do.
func (p *Partition) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inbox.tasks != 0
}

// write does all that is queued. It has no timer: a lone batch is written at once,
// and under load the groups grow by themselves.
func (p *Partition) write() {
	p.mu.Lock()
	p.holdQueuedAppends()
	work := p.inbox
	p.inbox, p.busyTicks = inbox{appends: work.appends, answers: p.writer.spareAnswers}, 0
	if len(work.appends) > 0 {
		p.inbox.appends = p.host.takeAppends()
	}
	p.hang.writing, p.hang.writerErr = work.appends, nil
	p.mu.Unlock()

	if work.tasks&beginRole != 0 {
		p.syncAll()
	}
	succeeded := work.tasks&^serveInbox == 0 || p.runTasks(work.tasks) == nil
	for _, step := range work.steps {
		p.syncAll()
		p.runStep(step)
	}
	for _, probe := range work.probes {
		p.syncAll()
		probe.done(p.probe(probe.Probe))
	}
	for i := range work.answers {
		p.copyAnswer(&work.answers[i].Pulled)
		work.answers[i].done()
	}
	if len(work.appends) > 0 {
		p.appendGroup(work.appends)
		p.host.giveAppends(emptied(work.appends))
	}
	if p.log != nil {
		p.log.ReleaseFiles()
	}
	p.writer.spareAnswers = emptied(work.answers)
	if work.tasks == maintainLog && succeeded && p.log != nil && p.log.Idle() {
		p.rest()
	}
}

func (h *Host) takeAppends() []pendingAppend {
	select {
	case spare := <-h.spareAppends:
		return spare
	default:
		return nil
	}
}

func (h *Host) giveAppends(spare []pendingAppend) {
	select {
	case h.spareAppends <- spare:
	default:
	}
}

// emptied returns queue ready for reuse, unless a burst made it too large to keep.
func emptied[Item any](queue []Item) []Item {
	const maxKeptItems = 1024
	if cap(queue) > maxKeptItems {
		return nil
	}
	return slices.Delete(queue, 0, len(queue))
}

// noteWriteError tells a shortage, which passes, and damage, which other replicas can
// mend, from a failure, which stops the log.
func (p *Partition) noteWriteError(err error) {
	switch now := p.host.config.Now(); {
	case isDamage(err):
		p.noteDamage()
	case storage.IsPassing(err) && p.log.Failure() == nil:
		if !p.recentlyFull(now) {
			p.logger().Error(shortageName(err), "error", err)
			p.step(rules.HandOver{Now: now})
		}
		p.fullAt = now
	default:
		p.fail(err)
	}
}

func shortageName(err error) string {
	if errors.Is(err, errcode.DiskFull) {
		return "disk full"
	}
	return "out of descriptors or memory"
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*storage.DamageError](err)
	return damaged
}

// fail gives the log up: until it is reopened if the cause passes, and else until a
// restart. After a failed sync the page cache may show data that the disk lacks,
// so a second try could succeed and be wrong.
func (p *Partition) fail(cause error) {
	if p.failure == nil {
		remedy := "mend the disk and restart the broker"
		if storage.IsPassing(cause) {
			remedy, p.fullAt = "it recovers by itself once the shortage is over", p.host.config.Now()
		}
		p.logger().Error("replica failed; "+remedy, "error", cause)
		p.failure = errcode.Errorf(errcode.StorageFailure, "%s on broker %d: %v; %s", p.name, p.assignment.Self.ID, cause, remedy)
	}
	p.follower, p.suspended = nil, cmp.Or(p.follower, p.suspended)
	p.step(rules.Failed{})
	p.awaitingSync.failAll(p.failure)
	p.awaitingCommit.failAll(p.failure)
}

// close answers all that waits, and closes the log. It is the writer's last step.
func (p *Partition) close() error {
	p.syncAll()
	p.mu.Lock()
	p.closed = true
	p.endRole()
	p.announceRole()
	p.releaseHeldAppends()
	work := p.inbox
	p.inbox = inbox{}
	refusal := p.checkLeader(codec.NoEpoch)
	p.mu.Unlock()

	for i := range work.appends {
		work.appends[i].refuse(refusal)
	}
	for _, step := range work.steps {
		p.cancelStep(step, refusal)
	}
	for _, answer := range work.answers {
		answer.done()
	}
	if p.log == nil {
		return nil
	}
	return p.log.Close()
}
