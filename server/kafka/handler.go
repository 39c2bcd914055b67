// Package kafka translates Kafka's protocol to and from the core, which is
// package session.
//
// Produce is handled on the event loop, and its batches stay where they arrived.
// Every other request may block, so a connection's requests are served one at a
// time by a goroutine. Replies leave in the order of their requests.
//
// This package is not a public Go API.
package kafka

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/stack"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
)

type handler struct {
	session *session.Session
	// sent has a token when the reply that the goroutine waits for has left.
	sent chan struct{}
	// fetchSessions is for that goroutine.
	fetchSessions fetchSessions
	resumptions   resumptions
	// bare says that the next frame has no header: see serveBare.
	bare atomic.Bool

	mutex sync.Mutex
	// queue is bounded by the connection's share of the reactor's budget.
	queue   []queued
	serving bool
}

type queued struct {
	request *reactor.Request
	bare    bool
	// release is set for a request of a login, and lets the next one be read.
	release func()
}

// NewHandler returns the handler of a connection whose replies leave in order.
func NewHandler(s *session.Session) reactor.Handler {
	return &handler{session: s, sent: make(chan struct{}, 1)}
}

func (h *handler) Handle(r *reactor.Request) {
	if h.bare.Load() {
		h.enqueue(queued{request: r, bare: true, release: h.session.HoldForLogin()})
		return
	}
	header, in, err := parseHeader(r.Frame.B)
	h.session.SetClientID(header.clientID)
	release, refusal := admit(h.session, header.key)
	if refusal != nil {
		h.session.Observe(unknownAPI, refusal, r.Received)
		r.Finish()
		h.session.Close()
		return
	}
	if err == nil && header.key == kmsg.Produce {
		h.produce(r, header, in)
		return
	}
	h.enqueue(queued{request: r, release: release})
}

func (h *handler) enqueue(q queued) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.queue = append(h.queue, q)
	if !h.serving {
		h.serving = true
		h.session.Go(h.serveQueue)
	}
}

// serveQueue lets each reply leave before it builds the next, so that small
// requests cannot pile up large replies.
func (h *handler) serveQueue() {
	stack.Grow()
	for q := h.dequeue(); q.request != nil; q = h.dequeue() {
		r := q.request
		c := &call{Call: h.session.NewCall(unknownAPI, r.Received), request: r, fetchSessions: &h.fetchSessions, bare: &h.bare}
		var err error
		served := c.Serve(func() (replyBytes int) {
			if q.bare {
				c.serveBare()
			} else {
				err = c.serve()
			}
			c.Note(err)
			return cap(r.Reply)
		})
		if !served {
			r.Reply, r.Payload = nil, nil
		}
		r.OnSent = func() {
			c.Release()
			if q.release != nil {
				q.release()
			}
			h.sent <- struct{}{}
		}
		r.Finish()
		if err != nil {
			drop(h.session, err)
		} else if q.release != nil && h.session.Barred() {
			h.session.Close()
		}
		<-h.sent
	}
}

func (h *handler) dequeue() queued {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.queue) == 0 {
		h.queue, h.serving = nil, false
		return queued{}
	}
	q := h.queue[0]
	h.queue = h.queue[1:]
	return q
}

// call is one request that is served off the loop.
type call struct {
	*session.Call

	request       *reactor.Request
	header        header
	fetchSessions *fetchSessions
	bare          *atomic.Bool
}

// serve fills in the reply. An error ends the connection, which is all that
// the protocol offers for a request that cannot be understood.
func (c *call) serve() (err error) {
	var in reader
	if c.header, in, err = parseHeader(c.request.Frame.B); err != nil {
		return err
	}
	api := findAPI(c.header)
	if api == nil {
		return c.unsupported()
	}
	c.Name = labels[api.key]
	body, items, err := api.check(in)
	if err != nil {
		return err
	}
	if err := c.Admit(items * itemBytes); err != nil {
		return err
	}
	request, err := api.decode(c.header.version, body)
	if err == nil {
		api.serve(c, request)
	}
	return err
}

// reply encodes a response of the request's version.
func (c *call) reply(response kmsg.Response) {
	response.SetVersion(c.header.version)
	// A client reads this header before it knows which versions there are.
	flexible := response.IsFlexible() && c.header.key != kmsg.ApiVersions
	out := beginReply(c.request.Reply, c.header.correlationID, flexible)
	out.bytes = response.AppendTo(out.bytes)
	c.request.Reply = out.finish(0)
}
