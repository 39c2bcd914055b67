package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/echolog/echolog/client"
)

const (
	// feedInterval is the pause between two readings, so a slow cluster is asked less often.
	feedInterval = 2 * time.Second
	// deniedInterval is that after a refusal, since brokers log each one.
	deniedInterval = time.Minute
	feedTimeout    = 8 * time.Second
	// feedIdleTime is how long a feed goes on after the last look at it.
	feedIdleTime = 10 * time.Minute
)

// feed keeps the latest answer to one question about the cluster. Each has a
// goroutine of its own, so a coordinator that hangs does not hold up the topics.
type feed[Value any] struct {
	// ask gets the last answer that was no error, or the zero value.
	ask  func(ctx context.Context, last Value) (Value, error)
	wake chan struct{}

	mu    sync.Mutex
	value Value
	err   error
	// A reading counts if it began in the current era. expire begins the next.
	era, begunEra, readEra int
	lookedAt               time.Time
	// read is closed, and replaced, after each reading.
	read chan struct{}
}

func newFeed[Value any](ask func(context.Context, Value) (Value, error)) *feed[Value] {
	return &feed[Value]{ask: ask, wake: make(chan struct{}, 1), era: 1, lookedAt: time.Now(), read: make(chan struct{})}
}

func (f *feed[Value]) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-f.readOnce(ctx):
		case <-f.wake:
		case <-ctx.Done():
		}
	}
}

// readOnce returns when the next reading is due, which is never if nobody looks.
func (f *feed[Value]) readOnce(ctx context.Context) <-chan time.Time {
	f.mu.Lock()
	era, last := f.era, f.value
	f.begunEra = era
	select {
	case <-f.wake: // This reading serves whoever has asked so far.
	default:
	}
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, feedTimeout)
	defer cancel()
	value, err := f.ask(ctx, last)

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err, f.readEra = err, era; err == nil {
		f.value = value
	}
	close(f.read)
	f.read = make(chan struct{})
	switch {
	case time.Since(f.lookedAt) > feedIdleTime:
		f.era++
		return nil
	case errors.Is(err, client.ErrDenied):
		return time.After(deniedInterval)
	}
	return time.After(feedInterval)
}

// expire has the next get wait for a reading that begins after now, as a change calls for.
func (f *feed[Value]) expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.era++
}

// get returns the latest reading, which nobody may change.
func (f *feed[Value]) get(ctx context.Context) (none Value, _ error) {
	f.mu.Lock()
	f.lookedAt = time.Now()
	for wanted := f.era; f.readEra < wanted; {
		if f.begunEra < wanted {
			select {
			case f.wake <- struct{}{}:
			default:
			}
		}
		read := f.read
		f.mu.Unlock()
		select {
		case <-read:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	if f.err != nil {
		return none, f.err
	}
	return f.value, nil
}
