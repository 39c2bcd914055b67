//go:build overload

package overload

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// stranger says frames from an address of loopback, and comes back whenever it is thrown out. It speaks TLS unless config is nil.
func stranger(from, to string, config *tls.Config, frames ...[]byte) load {
	dialer, said := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}, slices.Concat(frames...)
	return func(ctx context.Context) {
		for pause(ctx, 10*time.Millisecond) {
			socket, err := dialer.DialContext(ctx, "tcp", to)
			if err != nil {
				continue
			}
			_ = socket.(*net.TCPConn).SetLinger(0)
			release, stream := context.AfterFunc(ctx, func() { _ = socket.Close() }), socket
			if config != nil {
				stream = tls.Client(socket, config)
			}
			_, _ = stream.Write(said)
			_, _ = io.Copy(io.Discard, stream)
			release()
			_ = socket.Close()
		}
	}
}

// beside runs a load, and has new clients log in by each mechanism for as long as that lasts.
func (b *broker) beside(site *secured.Site, address string, flood func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	var newcomers errgroup.Group
	defer newcomers.Wait() //nolint:errcheck // for when the flood fails the test; the error is checked below
	defer cancel()
	trust := site.TLS("", "")
	for _, mechanism := range []client.Mechanism{client.Plain, client.SCRAMSHA256, client.SCRAMSHA512} {
		newcomers.Go(func() error {
			config := b.config
			config.Brokers, config.TLS, config.Mechanism = []string{address}, trust, mechanism
			logins, slowest := 0, time.Duration(0)
			for ; pause(ctx, 200*time.Millisecond); logins++ {
				began := time.Now()
				newcomer, err := client.Dial(b.t.Context(), config)
				if err != nil {
					return err
				}
				newcomer.Close()
				slowest = max(slowest, time.Since(began))
			}
			b.t.Logf("%d newcomers logged in by %s, the slowest in %v", logins, mechanism, slowest.Round(time.Millisecond))
			if logins == 0 {
				return errors.New("none tried")
			}
			return nil
		})
	}
	flood()
	cancel()
	require.NoError(b.t, newcomers.Wait(), "a newcomer cannot log in")
}

func startGuardedBroker(t *testing.T, descriptorLimit int) (b *broker, site *secured.Site, tlsAddress string) {
	site, tlsAddress = secured.NewSite(t), harness.NewAddr(t)
	return startBrokerFor(t, client.Config{User: "admin", Password: secured.AdminPassword}, descriptorLimit, site.Flags(tlsAddress)...), site, tlsAddress
}

// The flood has the newcomers' own address and user, so no lockout of either could pass.
func TestWrongPasswords(t *testing.T) {
	b, site, address := startGuardedBroker(t, manyDescriptors)
	trust := site.TLS("", "")
	trust.ServerName, trust.CurvePreferences = "localhost", []tls.CurveID{tls.X25519}
	handshake := func(mechanism string) []byte { return kafkaFrame(&kmsg.SASLHandshakeRequest{Mechanism: mechanism}, 1) }
	say := func(text string) []byte {
		return kafkaFrame(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(text)}, 1)
	}
	b.beside(site, address, func() {
		b.endure(`echolog_logins_total\{mechanism="PLAIN",result="failure"\}`, 100,
			stranger("127.0.0.1", address, trust, handshake("PLAIN"), say("\x00admin\x00wrong")),
			stranger("127.0.0.1", address, trust, hello, jsonFrame(codec.TypeLogin, codec.LoginRequest{Mechanism: "PLAIN", Message: "\x00nobody\x00wrong"})),
			stranger("127.0.0.1", b.address, nil, handshake("SCRAM-SHA-512"), say("n,,n=admin,r=x"), say("c=biws,r=x,p=AA==")))
	})
	failures := b.metrics().peak(`echolog_logins_total\{mechanism="SCRAM-SHA-512",result="failure"\}`)
	require.Greater(t, failures, 300)
	require.Less(t, strings.Count(b.Log(), "login failed"), failures, "the audit has no bound")
}

// There are more of them than may wait for a login, and none ever finishes its frame.
func TestStrangersThatNeverLogIn(t *testing.T) {
	b, site, address := startGuardedBroker(t, 3_000)
	b.beside(site, address, func() {
		b.endure(`echolog_sessions_ended_total\{reason="crowded_out"\}`, 700, stranger("127.0.0.2", b.address, nil, nativeFrame(codec.TypeHello, make([]byte, 4<<10))[:4<<10]))
	})
}
