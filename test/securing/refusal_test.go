package securing

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/zkmeta"
)

func checkZooKeeperRefusals(t *testing.T, dir, secure string) {
	other := t.TempDir()
	_, err := certs.Write(other, certs.Order{Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	ours, foreign := certs.In(dir, "broker-1"), certs.In(other, "broker")
	for reason, files := range map[string]certs.Files{
		"needs --zookeeper-tls-ca": {},
		"unknown authority":        {Cert: ours.Cert, Key: ours.Key, CA: foreign.CA},
		"certificate":              {Cert: foreign.Cert, Key: foreign.Key, CA: ours.CA},
	} {
		var security zkmeta.Security
		if files.CA != "" {
			loaded, err := certs.Read(files)
			require.NoError(t, err)
			security.TLS = loaded.ClientConfig
		}
		store, err := zkmeta.OpenSecureZooKeeper(secure, 10*time.Second, security, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		wait := 100 * time.Millisecond
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			wait *= 2
			_, err := store.Open(ctx)
			assert.ErrorContains(c, err, reason)
		}, patience, time.Millisecond)
		require.NoError(t, store.Close())
	}
}

func TestCertsRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	r := newReader(t, t.TempDir())
	for arguments, reason := range map[string]string{
		"tls": "give --host", "tls --host a:9092": "without a port", "tls --broker a": "write ID=HOST", "tls --client ../a": "use 1 to 64",
	} {
		r.refuses("echolog certs "+arguments, reason)
	}
	require.NoDirExists(t, r.dir+"/tls")
}
