package broker

import (
	"sync"
	"time"
)

// lifeCheckTime is how long metadata waits for another broker to answer a ping.
const lifeCheckTime = 250 * time.Millisecond

// lifeCheck lets a request wait for a ping that begins after it. A client sees a
// broker die when this one does, and may ask before the monitor has had its turn.
// Requests that come together share one ping.
type lifeCheck struct {
	wanted chan struct{}

	mu        sync.Mutex
	connected bool
	// sentAt is zero unless a ping is in flight.
	sentAt time.Time
	// current and next are closed at the end of that ping and of the one after it, and nil while nobody waits.
	current, next chan struct{}
}

func newLifeCheck() *lifeCheck { return &lifeCheck{wanted: make(chan struct{}, 1)} }

// request returns a channel that closes once the broker has answered or hung up.
// It is nil if there is no news to expect, so a silent broker delays few requests.
func (c *lifeCheck) request() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.connected || !c.sentAt.IsZero() && time.Since(c.sentAt) > lifeCheckTime {
		return nil
	}
	if c.next == nil {
		c.next = make(chan struct{})
		select {
		case c.wanted <- struct{}{}:
		default:
		}
	}
	return c.next
}

func (c *lifeCheck) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connected, c.sentAt, c.current, c.next = true, time.Now(), c.next, nil
}

func (c *lifeCheck) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sentAt = time.Time{}
	release(&c.current)
}

func (c *lifeCheck) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connected = false
	release(&c.current)
	release(&c.next)
}

func release(waiters *chan struct{}) {
	if *waiters != nil {
		close(*waiters)
		*waiters = nil
	}
}
