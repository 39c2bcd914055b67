package server

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/handshake"
	"github.com/echolog/echolog/server/kafka"
	"github.com/echolog/echolog/server/native"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
)

// adapters are the two protocols of the client port, and the core behind them.
type adapters struct {
	core          *session.Core
	native, kafka session.Protocol
}

func (a *adapters) accept(conn *reactor.Conn) reactor.Handler {
	a.core.Accept(conn)
	return &protocolSwitch{adapters: a, conn: conn}
}

// protocolSwitch handles only a connection's first frame, which shows its protocol.
type protocolSwitch struct {
	*adapters
	conn *reactor.Conn
}

// choose opens the connection's session, and puts its adapter in the switch's place.
func (p *protocolSwitch) choose(isNative bool) (handler reactor.Handler) {
	var s *session.Session
	if isNative {
		s = p.core.Open(p.conn, p.native)
		handler = native.NewHandler(s)
	} else {
		p.conn.ReplyInOrder()
		s = p.core.Open(p.conn, p.kafka)
		handler = kafka.NewHandler(s)
	}
	p.conn.SetHandler(handler, s.Panicked)
	return handler
}

func (p *protocolSwitch) Handle(request *reactor.Request) {
	p.choose(codec.IsNative(request.Frame.B)).Handle(request)
}

func (p *protocolSwitch) Refuse(prefix []byte, err error) []byte {
	// Kafka's adapter knows what to say of a TLS handshake, whose fifth byte may be any.
	return p.choose(codec.IsNative(prefix[codec.LengthBytes:]) && !handshake.Begins(prefix)).Refuse(prefix, err)
}
