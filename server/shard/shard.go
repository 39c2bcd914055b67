package shard

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	// RequestTimeout bounds every request that does not wait for other clients.
	RequestTimeout = 10 * time.Second
	// intakeTimeout is how long a request waits for a shard to load. Most loads
	// are over by then, and many Kafka clients pause for seconds after an error.
	intakeTimeout = time.Second

	minReloadPause = 20 * time.Millisecond
	maxReloadPause = time.Second
)

// A Shard serves one partition for one leader epoch.
type Shard[M Machine, Reply any] struct {
	// Logger names the partition.
	Logger *slog.Logger

	log        partitionLog
	newMachine func(*Outbox[Reply]) M
	ctx        context.Context
	stop       context.CancelFunc
	requests   chan request[M, Reply]
	loaded     atomic.Pointer[M]
	// failure is why the last load failed, and nil if it did not.
	failure atomic.Pointer[error]
}

type request[M Machine, Reply any] struct {
	apply func(M, Ticket)
	// done has room for the one answer, so a caller that left holds nobody up.
	done chan answer[Reply]
}

func newShard[M Machine, Reply any](ctx context.Context, log partitionLog, newMachine func(*Outbox[Reply]) M) *Shard[M, Reply] {
	ctx, stop := context.WithCancel(ctx)
	return &Shard[M, Reply]{
		Logger: log.Logger.With("topic", log.Topic.Name, "partition", log.id.Index),
		log:    log, newMachine: newMachine, ctx: ctx, stop: stop, requests: make(chan request[M, Reply]),
	}
}

// Partition is the shard's index in its topic.
func (s *Shard[M, Reply]) Partition() int32 { return s.log.id.Index }

// CheckReplicas fails while a write is bound to, which would cost the whole shard a reload.
func (s *Shard[M, Reply]) CheckReplicas() error { return s.log.checkReplicas() }

// Loaded returns the Machine that was loaded last. The caller may read only its atomic fields.
func (s *Shard[M, Reply]) Loaded() (machine M, found bool) {
	if loaded := s.loaded.Load(); loaded != nil {
		return *loaded, true
	}
	return machine, false
}

// Call runs apply on the shard's goroutine, and waits until the Machine answers the ticket.
func (s *Shard[M, Reply]) Call(ctx context.Context, apply func(M, Ticket)) (none Reply, err error) {
	r := request[M, Reply]{apply: apply, done: make(chan answer[Reply], 1)}
	select {
	case s.requests <- r:
	case <-time.After(intakeTimeout):
		return none, s.errNotReady()
	case <-s.ctx.Done():
		return none, s.log.errMoved()
	case <-ctx.Done():
		return none, s.errSlow()
	}
	select {
	case answer := <-r.done:
		if cause, ok := errors.AsType[*panicked](answer.err); ok {
			panic(cause)
		}
		return answer.reply, answer.err
	case <-ctx.Done():
		return none, s.errSlow()
	}
}

func (s *Shard[M, Reply]) errSlow() error {
	return errcode.Errorf(errcode.CoordinatorNotAvailable, "the coordinator could not commit to %s in time; try again", s.log.Topic.Name)
}

func (s *Shard[M, Reply]) errNotReady() error {
	if err := s.log.checkReplicas(); err != nil {
		return err
	}
	if failure := s.failure.Load(); failure != nil {
		return errcode.Errorf(errcode.CoordinatorNotAvailable, "partition %d of %s cannot be loaded: %v", s.log.id.Index, s.log.Topic.Name, *failure)
	}
	return errcode.Errorf(errcode.CoordinatorLoading, "partition %d of %s is being loaded, or waits for its replicas; try again", s.log.id.Index, s.log.Topic.Name)
}

// run loads the shard and serves it, and starts over after every failed write:
// only the log knows what became of that write.
func (s *Shard[M, Reply]) run() {
	pause, lastReported := minReloadPause, ""
	for {
		began := time.Now()
		err := s.loadAndServe()
		if s.ctx.Err() != nil {
			return
		}
		if time.Since(began) > 2*maxReloadPause {
			pause, lastReported = minReloadPause, ""
		}
		// The first attempt may merely be ahead of the partition's own start.
		if pause > minReloadPause && err.Error() != lastReported {
			lastReported = err.Error()
			s.Logger.Warn(s.log.Subject+"s are loaded again", "error", err)
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxReloadPause)
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Shard[M, Reply]) loadAndServe() error {
	began := time.Now()
	out := newOutbox[Reply](s.ctx, s.log, s.Logger)
	defer out.close()
	machine := s.newMachine(out)
	if err := s.log.load(s.ctx, machine); err != nil {
		s.failure.Store(&err)
		return err
	}
	s.failure.Store(nil)
	s.loaded.Store(&machine)
	s.Logger.Debug(s.log.Subject+"s loaded", "took", time.Since(began))
	return service[M, Reply]{out, machine}.serve(s.requests)
}
