// Package handshake bounds what strangers can cost a port before they have finished a
// TLS handshake: in number, in time, in bytes and in processor time.
//
// This package is not a public Go API.
package handshake

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/cores"
)

const (
	// DefaultTimeout bounds a whole handshake.
	DefaultTimeout = 10 * time.Second
	// A full gate lets a caller keep it waiting for this long, before another takes its place.
	gracePeriod = 200 * time.Millisecond
	// A crowd of failures must not flood the log.
	warningInterval = 10 * time.Second
)

// Outcome is how an Attempt ended.
type Outcome uint8

// The outcomes.
const (
	Completed Outcome = iota
	// Plain is a caller that did not speak TLS.
	Plain
	TimedOut
	// Displaced is a caller that made room for another.
	Displaced
	// Failed is the rest, such as a certificate that either end refused.
	Failed
	outcomes
)

func (o Outcome) String() string {
	return [outcomes]string{"completed", "plain", "timed_out", "displaced", "failed"}[o]
}

// Stats is a snapshot of a Gate.
type Stats struct {
	Pending int64
	// Ended is by Outcome.
	Ended [outcomes]int64
}

// Gate admits the handshakes of one port, or of several.
//
// If a full gate turned newcomers away, a few silent sockets would shut everybody out. So a
// newcomer displaces the slowest caller of the address that has the most.
type Gate struct {
	limit   int
	timeout time.Duration
	logger  *slog.Logger
	// computing has a token for each handshake that is not waiting for its socket. Without
	// it, an event loop would queue for a processor behind all of them.
	computing chan struct{}
	// vacated rings when an Attempt has ended.
	vacated chan struct{}
	ended   [outcomes]atomic.Int64

	mutex     sync.Mutex
	pending   map[*Attempt]struct{}
	byAddress map[netip.Addr]int
	warnedAt  [outcomes]time.Time
}

// NewGate allows limit handshakes at once, of timeout each.
func NewGate(limit int, timeout time.Duration, logger *slog.Logger) *Gate {
	return &Gate{
		limit: limit, timeout: timeout, logger: logger,
		computing: make(chan struct{}, max(1, cores.Count()/2)), vacated: make(chan struct{}, 1),
		pending: map[*Attempt]struct{}{}, byAddress: map[netip.Addr]int{},
	}
}

// Enter waits for room. The caller must End the Attempt, which the end of ctx hastens.
// If ctx ends first, Enter closes socket and returns nil.
func (g *Gate) Enter(ctx context.Context, socket net.Conn) *Attempt {
	a := &Attempt{Conn: socket, gate: g}
	if address, isTCP := socket.RemoteAddr().(*net.TCPAddr); isTCP {
		a.address = address.AddrPort().Addr()
	}
	for !g.admit(a) {
		select {
		case <-g.vacated:
		case <-time.After(gracePeriod / 10):
		case <-ctx.Done():
			_ = socket.Close()
			return nil
		}
	}
	_ = socket.SetDeadline(time.Now().Add(g.timeout)) // A closed socket fails its first read too.
	a.ctx, a.abort = context.WithCancel(ctx)
	a.keep = context.AfterFunc(a.ctx, func() { _ = socket.Close() })
	return a
}

// admit reports whether there was room, and otherwise tries to make some.
func (g *Gate) admit(a *Attempt) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if len(g.pending) < g.limit {
		g.pending[a] = struct{}{}
		g.byAddress[a.address]++
		return true
	}
	var slowest *Attempt
	var crowd int
	var longest time.Duration
	now := clock()
	for other := range g.pending {
		if count, waited := g.byAddress[other.address], other.waited(now); count > crowd || count == crowd && waited > longest {
			slowest, crowd, longest = other, count, waited
		}
	}
	if longest >= gracePeriod {
		slowest.displaced.Store(true)
		_ = slowest.Close()
	}
	return false
}

// Stats may be called from any goroutine.
func (g *Gate) Stats() (stats Stats) {
	for outcome := range outcomes {
		stats.Ended[outcome] = g.ended[outcome].Load()
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	stats.Pending = int64(len(g.pending))
	return stats
}

func (g *Gate) leave(a *Attempt) {
	g.mutex.Lock()
	delete(g.pending, a)
	if g.byAddress[a.address]--; g.byAddress[a.address] == 0 {
		delete(g.byAddress, a.address)
	}
	g.mutex.Unlock()
	select {
	case g.vacated <- struct{}{}:
	default:
	}
}

func (g *Gate) noteFailure(a *Attempt, err error) {
	outcome, message := Failed, "a TLS handshake failed; check that each end trusts the other's CA, and that the certificate names the host"
	switch {
	case a.displaced.Load():
		outcome, message = Displaced, "too many TLS handshakes are under way; closing the slowest"
	case errors.Is(err, ErrPlain):
		outcome, message = Plain, "a caller spoke plain text to a TLS port; turn TLS on in the caller"
	case errors.Is(err, os.ErrDeadlineExceeded):
		outcome, message = TimedOut, "a TLS handshake took too long"
	case a.readBytes == 0 && errors.Is(err, io.EOF), errors.Is(err, net.ErrClosed):
		return // A load balancer looked whether the port is open, or the broker is stopping.
	}
	g.ended[outcome].Add(1)
	g.mutex.Lock()
	due := time.Since(g.warnedAt[outcome]) >= warningInterval
	if due {
		g.warnedAt[outcome] = time.Now()
	}
	g.mutex.Unlock()
	if due {
		g.logger.Warn(message, "listen", a.LocalAddr(), "remote", a.RemoteAddr(), "error", err, "so_far", g.ended[outcome].Load())
	}
}

var epoch = time.Now()

// clock is monotonic, and above 0.
func clock() time.Duration { return time.Since(epoch) + 1 }
