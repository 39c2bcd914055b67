package reactor

import (
	"errors"
	"net"
	"time"
)

const (
	acceptRetryDelay = 50 * time.Millisecond
	// A crowd of refused clients must not flood the log.
	acceptWarningInterval = 10 * time.Second
)

// accept deals one listener's connections out to the loops, until it is closed.
func (r *Reactor) accept(listener int) {
	var warned time.Time
	warn := func(message string, attributes ...any) {
		if time.Since(warned) >= acceptWarningInterval {
			warned = time.Now()
			r.config.Logger.Warn(message, attributes...)
		}
	}
	for turn := 0; ; turn++ {
		socket, err := r.listeners[listener].Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			warn("cannot accept connections for now; if descriptors ran out, raise ulimit -n", "error", err)
			time.Sleep(acceptRetryDelay)
			continue
		}
		if !r.takeSlot() {
			r.refusedConnections.Add(1)
			warn("refusing connections past the limit; close some or raise --max-connections",
				"limit", r.config.MaxConnections, "client", socket.RemoteAddr())
			_ = socket.Close()
			continue
		}
		l := r.loops[turn%len(r.loops)]
		if r.config.TLS[listener] != nil {
			r.secure(socket, listener, l)
		} else if err := l.adopt(socket, listener, nil); err != nil {
			r.freeSlot()
			warn("dropped a new connection; if descriptors ran out, raise ulimit -n", "error", err)
		}
	}
}

func (r *Reactor) takeSlot() bool {
	for {
		count := r.connections.Load()
		if count >= int64(r.config.MaxConnections) {
			return false
		}
		if r.connections.CompareAndSwap(count, count+1) {
			r.open.Add(1)
			return true
		}
	}
}

func (r *Reactor) freeSlot() {
	r.connections.Add(-1)
	r.open.Done()
}
