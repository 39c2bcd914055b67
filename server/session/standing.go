package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/login"
)

const (
	// A stranger's frame has room for a hello or a password, or for a token if those are trusted.
	strangerFrameBytes = 4<<10 + codec.HeaderBytes
	tokenFrameBytes    = 16 << 10
	// maxGreetings bounds the replies that a stranger can leave unread.
	maxGreetings = 8
)

// ErrLoginRequired is for a caller that asks for something before it has logged in.
var ErrLoginRequired = errcode.Errorf(errcode.AuthenticationFailed, "this broker serves only those who log in; give a user and password, a token or a client certificate")

// standing is how far a session has come with logging in. Its principal is settled
// before its first ordinary request, and never changes afterwards.
type standing struct {
	// serving is set from the first ordinary request on, for as long as those are allowed.
	serving atomic.Bool

	mutex sync.Mutex
	// mechanism is how the caller logged in. It is empty until then, and byNothing if it went on without.
	mechanism string
	identity  login.Identity
	// attempt is the exchange that is under way.
	attempt *login.Attempt
	// barred says that a login failed or ended, so the connection is closing.
	barred bool
	// closed says that the connection is gone, and no longer counted.
	closed    bool
	expiry    *time.Timer
	greetings int
}

// Accept is told of each connection before its first byte is read. It is for the event loop.
func (c *Core) Accept(conn Conn) {
	if !c.config.RequireAuth {
		return
	}
	if _, certified := login.OfCertificate(conn.Certificate()); certified {
		if current, _ := c.Policy(); len(current.Quotas()) > 0 {
			c.logins.lobby.enter(conn) // No quota counts it until it has named its client id.
		}
		return
	}
	if c.config.Login.Issuer != nil && conn.Encrypted() {
		conn.LimitFrames(tokenFrameBytes)
	} else {
		conn.LimitFrames(strangerFrameBytes)
	}
	c.logins.lobby.enter(conn)
}

// logInByCertificate is for Open. A login by SASL may still take its place.
func (s *Session) logInByCertificate() {
	if identity, certified := login.OfCertificate(s.conn.Certificate()); certified {
		s.standing.mutex.Lock()
		defer s.standing.mutex.Unlock()
		s.become(byCertificate, identity)
	}
}

// AdmitRequest is called on the event loop before each request but a greeting or a login. After an error, close the connection.
func (s *Session) AdmitRequest() error {
	if !s.standing.serving.Load() {
		if err := s.admitFirstRequest(); err != nil {
			return err
		}
	}
	return s.applyQuotas()
}

func (s *Session) admitFirstRequest() error {
	st := &s.standing
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if st.barred {
		return ErrLoginRequired
	}
	if s.isStranger() {
		st.barred = true
		s.failLogin(byNothing, "", "a request came before a login")
		return ErrLoginRequired
	}
	if st.mechanism == "" {
		s.countAs(byNothing)
	}
	s.core.logins.lobby.leave(s.conn)
	st.serving.Store(true)
	return nil
}

// isStranger reports whether the caller must log in, or finish doing so, before anything else.
func (s *Session) isStranger() bool {
	st := &s.standing
	first := st.mechanism == "" || st.mechanism == byCertificate
	return first && st.attempt != nil || st.mechanism == "" && s.core.config.RequireAuth
}

// AdmitGreeting is AdmitRequest for one that asks only which versions there are.
func (s *Session) AdmitGreeting() error {
	st := &s.standing
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if st.greetings++; st.barred || s.isStranger() && st.greetings > maxGreetings {
		return ErrLoginRequired
	}
	if st.mechanism == byCertificate && st.attempt == nil {
		return s.takeSeat()
	}
	return nil
}

// become needs the mutex.
func (s *Session) become(mechanism string, identity login.Identity) {
	st, all := &s.standing, &s.core.logins
	if st.mechanism == mechanism {
		all.counts[mechanism].renewed.Add(1)
	} else {
		all.counts[mechanism].succeeded.Add(1)
	}
	if st.closed {
		return
	}
	s.changeCaller(func(caller *Caller) { caller.Principal = codec.UserPrefix + identity.User })
	s.countAs(mechanism)
	st.identity = identity
	if st.expiry != nil {
		st.expiry.Stop()
	}
	if !identity.Expires.IsZero() {
		st.expiry = time.AfterFunc(time.Until(identity.Expires), func() { s.end(EndedExpired) })
	}
	if identity.Created != 0 {
		all.mutex.Lock()
		all.members[s] = identity
		all.mutex.Unlock()
	}
	s.conn.LimitFrames(0)
}

// countAs needs the mutex.
func (s *Session) countAs(mechanism string) {
	st, counts := &s.standing, s.core.logins.counts
	if st.mechanism == "" {
		context.AfterFunc(s.conn.Context(), s.forget)
	} else {
		counts[st.mechanism].sessions.Add(-1)
	}
	st.mechanism = mechanism
	counts[mechanism].sessions.Add(1)
}

func (s *Session) forget() {
	st, all := &s.standing, &s.core.logins
	st.mutex.Lock()
	defer st.mutex.Unlock()
	st.closed = true
	all.counts[st.mechanism].sessions.Add(-1)
	if st.expiry != nil {
		st.expiry.Stop()
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.members, s)
}

// end closes a connection whose login no longer holds, so that not even a waiting fetch outlasts it.
func (s *Session) end(why Ending) {
	st := &s.standing
	st.mutex.Lock()
	defer st.mutex.Unlock()
	if !st.barred && !st.closed {
		s.bar()
		s.core.logins.ended[why].Add(1)
	}
	s.conn.Close()
}

// bar needs the mutex.
func (s *Session) bar() {
	s.standing.barred = true
	s.standing.serving.Store(false)
}

// Barred reports whether the connection is to be closed, once the reply to its login is on its way.
func (s *Session) Barred() bool {
	s.standing.mutex.Lock()
	defer s.standing.mutex.Unlock()
	return s.standing.barred
}

func (s *Session) failLogin(mechanism, user, reason string) {
	s.core.logins.counts[mechanism].failed.Add(1)
	s.AuditFailedLogin(mechanism, user, reason)
}
