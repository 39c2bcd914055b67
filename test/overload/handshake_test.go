//go:build overload

package overload

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/test/harness"
)

const (
	displaced = `echolog_tls_handshakes_total\{outcome="displaced",port="client"\}`
	completed = `echolog_tls_handshakes_total\{outcome="completed",port="client"\}`
)

// firstFlight returns what a client says before it waits for the server.
func firstFlight(t *testing.T, config *tls.Config) []byte {
	near, far := net.Pipe()
	defer far.Close()
	go func() { _ = tls.Client(near, config).HandshakeContext(t.Context()) }()
	flight := make([]byte, 16<<10)
	n, err := far.Read(flight)
	require.NoError(t, err)
	return flight[:n]
}

// halfOpen says the start of a handshake, and comes back whenever it is thrown out.
func halfOpen(address string, start []byte) load {
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				continue
			}
			_ = socket.(*net.TCPConn).SetLinger(0)
			release := context.AfterFunc(ctx, func() { _ = socket.Close() })
			_, _ = socket.Write(start)
			_, _ = io.Copy(io.Discard, socket)
			release()
			_ = socket.Close()
		}
	}
}

func TestHalfOpenHandshakes(t *testing.T) {
	dir, address := t.TempDir(), harness.NewAddr(t)
	_, err := certs.Write(dir, certs.Order{Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	files := certs.In(dir, "broker")
	trusted, err := certs.Read(certs.Files{CA: files.CA})
	require.NoError(t, err)
	config := trusted.ClientConfig()
	config.ServerName = "127.0.0.1"
	b := startBroker(t, manyDescriptors, "--listen", "tls://"+address, "--tls-cert", files.Cert, "--tls-key", files.Key)

	// The bystander's connections are open and plain. A newcomer, from the crowd's own address, has to get through it.
	var chosen atomic.Bool
	newcomer := func(ctx context.Context) {
		for first := !chosen.Swap(true); first && harness.Sleep(ctx, 50*time.Millisecond) == nil; {
			if b.metrics().peak(displaced) == 0 {
				continue
			}
			if connected, err := client.Dial(ctx, client.Config{Brokers: []string{address}, TLS: config, Timeout: patience}); err == nil {
				connected.Close()
			} else if ctx.Err() == nil {
				t.Errorf("a newcomer cannot connect: %v", err)
			}
		}
	}
	// A hello that claims 60,000 bytes, and stops just short of what a caller may send.
	long := slices.Concat([]byte{22, 3, 1, 0x3C, 0, 1, 0, 0xEA, 0x60}, make([]byte, 0x3C00-4), []byte{22, 3, 1, 0x40, 0, 0})
	b.endure(completed, 700, halfOpen(address, nil), halfOpen(address, long), halfOpen(address, firstFlight(t, config)), newcomer)
	t.Logf("%d handshakes were completed, and %d displaced", b.metrics().peak(completed), b.metrics().peak(displaced))
}
