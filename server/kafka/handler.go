// Package kafka serves the Kafka protocol as a thin adapter over the broker and
// the group coordinator. It is not a public API.
//
// Produce is handled on the event loop, and its batches stay where they arrived.
// Every other request may block, so a connection's requests are served one at a
// time by a goroutine. Replies leave in the order of their requests.
package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/reactor"
)

const refreshPatience = 2 * time.Second

// Service is what all Kafka connections of a broker share.
type Service struct {
	Broker *broker.Broker
	Groups *group.Coordinator
	// AutoCreateTopics lets a Metadata request create the topics that it names.
	AutoCreateTopics bool
	Logger           *slog.Logger
	// Observe learns of each request, with its first error. It must not block.
	Observe func(request string, code errcode.Code, took time.Duration)
	// Tasks owns the goroutines. They end once the reactor has stopped.
	Tasks *sync.WaitGroup

	warnings warnings
}

type handler struct {
	*Service

	conn *reactor.Conn
	// sent has a token when the reply that the goroutine waits for has left.
	sent chan struct{}

	mutex sync.Mutex
	// queue is bounded by the connection's share of the reactor's budget.
	queue   []*reactor.Request
	serving bool
}

// NewHandler returns the handler of a connection that speaks Kafka's protocol.
func NewHandler(conn *reactor.Conn, s *Service) reactor.Handler {
	conn.ReplyInOrder()
	return &handler{Service: s, conn: conn, sent: make(chan struct{}, 1)}
}

func (h *handler) Handle(r *reactor.Request) {
	if frame := r.Frame.B; len(frame) >= 2 && kmsg.Key(binary.BigEndian.Uint16(frame)) == kmsg.Produce {
		h.produce(r)
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.queue = append(h.queue, r)
	if !h.serving {
		h.serving = true
		h.Tasks.Go(h.serveQueue)
	}
}

// serveQueue lets each reply leave before it builds the next, so that small
// requests cannot pile up large replies.
func (h *handler) serveQueue() {
	for r := h.dequeue(); r != nil; r = h.dequeue() {
		c := &call{handler: h, ctx: h.conn.Context(), request: r}
		err := c.serve()
		r.OnSent = func() {
			if c.release != nil {
				c.release()
			}
			h.sent <- struct{}{}
		}
		r.Finish()
		if err != nil {
			h.drop(err)
		}
		<-h.sent
	}
}

func (h *handler) dequeue() *reactor.Request {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.queue) == 0 {
		h.queue, h.serving = nil, false
		return nil
	}
	r := h.queue[0]
	h.queue = h.queue[1:]
	return r
}

// call is one request that is served off the loop.
type call struct {
	*handler

	ctx     context.Context
	request *reactor.Request
	header  header
	// firstCode is the first error in the reply.
	firstCode errcode.Code
	// release, if set, frees what the reply holds, once it is sent.
	release   func()
	refreshed bool
}

// serve fills in the reply. An error ends the connection, which is all that
// the protocol offers for a request that cannot be understood.
func (c *call) serve() (err error) {
	r, name := c.request, unknownAPI
	defer func() {
		if cause := recover(); cause != nil {
			c.Logger.Error("a Kafka request panicked", "request", name, "panic", cause, "stack", string(debug.Stack()))
			r.Reply, r.Payload, err = nil, nil, fmt.Errorf("%s panicked", name)
		}
		c.note(err)
		c.Observe(name, c.firstCode, time.Since(r.Received))
	}()
	var in reader
	if c.header, in, err = parseHeader(r.Frame.B); err != nil {
		return err
	}
	api := findAPI(c.header)
	if api == nil {
		return c.unsupported()
	}
	name = labels[api.key]
	body, items, err := api.check(in)
	if err != nil {
		return err
	}
	return c.withinBudgets(items, func() error {
		request, err := api.decode(c.header.version, body)
		if err == nil {
			api.serve(c, request)
		}
		return err
	})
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

func (c *call) note(err error) {
	if c.firstCode == errcode.OK {
		c.firstCode = errcode.Of(err)
	}
}

// refreshView catches up with what the client may just have changed through
// another broker. Without ZooKeeper the last view has to do. It reports false
// if this request has already tried.
func (c *call) refreshView() bool {
	if c.refreshed {
		return false
	}
	c.refreshed = true
	ctx, cancel := context.WithTimeout(c.ctx, refreshPatience)
	defer cancel()
	_ = c.Broker.SyncView(ctx)
	return true
}
