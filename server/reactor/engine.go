package reactor

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2"
)

// startLoop runs a gnet engine of one loop and no listener, so that a parked
// connection comes back to the loop that holds its state.
func startLoop(r *Reactor) (*loop, error) {
	l := &loop{
		reactor:      r,
		conns:        make(map[*Conn]struct{}),
		readScratch:  make([]byte, scratchBytes),
		writeScratch: make([]byte, 0, scratchBytes),
	}
	var err error
	l.engine, err = gnet.NewClient(&events{loop: l},
		gnet.WithNumEventLoop(1), gnet.WithReadBufferCap(peekBytes), gnet.WithLogger(engineLogger{r.config.Logger}))
	if err != nil {
		return nil, err
	}
	if err := l.engine.Start(); err != nil {
		return nil, err
	}
	if err := l.openWaker(); err != nil {
		return nil, errors.Join(err, l.engine.Stop())
	}
	return l, nil
}

func (l *loop) openWaker() error {
	// The lock keeps a child process from inheriting the pair.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	l.waker = os.NewFile(uintptr(pair[0]), "waker")
	if err := l.enroll(os.NewFile(uintptr(pair[1]), "waker"), nil); err != nil {
		return errors.Join(err, l.waker.Close())
	}
	return nil
}

// adopt gives a new connection to the loop, and waits until it has it. layer is nil without TLS.
func (l *loop) adopt(socket net.Conn, listener int, layer *tlsLayer) error {
	c := &Conn{loop: l, listener: listener, tls: layer, remote: socket.RemoteAddr(), fd: noDescriptor}
	if _, err := l.engine.EnrollContext(socket, c); err != nil {
		return err
	}
	if c.ctx == nil { // gnet does not report this.
		return errors.New("the event loop could not poll the socket")
	}
	return nil
}

// enroll has gnet poll a socket for c, or as the waker if c is nil. It closes file.
func (l *loop) enroll(file *os.File, c *Conn) error {
	socket, err := net.FileConn(file)
	_ = file.Close()
	if err != nil {
		return err
	}
	if socket.RemoteAddr() == nil { // gnet would panic.
		_ = socket.Close()
		return syscall.ENOTCONN
	}
	_, err = l.engine.EnrollContext(socket, c)
	return err
}

// stop is called once every connection is closed.
func (l *loop) stop() error {
	err := l.engine.Stop()
	l.collect(sealed)
	return errors.Join(err, l.waker.Close())
}

// events passes gnet's callbacks on.
type events struct {
	gnet.BuiltinEventEngine

	loop *loop
}

func (e *events) OnOpen(socket gnet.Conn) ([]byte, gnet.Action) {
	if c, _ := socket.Context().(*Conn); c != nil {
		e.loop.now = time.Now()
		c.attach(socket)
		e.loop.endEvent()
	}
	return nil, gnet.None
}

func (e *events) OnTraffic(socket gnet.Conn) gnet.Action {
	e.loop.now = time.Now()
	// Taking everything keeps gnet's inbound buffer empty, so this is a view.
	data, _ := socket.Next(-1)
	if c, _ := socket.Context().(*Conn); c != nil {
		c.receive(data)
	} else {
		e.loop.turn()
	}
	e.loop.endEvent()
	return gnet.None
}

func (e *events) OnClose(socket gnet.Conn, _ error) gnet.Action {
	r := e.loop.reactor
	c, _ := socket.Context().(*Conn)
	switch {
	case c == nil && r.serving.Err() == nil:
		select {
		case r.failed <- errors.New("an event loop ended unasked; restart the broker"):
		default:
		}
	case c != nil && c.polled == socket: // Otherwise the close is our own.
		e.loop.now = time.Now()
		c.hungUp()
		e.loop.endEvent()
	}
	return gnet.None
}

// engineLogger keeps gnet off standard output. Its warnings are about events
// for sockets that were just closed, which is routine here.
type engineLogger struct{ log *slog.Logger }

func (engineLogger) Debugf(string, ...any) {}
func (engineLogger) Infof(string, ...any)  {}
func (engineLogger) Warnf(string, ...any)  {}

func (l engineLogger) Errorf(format string, args ...any) {
	l.log.Error("event loop error", "error", fmt.Sprintf(format, args...))
}

func (l engineLogger) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
