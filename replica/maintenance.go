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

const (
	// commitTimeout is how long an ack waits for its checkpoint.
	commitTimeout = 30 * time.Second
	// hungTime is how long a writer may be stuck, with no call to the disk that hangs, before its leader makes way.
	hungTime = 30 * time.Second
	// compactionPause follows a failed pass. On a full disk each try reads the
	// log, and for a moment takes the room that is kept for metadata.
	compactionPause = 30 * time.Second
)

// Tick passes time: for lag, repeats, time-outs, the tail cache and retention.
func (p *Partition) Tick() {
	now := p.host.config.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.dozing(now) {
		return
	}
	p.step(rules.Tick{Now: now, PreferredUnfit: p.leader != nil && p.host.config.LessFit(p.assignment.State.Replicas[0])})
	p.tickHang()
	if p.log != nil {
		p.noteDamage()
		p.log.ExpectReads(p.slowestReaders.wantedOffset(now))
	}
	p.releaseHeldAppends()
	if p.pullWithheld && p.follower != nil {
		p.apply(rules.SendPull)
	}
	p.tail.expire(now)
	p.dropReadsAhead(now.Add(-tailTime))
	if now.Sub(p.lastReadAt) > tailTime {
		p.lastReadAt = time.Time{}
	}
	if p.awaitingCommit.waitedSince(now.Add(-commitTimeout)) {
		p.awaitingCommit.failAll(errcode.Errorf(errcode.TimedOut,
			"%s has committed nothing for %v; check its followers, the controller and ZooKeeper", p.name, commitTimeout))
	}
	if p.leader != nil && !p.host.config.Leased() {
		// No checkpoint can come, and another broker may lead by now.
		err := p.leaseLapsed()
		p.awaitingCommit.failAll(err)
		p.finishTrims(err)
	}
	if p.unfitToLead() {
		p.host.config.Network.ReportReady(p)
	}
	if p.resting(now) {
		p.doze()
		return
	}
	if p.countStuckTick(); p.stuckTicks() > int(hungTime/TickInterval) && p.leader != nil && p.leader.HasSuccessor() {
		p.step(rules.Failed{})
	}
	p.post(maintainLog)
}

// runTasks runs on the writer. The log is synced if a role is to begin. An error has been acted on.
func (p *Partition) runTasks(work tasks) (err error) {
	p.mu.Lock()
	identity, usable := p.assignment.identity(p.id), p.log != nil && p.fault() == nil
	if usable && p.isWhole() {
		p.log.SetPartial(false)
	}
	// Recovery may drop batches that a leader has shipped, so its epoch has to end first.
	reopenDue := p.log != nil && p.failure != nil && p.leader == nil && p.log.CanReopen()
	p.mu.Unlock()

	switch {
	case p.log == nil:
		work |= beginRole
		p.open(identity)
	case reopenDue:
		work |= beginRole
		p.reopen(identity)
	case usable:
		err = p.maintain(work, identity)
	default:
		_ = p.log.Maintain() // It gives up what it holds, and reports the failure that is known.
	}
	if work&beginRole != 0 {
		err = cmp.Or(p.cutDamagedTail(), err)
	}
	if p.log != nil && work&(reconfigure|maintainLog) != 0 {
		p.updatePlacement()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.noteWriteError(err)
	}
	if work&beginRole != 0 {
		p.takeRole()
	}
	if p.leader == nil {
		return err
	}
	if p.fault() != nil {
		p.step(rules.Failed{})
	}
	if work&maintainLog != 0 {
		p.applyRetention()
	}
	p.finishTrims(err)
	return err
}

func (p *Partition) applyRetention() {
	start := p.log.RetentionStart(p.leader.Committed().Offset)
	if report, _ := p.leader.Report(); start > max(report.Watermark.StartOffset, p.leader.Committed().StartOffset) {
		p.logger().Info("retention removes old records", "from_offset", p.log.StartOffset(), "until_offset", start)
	}
	p.step(rules.Trim{StartOffset: start})
}

// open is tried again at each Tick, since space or descriptors may come back.
func (p *Partition) open(identity storage.Identity) {
	var log *storage.Log
	err := p.loadPlacement()
	if err == nil {
		log, err = p.host.config.Dir.OpenLog(identity, p.host.config.Now)
	}
	if err == nil {
		log.SyncInBackground(p.onSynced)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		if p.failure == nil {
			p.logger().Error("cannot open the log", "error", err)
		}
		p.failure = errcode.Errorf(errcode.StorageFailure, "%s on broker %d: %v", p.name, p.assignment.Self.ID, err)
		return
	}
	p.log, p.failure = log, nil
	p.noteOpened()
	p.releaseProbes()
}

