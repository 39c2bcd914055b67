package native

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/session"
)

// maxLoginBytes has room for the largest token.
const maxLoginBytes = 16 << 10

var loginRoute = overJSON("login", (*session.Call).Login)

// login needs no admission: it is small, a connection has one at a time, and it must pass a full broker.
func (e exchange) login() {
	if err := e.checkSize(loginRoute.name, maxLoginBytes); err != nil {
		e.hangUp(loginRoute.name, err)
		return
	}
	s := e.session
	call, release := s.NewCall(loginRoute.name, e.request.Received), s.HoldForLogin()
	s.Go(func() {
		defer release()
		if e.serve(loginRoute, call); s.Barred() {
			s.Close()
		}
	})
}

// admitted turns away a caller that has yet to log in.
func (e exchange) admitted() bool {
	var err error
	switch e.header.Type {
	case codec.TypeHello: // It is admitted once its client id is known.
	case codec.TypeLogin: // One that cannot be parsed starts no attempt, so nothing else bounds those.
		err = e.session.AdmitGreeting()
	default:
		err = e.session.AdmitRequest()
	}
	if err != nil {
		e.hangUp(invalidRequest, err)
	}
	return err == nil
}
