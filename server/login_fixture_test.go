package server_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// guarded is a broker that takes every kind of login. Its Addr has no TLS.
type guarded struct {
	*server.Server
	*secured.Site

	t       testing.TB
	config  server.Config
	tlsAddr string

	mutex  sync.Mutex
	logged bytes.Buffer
}

func startGuarded(t testing.TB, change func(*server.Config)) *guarded {
	g := &guarded{t: t, Site: secured.NewSite(t), config: configFor(t), tlsAddr: harness.NewAddr(t)}
	c := &g.config
	c.Listen, c.TLSCert, c.TLSKey, c.TLSClientCA = append(c.Listen, "tls://"+g.tlsAddr), g.Cert, g.Key, g.CA
	c.RequireAuth, c.AdminPasswordFile, c.OIDCIssuer, c.OIDCAudience = true, g.AdminPasswordFile, g.Issuer.URL, secured.Audience
	c.Logger = slog.New(slog.NewTextHandler(g, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if change != nil {
		change(c)
	}
	g.Server = start(t, g.config)
	return g
}

func (g *guarded) Write(line []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.logged.Write(line)
}

func (g *guarded) log() string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.logged.String()
}

func (g *guarded) restart() {
	require.NoError(g.t, g.Stop(context.Background()))
	g.Server = start(g.t, g.config)
}

// dial has no timeout of its own, so a refusal that were retried would hang.
func (g *guarded) dial(config client.Config) (*client.Client, error) {
	if config.Brokers == nil {
		config.Brokers = []string{g.tlsAddr}
		if config.TLS == nil {
			config.TLS = g.TLS("", "")
		}
	}
	c, err := client.Dial(g.t.Context(), config)
	if err == nil {
		g.t.Cleanup(c.Close)
	}
	return c, err
}

func (g *guarded) mustDial(config client.Config) *client.Client {
	g.t.Helper()
	c, err := g.dial(config)
	require.NoError(g.t, err)
	return c
}

func (g *guarded) admin() *client.Client {
	return g.mustDial(client.Config{User: "admin", Password: secured.AdminPassword})
}

func (g *guarded) metric(series string) int { return secured.Metric(g.t, g.MetricsAddr(), series) }

func (g *guarded) awaitMetric(series string, holds func(int) bool) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); !holds(g.metric(series)); time.Sleep(50 * time.Millisecond) {
		require.True(g.t, time.Now().Before(deadline), "%s stays at %d", series, g.metric(series))
	}
}

func isZero(value int) bool     { return value == 0 }
func isPositive(value int) bool { return value > 0 }

func fixedToken(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}
