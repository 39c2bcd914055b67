//go:build long

package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/harness"
)

func TestRunbookOfAZooKeeperThatIsDown(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders")
	cluster.ZooKeeper.Kill()
	o.awaitFinding("zookeeper-unreachable", "no broker that answers is in touch with ZooKeeper, so nothing commits.* => Start ZooKeeper")
	require.Regexp(t, `^CRITICAL: .*ZooKeeper`, o.try("", "cluster status").Stdout)
	awaitLog(t, cluster.Broker(1), "the lease has lapsed")

	require.NoError(t, cluster.ZooKeeper.Start(t.Context()))
	o.awaitAllWell()
	awaitLog(t, cluster.Broker(1), "the lease has lapsed", "in touch with ZooKeeper again")
	require.Equal(t, o.produce("orders", 0, 0, 5), o.consume("orders", 0))
}

func TestRunbookOfReplicasThatDiffer(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders")
	written := o.produceBatches("orders", 5)
	awaitStored(t, cluster, 49)
	topic := o.describe("orders")
	replicas := topic.Partitions[0].Replicas
	leader, away := cluster.Broker(replicas[0]), cluster.Broker(replicas[2])
	require.NoError(t, away.Terminate(t.Context()))
	require.NoError(t, cluster.StopBrokers(t.Context()))
	for _, id := range replicas[:2] {
		flipByte(t, cluster.Broker(id).DataDir(), value("orders", 0, 25))
		require.NoError(t, cluster.Broker(id).Start(t.Context()))
	}
	await(t, "both replicas answer", func() bool { return o.try("", "topic recover orders --partition 0").ExitCode == 0 })
	lost := ask[recoveryReport](o, "topic recover orders --partition 0 --accept-data-loss").Lost[0]
	require.NoError(t, away.Start(t.Context()))

	o.awaitFinding("replicas-differ", `other committed records .*\(orders/0\) => "echolog topic describe orders"`)
	difference := fmt.Sprintf(`%d.* offset %d`, away.ID(), lost.From)
	require.Regexp(t, difference, o.run("topic describe orders"))
	awaitLog(t, leader, "level=ERROR.*"+difference)

	require.NoError(t, away.Terminate(t.Context()))
	require.NoError(t, os.Rename(filepath.Join(away.DataDir(), "topics", topic.ID, "0"), filepath.Join(t.TempDir(), "kept")))
	require.NoError(t, away.Start(t.Context()))
	o.awaitAllWell()
	require.Equal(t, without(written, lost), o.consume("orders", 0))
	require.False(t, stores(t, away.DataDir(), value("orders", 0, 25)))
}

func TestRunbookOfATransactionThatCannotEnd(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Flags: []string{"--max-transaction-timeout", "10s"}})
	o := operator{t, cluster.BrokerList()}
	o.run("topic create orders --partitions 3 --replicas 1")
	producer, err := o.dial().NewTransactionalProducer(t.Context(), client.TransactionConfig{TransactionalID: "a", TransactionTimeout: 10 * time.Second})
	require.NoError(t, err)
	coordinator := cluster.Broker(o.describe(naming.TransactionsTopic).Partitions[shardOf("a")].Leader)
	away := cluster.Broker(coordinator.ID()%3 + 1)
	open, err := producer.Begin(t.Context())
	require.NoError(t, err)
	for partition := range int32(3) {
		sent := make(chan error, 1)
		require.NoError(t, open.SendTo(t.Context(), "orders", partition, &client.Record{Value: []byte("a")}, func(_ client.Ack, err error) { sent <- err }))
		require.NoError(t, <-sent)
	}
	away.Kill()
	require.NoError(t, open.Commit(t.Context()))

	o.awaitFinding("transaction-stuck", "holds back its readers => .*transaction list")
	require.Regexp(t, `a +PrepareCommit`, o.run("transaction list"))
	require.Regexp(t, `PARTITION\norders +\d\n`, o.run("transaction describe a"))
	o.awaitFinding("offline", fmt.Sprintf(`1 partition \(orders/\d\) is offline.* => Start broker %d`, away.ID()))
	awaitLog(t, coordinator, "a transaction cannot end.* transactional_id=a")
	require.NoError(t, away.Start(t.Context()))
	o.awaitAllWell()
	require.Equal(t, "a\na\na\n", o.run("consume orders"))
}

// With neither slow syncs nor slow checkpoints, the advice is to look at follower lag.
func TestAlertOfSlowCommits(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: time.Minute})
	o := operator{t, cluster.BrokerList()}
	o.run("topic create orders")
	o.produce("orders", 0, 0, 700)
	replicas := o.describe("orders").Partitions[0].Replicas
	leader, slow := cluster.Broker(replicas[0]), cluster.Broker(replicas[2])
	if ask[struct{ Controller int32 }](o, "cluster status").Controller == slow.ID() {
		slow = cluster.Broker(replicas[1])
	}
	o.brokers = leader.Addr()
	require.NoError(t, slow.Pause())
	o.produce("orders", 0, 700, 701)

	metrics, err := leader.Metrics(t.Context())
	require.NoError(t, err)
	count := func(series string) string {
		return regexp.MustCompile(`echolog_commit_duration_seconds_` + series + ` (\d+)`).FindStringSubmatch(metrics)[1]
	}
	require.NotEqual(t, count("count"), count(`bucket\{le="1"\}`), "no commit was slow")
	require.Contains(t, metrics, fmt.Sprintf(`echolog_partition_follower_lag_offsets{follower="%d",partition="0",topic="orders"} 1`+"\n", slow.ID()))
	require.Regexp(t, fmt.Sprintf(`,%d:1\b`, slow.ID()), o.run("topic describe orders"))
	awaitLog(t, leader, fmt.Sprintf(`a replica left the ISR.* replica=%d cause="it trails its leader`, slow.ID()))
	o.awaitFinding("broker-silent", fmt.Sprintf("broker %d is registered, but does not answer", slow.ID()))
	require.NoError(t, slow.Resume())
	o.awaitAllWell()
}

func TestAlertOfAStalledConsumer(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders")
	member, err := harness.Command(t.Context(), "consume", "orders", "--group", "billing", "--follow", "--brokers", o.brokers)
	require.NoError(t, err)
	require.NoError(t, member.Start())
	t.Cleanup(func() { _ = member.Wait() }) // The test's context has killed it by then.
	awaitLog(t, broker, "group rebalanced.* group=billing .*members=1")
	require.NoError(t, member.Process.Signal(syscall.SIGSTOP))
	written := o.produce("orders", 0, 0, 5)

	require.Regexp(t, `billing +Stable +classic +1 +5 +orders`, o.run("group list"))
	require.Regexp(t, `echolog-consume +127.0.0.1`, o.run("group describe billing"))
	awaitLog(t, broker, "removed a group member that was silent.* group=billing .*host=127.0.0.1", "the last member left")
	require.Equal(t, len(written), strings.Count(o.run("consume orders --group billing"), "\n"))
	require.Regexp(t, `billing +Empty +classic +0 +0 +orders`, o.run("group list"))
}
