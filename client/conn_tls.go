package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

const (
	// tlsRecordBytes is the most that one TLS record holds.
	tlsRecordBytes = 16 << 10
	// tlsBurstBytes of records share one system call.
	tlsBurstBytes = 128 << 10
)

// ErrTLS says that a broker's certificate is not trusted, or that the broker refused ours. It is not retried.
var ErrTLS = errors.New("TLS failed")

// tlsSocket is a connection over TLS.
//
//	pieces -> gathered -> tls.Conn -> records -> socket
type tlsSocket struct {
	*tls.Conn
	// gathered joins small pieces, each of which would be a record of its own.
	gathered *bufio.Writer
	records  *recordSocket
}

// recordSocket lies under a tls.Conn, which must never see a write time out: it would fail for good.
type recordSocket struct {
	net.Conn
	conn *conn
	in   io.Reader

	// mu is needed because a tls.Conn also writes while it reads.
	mu      sync.Mutex
	holding bool
	held    []byte
}

func (s *recordSocket) Read(into []byte) (int, error) { return s.in.Read(into) }

func (s *recordSocket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, record...)
	if s.holding && len(s.held) < tlsBurstBytes {
		return len(record), nil
	}
	return len(record), s.flush()
}

// hold keeps records back, or sends those that were.
func (s *recordSocket) hold(holding bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = holding
	return s.flush()
}

func (s *recordSocket) flush() error {
	if len(s.held) == 0 {
		return nil
	}
	_, err := s.conn.writePatiently(s.Conn, net.Buffers{s.held})
	s.held = s.held[:0]
	return err
}

// startTLS shakes hands. To end the connection, close socket.
func (k *conn) startTLS(ctx context.Context, socket net.Conn) (*tlsSocket, error) {
	config := k.client.config.TLS.Clone()
	config.DynamicRecordSizingDisabled = true
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(k.route.address)
	}
	records := &recordSocket{Conn: socket, conn: k, in: socket}
	if k.route.lane == laneFetch {
		records.in = bufio.NewReaderSize(socket, tlsBurstBytes)
	}
	secure := tls.Client(records, config)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	switch {
	case err == nil:
		return &tlsSocket{Conn: secure, gathered: bufio.NewWriterSize(secure, tlsRecordBytes), records: records}, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w to the TLS handshake in %s", errNoAnswer, dialTimeout)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w: %w; trust the CA that signed the broker's certificate, and dial a name that is in it", ErrTLS, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return nil, fmt.Errorf("%w: the address does not speak it; dial a tls:// listener, or turn TLS off", ErrTLS)
	}
	if err = explainAlert(err); errors.Is(err, ErrTLS) {
		return nil, err
	}
	return nil, fmt.Errorf("%w, during the TLS handshake (is that a tls:// listener?)", withoutAddress(explainEOF(err)))
}

// explainAlert is also for the first read, since under TLS 1.3 a broker refuses a certificate only after the handshake.
func explainAlert(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Errorf("%w: the broker says %q; check the client's certificate, and that the broker trusts its CA", ErrTLS, op.Err)
	}
	return err
}

// writePieces counts the bytes that may have left, which after an error can be more than did.
func (s *tlsSocket) writePieces(pieces net.Buffers) (writtenBytes int64, err error) {
	if err := s.records.hold(true); err != nil {
		return 0, err
	}
	if writtenBytes, err = pieces.WriteTo(s.gathered); err != nil {
		return writtenBytes, err
	}
	if err := s.gathered.Flush(); err != nil {
		return writtenBytes, err
	}
	return writtenBytes, s.records.hold(false)
}
