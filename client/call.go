package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/echolog/echolog/codec"
)

// Retries are quick, since a failover's length is what callers wait for.
const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = 100 * time.Millisecond
)

// backoff spaces out attempts. The zero value stands before the first retry.
type backoff struct{ ceiling time.Duration }

func (b *backoff) next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, minBackoff), maxBackoff)
	return b.ceiling - rand.N(b.ceiling/4)
}

func (b *backoff) wait(ctx context.Context) error {
	select {
	case <-time.After(b.next()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call makes one attempt at a JSON request. It waits for as long as ctx lasts
// and the broker shows signs of life.
func call[Reply any](ctx context.Context, c *Client, address string, kind codec.Type, request any) (Reply, error) {
	var none Reply
	k, err := c.conn(address, laneControl)
	if err != nil {
		return none, err
	}
	return callOn[Reply](ctx, k, kind, request)
}

func callOn[Reply any](ctx context.Context, k *conn, kind codec.Type, request any) (Reply, error) {
	var none Reply
	body, owner, err := k.roundTrip(ctx, kind, codec.AppendJSON(nil, request))
	if err != nil {
		return none, err
	}
	defer owner.Release()
	return codec.ParseJSON[Reply](body)
}

// callAny sends a JSON request that any broker can answer, with retries.
func callAny[Reply any](ctx context.Context, c *Client, kind codec.Type, request any) (reply Reply, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		reply, err = call[Reply](ctx, c, c.directory.lastSource(), kind, request)
		return err
	})
	return reply, err
}

// retry repeats attempt until it succeeds, fails for good, or has taken the
// client's timeout.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	bounded, cancel := c.withTimeout(ctx)
	defer cancel()
	var pause backoff
	var cause error
	for {
		err := attempt(bounded)
		if err == nil {
			return nil
		}
		interrupted := bounded.Err() != nil && errors.Is(err, bounded.Err())
		if !interrupted && !retriable(err) {
			return err
		}
		if !interrupted {
			cause = err
			c.directory.suspect()
		} else if cause == nil {
			cause = unanswered(err)
		}
		if pause.wait(bounded) == nil {
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return timedOut(c.config.Timeout, cause)
	}
}

// unanswered turns the end of our own deadline into a cause that names the broker.
func unanswered(err error) error {
	if failed, ok := errors.AsType[*connError](err); ok {
		return &connError{failed.address, errNoAnswer}
	}
	return errNoAnswer
}

func (c *Client) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.config.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.config.Timeout)
}

// patience tracks the retries of work that goes on in the background.
type patience struct {
	// since is the last progress, or when the work began; zero without work.
	since   time.Time
	cause   error
	pause   backoff
	retryAt time.Time
}

func (p *patience) retryLater(cause error, now time.Time) {
	p.cause, p.retryAt = cause, now.Add(p.pause.next())
}

// check returns ErrTimeout once the work has stood still for timeout.
func (p *patience) check(timeout time.Duration, now time.Time) error {
	if p.since.IsZero() {
		p.since = now
	}
	if timeout == 0 || now.Sub(p.since) < timeout {
		return nil
	}
	if p.cause == nil {
		return timedOut(timeout, fmt.Errorf("%w from its leader", errNoAnswer))
	}
	return timedOut(timeout, p.cause)
}
