package handshake

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/certs"
)

var silent = slog.New(slog.DiscardHandler)

// caller is a connection that claims to come from a host.
type caller struct {
	net.Conn
	host byte
}

func (c caller) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, c.host)} }

func TestTheMostCrowdedAddressMakesRoom(t *testing.T) {
	gate, displaced := NewGate(3, time.Hour, silent), make(chan byte, 8)
	enter := func(host byte) {
		ours, theirs := net.Pipe()
		t.Cleanup(func() { _ = theirs.Close() })
		attempt := gate.Enter(t.Context(), caller{ours, host})
		go func() {
			_ = attempt.End(attempt.Sniff())
			displaced <- host
		}()
	}
	// The first has waited longest, and is alone at its address.
	for _, host := range []byte{1, 2, 2, 2, 3} {
		enter(host)
	}
	require.Equal(t, []byte{2, 2}, []byte{<-displaced, <-displaced})
	require.Equal(t, Stats{Pending: 3, Ended: [outcomes]int64{Displaced: 2}}, gate.Stats())
}

// script is a socket that says its lines, and drops what it is told.
type script struct {
	net.Conn
	lines io.Reader
	heard bytes.Buffer
}

func (s *script) Read(into []byte) (int, error)  { return s.lines.Read(into) }
func (s *script) Write(data []byte) (int, error) { return s.heard.Write(data) }
func (*script) Close() error                     { return nil }
func (*script) SetDeadline(time.Time) error      { return nil }
func (*script) LocalAddr() net.Addr              { return nil }
func (*script) RemoteAddr() net.Addr             { return nil }

// Nothing recorded can complete a handshake, cost more than its bytes, or keep a place or a turn.
func FuzzAttempt(f *testing.F) {
	dir := f.TempDir()
	_, err := certs.Write(dir, certs.Order{Hosts: []string{"localhost"}})
	require.NoError(f, err)
	loaded, err := certs.Read(certs.In(dir, "broker"))
	require.NoError(f, err)
	config := &tls.Config{Certificates: []tls.Certificate{*loaded.Certificate}}

	hello := &script{lines: bytes.NewReader(nil)}
	require.Error(f, tls.Client(hello, &tls.Config{ServerName: "localhost"}).HandshakeContext(f.Context()))
	f.Add(hello.heard.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	// A hello that claims 60,000 bytes, and goes on.
	f.Add(slices.Concat([]byte{22, 3, 1, 0, 4, 1, 0, 0xEA, 0x60}, bytes.Repeat(append([]byte{22, 3, 1, 4, 0}, make([]byte, 1<<10)...), 40)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		gate, lines := NewGate(1, time.Hour, silent), bytes.NewReader(stream)
		attempt := gate.Enter(t.Context(), &script{lines: lines})
		err := attempt.Sniff()
		if err == nil {
			err = attempt.Handshake(tls.Server(attempt, config))
		}
		require.Error(t, attempt.End(err))
		require.LessOrEqual(t, len(stream)-lines.Len(), maxBytes)
		require.Zero(t, gate.Stats().Pending)
		require.Empty(t, gate.computing)
	})
}

// In steps of any size, Records stops at the end of each record.
func FuzzRecords(f *testing.F) {
	f.Add([]byte{23, 3, 3, 0, 2, 7, 7, 23, 3, 3, 0, 0, 21, 3, 3, 0, 1, 9}, uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		var records Records
		stops := map[int]bool{}
		for at := 0; at < len(stream); stops[at] = true {
			require.Positive(t, records.Want())
			n := min(records.Want(), int(step)+1, len(stream)-at)
			records.Advance(stream[at : at+n])
			at += n
		}
		for end := 0; end+recordHeaderBytes <= len(stream); {
			end += recordHeaderBytes + int(binary.BigEndian.Uint16(stream[end+3:]))
			require.True(t, end > len(stream) || stops[end])
		}
	})
}