// reopen is tried again at each Tick too.
func (p *Partition) reopen(identity storage.Identity) {
	err := p.log.Reopen(identity)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.failure = nil
		p.logger().Info("replica recovered", "end_offset", p.log.EndOffset())
		p.noteOpened()
	case !p.log.CanReopen():
		p.failure = nil // The remedy is another now.
		p.fail(err)
	}
}

func (p *Partition) maintain(work tasks, identity storage.Identity) error {
	// Trimming comes first, for it frees the space that the rest may need.
	if committed, _ := p.commitPoint(); committed.StartOffset > p.log.StartOffset() {
		if err := p.log.Trim(committed.StartOffset); err != nil {
			return err
		}
	}
	if work&(reconfigure|maintainLog) == 0 {
		return nil
	}
	return errors.Join(p.log.Configure(identity), p.log.Maintain())
}

// commitPoint is how far this replica knows its log to be committed, and how far
// tombstones may go. Both are 0 while it has no role.
func (p *Partition) commitPoint() (committed codec.Checkpoint, purgeOffset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.leader != nil && p.fault() == nil:
		return p.leader.Committed(), p.leader.PurgeOffset()
	case p.follower != nil && p.fault() == nil:
		return p.follower.Committed(), p.follower.PurgeOffset()
	}
	return codec.Checkpoint{}, 0
}

// Compact runs one pass of compaction, if the topic asks for it and it is worth
// it. It runs beside the writer, for one caller at a time.
func (p *Partition) Compact(ctx context.Context, memoryBytes int) error {
	p.mu.Lock()
	compacted := p.assignment.Settings.Compact
	p.mu.Unlock()
	if !compacted || p.host.config.Now().Before(p.compactAgainAt) {
		return nil
	}
	committed, purgeOffset := p.commitPoint()
	if committed.Offset == 0 {
		return nil
	}
	cleanedOffset, purgedOffset := p.log.CleanedOffset(), p.log.PurgedOffset()
	err := p.log.Compact(ctx, committed.Offset, purgeOffset, memoryBytes)
	if p.log.CleanedOffset() != cleanedOffset || p.log.PurgedOffset() != purgedOffset {
		p.mu.Lock()
		p.step(rules.Compacted{})
		p.mu.Unlock()
	}
	if err != nil {
		p.compactAgainAt = p.host.config.Now().Add(compactionPause)
	}
	return p.noteReadError(err)
}

type trimWaiter struct {
	startOffset int64
	done        func(startOffset int64, err error)
}

// maxWaitingTrims bounds the trims that wait for one partition's checkpoint.
const maxWaitingTrims = 64

// Trim removes the records before an offset, or before codec.TimeEnd. It calls
// done, which must not block, once the new start is checkpointed and applied.
func (p *Partition) Trim(beforeOffset int64, done func(startOffset int64, err error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(codec.NoEpoch); err != nil {
		done(codec.NoOffset, err)
		return
	}
	endOffset := p.leader.Committed().Offset
	if beforeOffset == codec.TimeEnd {
		beforeOffset = endOffset
	}
	switch {
	case beforeOffset < 0 || beforeOffset > endOffset:
		done(codec.NoOffset, errcode.Errorf(errcode.OffsetOutOfRange, "%s ends at offset %d, so it cannot be trimmed before %d", p.name, endOffset, beforeOffset))
	case len(p.awaitingTrim) == maxWaitingTrims:
		done(codec.NoOffset, errcode.Errorf(errcode.TimedOut, "%d trims of %s wait for the controller already; try again later", maxWaitingTrims, p.name))
	default:
		p.awaitingTrim = append(p.awaitingTrim, trimWaiter{beforeOffset, done})
		p.step(rules.Trim{StartOffset: beforeOffset})
		p.finishTrims(nil)
	}
}

// finishTrims answers the trims that are applied, and with an error all the rest.
func (p *Partition) finishTrims(err error) {
	p.awaitingTrim = slices.DeleteFunc(p.awaitingTrim, func(waiter trimWaiter) bool {
		switch startOffset := p.log.StartOffset(); {
		case startOffset >= waiter.startOffset:
			waiter.done(startOffset, nil)
		case err != nil:
			waiter.done(codec.NoOffset, err)
		default:
			return false
		}
		return true
	})
}
