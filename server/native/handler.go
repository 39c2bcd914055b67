// Package native translates EchoLog's own protocol to and from the core, which
// is package session.
//
// A produce is served on the event loop, in this file. Every other request may
// block, so it has a row in routes.go and runs on a goroutine of its own.
//
// This package is not a public Go API.
package native

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
)

const (
	// invalidRequest labels, in the metrics, a frame that names no request.
	invalidRequest = "invalid"
	// maxHelloBytes is small because a hello is parsed on the event loop.
	maxHelloBytes = 4 << 10
)

type handler struct {
	session *session.Session
	// version is what the hello agreed on, and 0 before it.
	version uint8
	// These are from the hello. Partitions' writers read them.
	producerErrors, throttleTimes atomic.Bool
}

// NewHandler returns the handler of one connection.
func NewHandler(s *session.Session) reactor.Handler { return &handler{session: s} }

// exchange is one request on its way to a reply.
type exchange struct {
	*handler
	request *reactor.Request
	header  codec.Header
	body    []byte
}

// Handle is part of reactor.Handler.
func (h *handler) Handle(request *reactor.Request) {
	header, body, err := codec.ParseHeader(request.Frame.B)
	e := exchange{handler: h, request: request, header: header, body: body}
	switch {
	case err != nil:
		e.hangUp(invalidRequest, err)
	case !e.admitted():
	case header.Type == codec.TypeHello:
		e.hello()
	case h.version == 0:
		e.hangUp(invalidRequest, errcode.Errorf(errcode.InvalidRequest, "the first request must be a hello (type %d), not type %d", codec.TypeHello, header.Type))
	case header.Version != h.version:
		e.hangUp(invalidRequest, errcode.Errorf(errcode.UnsupportedVersion, "the frame has version %d, and the hello agreed on %d", header.Version, h.version))
	case header.Type == codec.TypeProduce:
		e.produce(codec.ParseProduceRequest(e.body))
	case header.Type == codec.TypeMirrorAppend:
		e.produce(codec.ParseMirrorAppend(e.body))
	case header.Type == codec.TypeLogin:
		e.login()
	default:
		e.dispatch()
	}
}

// production is one produce request that waits for its ack. It is pooled, so that a produce allocates nothing.
type production struct {
	exchange
	acks codec.Acks
}

var productions = sync.Pool{New: func() any { return new(production) }}

func (e exchange) produce(request codec.ProduceRequest, err error) {
	p := productions.Get().(*production)
	*p = production{exchange: e, acks: request.Acks}
	if err == nil {
		if err = e.session.ChargeProduce(len(e.body), request.Acks); err != nil && e.throttleTimes.Load() {
			err = errcode.Errorf(errcode.OverQuota, "%s", errcode.AsError(err).Message) // Older clients would not retry this code.
		}
	}
	if err != nil {
		p.Acknowledge(codec.NoOffset, err)
		return
	}
	request.Enlists = true
	e.session.Produce(request, e.request.Frame, p)
}

// Acknowledge is called once, most often by the partition's writer, which a panic must not reach.
func (p *production) Acknowledge(baseOffset int64, err error) {
	defer p.request.Finish()
	defer p.session.Survive()
	if _, unknown := errors.AsType[*errcode.ProducerError](err); unknown && !p.producerErrors.Load() {
		err = errcode.Errorf(errcode.OutOfOrderSequence, "%s", errcode.AsError(err).Message)
	}
	if p.acks != codec.AcksNone || err != nil {
		p.setReply(codec.AppendProduceReply(p.beginFrame(), baseOffset, err))
	}
	p.tellOfThrottle(p.session.ProduceThrottle())
	p.session.Observe("produce", err, p.request.Received)
	*p = production{}
	productions.Put(p)
}

func (e exchange) hello() {
	err := e.checkSize("hello", maxHelloBytes)
	var hello codec.HelloRequest
	if err == nil {
		hello, err = codec.ParseJSON[codec.HelloRequest](e.body)
	}
	if err == nil {
		e.version, err = codec.NativeProtocol.Agree(hello.MinVersion, hello.MaxVersion)
	}
	if err == nil {
		e.session.SetClientID([]byte(hello.ClientID))
		err = e.session.AdmitGreeting()
	}
	if err != nil {
		e.hangUp("hello", err)
		return
	}
	e.producerErrors.Store(hello.ProducerErrors)
	e.throttleTimes.Store(hello.ThrottleTimes)
	reply := codec.HelloReply{Version: e.version}
	reply.ClusterID, reply.BrokerID = e.session.Identity()
	e.finish("hello", codec.AppendJSON(e.beginReply(nil), reply), nil)
}

// Refuse is part of reactor.Handler.
func (h *handler) Refuse(prefix []byte, cause error) []byte {
	// A prefix too short for a header gets type and correlation id 0.
	header, _, _ := codec.ParseHeader(prefix[codec.LengthBytes:])
	err := errcode.Errorf(errcode.TooLarge, "%v", cause)
	reply := codec.AppendStatus(codec.BeginFrame(nil, header.Type, header.CorrelationID), err)
	codec.EndFrame(reply, 0)
	h.session.Observe(invalidRequest, err, time.Now())
	return reply
}

func (e exchange) checkSize(name string, limitBytes int) error {
	if len(e.body) > limitBytes {
		return errcode.Errorf(errcode.TooLarge, "a %s request has %d bytes and the limit is %d; split it", name, len(e.body), limitBytes)
	}
	return nil
}

func (e exchange) beginFrame() []byte {
	return codec.BeginFrame(e.request.Reply, e.header.Type, e.header.CorrelationID)
}

func (e exchange) beginReply(err error) []byte { return codec.AppendStatus(e.beginFrame(), err) }

// setReply completes a frame, which the request's Payload follows.
func (e exchange) setReply(frame []byte) {
	payloadBytes := 0
	for _, piece := range e.request.Payload {
		payloadBytes += len(piece)
	}
	codec.EndFrame(frame, payloadBytes)
	e.request.Reply = frame
}

// tellOfThrottle puts a notice before the reply, or in the place of one that is not sent.
func (e exchange) tellOfThrottle(wait time.Duration) {
	if wait >= time.Millisecond && e.throttleTimes.Load() {
		notice := codec.AppendJSON(codec.BeginFrame(nil, codec.TypeThrottled, e.header.CorrelationID), codec.Throttled{Millis: wait.Milliseconds()})
		codec.EndFrame(notice, 0)
		e.request.Reply = append(notice, e.request.Reply...)
	}
}

// finish answers on the event loop.
func (e exchange) finish(name string, frame []byte, outcome error) {
	e.setReply(frame)
	e.session.Observe(name, outcome, e.request.Received)
	e.request.Finish()
}

func (e exchange) fail(name string, err error) { e.finish(name, e.beginReply(err), err) }

// hangUp is for errors after which the connection's frames cannot be trusted.
func (e exchange) hangUp(name string, err error) {
	e.fail(name, err)
	e.session.Close()
}
