package server_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

func issueForLoopback(t testing.TB, dir string, validity time.Duration) *certs.Loaded {
	_, err := certs.Write(dir, certs.Order{Hosts: []string{"127.0.0.1"}, Brokers: map[int32][]string{2: {"127.0.0.1"}}, Users: []string{"alice"}, Validity: validity})
	require.NoError(t, err)
	loaded, err := certs.Read(certs.In(dir, "broker"))
	require.NoError(t, err)
	return loaded
}

func configWithTLS(t testing.TB, dir string) server.Config {
	config, files := configFor(t), certs.In(dir, "broker")
	config.Listen, config.TLSCert, config.TLSKey = []string{"tls://127.0.0.1:0"}, files.Cert, files.Key
	return config
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	dir := t.TempDir()
	first := issueForLoopback(t, dir, time.Hour)
	s := start(t, configWithTLS(t, dir))
	trusting := &tls.Config{RootCAs: first.CAs}
	serves := func(loaded *certs.Loaded) bool {
		conn, err := tls.Dial("tcp", s.Addr(), trusting)
		return err == nil && conn.Close() == nil && conn.ConnectionState().PeerCertificates[0].Equal(loaded.Chain[0])
	}
	reports := func(line string) {
		text, err := harness.Get(t.Context(), "http://"+s.MetricsAddr()+"/metrics")
		require.NoError(t, err)
		require.Contains(t, text, line+"\n")
	}
	expiry := func(loaded *certs.Loaded) string {
		return fmt.Sprintf(`echolog_tls_certificate_expiry_timestamp_seconds{file="cert",use="clients"} %g`, float64(loaded.CertExpiry.Unix()))
	}
	require.True(t, serves(first))
	reports(expiry(first))
	earlier, err := client.Dial(t.Context(), client.Config{Brokers: []string{s.Addr()}, TLS: trusting})
	require.NoError(t, err)
	defer earlier.Close()

	require.NoError(t, os.WriteFile(certs.In(dir, "broker").Key, []byte("half a renewal"), 0o600))
	require.ErrorContains(t, s.Reload(), "broker-key.pem")
	require.True(t, serves(first))
	reports(`echolog_tls_reload_failed{use="clients"} 1`)

	second := issueForLoopback(t, dir, 48*time.Hour)
	require.Eventually(t, func() bool { return serves(second) }, patience, 50*time.Millisecond)
	require.NoError(t, s.Reload())
	reports(expiry(second))
	reports(`echolog_tls_reload_failed{use="clients"} 0`)
	_, err = earlier.CreateTopic(t.Context(), client.TopicSpec{Name: "still-served"})
	require.NoError(t, err)
}

func TestPlainMeetsTLS(t *testing.T) {
	dir := t.TempDir()
	loaded := issueForLoopback(t, dir, 0)
	secured, plain := start(t, configWithTLS(t, dir)), start(t, configFor(t))
	_, err := client.Dial(t.Context(), client.Config{Brokers: []string{secured.Addr()}})
	require.ErrorContains(t, err, "requires TLS")
	_, err = client.Dial(t.Context(), client.Config{Brokers: []string{plain.Addr()}, TLS: loaded.ClientConfig()})
	require.ErrorContains(t, err, "TLS")

	kafka := connect(t, secured.Addr())
	_, err = kafka.Write([]byte{0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0, 0})
	require.NoError(t, err)
	reply, err := io.ReadAll(kafka)
	require.NoError(t, err)
	require.Empty(t, reply)

	_, err = tls.Dial("tcp", secured.Addr(), &tls.Config{RootCAs: loaded.CAs, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	require.ErrorContains(t, err, "protocol version")
}

func TestTLSSettingsThatCannotWorkAreRefused(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	issueForLoopback(t, dir, 0)
	issueForLoopback(t, other, 0)
	// A broker stops at its own certificate before it looks for ZooKeeper.
	peer := func(name string, more func(*server.Config)) func(*server.Config) {
		return func(c *server.Config) {
			c.ZooKeeper, c.PeerListen = harness.NewAddr(t), "tls://127.0.0.1:0"
			c.TLSCert, c.TLSKey = certs.In(dir, name).Cert, certs.In(dir, name).Key
			more(c)
		}
	}
	for remedy, change := range map[string]func(*server.Config){
		"unknown scheme":             func(c *server.Config) { c.Listen = []string{"SSL://127.0.0.1:0"} },
		"needs tls-cert and tls-key": func(c *server.Config) { c.TLSCert, c.TLSKey = "", "" },
		"go together":                func(c *server.Config) { c.TLSKey = "" },
		"nothing would be encrypted": func(c *server.Config) { c.Listen = nil },
		"which has no TLS":           func(c *server.Config) { c.Listen, c.Advertise = []string{"127.0.0.1:0"}, c.Listen },
		"no such file":               func(c *server.Config) { c.TLSClientCA = strings.TrimSuffix(c.TLSCert, "m") },
		"peer port with TLS":         func(c *server.Config) { c.PeerAllowPlain = true },
		"not of broker 1":            peer("broker-2", func(*server.Config) {}),
		"a server's certificate":     peer("client-alice", func(*server.Config) {}),
		"match localhost":            peer("broker", func(c *server.Config) { c.PeerAdvertise = "localhost:0" }),
		"unknown authority":          peer("broker", func(c *server.Config) { c.TLSPeerCA = certs.In(other, "ca").Cert }),
	} {
		config := configWithTLS(t, dir)
		change(&config)
		_, err := server.Start(t.Context(), config)
		require.ErrorContains(t, err, remedy)
	}
}
