package recovery

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWaitHealthyPacesARollingRestart(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --partitions 3")
	var written []record
	for i, broker := range cluster.Brokers {
		require.NoError(t, broker.Terminate(t.Context()))
		written = append(written, o.produce("orders", 0, int64(100*i), int64(100*i+100))...)
		unwell := o.try("", "cluster status --wait-healthy --timeout 2s")
		require.Equal(t, 1, unwell.ExitCode)
		require.Regexp(t, `orders +0 +under-replicated`, unwell.Stdout)

		require.NoError(t, broker.Launch())
		o.awaitHealthy()
		awaitLog(t, broker, "stopping: ", "msg=stopped", "msg=registered", "this broker has caught up")
		for _, partition := range o.describe("orders").Partitions {
			require.ElementsMatch(t, partition.Replicas, partition.ISR)
		}
		require.True(t, stores(t, broker.DataDir(), written[len(written)-1].Value), "broker %d counts as healthy before it has caught up", broker.ID())
	}
	require.Equal(t, written, o.consume("orders", 0))
}

// Until its session ends, ZooKeeper still lists a broker whose machine has died in every ISR.
func TestWaitHealthyIsNotFooledByABrokerThatJustDied(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --partitions 3")
	require.NoError(t, cluster.Broker(2).Pause())
	require.Equal(t, 1, o.try("", "cluster status --wait-healthy --timeout 1s").ExitCode)
}
