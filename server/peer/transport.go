// Package peer carries messages between brokers, on a port of its own. It frames
// and checks them, and knows nothing of what they mean.
//
// Peers are few and their frames large, so each connection has goroutines
// rather than a place on an event loop. They read straight into pooled buffers
// and write straight from the tail cache, and clients cannot starve them.
//
// This package is not a public Go API.
package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/handshake"
)

const dialTimeout = 2 * time.Second

// DialFunc opens a connection. It is the seam for a simulated network.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Transport is one broker's end of all its peer connections.
type Transport struct {
	ClusterID string
	BrokerID  int32
	DialFunc  DialFunc
	// Timeout is how long a connection may be silent while something is due on it.
	Timeout time.Duration
	Logger  *slog.Logger

	// Trust is nil without TLS. The two functions are for it alone.
	Trust *Trust
	// PeerAddress is "" for a broker that is not registered. SyncView brings it up to date.
	PeerAddress func(broker int32) string
	SyncView    func(ctx context.Context) error
}

// Dial connects to a broker and greets it. The connection lasts no longer than ctx.
// address begins with Scheme if that broker has TLS. Only a refused TCP connection passes IsRefused.
func (t *Transport) Dial(ctx context.Context, broker int32, address string) (*Conn, error) {
	address, offersTLS := strings.CutPrefix(address, Scheme)
	dialing, cancel := context.WithTimeout(ctx, min(dialTimeout, t.Timeout))
	defer cancel()
	socket, err := t.DialFunc(dialing, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := newConn(ctx, socket, t.Timeout)
	c.broker = broker
	hello := codec.PeerHello{
		ClusterID: t.ClusterID, From: t.BrokerID, To: broker,
		MinVersion: codec.PeerVersionFirst, MaxVersion: codec.PeerVersionLatest,
	}
	if t.Trust != nil && (offersTLS || !t.Trust.AllowPlain) {
		err = t.shakeHands(c, address)
	}
	var welcome codec.PeerWelcome
	if err == nil {
		welcome, err = callJSON[codec.PeerWelcome](c, codec.TypePeerHello, hello, c.timeout)
	}
	if err != nil {
		c.Close()
		// %v, so that a refused greeting does not pass for the answer to the caller's request.
		return nil, fmt.Errorf("broker %d at %s: %v", broker, address, err)
	}
	c.version = max(welcome.Version, codec.PeerVersionFirst)
	return c, nil
}

// greet answers the first frame of a connection that another broker opened.
func (t *Transport) greet(c *Conn) error {
	// A client on the wrong port has no checksum, and is still told of its mistake.
	kind, body, err := c.read(maxSmallBytes, c.timeout)
	if err != nil && c.sealed == nil && handshake.Begins(c.head[:]) {
		return errcode.Errorf(errcode.InvalidRequest, "the caller began a TLS handshake; give this broker --peer-listen tls://, or that one --peer-allow-plain")
	}
	if err != nil && !errors.Is(err, ErrChecksum) {
		return err
	}
	var welcome codec.PeerWelcome
	hello, refusal := codec.ParseJSON[codec.PeerHello](body)
	if kind != codec.TypePeerHello {
		refusal = unexpected(kind)
	} else if refusal == nil {
		welcome.Version, refusal = t.agree(hello)
	}
	if refusal = cmp.Or(refusal, err); refusal == nil {
		refusal = t.checkCaller(c, hello.From)
	}
	err = c.send(codec.AppendJSON(c.beginReply(kind, refusal), welcome))
	c.broker, c.version = hello.From, welcome.Version
	return errors.Join(refusal, err)
}

func (t *Transport) agree(hello codec.PeerHello) (version uint8, err error) {
	if hello.ClusterID != t.ClusterID || hello.To != t.BrokerID {
		return 0, errcode.Errorf(errcode.InvalidRequest, "this is broker %d of cluster %s, not broker %d of cluster %.64q; check --peer-advertise",
			t.BrokerID, t.ClusterID, hello.To, hello.ClusterID)
	}
	return codec.PeerProtocol.Agree(hello.MinVersion, max(hello.MaxVersion, codec.PeerVersionFirst))
}
