package recovery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// loseZooKeeper empties ZooKeeper under stopped brokers, and has them rebuild it at their next start.
func loseZooKeeper(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	require.NoError(t, cluster.ZooKeeper.Wipe())
	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	for _, broker := range cluster.Brokers {
		broker.Flags = append(broker.Flags, rebuildFlag)
	}
}

func TestRebuildReusesNoEpochOfAnUnreadableReplica(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders")
	want := o.produce("orders", 0, 0, 10)
	o.awaitHealthy()
	topic := o.describe("orders")
	replicas := topic.Partitions[0].Replicas
	a, b, c := cluster.Broker(replicas[0]), cluster.Broker(replicas[1]), cluster.Broker(replicas[2])

	// b leads an epoch alone, and takes a tail that never commits.
	a.Kill()
	c.Kill()
	onB := operator{t, b.Addr()}
	await(t, "b leads", func() bool { return onB.describe("orders").Partitions[0].Leader == b.ID() })
	onB.feed("uncommitted\nuncommitted\nuncommitted\n", "produce orders --partition 0 --acks 1")
	unseen := onB.describe("orders").Partitions[0].LeaderEpoch
	b.Kill()

	// During the rebuild b cannot open that log.
	bounds := filepath.Join(b.DataDir(), "topics", topic.ID, "0", "notes")
	require.NoError(t, os.Rename(bounds, bounds+".away"))
	require.NoError(t, os.Mkdir(bounds, 0o750))
	loseZooKeeper(t, cluster)
	require.NoError(t, cluster.StartBrokers(t.Context()))
	want = append(want, o.produce("orders", 0, 10, 15)...)
	require.Contains(t, b.Log(), "cannot open the log")
	require.Greater(t, o.describe("orders").Partitions[0].LeaderEpoch, unseen)

	require.NoError(t, b.Terminate(t.Context()))
	require.NoError(t, os.Remove(bounds))
	require.NoError(t, os.Rename(bounds+".away", bounds))
	require.NoError(t, b.Start(t.Context()))
	o.awaitHealthy()
	require.NoError(t, a.Terminate(t.Context()))
	await(t, "b leads again", func() bool { return onB.describe("orders").Partitions[0].Leader == b.ID() })
	require.Equal(t, want, o.consume("orders", 0))
}

func TestRebuildKeepsATrimThatTheLeaderMissed(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --set segment-bytes=2KiB")
	records := o.produceBatches("orders", 5)
	o.awaitHealthy()
	preferred := cluster.Broker(o.describe("orders").Partitions[0].Replicas[0])
	require.NoError(t, preferred.Terminate(t.Context()))
	o.run("topic trim orders --partition 0 --before 40")
	require.NoError(t, cluster.StopBrokers(t.Context()))

	loseZooKeeper(t, cluster)
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitHealthy()
	require.Equal(t, preferred.ID(), o.describe("orders").Partitions[0].Leader)
	require.Equal(t, records[40:], o.consume("orders", 0))
}

func TestRecoverDuringARebuildLeavesNoFilesOnAFormerReplica(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Brokers: 2})
	o := operator{t, cluster.BrokerList()}
	o.run("topic create orders --partitions 2 --replicas 1")
	givenUp, kept := o.produce("orders", 0, 0, 5), o.produce("orders", 1, 0, 5)
	topic := o.describe("orders")
	absent, present := cluster.Broker(topic.Partitions[0].Leader), cluster.Broker(topic.Partitions[1].Leader)
	require.NoError(t, cluster.StopBrokers(t.Context()))

	loseZooKeeper(t, cluster)
	require.NoError(t, present.Start(t.Context()))
	o.awaitOffline("orders", "no broker started with --rebuild-metadata has this partition")
	o.run("topic recover orders --partition 0 --accept-data-loss")
	o.feed("new\n", "produce orders --partition 0")

	require.True(t, stores(t, absent.DataDir(), givenUp[0].Value))
	require.NoError(t, absent.Start(t.Context()))
	await(t, "the former replica has only the note of where the partition went", func() bool {
		left, err := filepath.Glob(filepath.Join(absent.DataDir(), "topics", "*", "*"))
		return err == nil && len(left) == 1 && filepath.Base(left[0]) == "0.placement"
	})
	require.Equal(t, []record{{0, "new"}}, o.consume("orders", 0))
	require.Equal(t, kept, o.consume("orders", 1))
}
