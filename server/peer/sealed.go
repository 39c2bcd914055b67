package peer

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/tlsburst"
	"github.com/echolog/echolog/server/handshake"
)

// So many bytes of records are read, and written, in one system call.
const sealedReadBytes, sealedWriteBytes = 128 << 10, 256 << 10

// sealed is the TLS side of a Conn. Deadlines and closing go straight to the socket,
// so a broker's end looks to its peers just as it does without TLS.
type sealed struct {
	conn   *tls.Conn
	writer *tlsburst.Writer
}

// seal has c go through conn, whose handshake over w is done.
func (c *Conn) seal(conn *tls.Conn, w *tlsburst.Socket) {
	w.Conn, w.In = c.socket, bufio.NewReaderSize(c.socket, sealedReadBytes)
	c.sealed = &sealed{conn: conn, writer: tlsburst.NewWriter(conn, w, sealedWriteBytes)}
	// Smaller than a record, so that most of a batch is decrypted straight into its buffer.
	c.in = bufio.NewReaderSize(conn, tlsburst.RecordBytes/4)
}

// shakeHands is for the end that dialled.
func (t *Transport) shakeHands(c *Conn, address string) error {
	w := &tlsburst.Socket{Conn: c.socket, In: c.socket}
	conn := tls.Client(w, t.Trust.clientConfig(c.broker, address))
	ctx, cancel := context.WithTimeout(c.ctx, t.Timeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS failed: %w; both brokers need --peer-listen tls://, and certificates of one CA", err)
	}
	c.seal(conn, w)
	return nil
}

// answerHandshake returns nil if it has refused the caller.
func (t *Transport) answerHandshake(ctx context.Context, attempt *handshake.Attempt) *Conn {
	w := &tlsburst.Socket{Conn: attempt, In: attempt}
	var conn *tls.Conn
	err := attempt.Sniff()
	switch {
	case err == nil:
		conn = tls.Server(w, t.Trust.serverConfig())
		err = attempt.Handshake(conn)
	case !errors.Is(err, handshake.ErrPlain):
	case t.Trust.AllowPlain:
		err = nil
	default:
		c := &Conn{socket: attempt, timeout: t.Timeout, version: codec.PeerVersionFirst}
		refusal := errcode.Errorf(errcode.InvalidRequest, "this is the port between brokers, and it requires TLS; give the calling broker --peer-listen tls://, or this one --peer-allow-plain")
		_ = c.send(codec.AppendJSON(c.beginReply(codec.TypePeerHello, refusal), codec.PeerWelcome{})) // It is refused either way.
	}
	if attempt.End(err) != nil {
		return nil
	}
	c := newConn(ctx, attempt.Conn, t.Timeout)
	if conn != nil {
		c.seal(conn, w)
	} else {
		c.in.Reset(io.MultiReader(bytes.NewReader(attempt.Unread()), c.socket))
	}
	return c
}
