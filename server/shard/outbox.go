package shard

import (
	"context"
	"log/slog"
	"slices"
	"sync"
)

// Past either bound a shard takes no requests until a write commits.
const (
	maxQueuedBytes = 4 << 20
	maxHeld        = 10_000
)

// Ticket pairs an answer with its request. They count from 1.
type Ticket uint64

// An Outbox carries out what one Machine decides, and lasts as long as that. One
// batch is in flight at a time, so none can overtake a failed one, and load makes
// the batches larger by itself. Its methods, but for Post, are for the Machine's goroutine.
type Outbox[Reply any] struct {
	// Logger names the partition.
	Logger *slog.Logger

	log    partitionLog
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	posted chan func()

	lastTicket Ticket
	callers    map[Ticket]chan<- answer[Reply]

	// Writes are numbered from 1: those up to committed are, those up to sent
	// are in flight, and the queued ones follow.
	committed, sent int
	queued          [][]Record
	queuedBytes     int
	outcome         acknowledgement
	held            []heldAction
}

type answer[Reply any] struct {
	reply Reply
	err   error
}

type heldAction struct {
	afterWrite int
	run        func()
}

func newOutbox[Reply any](ctx context.Context, log partitionLog, logger *slog.Logger) *Outbox[Reply] {
	ctx, stop := context.WithCancel(ctx)
	return &Outbox[Reply]{
		Logger: logger, log: log, ctx: ctx, stop: stop, posted: make(chan func()),
		callers: make(map[Ticket]chan<- answer[Reply]), outcome: make(acknowledgement, 1),
	}
}

func (o *Outbox[Reply]) close() {
	o.stop()
	o.tasks.Wait()
}

// LeaderEpoch is that of the shard's partition.
func (o *Outbox[Reply]) LeaderEpoch() int32 { return o.log.leaderEpoch }

// Write queues records that are stored all or not at all.
func (o *Outbox[Reply]) Write(records ...Record) {
	o.queued = append(o.queued, records)
	o.queuedBytes += writeBytes(records)
}

// Writes counts the calls of Write, and so is the number of the latest.
func (o *Outbox[Reply]) Writes() int { return o.sent + len(o.queued) }

// After calls run once the writes up to a number are committed, and never if one fails.
// run must not call the Machine.
func (o *Outbox[Reply]) After(write int, run func()) {
	if write <= o.committed {
		run()
	} else {
		o.held = append(o.held, heldAction{write, run})
	}
}

// Answer ends a request once the writes up to a number are committed.
func (o *Outbox[Reply]) Answer(ticket Ticket, afterWrite int, reply Reply, err error) {
	o.After(afterWrite, func() { o.send(ticket, answer[Reply]{reply, err}) })
}

// Go starts a task whose context ends with the Machine.
func (o *Outbox[Reply]) Go(task func(context.Context)) { o.tasks.Go(func() { task(o.ctx) }) }

// Post is for such a task. It has run called on the Machine's goroutine, unless that has ended.
func (o *Outbox[Reply]) Post(run func()) {
	select {
	case o.posted <- run:
	case <-o.ctx.Done():
	}
}

func (o *Outbox[Reply]) send(ticket Ticket, a answer[Reply]) {
	o.callers[ticket] <- a
	delete(o.callers, ticket)
}

func (o *Outbox[Reply]) refuse(ticket Ticket, err error) { o.send(ticket, answer[Reply]{err: err}) }

func (o *Outbox[Reply]) refuseAll(err error) {
	for ticket := range o.callers {
		o.refuse(ticket, err)
	}
}

func (o *Outbox[Reply]) isFull() bool {
	return o.queuedBytes >= maxQueuedBytes || len(o.held) >= maxHeld
}

func (o *Outbox[Reply]) maybeWrite() {
	if o.sent > o.committed || len(o.queued) == 0 {
		return
	}
	count, sizeBytes := o.log.append(o.queued, o.outcome)
	clear(o.queued[:count])
	o.queued = o.queued[count:]
	o.queuedBytes -= sizeBytes
	o.sent += count
}

func (o *Outbox[Reply]) commit() {
	o.committed = o.sent
	isDue := func(action heldAction) bool { return action.afterWrite <= o.committed }
	for _, action := range o.held {
		if isDue(action) {
			action.run()
		}
	}
	o.held = slices.DeleteFunc(o.held, isDue)
}
