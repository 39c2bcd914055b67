package shard

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// minTickInterval bounds how often a Machine is searched for timeouts.
const minTickInterval = 50 * time.Millisecond

// A service drives one loaded Machine, on one goroutine, until a write fails.
type service[M Machine, Reply any] struct {
	*Outbox[Reply]
	machine M
}

// serve answers every request that it takes, if only with the failure that ends it.
func (s service[M, Reply]) serve(requests <-chan request[M, Reply]) error {
	s.machine.Resume()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastTick time.Time
	for {
		s.maybeWrite()
		intake, tick := requests, timer.C
		if wakeAt := s.machine.WakeAt(); wakeAt.IsZero() {
			tick = nil
		} else {
			timer.Reset(max(time.Until(wakeAt), minTickInterval-time.Since(lastTick)))
		}
		if s.isFull() {
			// Clients that are not heard must not time out.
			intake, tick = nil, nil
		}
		select {
		case r := <-intake:
			if err := s.take(r); err != nil {
				s.abandon()
				return err
			}
		case lastTick = <-tick:
			s.machine.Tick()
		case run := <-s.posted:
			run()
		case err := <-s.outcome:
			if err != nil {
				s.refuseAll(errcode.Errorf(errcode.CoordinatorNotAvailable, "the coordinator could not write to %s: %v", s.log.Topic.Name, err))
				return err
			}
			s.commit()
		case <-s.ctx.Done():
			s.refuseAll(s.log.errMoved())
			return s.ctx.Err()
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
func (s service[M, Reply]) take(r request[M, Reply]) (err error) {
	// Once its lease has lapsed, a broker may know less than its successor.
	if s.log.status().Err != nil {
		r.done <- answer[Reply]{err: s.log.errMoved()}
		return nil
	}
	s.lastTicket++
	s.callers[s.lastTicket] = r.done
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicked{cause, debug.Stack()}
			if s.callers[s.lastTicket] != nil {
				s.refuse(s.lastTicket, err)
			}
		}
	}()
	r.apply(s.machine, s.lastTicket)
	return nil
}

// abandon waits for the batch in flight, so that the next load finds it in the log.
func (s service[M, Reply]) abandon() {
	s.refuseAll(errcode.Errorf(errcode.CoordinatorLoading, "the coordinator loads its %ss again after a fault; try again", s.log.Subject))
	if s.sent > s.committed {
		select {
		case <-s.outcome: //nolint:errcheck // The log tells the next load what became of it.
		case <-s.ctx.Done():
		}
	}
}
