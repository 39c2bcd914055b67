package reactor

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/certs"
)

// bothEnds returns a listener's configuration, and that of a client with the certificate of alice.
func bothEnds(t testing.TB) (listeners map[int]*tls.Config, client *tls.Config) {
	dir := t.TempDir()
	_, err := certs.Write(dir, certs.Order{Hosts: []string{"127.0.0.1"}, Users: []string{"alice"}})
	require.NoError(t, err)
	broker, err := certs.Read(certs.In(dir, "broker"))
	require.NoError(t, err)
	alice, err := certs.Read(certs.In(dir, "client-alice"))
	require.NoError(t, err)
	client = alice.ClientConfig()
	client.ServerName = "127.0.0.1"
	return map[int]*tls.Config{0: {
		Certificates: []tls.Certificate{*broker.Certificate}, ClientCAs: broker.CAs, ClientAuth: tls.VerifyClientCertIfGiven, SessionTicketsDisabled: true,
	}}, client
}

// tap is the socket under a client's TLS.
type tap struct {
	net.Conn
	// held, unless nil, takes the writes in the socket's place.
	held      *bytes.Buffer
	readBytes int
}

func (s *tap) Write(data []byte) (int, error) {
	if s.held != nil {
		return s.held.Write(data)
	}
	return s.Conn.Write(data)
}

func (s *tap) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	s.readBytes += n
	return n, err
}

type sealedPeer struct {
	*tls.Conn

	tap *tap
	t   testing.TB
}

func dialTLS(t testing.TB, r *Reactor, config *tls.Config) sealedPeer {
	t.Helper()
	socket := &tap{Conn: dial(t, r).TCPConn}
	conn := tls.Client(socket, config)
	require.NoError(t, conn.HandshakeContext(t.Context()))
	return sealedPeer{conn, socket, t}
}

func (p sealedPeer) write(data []byte) {
	p.t.Helper()
	_, err := p.Write(data)
	require.NoError(p.t, err)
}

// records returns what send would have put on the socket.
func (p sealedPeer) records(send func()) []byte {
	p.tap.held = new(bytes.Buffer)
	defer func() { p.tap.held = nil }()
	send()
	return p.tap.held.Bytes()
}

func (p sealedPeer) next() []byte {
	p.t.Helper()
	var length uint32
	require.NoError(p.t, binary.Read(p, binary.BigEndian, &length))
	body := make([]byte, length)
	_, err := io.ReadFull(p, body)
	require.NoError(p.t, err)
	return body
}

func (p sealedPeer) expect(body []byte) {
	p.t.Helper()
	require.True(p.t, bytes.Equal(body, p.next()), "another reply than expected")
}

func (p sealedPeer) ping() {
	p.t.Helper()
	p.write(frame([]byte("ping")))
	p.expect([]byte("ping"))
}
