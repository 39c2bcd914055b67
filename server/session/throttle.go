package session

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/server/quota"
)

const (
	// minPause lets a debt gather, since to stop and resume reading costs system calls.
	minPause = 10 * time.Millisecond
	// recheckInterval is how soon a connection that waits learns of a changed quota.
	recheckInterval = 250 * time.Millisecond
	// maxEntryWait is the debt up to which a new connection's first produce passes, and its
	// first fetch waits. It has not been told of a longer wait, and would time out.
	maxEntryWait = 5 * time.Second
	// fetchesPerSecond cuts a reader's rate into replies, so that each wait is short.
	fetchesPerSecond = 4
)

// throttle holds a session to its caller's quotas. A producer is slowed by not being read, so its
// batches wait in its own socket. A fetch waits before it reads. Neither holds memory of its neighbours.
type throttle struct {
	// meter and checked are for the event loop, or for a login that holds it off. meter is nil until the cluster has a quota.
	meter   *quota.Meter
	checked struct {
		policy *policy.Policy
		caller *Caller
	}
	// rated is the meter while a rate applies, and otherwise nil.
	rated  atomic.Pointer[quota.Meter]
	paused atomic.Bool
}

// applyQuotas fails if the caller has too many connections.
func (s *Session) applyQuotas() error {
	t, current, caller := &s.throttle, s.Policy(), s.caller.Load()
	if t.checked.policy == current && t.checked.caller == caller || t.meter == nil && len(current.Quotas()) == 0 {
		return nil
	}
	if t.meter == nil {
		meter := s.core.quotas.NewMeter()
		s.core.tasks.Add(1)
		context.AfterFunc(s.conn.Context(), func() {
			defer s.core.tasks.Done()
			meter.Close(time.Now())
		})
		t.meter = meter
	}
	rated, err := t.meter.Bind(current, quota.Caller{User: strings.TrimPrefix(caller.Principal, codec.UserPrefix), ClientID: caller.ClientID}, time.Now())
	if err != nil {
		s.Warn("refused a connection past its caller's quota", "error", err)
		return err
	}
	if t.checked.policy, t.checked.caller = current, caller; rated {
		t.rated.Store(t.meter)
	} else {
		t.rated.Store(nil)
	}
	return nil
}

// takeSeat is applyQuotas for a caller that has just shown who it is. Were a connection counted
// only from its first request, a user could take all of the broker's and leave them idle.
func (s *Session) takeSeat() error {
	err := s.applyQuotas()
	if err == nil {
		s.core.logins.lobby.leave(s.conn)
	}
	return err
}

// ChargeProduce comes before the batches of each produce request, on the event loop.
// An error refuses them all, and is retriable.
func (s *Session) ChargeProduce(sizeBytes int, acks codec.Acks) error {
	meter := s.throttle.rated.Load()
	if meter == nil {
		return nil
	}
	now := time.Now()
	// Or each new connection would get a request past the quota. With no ack, nobody would send it again.
	if wait := meter.Enter(quota.Produce, now); wait > maxEntryWait && acks != codec.AcksNone {
		s.pauseUntilTurn(meter, quota.Produce)
		return errcode.Errorf(errcode.TimedOut, "the caller is %v ahead of its produce quota; send the batch again then", wait.Round(time.Second))
	}
	if meter.Charge(quota.Produce, sizeBytes, now) >= minPause {
		s.pauseUntilTurn(meter, quota.Produce)
	}
	return nil
}

// ProduceThrottle is the wait that the reply to a produce tells of.
func (s *Session) ProduceThrottle() time.Duration { return s.throttleTime(quota.Produce) }

// ConsumeThrottle is the wait that the reply to a fetch tells of.
func (s *Session) ConsumeThrottle() time.Duration { return s.throttleTime(quota.Consume) }

func (s *Session) throttleTime(kind quota.Kind) time.Duration {
	if meter := s.throttle.rated.Load(); meter != nil {
		return meter.Wait(kind, time.Now())
	}
	return 0
}

func (s *Session) pauseUntilTurn(meter *quota.Meter, kind quota.Kind) {
	if !s.throttle.paused.CompareAndSwap(false, true) {
		return
	}
	s.conn.PauseReading()
	s.Go(func() {
		s.awaitTurn(s.conn.Context(), meter, kind)
		s.throttle.paused.Store(false)
		s.conn.ResumeReading()
	})
}

func (s *Session) awaitTurn(ctx context.Context, meter *quota.Meter, kind quota.Kind) {
	for wait := meter.Wait(kind, time.Now()); wait > 0; wait = meter.Wait(kind, time.Now()) {
		select {
		case <-time.After(min(wait, recheckInterval)):
		case <-ctx.Done():
			return
		}
		meter.Refresh(s.Policy(), time.Now())
	}
}

// withinQuota runs read, which returns the size of what it found. A call that has not waited
// for its turn finds no batches, and if it may not wait, the connection does so after it.
func (c *Call) withinQuota(request *codec.FetchRequest, mayWait bool, read func() (sizeBytes int)) {
	meter := c.throttle.rated.Load()
	if meter == nil || meter.Rate(quota.Consume) == 0 {
		read()
		return
	}
	if meter.Enter(quota.Consume, time.Now()) <= maxEntryWait && mayWait {
		c.awaitTurn(c.ctx, meter, quota.Consume)
	}
	if meter.Wait(quota.Consume, time.Now()) > 0 {
		request.Withheld, request.MaxWaitMillis = true, 0
	}
	if rate := meter.Rate(quota.Consume); rate > 0 {
		request.MaxBytes = int32(min(int64(request.MaxBytes), rate/fetchesPerSecond+1))
	}
	if wait := meter.Charge(quota.Consume, read(), time.Now()); (wait > 0 || request.Withheld) && !mayWait {
		c.pauseUntilTurn(meter, quota.Consume)
	}
}
