package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta"
)

const (
	maxHelloBytes = 1 << 10
	// maxRequestBytes has room for a report or probe of every partition at once.
	maxRequestBytes = 16 << 20
	dialTimeout     = 2 * time.Second
)

// conn is a connection between brokers. It has one reader and one writer at a time.
type conn struct {
	socket  net.Conn
	in      *bufio.Reader
	timeout time.Duration
	body    []byte // what read last returned
	// Close ends ctx, and the end of ctx closes the socket.
	ctx   context.Context
	Close context.CancelFunc
}

func (n *Network) newConn(ctx context.Context, cancel context.CancelFunc, socket net.Conn) *conn {
	context.AfterFunc(ctx, func() { socket.Close() })
	return &conn{socket: socket, in: bufio.NewReaderSize(socket, 32<<10), timeout: n.config.Timeout, ctx: ctx, Close: cancel}
}

// dial returns a connection that lasts no longer than ctx or the registration of to.
func (n *Network) dial(ctx context.Context, to zkmeta.Broker) (*conn, error) {
	ctx, cancel := n.while(ctx, func(cluster *Cluster) bool { return cluster.Brokers[to.ID].Member == to.Member })
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.PeerAddress)
	if err != nil {
		cancel()
		return nil, err
	}
	c := n.newConn(ctx, cancel, socket)
	hello := codec.PeerHello{ClusterID: n.Cluster().ClusterID, From: n.config.BrokerID, To: to.ID}
	if _, err := callJSON[codec.Empty](c, codec.TypePeerHello, hello, c.timeout); err != nil {
		c.Close()
		return nil, fmt.Errorf("broker %d at %s: %v", to.ID, to.PeerAddress, err)
	}
	return c, nil
}

// readHead waits up to timeout, or for ever if that is 0, for a frame to begin.
// The caller then reads its body with readBody.
func (c *conn) readHead(maxBodyBytes int, timeout time.Duration) (kind codec.Type, bodyBytes int, err error) {
	const headBytes = codec.LengthBytes + codec.HeaderBytes
	if c.in.Buffered() < headBytes {
		if err := c.socket.SetReadDeadline(deadline(timeout)); err != nil {
			return 0, 0, err
		}
	}
	head, err := c.in.Peek(headBytes)
	if err != nil {
		return 0, 0, err
	}
	header, _, err := codec.ParseHeader(head[codec.LengthBytes:])
	if err != nil {
		return 0, 0, err
	}
	if header.Version != codec.Version {
		return 0, 0, errcode.Errorf(errcode.UnsupportedVersion, "a peer speaks version %d and this broker %d", header.Version, codec.Version)
	}
	bodyBytes = int(binary.BigEndian.Uint32(head)) - codec.HeaderBytes
	if bodyBytes < 0 || bodyBytes > maxBodyBytes {
		return 0, 0, errcode.Errorf(errcode.TooLarge, "a peer's frame claims %d bytes and the limit is %d", bodyBytes, maxBodyBytes)
	}
	_, err = c.in.Discard(headBytes)
	return header.Type, bodyBytes, err
}

func (c *conn) readBody(body []byte) error {
	if c.in.Buffered() < len(body) {
		if err := c.socket.SetReadDeadline(deadline(c.timeout)); err != nil {
			return err
		}
	}
	_, err := io.ReadFull(c.in, body)
	return err
}

// read returns the next frame, whose body lasts until the next call.
func (c *conn) read(maxBodyBytes int, timeout time.Duration) (codec.Type, []byte, error) {
	kind, bodyBytes, err := c.readHead(maxBodyBytes, timeout)
	if err != nil {
		return 0, nil, err
	}
	if cap(c.body) < bodyBytes {
		c.body = make([]byte, bodyBytes)
	}
	return kind, c.body[:bodyBytes], c.readBody(c.body[:bodyBytes])
}

func (c *conn) write(pieces ...[]byte) error {
	if err := c.socket.SetWriteDeadline(deadline(c.timeout)); err != nil {
		return err
	}
	_, err := (*net.Buffers)(&pieces).WriteTo(c.socket)
	return err
}

// send writes one frame that BeginFrame began.
func (c *conn) send(frame []byte) error {
	codec.EndFrame(frame, 0)
	return c.write(frame)
}

// call sends a frame and returns its reply after the status.
func (c *conn) call(frame []byte, timeout time.Duration) ([]byte, error) {
	if err := c.send(frame); err != nil {
		return nil, err
	}
	_, body, err := c.read(maxRequestBytes, timeout)
	if err != nil {
		return nil, err
	}
	return codec.ParseStatus(body)
}

func callJSON[Reply, Request any](c *conn, kind codec.Type, request Request, timeout time.Duration) (reply Reply, err error) {
	body, err := c.call(codec.AppendJSON(codec.BeginFrame(nil, kind, 0), request), timeout)
	if err != nil {
		return reply, err
	}
	return codec.ParseJSON[Reply](body)
}

// serveJSON answers one request with what handle makes of it.
func serveJSON[Request, Reply any](c *conn, kind codec.Type, body []byte, handle func(Request) (Reply, error)) error {
	var reply Reply
	request, err := codec.ParseJSON[Request](body)
	if err == nil {
		reply, err = handle(request)
	}
	return c.send(codec.AppendJSON(codec.AppendStatus(codec.BeginFrame(nil, kind, 0), err), reply))
}

func deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}
