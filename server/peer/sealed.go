package peer

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/handshake"
)

const (
	// recordBytes is the most plain text in one TLS record.
	recordBytes = 16 << 10
	// crypto/tls would make a system call for each record. These are read, and written, in one.
	sealedReadBytes, sealedWriteBytes = 128 << 10, 256 << 10
)

// sealed is the TLS side of a Conn. Deadlines and closing go straight to the socket,
// so a broker's end looks to its peers just as it does without TLS.
type sealed struct {
	conn *tls.Conn
	wire *wire
	// joiner makes full records of small pieces.
	joiner *bufio.Writer
}

// wire is the net.Conn under a tls.Conn.
type wire struct {
	net.Conn
	in io.Reader

	// The reader writes too, when it sends an alert.
	mutex   sync.Mutex
	corked  bool
	pending []byte
}

func (w *wire) Read(into []byte) (int, error) { return w.in.Read(into) }

func (w *wire) Write(record []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.pending = append(w.pending, record...); w.corked && len(w.pending) < sealedWriteBytes {
		return len(record), nil
	}
	return len(record), w.flush()
}

// cork gathers records while on.
func (w *wire) cork(on bool) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.corked = on
	return w.flush()
}

func (w *wire) flush() (err error) {
	if len(w.pending) > 0 {
		_, err = w.Conn.Write(w.pending)
		w.pending = w.pending[:0]
	}
	return err
}

func (s *sealed) write(pieces net.Buffers) error {
	if err := s.wire.cork(true); err != nil {
		return err
	}
	if _, err := pieces.WriteTo(s.joiner); err != nil {
		return err
	}
	return errors.Join(s.joiner.Flush(), s.wire.cork(false))
}

// seal has c go through conn, whose handshake over w is done.
func (c *Conn) seal(conn *tls.Conn, w *wire) {
	w.Conn, w.in = c.socket, bufio.NewReaderSize(c.socket, sealedReadBytes)
	c.sealed = &sealed{conn: conn, wire: w, joiner: bufio.NewWriterSize(conn, recordBytes)}
	// Smaller than a record, so that most of a batch is decrypted straight into its buffer.
	c.in = bufio.NewReaderSize(conn, recordBytes/4)
}

// shakeHands is for the end that dialled.
func (t *Transport) shakeHands(c *Conn, address string) error {
	w := &wire{Conn: c.socket, in: c.socket}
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
	w := &wire{Conn: attempt, in: attempt}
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
