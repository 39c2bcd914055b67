package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/server/login"
)

// An adapter brackets each request of a login with HoldForLogin, on the event loop, and its result.
// In between it calls BeginLogin or StepLogin off the loop. Afterwards it closes the connection if that is Barred.

var (
	errTooLate = errcode.Errorf(errcode.IllegalSASLState, "a login comes before all other requests, and is repeated only to renew a token; use a new connection")
	errNoLogin = errcode.Errorf(errcode.IllegalSASLState, "no login is under way; name a mechanism first")
)

// HoldForLogin keeps further requests unread until release is called, so that none is judged by the standing before the login.
func (s *Session) HoldForLogin() (release func()) {
	s.conn.PauseReading()
	return s.conn.ResumeReading
}

// Mechanisms lists those with which this connection may log in.
func (s *Session) Mechanisms() []string { return s.core.logins.verifier.Mechanisms(s.conn.Encrypted()) }

// BeginLogin opens an exchange. While a token is renewed, the connection's other requests go on.
func (s *Session) BeginLogin(mechanism string) error {
	st, all := &s.standing, &s.core.logins
	st.mutex.Lock()
	defer st.mutex.Unlock()
	renewal := st.mechanism == sasl.OAuthBearer
	first := (st.mechanism == "" || st.mechanism == byCertificate) && !st.serving.Load()
	if st.barred || st.attempt != nil || !first && !renewal {
		return s.outOfOrder(errTooLate)
	}
	if offered := s.Mechanisms(); !slices.Contains(offered, mechanism) {
		reason := "the mechanism is unknown"
		switch {
		case mechanism != sasl.Plain && mechanism != sasl.OAuthBearer:
			mechanism = byUnknown
		case !s.conn.Encrypted():
			reason = mechanism + " needs TLS"
		default:
			reason = mechanism + " needs a broker with --oidc-issuer"
		}
		s.bar()
		s.failLogin(mechanism, "", reason)
		return errcode.Errorf(errcode.UnsupportedMechanism, "%s; this listener has %s", reason, strings.Join(offered, ", "))
	}
	if first {
		all.lobby.enter(s.conn)
	}
	st.attempt = all.verifier.Begin(mechanism, s.conn.RemoteAddr(), func(refusal *login.RefusalError) { s.failLogin(mechanism, refusal.User, refusal.Reason) })
	return nil
}

// outOfOrder needs the mutex. A connection that could be served without the login still can.
func (s *Session) outOfOrder(err error) error {
	if s.isStranger() {
		s.bar()
	}
	return err
}

// StepLogin answers one message of the exchange. An error that is retriable says nothing of the credentials.
func (c *Call) StepLogin(message string) (codec.LoginReply, error) {
	st := &c.standing
	st.mutex.Lock()
	attempt := st.attempt
	if attempt == nil || st.barred {
		defer st.mutex.Unlock()
		return codec.LoginReply{}, c.outOfOrder(errNoLogin)
	}
	st.mutex.Unlock()

	ctx, cancel := context.WithTimeout(c.ctx, loginTimeout)
	defer cancel()
	answer, identity, err := attempt.Step(ctx, message)

	st.mutex.Lock()
	defer st.mutex.Unlock()
	if identity != nil {
		err = c.finishLogin(attempt.Mechanism, *identity)
	}
	switch {
	case errors.Is(err, errcode.AuthenticationFailed):
		c.bar()
		return codec.LoginReply{}, errcode.AsError(err)
	case err != nil:
		if c.isStranger() {
			c.bar()
		}
		st.attempt = nil
		if ctx.Err() != nil {
			err = errcode.Errorf(errcode.TimedOut, "the broker is too busy to check the login; try again")
		}
		return codec.LoginReply{}, err
	case identity == nil:
		return codec.LoginReply{Message: answer}, nil
	}
	st.attempt = nil
	reply := codec.LoginReply{Message: answer, Done: true}
	if !identity.Expires.IsZero() {
		reply.LifetimeMillis = max(1, time.Until(identity.Expires).Milliseconds())
	}
	return reply, nil
}

// finishLogin needs the mutex.
func (s *Session) finishLogin(mechanism string, identity login.Identity) error {
	st, reason := &s.standing, ""
	renewal := st.mechanism == sasl.OAuthBearer
	if renewal && (mechanism != st.mechanism || identity.User != st.identity.User) {
		reason = "a connection cannot change its user or its mechanism; use a new one"
	} else if s.become(mechanism, identity); s.isDeleted(identity) { // Before it became a member, KeepLogins could not see it.
		reason = "the user has just been deleted"
	}
	if reason != "" {
		s.failLogin(mechanism, identity.User, reason)
		return errcode.Errorf(errcode.AuthenticationFailed, "%s", reason)
	}
	if renewal {
		return nil
	}
	err := s.takeSeat()
	if err != nil {
		s.bar()
	}
	return err
}

// Login is the native protocol's request, whose first message comes with the mechanism.
func (c *Call) Login(request codec.LoginRequest) (codec.LoginReply, error) {
	if request.Mechanism != "" {
		if err := c.BeginLogin(request.Mechanism); err != nil {
			return codec.LoginReply{}, err
		}
	}
	return c.StepLogin(request.Message)
}
