//go:build long

package jvm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/secured"
)

func TestToolsForUsers(t *testing.T) {
	c, b := startGuarded(t)
	admin := b.File("admin.properties", strings.Join(append(trusting(b), withPassword("SCRAM-SHA-512", "admin", secured.AdminPassword)...), "\n"))
	configs := func(args string) string {
		return strings.Join(c.tool(configsTool, "--entity-type users "+args, "--command-config", admin), "\n")
	}
	logIn := func(mechanism client.Mechanism) error {
		alice, err := client.Dial(t.Context(), client.Config{Brokers: []string{b.TLSAddr}, TLS: b.TLS("", ""), User: "alice", Password: "hers", Mechanism: mechanism})
		if err == nil {
			alice.Close()
		}
		return err
	}
	configs("--entity-name alice --alter --add-config SCRAM-SHA-256=[iterations=8192,password=hers],SCRAM-SHA-512=[password=hers]")
	for _, mechanism := range []client.Mechanism{client.SCRAMSHA256, client.SCRAMSHA512, client.Plain} {
		require.NoError(t, logIn(mechanism))
	}
	require.Contains(t, configs("--describe"), "'alice' are SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=4096")
	configs("--entity-name alice --alter --delete-config SCRAM-SHA-256")
	require.ErrorIs(t, logIn(client.SCRAMSHA256), client.ErrAuthentication)
	require.NoError(t, logIn(client.Plain))
}
