// Package rawload is the cheap load generator: it sends prebuilt batches in raw
// frames, so that nearly all of the work is the server's. The broker and the
// ceiling get the same load from it.
//
// This package is not a public Go API.
package rawload

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/echolog/echolog/codec"
)

// readAheadBytes holds a burst of acknowledgements.
const readAheadBytes = 4 << 10

// Conn is one connection, for one goroutine at a time.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader
	frame   []byte
	unwatch func() bool
}

// Dial opens a connection that is closed when ctx ends, at the latest.
func Dial(ctx context.Context, address string, framing Framing) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := &Conn{socket: socket, in: bufio.NewReaderSize(socket, readAheadBytes)}
	conn.unwatch = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := framing.greet(conn); err != nil {
		conn.Close()
		return nil, fmt.Errorf("greet %s: %w", address, err)
	}
	return conn, nil
}

// Close closes the connection.
func (c *Conn) Close() {
	c.unwatch()
	_ = c.socket.Close()
}

// readFrame returns the next frame without its length, valid until the next call.
func (c *Conn) readFrame() ([]byte, error) {
	c.frame = slices.Grow(c.frame[:0], codec.LengthBytes)[:codec.LengthBytes]
	if _, err := io.ReadFull(c.in, c.frame); err != nil {
		return nil, err
	}
	length := int(binary.BigEndian.Uint32(c.frame))
	if length < codec.HeaderBytes || length > codec.MaxFrameBytes {
		return nil, fmt.Errorf("a reply claims a length of %d bytes", length)
	}
	c.frame = slices.Grow(c.frame[:0], length)[:length]
	_, err := io.ReadFull(c.in, c.frame)
	return c.frame, err
}

func (c *Conn) roundTrip(request []byte) ([]byte, error) {
	if _, err := c.socket.Write(request); err != nil {
		return nil, err
	}
	return c.readFrame()
}

// Call makes one of the native protocol's JSON requests.
func Call[Reply, Request any](conn *Conn, kind codec.Type, request Request) (Reply, error) {
	body, err := callNative(conn, codec.AppendJSON(codec.BeginFrame(nil, kind, 0), request))
	if err != nil {
		var none Reply
		return none, err
	}
	return codec.ParseJSON[Reply](body)
}

// callNative ends the request's frame, and returns what follows the reply's status.
func callNative(conn *Conn, request []byte) ([]byte, error) {
	codec.EndFrame(request, 0)
	frame, err := conn.roundTrip(request)
	if err != nil {
		return nil, err
	}
	_, body, err := codec.ParseHeader(frame)
	if err != nil {
		return nil, err
	}
	return codec.ParseStatus(body)
}
