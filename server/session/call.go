package session

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
)

const (
	// maxCalls bounds one session's calls in flight.
	maxCalls = 64
	// A session may have this many small calls whatever the others do, so that
	// its fetches and heartbeats pass through a full broker.
	floorCalls     = 4
	smallCallBytes = 128 << 10
	// callOverheadBytes stands for a call's goroutine.
	callOverheadBytes = 16 << 10

	// listingBytes is what a listing is charged until its size is known.
	listingBytes = 512 << 10
	// maxNamed bounds the topics or partitions that one request names, so that a
	// small request cannot call for a huge reply.
	maxNamed = codec.MaxFetchPartitions
)

// Call is one request other than a produce, and the memory that it holds. Its
// methods may block, and are for one goroutine. An adapter takes it through
// TryAdmit or Admit, then Serve, and at last Release.
type Call struct {
	*Session
	// Name labels the request in the metrics.
	Name string

	ctx      context.Context
	received time.Time
	// firstErr is the first error in the reply.
	firstErr error
	// refreshed says that the view was brought up to date for this call.
	refreshed bool

	admitted     bool
	decodedBytes int64
	listed       bool
	listing      broker.ReplyCharge
	// releaseFetched frees the batches of the latest Fetch.
	releaseFetched func()
}

// NewCall begins a request that arrived at received.
func (s *Session) NewCall(name string, received time.Time) *Call {
	return &Call{Session: s, Name: name, ctx: s.conn.Context(), received: received}
}

// TryAdmit charges a request that will take decodedBytes, or refuses it with a
// retriable error. It does not block. It suits a protocol that serves a
// connection's calls side by side, where each that waited would hold a goroutine.
func (c *Call) TryAdmit(decodedBytes int) error {
	return c.admit(decodedBytes, func(chargeBytes int64) error {
		if c.core.decoded.TryAcquire(chargeBytes) {
			return nil
		}
		return errcode.Errorf(errcode.TimedOut, "the broker has no memory for more requests just now; try again, or raise its --memory")
	})
}

// Admit is TryAdmit for a protocol that serves one call at a time: it waits for room.
func (c *Call) Admit(decodedBytes int) error {
	return c.admit(decodedBytes, func(chargeBytes int64) error { return c.core.decoded.Acquire(c.ctx, chargeBytes) })
}

func (c *Call) admit(decodedBytes int, acquire func(chargeBytes int64) error) error {
	calls := c.calls.Load()
	if calls >= maxCalls {
		return errcode.Errorf(errcode.TimedOut, "this connection has %d requests in flight, which is the limit; await their replies", maxCalls)
	}
	if calls >= floorCalls || decodedBytes > smallCallBytes {
		chargeBytes := int64(callOverheadBytes + decodedBytes)
		if err := acquire(chargeBytes); err != nil {
			return err
		}
		c.decodedBytes = chargeBytes
	}
	c.admitted = true
	c.calls.Add(1)
	return nil
}

// Serve runs the adapter's part: decode, call the core, encode. Then it observes
// the call and gives back what was admitted. It reports false after a panic,
// when the connection is closing and the reply must not be sent.
func (c *Call) Serve(serve func() (replyBytes int)) (served bool) {
	defer c.Survive()
	defer c.dismiss()
	if replyBytes := serve(); c.listed {
		c.listing.Resize(int64(replyBytes))
	}
	c.Observe(c.Name, c.firstErr, c.received)
	return true
}

func (c *Call) dismiss() {
	if c.decodedBytes > 0 {
		c.core.decoded.Add(-c.decodedBytes)
	}
	if c.admitted {
		c.calls.Add(-1)
	}
}

// Release frees what the reply holds. Call it once the reply is sent or dropped.
func (c *Call) Release() {
	c.listing.Release()
	if c.releaseFetched != nil {
		c.releaseFetched()
		c.releaseFetched = nil
	}
}

// Note tells the metrics of an error in the reply. Only the first counts.
func (c *Call) Note(err error) {
	if c.firstErr == nil {
		c.firstErr = err
	}
}

// LimitTime applies the caller's own timeout, if above 0, to the rest of the call.
func (c *Call) LimitTime(timeout time.Duration) (cancel func()) {
	if timeout <= 0 {
		return func() {}
	}
	c.ctx, cancel = context.WithTimeout(c.ctx, timeout)
	return cancel
}

// reserveListing is for a small request that may have a large reply. It waits for
// room as a fetch does, and holds it until the reply is sent.
func (c *Call) reserveListing() (err error) {
	if c.listed {
		return nil
	}
	if c.listing, err = c.replies.Reserve(c.ctx, listingBytes); err != nil {
		return errcode.Errorf(errcode.TimedOut, "the %s request ended while it waited for memory; send it again", c.Name)
	}
	c.listed = true
	return nil
}

// refreshView catches up with what the caller may just have changed through
// another broker. Without ZooKeeper the last view has to do. It reports false
// if this call has already tried.
func (c *Call) refreshView() bool {
	if c.refreshed {
		return false
	}
	c.refreshed = true
	_ = c.core.config.Broker.SyncView(c.ctx)
	return true
}

// CheckPartitionCount is for an adapter that asks about a request's partitions one by one, or drops repeats.
func (*Call) CheckPartitionCount(count int) error { return checkCount(count, "partitions") }

func checkCount(count int, items string) error {
	if count > maxNamed {
		return errcode.Errorf(errcode.TooLarge, "the request names %d %s and the limit is %d; split it", count, items, maxNamed)
	}
	return nil
}
