//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// Of three partitions, the upgraded broker leads one and follows two.
func TestAnUpgradedBrokerMendsFromReleasedOnes(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{Binary: string(released)})
	brokers, upgraded := cluster.BrokerList(), cluster.Brokers[0]
	released.run(t, "topic create notes --partitions 3 --min-isr 3 --set segment-bytes=1KiB --brokers %s", brokers)
	var written [3]string
	for partition := range written {
		for batch := range 5 {
			line := fmt.Sprintf("note %d of partition %d %s\n", batch, partition, strings.Repeat("x", 300))
			released.feed(t, line, "produce notes --partition %d --brokers %s", partition, brokers)
			written[partition] += line
		}
	}
	require.NoError(t, upgraded.Terminate(t.Context()))
	flips := 0
	for path, data := range contentsOf(t, upgraded.DataDir()) {
		if strings.Contains(data, "note 1 of") {
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(data, "note 1 of", "nose 1 of", 1)), 0o600))
			flips++
		}
	}
	require.Equal(t, 3, flips)

	upgraded.Binary = string(current)
	require.NoError(t, upgraded.Start(t.Context()))
	await(t, "all three logs are mended", func() bool { return strings.Count(upgraded.Log(), "log is mended") == 3 })
	require.NotContains(t, upgraded.Log(), "removing the log's tail")
	for partition, lines := range written {
		require.Equal(t, lines, current.run(t, "consume notes --partition %d --brokers %s", partition, brokers))
	}
	require.NoError(t, upgraded.Terminate(t.Context()))
	require.Equal(t, current.logs(t, upgraded), released.logs(t, upgraded), "the two releases read the patched logs differently")
}
