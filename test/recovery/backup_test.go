package recovery

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// diverge makes changes that a restore must undo.
func (o operator) diverge() {
	o.t.Helper()
	o.produce("orders", 1, 7, 9)
	o.run("consume audit --group billing")
	o.run("topic delete audit")
	o.run("topic create later")
}

func TestSingleBrokerIsRestoredFromAColdBackup(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.populate()
	want := o.survey()
	require.NoError(t, broker.Terminate(t.Context()))
	restore := backUp(t, broker.DataDir())
	require.NoError(t, broker.Start(t.Context()))
	o.diverge()

	require.NoError(t, broker.Move())
	restore()
	verified, err := harness.Run(t.Context(), "", "log", "verify", broker.DataDir())
	require.NoError(t, err)
	require.Zero(t, verified.ExitCode, verified.Stderr)
	require.NoError(t, broker.Start(t.Context()))

	o.brokers = broker.Addr()
	o.awaitAllWell()
	awaitLog(t, broker, "topic deleted.* topic=audit", "joined the cluster.* topics=3", "msg=serving")
	require.Equal(t, want, o.survey())
	o.checkResumes()
}

func TestClusterIsRestoredFromAColdBackup(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.populate()
	want := o.survey()
	require.NoError(t, cluster.StopBrokers(t.Context()))
	cluster.ZooKeeper.Kill()
	restores := []func(){backUp(t, cluster.ZooKeeper.DataDir())}
	for _, broker := range cluster.Brokers {
		restores = append(restores, backUp(t, broker.DataDir()))
	}
	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.diverge()

	for _, broker := range cluster.Brokers {
		require.NoError(t, broker.Move())
	}
	cluster.ZooKeeper.Kill()
	for _, restore := range restores {
		restore()
	}
	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	require.NoError(t, cluster.StartBrokers(t.Context()))

	o.brokers = cluster.BrokerList()
	o.awaitAllWell()
	require.Equal(t, want, o.survey())
	o.checkResumes()
}
