package cluster

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestBadInputNamesCauseAndRemedy(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{})

	t.Run("more replicas than brokers", func(t *testing.T) {
		result := echolog(t, cluster, "", "topic", "create", "wide", "--replicas", "4")
		requireRefusal(t, result, "4 replicas need 4 brokers", "start more brokers")
		require.NotContains(t, succeed(t, cluster, "", "topic", "list"), "wide")
	})

	t.Run("min-isr above the replica count", func(t *testing.T) {
		result := echolog(t, cluster, "", "topic", "create", "strict", "--replicas", "2", "--min-isr", "3")
		requireRefusal(t, result, "min-isr 3 is above the replica count", "lower min-isr")
		require.NotContains(t, succeed(t, cluster, "", "topic", "list"), "strict")
	})

	t.Run("a broker id in use", func(t *testing.T) {
		requireNoStart(t, prepare(t, cluster.BrokerOptions(2)), "broker id 2 is in use", "--broker-id")
		require.Contains(t, succeed(t, cluster, "", "cluster", "status", "--json"), cluster.Broker(2).Addr())
	})

	t.Run("an unreachable ZooKeeper", func(t *testing.T) {
		options := cluster.BrokerOptions(4)
		options.ZooKeeper = harness.NewAddr(t)
		requireNoStart(t, prepare(t, options), options.ZooKeeper, "--zookeeper")
	})

	t.Run("a data directory of another cluster", func(t *testing.T) {
		other := harness.NewCluster(t, harness.ClusterOptions{Brokers: 1, ZooKeeper: cluster.ZooKeeper})
		owner := harness.NewBroker(t, other.BrokerOptions(4))
		require.NoError(t, owner.Terminate(t.Context()))

		stray := prepare(t, cluster.BrokerOptions(4))
		require.NoError(t, os.Rename(owner.DataDir(), stray.DataDir()))
		requireNoStart(t, stray, "belongs to cluster", "--zookeeper")

		require.NoError(t, os.Rename(stray.DataDir(), owner.DataDir()))
		require.NoError(t, owner.Start(t.Context()))
	})

	t.Run("too few replicas in sync", func(t *testing.T) {
		succeed(t, cluster, "", "topic", "create", "thin", "--replicas", "3", "--min-isr", "3")
		follower := cluster.Broker(awaitPartition(t, cluster, "thin", hasISR(3)).Leader%3 + 1)
		succeed(t, cluster, "before\n", "produce", "thin")
		require.NoError(t, follower.Terminate(t.Context()))
		awaitPartition(t, cluster, "thin", hasISR(2))

		result := echolog(t, cluster, "refused\n", "produce", "thin", "--timeout", "3s")
		requireRefusal(t, result, "2 of 3 replicas in sync", "bring a broker back")

		require.NoError(t, follower.Start(t.Context()))
		succeed(t, cluster, "", "cluster", "status", "--wait-healthy")
		succeed(t, cluster, "after\n", "produce", "thin")
		require.Equal(t, "before\nafter\n", succeed(t, cluster, "", "consume", "thin"))
	})
}

func prepare(t *testing.T, options harness.BrokerOptions) *harness.Broker {
	broker, err := harness.PrepareBroker(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	return broker
}

func requireRefusal(t *testing.T, result harness.Result, cause, remedy string) {
	t.Helper()
	t.Log(result.Stderr)
	require.Equal(t, 1, result.ExitCode)
	require.Contains(t, result.Stderr, cause)
	require.Contains(t, result.Stderr, remedy)
}

func requireNoStart(t *testing.T, broker *harness.Broker, cause, remedy string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, broker.Launch())
	require.ErrorContains(t, broker.Wait(ctx), "exit status 1", broker.Log())
	t.Log(broker.Log())
	require.Contains(t, broker.Log(), cause)
	require.Contains(t, broker.Log(), remedy)
}
