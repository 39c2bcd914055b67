package reactor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"

	"github.com/echolog/echolog/server/handshake"
)

const (
	// handshakeBudgetBytes of the budget allow one handshake, which holds at most about half of that.
	handshakeBudgetBytes = 128 << 10
	maxHandshakes        = 1024
	// Strangers' handshakes may take only this part of the connections.
	connectionsPerHandshake = 4
)

func (c *Config) handshakeLimit() int {
	return max(1, min(maxHandshakes, int(c.BudgetBytes/handshakeBudgetBytes), c.MaxConnections/connectionsPerHandshake))
}

// Encrypted reports whether the connection is over TLS. It may be called from any goroutine.
func (c *Conn) Encrypted() bool { return c.tls != nil }

// Certificate is the client's, if it showed one and the listener has verified it, and
// otherwise nil. It may be called from any goroutine.
func (c *Conn) Certificate() *x509.Certificate {
	if c.tls == nil {
		return nil
	}
	return c.tls.certificate
}

// secure waits for room among the handshakes. It gives l the connection once its own is done.
func (r *Reactor) secure(socket net.Conn, listener int, l *loop) {
	attempt := r.handshakes.Enter(r.serving, socket)
	if attempt == nil {
		r.freeSlot()
		return
	}
	r.background.Go(func() {
		layer, err := r.shakeHands(attempt, r.config.TLS[listener])
		if attempt.End(err) != nil || l.adopt(socket, listener, layer) != nil {
			r.freeSlot()
		}
	})
}

func (r *Reactor) shakeHands(attempt *handshake.Attempt, config *tls.Config) (*tlsLayer, error) {
	if err := attempt.Sniff(); err != nil {
		if errors.Is(err, handshake.ErrPlain) && r.config.RefusePlain != nil {
			prefix := make([]byte, refusedPrefixBytes)
			if _, err := io.ReadFull(attempt, prefix); err == nil {
				_, _ = attempt.Write(r.config.RefusePlain(prefix)) // The caller is refused either way.
			}
		}
		return nil, err
	}
	layer := &tlsLayer{wire: wire{attempt: attempt}}
	layer.conn = tls.Server(&layer.wire, config)
	if err := attempt.Handshake(layer.conn); err != nil {
		return nil, err
	}
	layer.wire.attempt = nil
	if chains := layer.conn.ConnectionState().VerifiedChains; len(chains) > 0 {
		layer.certificate = chains[0][0]
	}
	return layer, nil
}
