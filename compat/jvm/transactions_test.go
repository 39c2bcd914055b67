package jvm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/compat/txnscript"
	"github.com/echolog/echolog/test/harness"
)

func TestJavaClientsTransactThroughKills(t *testing.T) {
	t.Parallel()
	brokers := harness.NewCluster(t, harness.ClusterOptions{})
	txnscript.RunThroughKills(t, brokers, javaTransactors(t, brokers.Addrs()))
}

func javaTransactors(t *testing.T, addrs []string) map[string]txnscript.Client {
	start := func(path classPath) func(string) string {
		classes, err := path()
		require.NoError(t, err)
		own := []string{
			"-cp", classes, "Transact", "bootstrap.servers=" + strings.Join(addrs, ","), fmt.Sprint("transaction.timeout.ms=", txnscript.Patience.Milliseconds()),
		}
		return txnscript.Start(t, harness.CommandOf(t.Context(), harness.JDKProgram("java"), slices.Concat(jvmFlags, own)...))
	}
	return map[string]txnscript.Client{
		"java-4":   {Ask: start(clients4), BumpsEpochs: true},
		"java-3":   {Ask: start(clients3)},
		"java-2.8": {Ask: start(clients2)},
	}
}
