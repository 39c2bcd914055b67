package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/echolog/echolog/internal/tlsburst"
)

// tlsBurstBytes of records share one system call.
const tlsBurstBytes = 128 << 10

// ErrTLS says that a broker's certificate is not trusted, or that the broker refused ours. It is not retried.
var ErrTLS = errors.New("TLS failed")

// tlsSocket is a connection over TLS.
type tlsSocket struct {
	*tls.Conn
	writer *tlsburst.Writer
}

// patientSocket lies under a tls.Conn, which must never see a write time out: it would fail for good.
type patientSocket struct {
	net.Conn
	conn *conn
}

func (s patientSocket) Write(records []byte) (int, error) {
	writtenBytes, err := s.conn.writePatiently(s.Conn, net.Buffers{records})
	return int(writtenBytes), err
}

// startTLS shakes hands. To end the connection, close socket.
func (k *conn) startTLS(ctx context.Context, socket net.Conn) (*tlsSocket, error) {
	config := k.client.config.TLS.Clone()
	config.DynamicRecordSizingDisabled = true
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(k.route.address)
	}
	records := &tlsburst.Socket{Conn: patientSocket{socket, k}, In: socket}
	if k.route.lane == laneFetch {
		records.In = bufio.NewReaderSize(socket, tlsBurstBytes)
	}
	secure := tls.Client(records, config)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	switch {
	case err == nil:
		return &tlsSocket{Conn: secure, writer: tlsburst.NewWriter(secure, records, tlsBurstBytes)}, nil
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
