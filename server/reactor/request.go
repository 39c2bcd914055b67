package reactor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/buffer"
)

const (
	newReplyBytes       = 128
	maxPooledReplyBytes = 4 << 10
	maxPooledPieces     = 64
	// pieceOverheadBytes stands for the slack in the buffer of a small piece.
	pieceOverheadBytes = 256
)

// Request is one frame and its reply. It is pooled: nobody touches it after Finish.
type Request struct {
	Conn *Conn
	// Frame is without its length. It is released at Finish; Retain it to keep it.
	Frame    *buffer.Buffer
	Received time.Time
	// Reply is empty, with pooled capacity. Append the reply here, length included.
	Reply []byte
	// Payload is sent after Reply, uncopied. It is empty, with pooled capacity.
	// Its bytes are the handler's to bound.
	Payload [][]byte
	// OnSent, if set, is always called, once the reply is written or dropped.
	// It must not block.
	OnSent func()

	// nextFinished links the loop's stack, and next one of the connection's queues.
	nextFinished, next *Request
	chargedBytes       int64
	overdraws          bool
	// frameDropped says that chargedBytes count only against the connection's own share.
	frameDropped bool
	// unsentBytes is its part of the budget's unsentBytes.
	unsentBytes int64
	// collected says that the loop has seen Finish.
	collected bool
	// abandoned says that its handler panicked, so Finish may never come.
	abandoned bool
	// The pool keeps only slices that it made, since a handler's may be shared.
	ownReply   []byte
	ownPayload [][]byte
}

var requests = sync.Pool{New: func() any { return &Request{ownReply: make([]byte, 0, newReplyBytes)} }}

func newRequest(c *Conn, frame *buffer.Buffer, received time.Time) *Request {
	r := requests.Get().(*Request)
	r.Conn, r.Frame, r.Received, r.Reply, r.Payload = c, frame, received, r.ownReply, r.ownPayload
	return r
}

// Finish sends the reply; an empty one sends nothing. Call it exactly once,
// from any goroutine. It neither locks nor allocates. The frame counts against
// the budget until then.
func (r *Request) Finish() {
	l := r.Conn.loop
	if l.finished.push(r) {
		l.wake()
	} else {
		r.recycle()
	}
}

// Charge counts what the handler has built from the frame against the budget, for as
// long as the frame counts. It is for the loop, before anything may call Finish or DropFrame.
func (r *Request) Charge(sizeBytes int64) {
	r.chargedBytes += sizeBytes
	r.Conn.charge(sizeBytes)
}

// DropFrame gives the frame, and its part of the budget, back before Finish. It is
// for the goroutine of a request that has decoded it and may now wait for long.
func (r *Request) DropFrame() {
	reactor := r.Conn.loop.reactor
	r.releaseFrame()
	r.frameDropped = true
	reactor.budget.usedBytes.Add(-r.chargedBytes)
	if r.overdraws {
		r.overdraws = false
		reactor.budget.endOverdraft()
	}
	reactor.wakeThoseAwaitingBudget()
}

// replyBytes is about what the reply keeps in memory.
func (r *Request) replyBytes() int64 {
	bytes := len(r.Reply)
	for _, piece := range r.Payload {
		bytes += len(piece) + pieceOverheadBytes
	}
	return int64(bytes)
}

func (r *Request) releaseFrame() {
	if r.Frame != nil {
		r.Frame.Release()
		r.Frame = nil
	}
}

func (r *Request) recycle() {
	r.releaseFrame()
	if r.OnSent != nil {
		r.OnSent()
	}
	reply, payload := r.ownReply, r.ownPayload
	if size := len(r.Reply); size > cap(reply) && size <= maxPooledReplyBytes {
		reply = make([]byte, 0, min(2*size, maxPooledReplyBytes))
	}
	if pieces := len(r.Payload); pieces > cap(payload) && pieces <= maxPooledPieces {
		payload = make([][]byte, 0, pieces)
	}
	clear(payload[:cap(payload)])
	*r = Request{ownReply: reply, ownPayload: payload}
	requests.Put(r)
}

// finishedStack carries requests from any goroutine to their loop. It is
// lock-free, and safe from the ABA problem because it is only emptied whole.
type finishedStack struct{ top atomic.Pointer[Request] }

// sealed tops the stack of a loop that has stopped.
var sealed = new(Request)

func (s *finishedStack) push(r *Request) bool {
	for {
		top := s.top.Load()
		if top == sealed {
			return false
		}
		r.nextFinished = top
		if s.top.CompareAndSwap(top, r) {
			return true
		}
	}
}

// takeAll leaves nil or sealed, and returns the first request that finished.
func (s *finishedStack) takeAll(leave *Request) (first *Request) {
	for r := s.top.Swap(leave); r != nil; {
		r.nextFinished, first, r = first, r, r.nextFinished
	}
	return first
}

// requestQueue is first in, first out. A request is in at most one.
type requestQueue struct{ first, last *Request }

func (q *requestQueue) empty() bool { return q.first == nil }

func (q *requestQueue) push(r *Request) {
	if q.empty() {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last = r
}

func (q *requestQueue) pop() *Request {
	r := q.first
	q.first, r.next = r.next, nil
	if q.empty() {
		q.last = nil
	}
	return r
}
