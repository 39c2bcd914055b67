//go:build long

package compat

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/compat/txnscript"
	"github.com/echolog/echolog/test/harness"
)

// The newest librdkafka drops a broker that leaves the metadata, yet its producer keeps that broker as a
// group's coordinator, and send_offsets_to_transaction waits for it without asking any other.
// So an earlier release is the one that also loses its group's coordinator.
var earlierConfluent = fromPyPI("confluent-kafka", "2.8.2")

func confluentTransactors(t *testing.T, addrs []string) map[string]txnscript.Client {
	start := func(library func() (string, error), groupProtocol string) func(string) string {
		variable, err := library()
		require.NoError(t, err)
		command := harness.CommandOf(t.Context(), python, "testdata/transact.py", strings.Join(addrs, ","), groupProtocol)
		command.Env = append(os.Environ(), variable)
		return txnscript.Start(t, command)
	}
	return map[string]txnscript.Client{
		"confluent-kafka":          {Ask: start(confluent.library, "classic"), NeedsItsGroupCoordinator: true},
		"confluent-kafka.consumer": {Ask: start(confluent.library, "consumer"), NeedsItsGroupCoordinator: true},
		"confluent-kafka-2.8":      {Ask: start(earlierConfluent, "classic")},
	}
}

func TestLibrdkafkaTransactsThroughKills(t *testing.T) {
	brokers := harness.NewCluster(t, harness.ClusterOptions{})
	txnscript.RunThroughKills(t, brokers, confluentTransactors(t, brokers.Addrs()))
}

func TestClientsTransactOnApacheKafka(t *testing.T) {
	kafka, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	t.Run("franz-go", func(t *testing.T) { txnscript.Run(t, kafka.Addrs, franzTransactors(t, kafka.Addrs)) })
	t.Run("librdkafka", func(t *testing.T) { txnscript.Run(t, kafka.Addrs, confluentTransactors(t, kafka.Addrs)) })
}
