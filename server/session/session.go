package session

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
)

const (
	// Anonymous is the principal of a caller that has not proved who it is.
	Anonymous = "User:ANONYMOUS"
	// maxClientIDBytes is how much of a client id is kept.
	maxClientIDBytes = 255
)

// Conn is a session's connection. It is the seam that lets a Session run without sockets.
type Conn interface {
	broker.Socket
	// Context ends when waiting is of no more use to the caller.
	Context() context.Context
	RemoteAddr() net.Addr
	// Listener is the index of the address that the caller dialled.
	Listener() int
	// Certificate is nil unless the connection is Encrypted, and the caller showed one that was verified.
	Encrypted() bool
	Certificate() *x509.Certificate
	// LimitFrames allows one request at a time, of at most limitBytes. 0 lifts that.
	LimitFrames(limitBytes int32)
	// No new request is read while there were more calls of PauseReading than of
	// ResumeReading. These and Close are for any goroutine, and do not block.
	PauseReading()
	ResumeReading()
	Close()
}

// Protocol is what the core knows of an adapter.
type Protocol struct {
	Name string
	// Observe learns of each answered request, by a name from a fixed set. It must not block.
	Observe func(request string, code errcode.Code, took time.Duration)
}

// Caller is who is at the other end of a connection.
type Caller struct {
	Address  net.Addr
	Listener int
	// ClientID is what the caller last said of itself. Nobody has checked it.
	ClientID  string
	Principal string
}

// Session is one connection, as the core sees it. Its methods are for any goroutine.
type Session struct {
	core     *Core
	conn     Conn
	protocol Protocol
	caller   atomic.Pointer[Caller]
	// host is the caller's address as ACLs name it.
	host      netip.Addr
	denials   lineLimiter
	producers knownProducers
	grants    recentGrants
	// lastReset is the latest commit from outside a group.
	lastReset atomic.Pointer[reset]

	replies broker.ReplyShare
	// calls counts the admitted calls that are still being served.
	calls     atomic.Int32
	inflation inflation
	verifier  verifier
	throttle  throttle
	standing  standing
}

// Open returns the Session of a connection. It needs no closing: all that it
// holds belongs to a request, and ends with that.
func (c *Core) Open(conn Conn, protocol Protocol) *Session {
	s := &Session{core: c, conn: conn, protocol: protocol, replies: c.config.Broker.NewReplyShare(conn)}
	s.inflation.session, s.inflation.credit = s, maxCredit
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		s.host = address.AddrPort().Addr().Unmap().WithZone("")
	}
	s.caller.Store(&Caller{Address: conn.RemoteAddr(), Listener: conn.Listener(), Principal: Anonymous})
	s.logInByCertificate()
	return s
}

// Caller says who is calling.
func (s *Session) Caller() Caller { return *s.caller.Load() }

// SetClientID allocates only if the id changes, since Kafka repeats it in each request.
func (s *Session) SetClientID(id []byte) {
	id = id[:min(len(id), maxClientIDBytes)]
	if s.caller.Load().ClientID != string(id) {
		text := string(id)
		s.changeCaller(func(caller *Caller) { caller.ClientID = text })
	}
}

func (s *Session) changeCaller(change func(*Caller)) {
	for {
		before := s.caller.Load()
		after := *before
		if change(&after); s.caller.CompareAndSwap(before, &after) {
			return
		}
	}
}

// Identity names the cluster and the broker that the caller has reached.
func (s *Session) Identity() (clusterID string, brokerID int32) {
	view := s.core.config.Broker.View()
	return view.ClusterID, view.Self.ID
}

// Go runs task on a goroutine that Core.Close waits for. It must end with the connection.
func (s *Session) Go(task func()) { s.core.tasks.Go(task) }

// Observe records a request's outcome. Call.Serve does so by itself.
func (s *Session) Observe(request string, outcome error, received time.Time) {
	s.protocol.Observe(request, errcode.Of(outcome), time.Since(received))
}

// Close ends the connection, once the replies finished so far are written.
func (s *Session) Close() { s.conn.Close() }
