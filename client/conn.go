package client

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
)

const (
	// A broker takes 64 requests at once, besides produces. The rest is for pings.
	maxCallsInFlight = 56
	// dialTimeout bounds connecting, and then the handshake.
	dialTimeout = 5 * time.Second
)

// request is one frame on its way, and then waiting for its reply.
type request struct {
	kind codec.Type
	// body is copied. payload is sent from where it lies, inside owner.
	body    []byte
	payload []byte
	owner   *buffer.Buffer
	// oneWay requests are done once written.
	oneWay bool
	// done is called once, by a goroutine of the connection, and must not block.
	// It releases reply, which is the body of the frame, and nil with an error.
	done func(reply *buffer.Buffer, err error)
}

// conn is one TCP connection, from dialling to its first failure. Requests
// leave in the order of send, and replies come in any order.
type conn struct {
	client *Client
	route  route
	// calls has a token for each request in flight that is not a produce.
	calls chan struct{}
	wake  chan struct{}
	// alive is set by any sign of life, and cleared by checkSilence.
	alive    atomic.Bool
	throttle throttle
	// oneWays counts those requests, of which the broker is known to have read oneWaysRead.
	oneWays, oneWaysRead atomic.Int64
	// redial belongs to run until retryAt is set.
	redial backoff

	mu     sync.Mutex
	lastID uint32
	// queue is bounded by calls and by the producers' windows.
	queue   []request
	writing bool
	waiting map[uint32]func(*buffer.Buffer, error)
	err     error
	// retryAt is when a new connection may replace this failed one.
	retryAt time.Time
}

func newConn(client *Client, route route, redial backoff) *conn {
	return &conn{
		client:  client,
		route:   route,
		redial:  redial,
		calls:   make(chan struct{}, maxCallsInFlight),
		wake:    make(chan struct{}, 1),
		waiting: map[uint32]func(*buffer.Buffer, error){},
	}
}

// send queues a request without blocking. If it fails, done is not called.
func (k *conn) send(r request) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.err != nil {
		return k.err
	}
	k.lastID++
	r.body = append(codec.BeginFrame(make([]byte, 0, frameHeadBytes+len(r.body)), r.kind, k.lastID), r.body...)
	codec.EndFrame(r.body, len(r.payload))
	if r.owner != nil {
		r.owner.Retain()
	}
	if r.oneWay {
		k.oneWays.Add(1)
	} else {
		k.waiting[k.lastID] = r.done
	}
	k.queue = append(k.queue, r)
	signal(k.wake)
	return nil
}

// roundTrip returns what follows the status of a reply, as a view of owner,
// which the caller releases.
func (k *conn) roundTrip(ctx context.Context, kind codec.Type, body []byte) (rest []byte, owner *buffer.Buffer, err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	select {
	case k.calls <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, k.wrap(ctx.Err())
	}
	type outcome struct {
		reply *buffer.Buffer
		err   error
	}
	// The reply to an abandoned call is left to the garbage collector.
	finished := make(chan outcome, 1)
	done := func(reply *buffer.Buffer, err error) {
		<-k.calls
		finished <- outcome{reply, err}
	}
	if err := k.send(request{kind: kind, body: body, done: done}); err != nil {
		done(nil, err)
	}
	select {
	case <-ctx.Done():
		return nil, nil, k.wrap(ctx.Err())
	case got := <-finished:
		if got.err != nil {
			return nil, nil, got.err
		}
		if rest, err = codec.ParseStatus(got.reply.B); err != nil {
			got.reply.Release()
			return nil, nil, err
		}
		return rest, got.reply, nil
	}
}

func (k *conn) wrap(err error) error { return &connError{k.route.address, err} }

func (k *conn) replaceable() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.err != nil && !time.Now().Before(k.retryAt)
}

