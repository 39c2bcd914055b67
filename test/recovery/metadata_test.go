package recovery

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const rebuildFlag = "--rebuild-metadata"

// checkRefusal shows that a broker whose metadata is lost names the remedy, and keeps its segments.
func checkRefusal(t *testing.T, broker *harness.Broker) {
	t.Helper()
	before := readFiles(t, broker.DataDir(), "*.log")
	require.ErrorContains(t, broker.Start(t.Context()), rebuildFlag)
	require.Equal(t, before, readFiles(t, broker.DataDir(), "*.log"))
}

func TestLostZooKeeperIsRebuiltFromTheBrokersDisks(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.populate()
	want, epoch := o.survey(), o.describe("audit").Partitions[0].LeaderEpoch

	// The brokers are running when ZooKeeper comes back empty.
	require.NoError(t, cluster.ZooKeeper.Wipe())
	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, broker := range cluster.Brokers {
		require.Error(t, broker.Wait(ctx))
		require.False(t, broker.Running())
		require.Contains(t, broker.LogTail(), rebuildFlag)
	}
	checkRefusal(t, cluster.Broker(1))

	usual := cluster.Broker(1).Flags
	for _, broker := range cluster.Brokers {
		broker.Flags = append(slices.Clone(usual), rebuildFlag)
	}
	require.NoError(t, cluster.Broker(1).Start(t.Context()))
	o.awaitOffline("audit", "needs every replica")
	o.awaitFinding("offline", "needs every replica.* => Start brokers 2 and 3")
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitAllWell()
	awaitLog(t, cluster.Broker(1), "is registered again from a broker's disk", "partitions are online")
	require.Equal(t, want, o.survey())
	require.Greater(t, o.describe("audit").Partitions[0].LeaderEpoch, epoch)

	require.NoError(t, cluster.StopBrokers(t.Context()))
	for _, broker := range cluster.Brokers {
		broker.Flags = usual
	}
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.checkResumes()
}

func TestZooKeeperIsRebuiltWithoutABrokerThatIsGone(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.populate()
	want := o.survey()
	require.NoError(t, cluster.StopBrokers(t.Context()))
	require.NoError(t, cluster.Broker(3).Wipe())
	require.NoError(t, cluster.ZooKeeper.Wipe())
	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	for _, broker := range cluster.Brokers[:2] {
		broker.Flags = append(broker.Flags, rebuildFlag)
		require.NoError(t, broker.Start(t.Context()))
	}
	o.awaitOffline("audit", "needs every replica")

	lost := o.recoverAll()
	require.Contains(t, lost, topicPartition{"audit", 0})
	for partition, ranges := range lost {
		require.Empty(t, ranges, "%v", partition)
	}
	require.NoError(t, cluster.Broker(3).Start(t.Context()))
	o.awaitHealthy()
	require.Equal(t, want, o.survey())
	o.checkResumes()
}

func TestLostMetadataOfASingleBrokerIsRebuilt(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.populate()
	want := o.survey()
	broker.Kill()
	require.NoError(t, os.Remove(filepath.Join(broker.DataDir(), "metadata.db")))
	checkRefusal(t, broker)

	broker.Flags = []string{rebuildFlag}
	require.NoError(t, broker.Start(t.Context()))
	o.awaitAllWell()
	awaitLog(t, broker, "metadata.db.* is missing", "is registered again from a broker's disk")
	require.Equal(t, want, o.survey())
	o.checkResumes()
}

func TestBrokerLeavesItsFilesAloneInAnotherCluster(t *testing.T) {
	t.Parallel()
	home := harness.NewCluster(t, harness.ClusterOptions{Brokers: 1})
	other := harness.NewCluster(t, harness.ClusterOptions{Brokers: 1, ZooKeeper: home.ZooKeeper})
	broker, o := home.Broker(1), operator{t, home.BrokerList()}
	o.run("topic create orders --replicas 1")
	want := o.produce("orders", 0, 0, 20)
	require.NoError(t, other.StopBrokers(t.Context()))
	require.NoError(t, broker.Terminate(t.Context()))
	before, usual := readFiles(t, broker.DataDir(), "*"), broker.Flags
	require.NotEmpty(t, holding(before, want[19].Value))

	broker.Flags = append(slices.Clone(usual), "--zookeeper", other.BrokerOptions(1).ZooKeeper)
	require.ErrorContains(t, broker.Start(t.Context()), "exit status 1")
	require.Regexp(t, "belongs to cluster .* holds cluster .*: correct --zookeeper or --data-dir", broker.LogTail())
	require.Equal(t, before, readFiles(t, broker.DataDir(), "*"))

	broker.Flags = usual
	require.NoError(t, broker.Start(t.Context()))
	require.Equal(t, want, o.consume("orders", 0))
}

func TestTopicIsDeletedAndCreatedAgainWhileABrokerIsDown(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --partitions 3")
	old := o.produce("orders", 0, 0, 20)
	absent := cluster.Broker(3)
	await(t, "broker 3 has the old records", func() bool { return stores(t, absent.DataDir(), old[19].Value) })
	require.NoError(t, absent.Terminate(t.Context()))
	await(t, "the controller knows that broker 3 has left", func() bool { return len(o.describe("orders").Partitions[0].ISR) == 2 })

	o.run("topic delete orders")
	o.run("topic create orders --replicas 2")
	o.feed("new\n", "produce orders")
	require.NoError(t, absent.Start(t.Context()))

	o.awaitHealthy()
	for _, broker := range cluster.Brokers {
		await(t, "the old records are gone", func() bool { return !stores(t, broker.DataDir(), old[0].Value) })
	}
	awaitLog(t, absent, "msg=stopped", "joined the cluster", "removed the files of deleted topics")
	awaitLog(t, cluster.Broker(1), "topic deleted.* topic=orders", "topic created.* topic=orders .*replicas=2", "a broker joined the cluster.* peer=3")
	require.Equal(t, "new\n", operator{t, absent.Addr()}.run("consume orders"))
}
