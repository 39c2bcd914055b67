package group

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/group/rules"
)

const (
	// Past either bound a service takes no requests until a write commits.
	maxQueuedBytes = 4 << 20
	maxHeldReplies = 10_000
	// minTickInterval bounds how often all groups are searched for timeouts.
	minTickInterval = 50 * time.Millisecond
)

// A service drives one loaded rules.Shard, on one goroutine, until a write
// fails. One batch is in flight at a time, so none can overtake a failed one,
// and load makes the batches larger by itself.
type service struct {
	log      offsetsLog
	state    *rules.Shard
	catalogs *catalogCache
	meter    *meter

	lastTicket rules.Ticket
	callers    map[rules.Ticket]chan<- rules.Reply

	// Writes are numbered from 1: those up to committed are, those up to sent
	// are in flight, and the queued ones follow.
	committed, sent int
	queued          []rules.Write
	queuedBytes     int
	outcome         acknowledgement
	held            []heldReply
}

type heldReply struct {
	rules.Reply
	afterWrite int
}

func newService(of *shard, state *rules.Shard) *service {
	return &service{
		log: of.log, state: state, catalogs: of.catalogs, meter: &of.meter,
		callers: make(map[rules.Ticket]chan<- rules.Reply), outcome: make(acknowledgement, 1),
	}
}

// serve answers every request that it takes, if only with the failure that ends it.
func (s *service) serve(ctx context.Context, requests <-chan request) error {
	s.step(0, rules.Resume{})
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastTick time.Time
	for {
		s.releaseReplies()
		s.maybeWrite()
		intake, tick := requests, timer.C
		if wakeAt := s.state.WakeAt(); wakeAt.IsZero() {
			tick = nil
		} else {
			timer.Reset(max(time.Until(wakeAt), minTickInterval-time.Since(lastTick)))
		}
		if s.queuedBytes >= maxQueuedBytes || len(s.held) >= maxHeldReplies {
			// Members whose heartbeats are not heard must not expire.
			intake, tick = nil, nil
		}
		select {
		case r := <-intake:
			if err := s.take(r); err != nil {
				s.abandon(ctx)
				return err
			}
		case lastTick = <-tick:
			s.step(0, s.catalogs.current(s.log.broker))
			s.step(0, rules.Tick{})
		case err := <-s.outcome:
			if err != nil {
				s.refuseAll(errcode.Errorf(errcode.CoordinatorNotAvailable, "the coordinator could not write to %s: %v", naming.OffsetsTopic, err))
				return err
			}
			s.committed = s.sent
		case <-ctx.Done():
			s.refuseAll(errMoved)
			return ctx.Err()
		}
	}
}

// panicked carries a panic from the service to the goroutine of the request that caused it.
type panicked struct {
	cause any
	stack []byte
}

func (p *panicked) Error() string {
	return fmt.Sprintf("%v, in the coordinator:\n%s", p.cause, p.stack)
}

// take fails only if the request panics, which may leave the state half changed.
func (s *service) take(r request) (err error) {
	// Once its lease has lapsed, a broker may know less than its successor.
	if s.log.status().Err != nil {
		r.done <- rules.Reply{Err: errMoved}
		return nil
	}
	s.lastTicket++
	s.callers[s.lastTicket] = r.done
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicked{cause, debug.Stack()}
			if s.callers[s.lastTicket] != nil {
				s.answer(rules.Reply{Ticket: s.lastTicket, Err: err})
			}
		}
	}()
	s.step(0, s.catalogs.current(s.log.broker))
	if r.read != nil {
		s.hold(rules.Reply{Ticket: s.lastTicket, Err: r.read(s.state)})
	} else {
		s.step(s.lastTicket, r.event)
	}
	return nil
}

// abandon waits for the batch in flight, so that the next load finds it in the log.
func (s *service) abandon(ctx context.Context) {
	s.refuseAll(errcode.Errorf(errcode.CoordinatorLoading, "the coordinator loads its groups again after a fault; try again"))
	if s.sent > s.committed {
		select {
		case <-s.outcome: //nolint:errcheck // The log tells the next load what became of it.
		case <-ctx.Done():
		}
	}
}

func (s *service) step(ticket rules.Ticket, event rules.Event) {
	now := time.Now()
	effects := s.state.Step(now, ticket, event)
	s.meter.note(now, s.state.Usage())
	for _, write := range effects.Writes {
		s.queued = append(s.queued, write)
		s.queuedBytes += writeBytes(write)
	}
	for _, reply := range effects.Replies {
		if reply.Prompt {
			s.answer(reply)
		} else {
			s.hold(reply)
		}
	}
}

func (s *service) hold(reply rules.Reply) {
	s.held = append(s.held, heldReply{Reply: reply, afterWrite: s.sent + len(s.queued)})
}

func (s *service) releaseReplies() {
	for len(s.held) > 0 && s.held[0].afterWrite <= s.committed {
		s.answer(s.held[0].Reply)
		s.held[0] = heldReply{}
		s.held = s.held[1:]
	}
}

func (s *service) answer(reply rules.Reply) {
	s.callers[reply.Ticket] <- reply
	delete(s.callers, reply.Ticket)
}

func (s *service) refuseAll(err error) {
	for ticket := range s.callers {
		s.answer(rules.Reply{Ticket: ticket, Err: err})
	}
}

func (s *service) maybeWrite() {
	if s.sent > s.committed || len(s.queued) == 0 {
		return
	}
	count, sizeBytes := s.log.append(s.queued, s.outcome)
	clear(s.queued[:count])
	s.queued = s.queued[count:]
	s.queuedBytes -= sizeBytes
	s.sent += count
}
