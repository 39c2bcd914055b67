package replica

import (
	"cmp"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/replica/rules"
)

// Acknowledger learns the outcome of one produce, once. It is called from any
// goroutine, with the partition locked: it must not block or call back.
type Acknowledger interface {
	Acknowledge(baseOffset int64, err error)
}

// A DetailedAcknowledger is told more, before the outcome, if this replica leads.
type DetailedAcknowledger interface {
	Acknowledger
	// Detail gives the partition's start offset, and the batch's append time or NoAppendTime.
	Detail(startOffset, appendMillis int64)
}

// NoAppendTime is the append time of a batch that keeps its producer's timestamps.
const NoAppendTime int64 = -1

type pendingAppend struct {
	batch       codec.Batch
	owner       *buffer.Buffer
	leaderEpoch int32
	acks        codec.Acks
	// appendTimed is the topic's setting when the batch was checked.
	appendTimed, oldestInFlight bool
	// isMarker says what batch is, which only the writer may read. transaction is its verified number.
	isMarker    bool
	transaction int64
	// isMirrored makes batch any number of a mirror's batches, and baseOffset the offset after them.
	isMirrored bool
	done       Acknowledger

	// Set by the writer.
	baseOffset, appendMillis int64
	duplicate                bool
	err                      error
}

// nextOffset follows what a has staged.
func (a *pendingAppend) nextOffset() int64 {
	if a.isMirrored {
		return a.baseOffset
	}
	return a.baseOffset + int64(a.batch.RecordCount())
}

func (a *pendingAppend) refuse(err error) {
	a.owner.Release()
	a.done.Acknowledge(codec.NoOffset, err)
}

