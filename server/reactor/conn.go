package reactor

import (
	"context"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"
)

// phase only ever rises.
type phase uint8

const (
	reading phase = iota
	// awaitingRequests reads no more, and closes once all requests are answered.
	awaitingRequests
	// flushing reads no more, and closes once the finished requests are answered.
	flushing
	closed
)

// Conn is one client connection. It outlives the gnet connections that poll its
// socket, and replies find it by pointer, never by descriptor, so none can reach
// a later connection that has the same number.
type Conn struct {
	loop     *loop
	listener int
	remote   net.Addr
	// tls is nil on a plain connection.
	tls    *tlsLayer
	ctx    context.Context
	cancel context.CancelFunc
	// limitBytes is 0, or what LimitFrames allows.
	limitBytes atomic.Int32
	// closeAsked keeps frames from the handler from the moment of Close.
	closeAsked atomic.Bool
	// pauses counts the calls of PauseReading that are in force.
	pauses atomic.Int32

	// The rest belongs to the loop.
	handler Handler
	// panicked reports a panic of the handler.
	panicked func(cause any)
	phase    phase
	// fd is gnet's while polled is set, and otherwise our own.
	fd        int
	polled    gnet.Conn
	enrolling bool
	// parked says that the connection is not read, for want of memory or because it is paused.
	parked bool
	// peerDone says that everything the peer sent has been read.
	peerDone bool
	// touched and waiting say that it is in the loop's list of that name.
	touched, waiting bool

	in  inbound
	out outbound
	// chargedBytes is what its frames, requests and replies hold of the budget.
	chargedBytes int64
	inFlight     int
	activeAt     time.Time
}

// Context ends when waiting is of no more use: the peer or Close ended the
// connection, a write to it failed, or Stop began.
func (c *Conn) Context() context.Context { return c.ctx }

// Listener is the index in Config.Listen of the address that took the connection.
func (c *Conn) Listener() int { return c.listener }

// RemoteAddr is the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// ReplyInOrder makes replies leave in the order of their requests. Call it on
// the loop, no later than in the first Handle.
func (c *Conn) ReplyInOrder() { c.out.inOrder = true }

// SetHandler gives later frames to handler. If that panics, panicked is called in
// place of the reactor's own log line. Call it on the loop.
func (c *Conn) SetHandler(handler Handler, panicked func(cause any)) {
	c.handler, c.panicked = handler, panicked
}

// PauseReading keeps further frames in the socket, where they slow their sender,
// until each call is undone by one of ResumeReading. Both are for any goroutine.
func (c *Conn) PauseReading() { c.pauses.Add(1) }

// ResumeReading undoes one PauseReading.
func (c *Conn) ResumeReading() {
	if c.pauses.Add(-1) == 0 {
		c.loop.post(func() { c.loop.touch(c) })
	}
}

// LimitFrames is for a connection that is not trusted yet. It may have only one request at a time,
// of up to limitBytes; a longer frame goes to Refuse. 0 lifts the limit. It may be called from any
// goroutine. Call it in Accept, or before finishing the request whose reply lets the peer go on.
func (c *Conn) LimitFrames(limitBytes int32) { c.limitBytes.Store(limitBytes) }

// Close stops handling frames, and closes the connection once the replies
// finished so far are written. It may be called from any goroutine, many times.
func (c *Conn) Close() {
	if c.closeAsked.CompareAndSwap(false, true) {
		c.loop.post(func() { c.advance(flushing) })
	}
}

func (c *Conn) open() {
	r := c.loop.reactor
	c.ctx, c.cancel = context.WithCancel(r.serving)
	c.activeAt = c.loop.now
	c.loop.conns[c] = struct{}{}
	defer c.survivePanic(nil)
	c.handler = r.config.Accept(c)
}

// survivePanic is deferred around the handler's code. r may be nil.
func (c *Conn) survivePanic(r *Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if c.panicked != nil {
		c.panicked(cause)
	} else {
		c.loop.reactor.config.Logger.Error("a handler panicked; closing its connection",
			"client", c.remote, "panic", cause, "stack", string(debug.Stack()))
	}
	if r != nil {
		// Someone may still read its frame, so that is left to Finish or the garbage collector.
		r.abandoned = true
		c.retire(r)
	}
	c.closeNow()
}

func (c *Conn) charge(bytes int64) {
	c.chargedBytes += bytes
	c.loop.reactor.budget.usedBytes.Add(bytes)
	if bytes < 0 {
		c.loop.freed = true
	}
}

func (c *Conn) closeAfterRequests() { c.advance(awaitingRequests) }

// advance ends reading, and moves towards closing.
func (c *Conn) advance(to phase) {
	if c.phase >= to {
		return
	}
	if c.phase == reading {
		c.activeAt = c.loop.now
		c.cancel()
		c.dropInput()
	}
	c.phase = to
	c.loop.touch(c)
}

// progress writes what is ready, and then closes or reads on if it is time to.
func (c *Conn) progress() {
	c.flush()
	if c.out.broken {
		c.cancel() // A parked connection learns in no other way that its peer is gone.
	}
	switch {
	case c.phase == reading:
		if c.parked && c.chargedBytes <= c.resumeBytes() && c.pauses.Load() == 0 {
			c.loop.wait(c)
		}
	case c.phase == closed || c.out.unsent > 0:
	case c.phase == flushing || c.inFlight == 0:
		c.close(!c.peerDone && c.polled == nil)
	}
}

func (c *Conn) closeNow() { c.close(false) }

// close ends the connection. unread says that the peer may still be sending.
func (c *Conn) close(unread bool) {
	if c.phase == closed {
		return
	}
	c.advance(closed)
	if c.tls != nil {
		c.notifyClose()
	}
	c.dropOutput()
	c.measureQueue()
	delete(c.loop.conns, c)
	if unread {
		c.linger()
		return
	}
	c.closeSocket()
	c.loop.reactor.freeSlot()
}

func (c *Conn) checkDeadlines() {
	config := &c.loop.reactor.config
	quiet := c.loop.now.Sub(c.activeAt)
	switch {
	case c.queueOverstays():
		c.stalled("it does not read its replies")
	case c.phase != reading:
		if c.out.blocked == nil && quiet > config.StallTimeout {
			c.closeNow()
		}
	case c.parked: // The delay is ours.
	case c.in.begun() && c.frameStalled():
		c.stalled("a frame is arriving too slowly")
	case !c.in.begun() && c.chargedBytes == 0 && quiet > config.IdleTimeout:
		config.Logger.Debug("closing an idle connection", "client", c.remote)
		c.closeNow()
	case c.wantsTurn(): // An attempt to poll it failed.
		c.loop.wait(c)
	}
}

func (c *Conn) frameStalled() bool {
	r, waited := c.loop.reactor, c.loop.now.Sub(c.in.progressAt)
	return waited > r.config.StallTimeout ||
		waited > crowdedFrameTimeout && c.in.chargedBytes > floorBytes && r.budget.crowdedByFrames()
}

func (c *Conn) stalled(cause string) {
	r := c.loop.reactor
	r.stalls.Add(1)
	r.config.Logger.Warn("closing a stalled connection", "client", c.remote, "cause", cause)
	c.discardQueue()
	c.closeNow()
}