func (k *conn) run() {
	err := k.wrap(k.serve())
	if k.client.ctx.Err() != nil {
		err = ErrClosed
	}
	pause := k.redial.next()
	if isRefusal(err) {
		pause = refusedPause
	}
	k.mu.Lock()
	k.err, k.retryAt = err, time.Now().Add(pause)
	queue, waiting := k.queue, k.waiting
	k.queue, k.waiting = nil, nil
	k.mu.Unlock()

	finishWrites(queue, 0, err)
	for _, done := range waiting {
		done(nil, err)
	}
}

// serve returns why the connection ended.
func (k *conn) serve() error {
	ctx, stop := context.WithCancelCause(k.client.ctx)
	defer stop(nil)
	dialer := net.Dialer{Timeout: dialTimeout}
	socket, err := dialer.DialContext(ctx, "tcp", k.route.address)
	if err != nil {
		return withoutAddress(err)
	}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		<-ctx.Done()
		_ = socket.Close()
	})
	if stream, lifetime, err := k.open(ctx, socket); err != nil {
		stop(err)
	} else {
		k.redial = backoff{}
		tasks.Go(func() { stop(k.readReplies(stream)) })
		if lifetime > 0 {
			tasks.Go(func() { stop(k.renewLogin(ctx, lifetime)) })
		}
		stop(k.writeRequests(ctx, stream))
	}
	tasks.Wait()
	return withoutAddress(context.Cause(ctx))
}

// open makes a socket ready for requests. lifetime is that of the login, or 0 if it has no end.
func (k *conn) open(ctx context.Context, socket net.Conn) (stream net.Conn, lifetime time.Duration, err error) {
	stream = socket
	if k.client.config.TLS != nil {
		if stream, err = k.startTLS(ctx, socket); err != nil {
			return nil, 0, err
		}
	}
	if err := k.greet(stream); err != nil {
		return nil, 0, err
	}
	lifetime, err = k.logInFirst(ctx, stream)
	return stream, lifetime, err
}

// withoutAddress drops what connError says already.
func withoutAddress(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// writeRequests sends all that is queued with one writev, again and again.
func (k *conn) writeRequests(ctx context.Context, socket net.Conn) error {
	var taken []request
	var pieces net.Buffers
	for {
		select {
		case <-k.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		k.mu.Lock()
		taken, k.queue = k.queue, taken[:0]
		k.writing = true
		k.mu.Unlock()

		pieces = pieces[:0]
		for i := range taken {
			pieces = append(pieces, taken[i].body, taken[i].payload)
		}
		written, err := k.write(socket, pieces)
		finishWrites(taken, written, k.wrap(withoutAddress(err)))
		clear(taken)
		if err != nil {
			return err
		}
		k.mu.Lock()
		k.writing = false
		k.mu.Unlock()
	}
}

func (k *conn) write(socket net.Conn, pieces net.Buffers) (writtenBytes int64, err error) {
	if secure, ok := socket.(*tlsSocket); ok {
		return secure.writer.WritePieces(pieces)
	}
	return k.writePatiently(socket, pieces)
}

// writePatiently takes a slow but moving write as a sign of life. A quick one is none:
// the kernel takes bytes for a paused broker too.
func (k *conn) writePatiently(socket net.Conn, pieces net.Buffers) (writtenBytes int64, err error) {
	for blocked := false; ; blocked = true {
		if err := socket.SetWriteDeadline(time.Now().Add(pingInterval)); err != nil {
			return writtenBytes, err
		}
		n, err := pieces.WriteTo(socket)
		writtenBytes += n
		if blocked && n > 0 {
			k.alive.Store(true)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return writtenBytes, err
		}
	}
}

// finishWrites gives up the payloads of requests of which writtenBytes went
// out. A one-way request fails only if it cannot have arrived whole.
func finishWrites(requests []request, writtenBytes int64, err error) {
	for i := range requests {
		r := &requests[i]
		writtenBytes -= int64(len(r.body) + len(r.payload))
		if r.owner != nil {
			r.owner.Release()
		}
		if r.oneWay && writtenBytes >= 0 {
			r.done(nil, nil)
		} else if r.oneWay {
			r.done(nil, err)
		}
	}
}
