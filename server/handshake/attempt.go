package handshake

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// maxBytes has room for a hello with post-quantum keys and a chain of several large certificates.
	maxBytes = 16 << 10
	// lingerTime is how long a refused caller has to hang up. Closing first could
	// send a reset, which overtakes the reason.
	lingerTime = time.Second
)

var (
	// ErrPlain is a caller that does not speak TLS.
	ErrPlain   = errors.New("the first byte is not that of a TLS handshake")
	errTooLong = fmt.Errorf("the caller sent over %d KiB; give it a shorter chain of certificates", maxBytes>>10)
)

// Attempt is a socket inside a Gate, for one goroutine. During Handshake it reads
// nothing past the record that is asked for, so the socket can be used directly afterwards.
type Attempt struct {
	net.Conn

	gate    *Gate
	address netip.Addr
	ctx     context.Context
	abort   context.CancelFunc
	// keep stops the end of ctx from closing the socket.
	keep func() bool

	// unread is what Sniff took.
	unread    []byte
	readBytes int
	records   Records
	// shaking says that Handshake is running, and holdsToken that it has its turn.
	shaking, holdsToken bool
	shook               bool

	// The gate reads these. waitingSince is 0 unless the caller is being waited for.
	waitedBefore, waitingSince atomic.Int64
	displaced                  atomic.Bool
}

// Sniff returns ErrPlain unless the caller begins a handshake. Its byte is still to be read.
func (a *Attempt) Sniff() error {
	first := make([]byte, 1)
	if _, err := io.ReadFull(a, first); err != nil {
		return err
	}
	if a.unread = first; first[0] != handshakeRecord {
		return ErrPlain
	}
	return nil
}

// Unread is what was taken from the socket and is still to be read.
func (a *Attempt) Unread() []byte { return a.unread }

// Handshake runs that of conn, which reads from and writes to a.
func (a *Attempt) Handshake(conn *tls.Conn) error {
	a.shaking, a.shook = true, true
	defer func() {
		a.shaking = false
		a.endTurn()
	}()
	if err := a.awaitTurn(); err != nil {
		return err
	}
	return conn.Handshake()
}

func (a *Attempt) Read(into []byte) (n int, err error) {
	if a.shaking {
		into = into[:min(len(into), a.records.Want())]
		defer func() { a.records.Advance(into[:n]) }()
	}
	if len(a.unread) > 0 {
		n = copy(into, a.unread)
		a.unread = a.unread[n:]
		return n, nil
	}
	if a.readBytes >= maxBytes {
		return 0, errTooLong
	}
	n, err = a.wait(a.Conn.Read, into[:min(len(into), maxBytes-a.readBytes)])
	a.readBytes += n
	return n, err
}

func (a *Attempt) Write(data []byte) (int, error) { return a.wait(a.Conn.Write, data) }

// wait charges a call's time to the caller, and lets another handshake compute meanwhile.
func (a *Attempt) wait(call func([]byte) (int, error), data []byte) (int, error) {
	a.endTurn()
	began := clock()
	a.waitingSince.Store(int64(began))
	n, err := call(data)
	a.waitingSince.Store(0)
	a.waitedBefore.Add(int64(clock() - began))
	if err == nil && a.shaking {
		err = a.awaitTurn()
	}
	return n, err
}

func (a *Attempt) waited(now time.Duration) time.Duration {
	waited := time.Duration(a.waitedBefore.Load())
	if since := time.Duration(a.waitingSince.Load()); since != 0 {
		waited += now - since
	}
	return waited
}

func (a *Attempt) awaitTurn() error {
	select {
	case a.gate.computing <- struct{}{}:
		a.holdsToken = true
		return nil
	case <-a.ctx.Done():
		return net.ErrClosed
	}
}

func (a *Attempt) endTurn() {
	if a.holdsToken {
		a.holdsToken = false
		<-a.gate.computing
	}
}

// End leaves the gate. Unless it returns nil, it has closed the socket, and counted and logged why.
func (a *Attempt) End(err error) error {
	defer a.abort()
	if err != nil {
		a.gate.noteFailure(a, err)
		a.linger(err)
		a.gate.leave(a)
		_ = a.Close()
		return err
	}
	// Only now can nobody else close the socket.
	a.gate.leave(a)
	if a.keep() {
		err = a.SetDeadline(time.Time{})
	} else {
		err = net.ErrClosed
	}
	if a.displaced.Load() || err != nil {
		err = cmp.Or(err, net.ErrClosed)
		a.gate.noteFailure(a, err)
		_ = a.Close()
		return err
	}
	if a.shook {
		a.gate.ended[Completed].Add(1)
	}
	return nil
}

func (a *Attempt) linger(cause error) {
	socket, isTCP := a.Conn.(*net.TCPConn)
	if timeout, isNet := errors.AsType[net.Error](cause); !isTCP || isNet && timeout.Timeout() {
		return
	}
	if socket.CloseWrite() == nil && socket.SetDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, a)
	}
}
