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
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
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
}

// Dial connects to a broker and greets it. The connection lasts no longer than ctx.
func (t *Transport) Dial(ctx context.Context, broker int32, address string) (*Conn, error) {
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
	welcome, err := callJSON[codec.PeerWelcome](c, codec.TypePeerHello, hello, c.timeout)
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
	refusal = cmp.Or(refusal, err)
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
