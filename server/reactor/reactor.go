// Package reactor moves length-prefixed frames between sockets and handlers on
// gnet event loops, within a memory budget. It knows no protocol beyond "a
// 4-byte big-endian length, then that many bytes". It is not a public API.
//
//	socket -> inbound.go -> Handler -> Request.Finish -> loop.go -> outbound.go -> socket
//
// gnet polls the sockets and makes the first read of each event. Its buffers
// have no bound and its accept loop dies when descriptors run out, so the
// buffering, writing and accepting are done here. So is TLS: see tls_wire.go.
package reactor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/cores"
	"github.com/echolog/echolog/server/handshake"
)

const (
	defaultMaxConnections = 10_000
	defaultMaxFrameBytes  = 100 << 20
	defaultBudgetBytes    = 64 << 20
	defaultStallTimeout   = 30 * time.Second
	defaultIdleTimeout    = 10 * time.Minute

	// A frame, in either direction, must move this far in each StallTimeout.
	minProgressBytes = 256 << 10
)

// Config describes a Reactor. A zero limit takes its default.
type Config struct {
	// Listen holds host:port addresses; port 0 picks a free one.
	Listen []string
	// TLS has the configuration of those that speak TLS, by their index.
	TLS map[int]*tls.Config
	// HandshakeTimeout bounds a TLS handshake.
	HandshakeTimeout time.Duration
	// RefusePlain is given the first 12 bytes of a client that does not speak TLS where
	// it must, and returns the last words for it, or nil. It runs off the loops.
	RefusePlain func(prefix []byte) []byte

	Loops int
	// MaxConnections is shared by all listeners. A connection holds one
	// descriptor, and a second while its peer is slow to read.
	MaxConnections int
	MaxFrameBytes  int
	// BudgetBytes bounds frames, unfinished requests and unsent Reply bytes.
	BudgetBytes int64
	// StallTimeout closes a connection whose frame, or reply, hardly moves.
	StallTimeout time.Duration
	// IdleTimeout closes a connection that has had nothing in flight for so long.
	IdleTimeout time.Duration
	Logger      *slog.Logger
	// Accept is called on the loop for each new connection.
	Accept func(*Conn) Handler
}

// Handler serves one connection. Its methods run on the loop and must not block.
type Handler interface {
	// Handle is given each frame, in arrival order. A panic closes the connection.
	Handle(*Request)
	// Refuse is told that a frame's length is past the limit or impossible.
	// prefix is the length and up to 8 more bytes. It returns the connection's
	// last words, or nil.
	Refuse(prefix []byte, err error) []byte
}

// Stats is a snapshot of a Reactor's gauges and counters.
type Stats struct {
	Connections       int64
	ParkedConnections int64
	BudgetUsedBytes   int64
	// QueuedBytes is what the kernel held of written replies, when last measured.
	QueuedBytes      int64
	RequestsInFlight int64
	// RefusedConnections counts those past MaxConnections.
	RefusedConnections int64
	// Stalls counts connections closed by StallTimeout.
	Stalls int64
	// BrokenStreams counts connections closed for a bad TLS record, after their handshake.
	BrokenStreams int64
	Handshakes    handshake.Stats
}

// Reactor owns listeners, event loops and every connection on them.
type Reactor struct {
	config     Config
	listeners  []net.Listener
	loops      []*loop
	budget     budget
	arena      *arena
	handshakes *handshake.Gate
	failed     chan error
	started    time.Time

	// serving ends when Stop begins, and draining when its patience ends.
	serving, draining       context.Context
	endServing, endDraining context.CancelFunc
	// background counts the acceptors, the handshakes and the clock.
	background sync.WaitGroup
	// open counts the connections, and the goroutines that work for them.
	open sync.WaitGroup
	stop sync.Once

	connections, parked        atomic.Int64
	refusedConnections, stalls atomic.Int64
	brokenStreams              atomic.Int64
}

