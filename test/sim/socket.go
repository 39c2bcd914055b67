package sim

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// windowBytes is how much may be unread before a writer waits.
const windowBytes = 8 << 10

// socket is one end of a connection between brokers. Like TCP it keeps the order
// of bytes, and hides a cut until that ends. Like TCP it may pass on a wrong bit.
type socket struct {
	world   *world
	process *process
	far     *socket
	closed  bool

	inbound     []packet
	unreadBytes int

	readable, writable          alarm
	readDeadline, writeDeadline time.Time
}

// A packet has data, or else the error with which the stream ends.
type packet struct {
	data              []byte
	err               error
	sentAt, arrivesAt time.Time
}

func (s *socket) Read(into []byte) (int, error) {
	for s.process.proceed() && !s.closed {
		wakeAt, now := s.readDeadline, time.Now()
		if !wakeAt.IsZero() && !now.Before(wakeAt) {
			return 0, os.ErrDeadlineExceeded
		}
		if len(s.inbound) > 0 {
			next := &s.inbound[0]
			if !now.Before(next.arrivesAt) {
				return s.take(next, into)
			}
			if wakeAt.IsZero() || next.arrivesAt.Before(wakeAt) {
				wakeAt = next.arrivesAt
			}
		}
		s.readable.sleepUntil(wakeAt)
	}
	return 0, net.ErrClosed
}

func (s *socket) take(next *packet, into []byte) (int, error) {
	if next.err != nil {
		return 0, next.err
	}
	count := copy(into, next.data)
	if next.data = next.data[count:]; len(next.data) == 0 {
		s.inbound = s.inbound[1:]
	}
	s.unreadBytes -= count
	s.far.writable.ringBy(time.Now())
	return count, nil
}

func (s *socket) Write(data []byte) (int, error) {
	for s.process.proceed() && !s.closed {
		if s.far.unreadBytes < windowBytes || s.far.closed {
			s.transmit(data)
			return len(data), nil
		}
		if !s.writeDeadline.IsZero() && !time.Now().Before(s.writeDeadline) {
			return 0, os.ErrDeadlineExceeded
		}
		s.writable.sleepUntil(s.writeDeadline)
	}
	return 0, net.ErrClosed
}

func (s *socket) transmit(data []byte) {
	w := s.world
	if w.chance(w.lossRate / 4) {
		w.count("connections reset")
		s.reset()
	}
	last := s.far.enqueue(nil)
	if last.err != nil {
		return
	}
	last.data = append(last.data, data...)
	s.far.unreadBytes += len(data)
	if len(data) > 0 && w.chance(w.flipRate) {
		w.count("bits flipped in transit")
		last.data[len(last.data)-1-w.random.IntN(len(data))] ^= 1 << w.random.IntN(8)
	}
}

// enqueue returns the packet for what the far end sends now, or the one that has ended the stream.
func (s *socket) enqueue(err error) *packet {
	next := packet{err: err, sentAt: time.Now()}
	if count := len(s.inbound); count > 0 {
		last := &s.inbound[count-1]
		if last.err != nil || err == nil && last.sentAt.Equal(next.sentAt) {
			return last
		}
		next.arrivesAt = last.arrivesAt
	}
	next.arrivesAt = latest(next.arrivesAt, s.world.opensAt(s.far.process.host, s.process.host).Add(s.world.latency()))
	s.inbound = append(s.inbound, next)
	s.readable.ringBy(next.arrivesAt)
	return &s.inbound[len(s.inbound)-1]
}

// reset breaks the connection, while both processes live on.
func (s *socket) reset() {
	for _, end := range []*socket{s, s.far} {
		end.enqueue(&net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET})
	}
}

func (s *socket) Close() error {
	if !s.closed {
		s.closed = true
		s.far.enqueue(io.EOF)
		for _, waiter := range []*alarm{&s.readable, &s.writable, &s.far.writable} {
			waiter.ringBy(time.Now())
		}
	}
	return nil
}

func (s *socket) SetReadDeadline(at time.Time) error {
	if s.readDeadline = at; !at.IsZero() {
		s.readable.ringBy(at)
	}
	return nil
}

func (s *socket) SetWriteDeadline(at time.Time) error {
	if s.writeDeadline = at; !at.IsZero() {
		s.writable.ringBy(at)
	}
	return nil
}

func (s *socket) SetDeadline(at time.Time) error {
	_ = s.SetReadDeadline(at) // It cannot fail.
	return s.SetWriteDeadline(at)
}

func (*socket) LocalAddr() net.Addr  { return new(net.TCPAddr) }
func (*socket) RemoteAddr() net.Addr { return new(net.TCPAddr) }

// alarm lets one goroutine sleep until a time that others may bring forward.
type alarm struct {
	timer *time.Timer
	// at is zero while nobody sleeps.
	at time.Time
}

const never = 24 * time.Hour

func newAlarm() alarm { return alarm{timer: time.NewTimer(never)} }

// sleepUntil takes the zero time for no limit.
func (a *alarm) sleepUntil(at time.Time) {
	if at.IsZero() {
		at = time.Now().Add(never)
	}
	a.at = at
	a.timer.Reset(time.Until(at))
	<-a.timer.C
	a.at = time.Time{}
}

func (a *alarm) ringBy(at time.Time) {
	if at.Before(a.at) {
		a.at = at
		a.timer.Reset(time.Until(at))
	}
}
