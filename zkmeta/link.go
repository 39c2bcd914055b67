package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// lapPause is the rest after all servers have failed, early in a search. An ensemble
// elects a leader in a fraction of the second that the client would rest for.
const lapPause = 50 * time.Millisecond

// link finds a server for the client of one session, and follows the connection's state.
// It is the client's dialer, and its zk.HostProvider.
type link struct {
	life        context.Context // ends with the session
	end         context.CancelFunc
	security    *Security
	established chan struct{} // closed once the session exists

	// These belong to the client's goroutine that dials and shakes hands.
	ring        serverRing
	searchBegan time.Time       // zero while there is a connection
	refusers    map[string]bool // addresses that hung up on the handshake during this search

	mu             sync.Mutex
	socket         net.Conn
	sessionTimeout time.Duration // as asked, and then as granted
	connected      time.Time
	failure        error
	silences       int // servers that were left for their silence, in quick succession
	lastSilence    time.Time
}

func newLink(sessionTimeout time.Duration, resolve resolveFunc, security *Security) *link {
	l := &link{
		security:    security,
		established: make(chan struct{}), ring: serverRing{resolve: resolve}, refusers: map[string]bool{},
		sessionTimeout: sessionTimeout, failure: errNoHandshake,
	}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Init is given the hosts, shuffled.
func (l *link) Init(hosts []string) error {
	l.ring.hosts = hosts
	return nil
}

// Len returns the number of hosts.
func (l *link) Len() int { return len(l.ring.hosts) }

// Connected ends a search.
func (l *link) Connected() {
	l.ring.connected()
	l.searchBegan = time.Time{}
	clear(l.refusers)
}

// Next leaves the choice of a server to dial. Told to rest, the client fails the requests
// that wait, and sleeps for a second. Only then does it notice that it was closed.
func (l *link) Next() (server string, rest bool) {
	if l.searchBegan.IsZero() {
		l.searchBegan = time.Now()
	}
	return "ZooKeeper", l.life.Err() != nil || l.ring.lapped() && !l.hurried()
}

// hurried reports whether the search is young enough to end within the lease.
func (l *link) hurried() bool { return time.Since(l.searchBegan) < l.timeout()/2 }

func (l *link) dial(_, _ string, _ time.Duration) (net.Conn, error) {
	l.hangUp() // The client leaves the socket open when it hears of expiry.
	conn, err := l.dialNext()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.life.Err() != nil:
		if err == nil {
			_ = conn.Close()
		}
		return nil, l.life.Err()
	case err != nil:
		l.failure = err
		return nil, err
	}
	l.socket, l.failure = conn, errNoHandshake
	return conn, nil
}

func (l *link) dialNext() (net.Conn, error) {
	if l.ring.lapped() {
		select {
		case <-time.After(lapPause):
		case <-l.life.Done():
		}
	}
	resuming, hurried := isClosed(l.established), l.hurried()
	patience := max(l.timeout()/3, time.Second)
	if resuming && hurried && l.ring.several {
		patience = l.timeout() / 6
	}
	lookup, cancel := context.WithTimeout(l.life, patience)
	defer cancel()
	address, err := l.ring.next(lookup)
	if err != nil {
		return nil, err
	}
	dial := func() (net.Conn, error) { return l.security.dial(l.life, l.ring.host, address, patience) }
	// A server without a quorum hangs up on everyone, and keeps the session for later. One that
	// lost its data hangs up only on clients that have seen later transactions, for ever, and
	// never says that their sessions have expired.
	servesOthers := resuming && !hurried && l.refusers[address] && grantsSessions(l.life, dial, patience)
	socket, err := dial()
	if err != nil {
		return nil, err
	}
	onRefusal := func(cause error) {
		// In TLS 1.3 it is the first read that hears of a refused certificate.
		if alert, is := errors.AsType[*net.OpError](cause); is && alert.Op == "remote error" {
			l.noteFailure(fmt.Errorf("ZooKeeper refused this broker's certificate: %w", cause))
		}
		if l.refusers[address] = true; servesOthers {
			l.end()
		}
	}
	return &serverConn{
		Conn: socket, link: l, handshakePatience: patience, movable: l.ring.several, onRefusal: onRefusal,
		resuming: resuming, loginsDue: len(l.security.Credentials), watchesSet: make(chan struct{}, 1),
	}, nil
}

// replyPatience is how long a server may owe a reply: a sixth of the session timeout, so that
// the move to another is over well inside the lease. If that one falls silent too, the whole
// ensemble may be slow, and moving on would only lose each reply. So the patience grows for a while.
func (l *link) replyPatience() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastSilence) > 5*l.sessionTimeout {
		l.silences = 0
	}
	return l.sessionTimeout / 6 * time.Duration(max(1, l.silences))
}

func (l *link) noteSilence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silences, l.lastSilence = l.silences+1, time.Now()
}

func (l *link) noteGranted(sessionTimeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sessionTimeout > 0 {
		l.sessionTimeout = sessionTimeout
	}
}

func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		_ = l.socket.Close()
		l.socket = nil
	}
}

func (l *link) onState(state zk.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connected = time.Time{}
	switch state {
	case zk.StateHasSession:
		l.connected = time.Now()
		if !isClosed(l.established) {
			close(l.established)
		}
	case zk.StateExpired:
		l.end()
	}
}

func (l *link) timeout() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sessionTimeout
}

func (l *link) connectedSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connected
}

func (l *link) noteFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

func (l *link) lastFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
