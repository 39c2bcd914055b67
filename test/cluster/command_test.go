package cluster

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const (
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// echolog runs the binary against the cluster.
func echolog(t *testing.T, cluster *harness.Cluster, stdin string, args ...string) harness.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	result, err := harness.Run(ctx, stdin, append(args, "--brokers", cluster.BrokerList())...)
	require.NoError(t, err)
	return result
}

func succeed(t *testing.T, cluster *harness.Cluster, stdin string, args ...string) (stdout string) {
	t.Helper()
	result := echolog(t, cluster, stdin, args...)
	require.Zero(t, result.ExitCode, "echolog %v: %s", args, result.Stderr)
	return result.Stdout
}

type partition struct {
	Leader        int32
	LeaderEpoch   int32 `json:"leader_epoch"`
	ISR           []int32
	HighWatermark int64 `json:"high_watermark"`
}

// awaitPartition returns a topic's first partition, once topic describe shows it meeting the condition.
func awaitPartition(t *testing.T, cluster *harness.Cluster, topic string, met func(partition) bool) partition {
	t.Helper()
	deadline := time.Now().Add(patience)
	for {
		result := echolog(t, cluster, "", "topic", "describe", topic, "--json")
		var described struct{ Partitions []partition }
		if result.ExitCode == 0 {
			require.NoError(t, json.Unmarshal([]byte(result.Stdout), &described))
			if met(described.Partitions[0]) {
				return described.Partitions[0]
			}
		}
		require.True(t, time.Now().Before(deadline), "topic %s stays at %+v", topic, result)
		time.Sleep(pollInterval)
	}
}

func hasISR(size int) func(partition) bool {
	return func(p partition) bool { return len(p.ISR) == size }
}
