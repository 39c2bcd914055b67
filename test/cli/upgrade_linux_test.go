package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUpgradeAsksAndThenRaisesTheLevel(t *testing.T) {
	sh := newShell(t)
	require.Contains(t, sh.ok("cluster upgrade"), "is 2 already")

	// Metadata that is rebuilt from a directory of the first release is at level 1.
	label := filepath.Join(sh.broker.DataDir(), "echolog.json")
	require.NoError(t, sh.broker.Wipe())
	require.NoError(t, os.Mkdir(sh.broker.DataDir(), 0o700))
	require.NoError(t, os.WriteFile(label, []byte(`{"version":1,"broker_id":1,"cluster_id":"old"}`), 0o600))
	sh.broker.Flags = []string{"--rebuild-metadata"}
	require.NoError(t, sh.broker.Start(sh.context()))

	require.Contains(t, sh.ok("cluster upgrade --dry-run"), "would raise the feature level from 1 to 2")
	output, exitCode := sh.answer("\n", "cluster upgrade")
	require.Equal(t, 1, exitCode, output)
	require.Contains(t, output, "[y/N]")
	require.Regexp(t, `feature level +1 \("echolog cluster upgrade" can raise it to 2\)`, sh.ok("cluster status"))

	output, exitCode = sh.answer("y\n", "cluster upgrade")
	require.Zero(t, exitCode, output)
	require.Contains(t, sh.ok("cluster status --json"), `"feature_level": 2`)
	require.Eventually(t, func() bool {
		stored, _ := os.ReadFile(label) // A failed read is tried again.
		return strings.Contains(string(stored), `"version":2`)
	}, patience, pollInterval)
}