// Listen binds the addresses. Connections wait in the kernel until Start.
// The caller must call Stop, with or without Start.
func Listen(config Config) (*Reactor, error) {
	config.Loops = cmp.Or(config.Loops, cores.Count())
	config.MaxConnections = cmp.Or(config.MaxConnections, defaultMaxConnections)
	config.MaxFrameBytes = cmp.Or(config.MaxFrameBytes, defaultMaxFrameBytes)
	config.BudgetBytes = cmp.Or(config.BudgetBytes, defaultBudgetBytes)
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	r := &Reactor{config: config, failed: make(chan error, 1), started: time.Now()}
	r.budget.limitBytes = config.BudgetBytes
	r.handshakes = handshake.NewGate(config.handshakeLimit(), cmp.Or(config.HandshakeTimeout, handshake.DefaultTimeout), config.Logger)
	r.serving, r.endServing = context.WithCancel(context.Background())
	r.draining, r.endDraining = context.WithCancel(context.Background())
	if err := r.acquire(); err != nil {
		return nil, errors.Join(err, r.Stop(context.Background()))
	}
	return r, nil
}

func (r *Reactor) acquire() (err error) {
	// Twice the budget leaves room for the gaps between frames.
	if r.arena, err = newArena(2 * r.config.BudgetBytes); err != nil {
		return err
	}
	for _, address := range r.config.Listen {
		listener, err := new(net.ListenConfig).Listen(r.serving, "tcp", address)
		if err != nil {
			return fmt.Errorf("cannot listen on %q; free that address or choose another: %w", address, err)
		}
		r.listeners = append(r.listeners, listener)
	}
	for range r.config.Loops {
		l, err := startLoop(r)
		if err != nil {
			return fmt.Errorf("cannot start an event loop: %w", err)
		}
		r.loops = append(r.loops, l)
	}
	return nil
}

// Addrs returns the bound addresses, in the order of Config.Listen.
func (r *Reactor) Addrs() []string {
	addresses := make([]string, len(r.listeners))
	for i, listener := range r.listeners {
		addresses[i] = listener.Addr().String()
	}
	return addresses
}

// Start begins to accept connections.
func (r *Reactor) Start() {
	for index := range r.listeners {
		r.background.Go(func() { r.accept(index) })
	}
	r.background.Go(r.keepTime)
}

// keepTime has the loops look for expired deadlines, of which gnet has none.
func (r *Reactor) keepTime() {
	ticker := time.NewTicker(min(time.Second, r.config.StallTimeout/4, r.config.IdleTimeout/4))
	defer ticker.Stop()
	for {
		select {
		case <-r.serving.Done():
			return
		case <-ticker.C:
			r.arena.shrink()
			for _, l := range r.loops {
				l.sweepDue.Store(true)
				l.wake()
			}
		}
	}
}

// Failed delivers the error of an event loop that ended unasked.
func (r *Reactor) Failed() <-chan error { return r.failed }

// Stats may be called from any goroutine.
func (r *Reactor) Stats() Stats {
	stats := Stats{
		Connections:        r.connections.Load(),
		ParkedConnections:  r.parked.Load(),
		BudgetUsedBytes:    r.budget.usedBytes.Load(),
		QueuedBytes:        r.budget.queuedBytes.Load(),
		RefusedConnections: r.refusedConnections.Load(),
		Stalls:             r.stalls.Load(),
		BrokenStreams:      r.brokenStreams.Load(),
		Handshakes:         r.handshakes.Stats(),
	}
	for _, l := range r.loops {
		stats.RequestsInFlight += l.inFlight.Load()
	}
	return stats
}

// Stop stops reading, lets requests finish and their replies leave until ctx
// ends, and closes everything. It returns ctx's error if it cut work short.
// Requests may still be finished afterwards. Further calls do nothing.
func (r *Reactor) Stop(ctx context.Context) (err error) {
	r.stop.Do(func() {
		r.endServing()
		for _, listener := range r.listeners {
			err = errors.Join(err, listener.Close())
		}
		r.background.Wait()
		err = errors.Join(err, r.drain(ctx))
		for _, l := range r.loops {
			err = errors.Join(err, l.stop())
		}
	})
	return err
}

func (r *Reactor) drain(ctx context.Context) error {
	defer r.endDraining()
	drained := make(chan struct{})
	go func() {
		r.open.Wait()
		close(drained)
	}()
	busy := r.connections.Load() > 0
	r.eachConn((*Conn).closeAfterRequests)
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
	}
	r.endDraining()
	r.eachConn((*Conn).closeNow)
	<-drained
	if !busy {
		return nil
	}
	return fmt.Errorf("closed connections with work in flight: %w", ctx.Err())
}

func (r *Reactor) eachConn(visit func(*Conn)) {
	for _, l := range r.loops {
		l.post(func() {
			for c := range l.conns {
				visit(c)
			}
		})
	}
}
