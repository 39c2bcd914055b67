// Package native serves EchoLog's own protocol to clients.
//
// This package is not a public Go API.
package native

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/reactor"
)

const (
	// maxCalls bounds one connection's requests in flight, other than produces.
	maxCalls = 64
	// A connection may have this many small calls whatever the others do, so that
	// its fetches and heartbeats pass through a full broker.
	floorCalls     = 4
	smallCallBytes = 4 << 10

	// A call costs a goroutine's stack, and some times its size once decoded.
	callOverheadBytes = 16 << 10
	fetchExpansion    = 6
	jsonExpansion     = 32
)

// Service is what all native connections share.
type Service struct {
	Broker *broker.Broker
	Groups *group.Coordinator
	// Observe is told of each request once it is answered.
	Observe func(request string, code errcode.Code, took time.Duration)
	// Tasks owns the goroutines of requests, which end with their connection.
	Tasks *sync.WaitGroup
}

type handler struct {
	*Service
	conn    *reactor.Conn
	greeted bool
	calls   atomic.Int32
	replies broker.ReplyShare
}

// NewHandler returns the handler of one connection.
func NewHandler(conn *reactor.Conn, service *Service) reactor.Handler {
	return &handler{Service: service, conn: conn, replies: service.Broker.NewReplyShare()}
}

// call is one request on its way to a reply.
type call struct {
	*handler
	request *reactor.Request
	header  codec.Header
	name    string
	body    []byte
}

// Handle serves a produce on the event loop, and gives all else a goroutine.
func (h *handler) Handle(request *reactor.Request) {
	header, body, err := codec.ParseHeader(request.Frame.B)
	c := call{handler: h, request: request, header: header, name: "invalid", body: body}
	switch {
	case err != nil:
		c.hangUp(err)
	case header.Type == codec.TypeHello:
		c.hello()
	case !h.greeted:
		c.hangUp(errcode.Errorf(errcode.InvalidRequest, "the first request must be a hello (type %d), not type %d", codec.TypeHello, header.Type))
	case header.Version != codec.Version:
		c.hangUp(errcode.Errorf(errcode.UnsupportedVersion, "the frame has version %d, and the hello agreed on %d", header.Version, codec.Version))
	case header.Type == codec.TypeProduce:
		c.produce()
	default:
		c.dispatch()
	}
}

// Refuse is part of reactor.Handler.
func (h *handler) Refuse(prefix []byte, cause error) []byte {
	// A prefix too short for a header gets type and correlation id 0.
	header, _, _ := codec.ParseHeader(prefix[codec.LengthBytes:])
	reply := codec.AppendStatus(codec.BeginFrame(nil, header.Type, header.CorrelationID), errcode.Errorf(errcode.TooLarge, "%v", cause))
	codec.EndFrame(reply, 0)
	h.Observe("invalid", errcode.TooLarge, 0)
	return reply
}

func (c call) hello() {
	c.name = "hello"
	err := c.checkSize()
	var hello codec.HelloRequest
	if err == nil {
		hello, err = codec.ParseJSON[codec.HelloRequest](c.body)
	}
	if err == nil && (hello.MinVersion > codec.Version || hello.MaxVersion < codec.Version) {
		err = errcode.Errorf(errcode.UnsupportedVersion, "the client speaks versions %d to %d and this broker %d; upgrade the older one",
			hello.MinVersion, hello.MaxVersion, codec.Version)
	}
	if err != nil {
		c.hangUp(err)
		return
	}
	c.greeted = true
	view := c.Broker.View()
	c.finish(codec.AppendJSON(c.beginReply(nil), codec.HelloReply{Version: codec.Version, ClusterID: view.ClusterID, BrokerID: view.Self.ID}), nil)
}

func (c call) dispatch() {
	route, known := routes[c.header.Type]
	if !known {
		c.fail(errcode.Errorf(errcode.InvalidRequest, "message type %d is not served on the client port", c.header.Type))
		return
	}
	c.name = route.name
	if err := c.checkSize(); err != nil {
		c.fail(err)
		return
	}
	chargedBytes, err := c.admit()
	if err != nil {
		c.fail(err)
		return
	}
	c.calls.Add(1)
	c.Tasks.Go(func() {
		reply, err := route.serve(c)
		c.Broker.RequestBudget().Add(-chargedBytes)
		c.calls.Add(-1)
		if err != nil {
			c.fail(err)
			return
		}
		c.finish(reply, nil)
	})
}

// admit charges a call to the broker's budget. It refuses and does not wait,
// since a call that waited would hold its frame and a goroutine meanwhile.
func (c call) admit() (chargedBytes int64, err error) {
	calls := c.calls.Load()
	if calls >= maxCalls {
		return 0, errcode.Errorf(errcode.TimedOut, "this connection has %d requests in flight, which is the limit; await their replies", maxCalls)
	}
	if calls < floorCalls && len(c.body) <= smallCallBytes {
		return 0, nil
	}
	expansion := jsonExpansion
	if c.header.Type == codec.TypeFetch {
		expansion = fetchExpansion
	}
	chargedBytes = int64(callOverheadBytes + expansion*len(c.body))
	if !c.Broker.RequestBudget().TryAcquire(chargedBytes) {
		return 0, errcode.Errorf(errcode.TimedOut, "the broker has no memory for more requests just now; try again, or raise its --memory")
	}
	return chargedBytes, nil
}

func (c call) checkSize() error {
	limitBytes := codec.MaxJSONRequestBytes
	if c.header.Type == codec.TypeHello {
		limitBytes = 4 << 10 // It is parsed on the event loop.
	}
	if len(c.body) > limitBytes {
		return errcode.Errorf(errcode.TooLarge, "a %s request has %d bytes and the limit is %d; split it", c.name, len(c.body), limitBytes)
	}
	return nil
}

func (c call) beginFrame() []byte {
	return codec.BeginFrame(c.request.Reply, c.header.Type, c.header.CorrelationID)
}

func (c call) beginReply(err error) []byte { return codec.AppendStatus(c.beginFrame(), err) }

func (c call) fail(err error) { c.finish(c.beginReply(err), err) }

// hangUp is for errors after which the connection's frames cannot be trusted.
func (c call) hangUp(err error) {
	c.fail(err)
	c.conn.Close()
}

// finish sends reply, if there is one, and the request's Payload.
func (c call) finish(reply []byte, outcome error) {
	if reply != nil {
		payloadBytes := 0
		for _, piece := range c.request.Payload {
			payloadBytes += len(piece)
		}
		codec.EndFrame(reply, payloadBytes)
		c.request.Reply = reply
	}
	c.Observe(c.name, errcode.Of(outcome), time.Since(c.request.Received))
	c.request.Finish()
}
