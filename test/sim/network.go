package sim

import (
	"context"
	"net"
	"slices"
	"syscall"
	"time"
)

const backlog = 128

// listener is a process's peer port.
type listener struct {
	process  *process
	arrivals chan *socket
	closed   chan struct{}
}

func listen(p *process) *listener {
	l := &listener{process: p, arrivals: make(chan *socket, backlog), closed: make(chan struct{})}
	// A process that was killed in a slow start must not take the port from the next.
	if !p.killed {
		p.host.listener = l
	}
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case s := <-l.arrivals:
		return s, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	if l.process.host.listener == l {
		l.process.host.listener = nil
		close(l.closed)
	}
	return nil
}

func (*listener) Addr() net.Addr { return new(net.TCPAddr) }

// dial connects as TCP does: a cut in either direction is silence, and a host
// on which nobody listens refuses.
func (w *world) dial(ctx context.Context, from *process, to *host) (net.Conn, error) {
	failed := func(cause error) (net.Conn, error) { return nil, &net.OpError{Op: "dial", Net: "tcp", Err: cause} }
	for first := true; first || w.isCut(from.host, to) || w.isCut(to, from.host); first = false {
		select {
		case <-time.After(time.Until(latest(w.opensAt(from.host, to), w.opensAt(to, from.host))) + w.latency()):
		case <-ctx.Done():
			return failed(ctx.Err())
		}
	}
	if !from.proceed() {
		return failed(net.ErrClosed)
	}
	l := to.listener
	if l == nil || len(l.arrivals) == backlog || time.Now().Before(w.rejectUntil[route{from.host, to}]) {
		return failed(syscall.ECONNREFUSED)
	}
	near, far := w.newSocket(from), w.newSocket(l.process)
	near.far, far.far = far, near
	l.arrivals <- far
	return near, nil
}

func (w *world) newSocket(p *process) *socket {
	s := &socket{world: w, process: p, readable: newAlarm(), writable: newAlarm()}
	p.sockets = append(slices.DeleteFunc(p.sockets, func(other *socket) bool { return other.closed }), s)
	return s
}

// hangUp closes a process's sockets, as its kernel does when it ends.
func (p *process) hangUp() {
	if l := p.host.listener; l != nil && l.process == p {
		l.Close()
	}
	for _, s := range p.sockets {
		s.Close()
	}
}