// Produce checks a batch and queues it for the writer. Batches are stored in the
// order of the calls. It waits for nothing, but a compressed batch takes too long
// to check for an event loop. owner holds the request's bytes.
func (p *Partition) Produce(request codec.ProduceRequest, owner *buffer.Buffer, done Acknowledger) {
	p.mu.Lock()
	settings := p.assignment.Settings
	p.mu.Unlock()

	if request.Mirror != nil {
		p.produceMirrored(&request, owner, settings.MirrorOf, done)
		return
	}
	batch, err := checkProduce(&request, &settings, p.host.config.Now)
	if err == nil && batch.IsTransactional() {
		err = p.host.config.Dir.FeatureLevel().Require(feature.Level2, "a transaction")
	}
	if err != nil {
		p.mu.Lock()
		p.detail(done, NoAppendTime)
		p.mu.Unlock()
		done.Acknowledge(codec.NoOffset, err)
		return
	}
	pending := pendingAppend{
		batch: batch, owner: owner.Retain(), leaderEpoch: request.LeaderEpoch, acks: request.Acks, done: done,
		appendTimed: settings.LogAppendTime, oldestInFlight: request.OldestInFlight, appendMillis: NoAppendTime,
		transaction: request.Transaction,
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(&pending)
}

func (p *Partition) enqueue(pending *pendingAppend) {
	if p.closed {
		pending.refuse(p.errClosed())
		return
	}
	if p.hang.writerErr != nil {
		pending.refuse(p.hang.writerErr)
		return
	}
	if len(p.heldAppends) > 0 || p.electing() {
		p.heldAppends = append(p.heldAppends, *pending)
		return
	}
	p.inbox.appends = append(p.inbox.appends, *pending)
	p.post(serveInbox)
}

func (p *Partition) detail(done Acknowledger, appendMillis int64) {
	if detailed, ok := done.(DetailedAcknowledger); ok && p.leader != nil {
		detailed.Detail(p.leader.Committed().StartOffset, appendMillis)
	}
}

func (p *Partition) errClosed() error {
	return errcode.Errorf(errcode.NotLeader, "%s is closed on broker %d; refresh the metadata", p.name, p.assignment.Self.ID)
}

// appendGroup stamps the batches in place and writes them together.
func (p *Partition) appendGroup(group []pendingAppend) {
	leader := p.admitGroup(group)
	for i := range group {
		if a := &group[i]; a.err == nil {
			p.stage(a, leader.Epoch())
		}
	}
	var writeErr error
	if leader != nil {
		writeErr = p.log.Write()
	}
	for i := range group {
		if a := &group[i]; a.duplicate && a.appendTimed && !a.isMarker {
			a.appendMillis = p.appendTimeAt(a.baseOffset, int64(a.batch.RecordCount()))
		}
	}
	p.publishGroup(group, leader, writeErr)
}

// stage reads the clock on the writer, so that one leader's append times rise with its offsets.
func (p *Partition) stage(a *pendingAppend, leaderEpoch int32) {
	if a.isMirrored {
		a.baseOffset, a.err = p.log.StageMirrored(a.batch, leaderEpoch)
		return
	}
	if a.appendTimed {
		a.appendMillis = p.host.config.Now().UnixMilli()
		a.batch.SetAppendTime(a.appendMillis)
	}
	if a.isMarker {
		a.baseOffset, a.duplicate, a.err = p.log.StageMarker(a.batch, leaderEpoch)
		return
	}
	a.baseOffset, a.duplicate, a.err = p.log.StageVerified(a.batch, leaderEpoch, a.transaction)
	if a.err != nil && a.oldestInFlight {
		if unknown, ok := errors.AsType[*errcode.ProducerError](a.err); ok && unknown.NeverStored {
			a.baseOffset, a.err = p.log.StageAsFirst(a.batch, leaderEpoch, a.transaction), nil
		}
	}
}

// appendTimeAt reads the time of a repeated batch's original. That is rare, so no memory
// is kept for it. The batch is stored whether or not its time can still be told.
func (p *Partition) appendTimeAt(baseOffset, count int64) int64 {
	data, err := p.log.Read(baseOffset, baseOffset+count, 0, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
	if err != nil || len(data) == 0 || !codec.Batch(data).HasAppendTime() {
		return NoAppendTime
	}
	return codec.Batch(data).MaxTimestamp()
}

// admitGroup marks the batches that this leader must refuse. It returns no
// leader if it refuses all.
func (p *Partition) admitGroup(group []pendingAppend) *rules.Leader {
	p.mu.Lock()
	defer p.mu.Unlock()
	var leader *rules.Leader
	for i := range group {
		if group[i].err = p.checkAppend(&group[i]); group[i].err == nil {
			leader = p.leader
		}
	}
	if leader != nil {
		p.makeWayForMarkers(group)
		p.step(rules.Appending{})
	}
	return leader
}

func (p *Partition) checkAppend(a *pendingAppend) error {
	if err := cmp.Or(p.checkLeader(a.leaderEpoch), p.failure); err != nil {
		return err
	}
	if !p.leader.Accepting() {
		return errcode.Errorf(errcode.NotLeader, "broker %d is handing %s over; refresh the metadata", p.assignment.Self.ID, p.name)
	}
	if a.acks == codec.AcksAll && !p.leader.HasMinISR() {
		return p.tooFewReplicas(errcode.NotEnoughReplicas)
	}
	return nil
}

// publishGroup shows the written batches to followers, which copy them while
// the leader syncs, and queues their acks.
func (p *Partition) publishGroup(group []pendingAppend, leader *rules.Leader, writeErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.host.config.Now()
	p.hang.writing = nil
	anyMarker := false
	for i := range group {
		a := &group[i]
		nextOffset := a.nextOffset()
		p.detail(a.done, a.appendMillis)
		anyMarker = anyMarker || a.isMarker
		switch {
		case a.err != nil:
			// A batch that follows one which the disk refused is not at fault itself.
			a.refuse(cmp.Or(writeErr, a.err))
		case p.leader != leader:
			a.refuse(p.checkLeader(leader.Epoch()))
		case p.failure != nil:
			// A sync failed beside this write, and nothing would answer a queued ack.
			a.refuse(p.failure)
		case nextOffset > p.log.EndOffset():
			a.refuse(writeErr)
		default:
			p.accept(a, nextOffset, now)
		}
	}
	if leader != nil && p.leader == leader {
		p.step(rules.Written{End: codec.LogEnd{Offset: p.log.EndOffset(), Epoch: leader.Epoch()}})
		p.applySynced()
	}
	if anyMarker {
		p.notifyWatchers() // The stable offset does not wait for the marker's commit.
	}
	if writeErr != nil {
		p.tail.dropBefore(maxOffset) // The log may have kept a part of a mirror's batches.
		p.noteWriteError(writeErr)
	}
}

func (p *Partition) accept(a *pendingAppend, nextOffset int64, now time.Time) {
	switch {
	case a.isMirrored:
		p.acceptMirrored(a, now)
	case !a.duplicate:
		if !a.isMarker {
			p.traffic.RecordsIn += int64(a.batch.RecordCount())
			p.traffic.BytesIn += int64(len(a.batch))
		}
		p.cache(a.batch, a.owner, now)
	}
	a.owner.Release()

	queue, reachedOffset := &p.awaitingSync, p.leader.SyncedOffset()
	if a.acks == codec.AcksAll {
		queue, reachedOffset = &p.awaitingCommit, p.leader.Committed().Offset
	}
	if nextOffset <= reachedOffset {
		// Only a duplicate, or the end that a mirror asks for, can be there already.
		a.done.Acknowledge(a.baseOffset, nil)
		return
	}
	queue.push(waitingAck{done: a.done, baseOffset: a.baseOffset, nextOffset: nextOffset, since: now})
}

func (p *Partition) cache(batch codec.Batch, owner *buffer.Buffer, now time.Time) {
	if len(p.assignment.State.Replicas) > 1 || p.hasReaders() {
		p.tail.add(batch, owner, now)
	} else {
		p.tail.dropBefore(maxOffset) // A gap in the cache would be served as one in the log.
	}
}
