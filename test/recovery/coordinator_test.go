package recovery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction"
)

// writer has a transaction open.
type writer struct {
	*client.Transaction
	operator operator
	client   *client.Client
	id       string
}

// begin writes the id to some partitions of orders, and waits until each has it.
func (o operator) begin(id string, partitions ...int32) writer {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Brokers: strings.Split(o.brokers, ",")})
	require.NoError(o.t, err)
	o.t.Cleanup(c.Close)
	producer, err := c.NewTransactionalProducer(ctx, client.TransactionConfig{TransactionalID: id, TransactionTimeout: transaction.DefaultMaxTimeout})
	require.NoError(o.t, err)
	open, err := producer.Begin(ctx)
	require.NoError(o.t, err)
	for _, partition := range partitions {
		sent := make(chan error, 1)
		require.NoError(o.t, open.SendTo(ctx, "orders", partition, &client.Record{Value: []byte(id)}, func(_ client.Ack, err error) { sent <- err }))
		require.NoError(o.t, <-sent)
	}
	return writer{open, o, c, id}
}

func (w writer) commit() {
	w.operator.t.Helper()
	ctx, cancel := context.WithTimeout(w.operator.t.Context(), patience)
	defer cancel()
	require.NoError(w.operator.t, w.Commit(ctx))
}

func (w writer) awaitState(state string, partitions int) {
	w.operator.t.Helper()
	await(w.operator.t, w.id+" is in "+state, func() bool {
		status, err := w.client.DescribeTransaction(w.operator.t.Context(), w.id)
		return err == nil && status.State == state && len(status.Partitions) == partitions
	})
}

func shardOf(id string) int { return shard.KeyOf(id).Partition(transaction.Partitions) }

func TestANewCoordinatorFinishesACommitThatLacksAMarker(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --partitions 3 --replicas 1")
	w := o.begin("a", 0, 1, 2)
	o.awaitHealthy()
	coordinator := cluster.Broker(o.describe(naming.TransactionsTopic).Partitions[shardOf("a")].Leader)
	away := cluster.Broker(coordinator.ID()%3 + 1)
	var online, offline int32
	for i, p := range o.describe("orders").Partitions {
		if p.Leader == away.ID() {
			offline = int32(i)
		} else if p.Leader != coordinator.ID() {
			online = int32(i)
		}
	}

	away.Kill()
	w.commit()
	w.awaitState("PrepareCommit", 1)
	other := o.begin("b", online)
	other.commit()
	other.awaitState("CompleteCommit", 0)

	coordinator.Kill()
	require.NoError(t, away.Start(t.Context()))
	await(t, "the successor sends the marker", func() bool { return len(o.consume("orders", int(offline))) > 0 })
	require.NoError(t, coordinator.Start(t.Context()))
	w.awaitState("CompleteCommit", 0)
	o.awaitHealthy()
	for partition := range 3 {
		want := []record{{0, "a"}}
		if partition == int(online) {
			want = append(want, record{2, "b"})
		}
		require.Equal(t, want, o.consume("orders", partition))
	}
}

func TestAnOpenTransactionOutlastsARebuild(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --partitions 2")
	w := o.begin("a", 0, 1)
	o.awaitHealthy()
	require.NoError(t, cluster.StopBrokers(t.Context()))
	loseZooKeeper(t, cluster)
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitHealthy()

	w.awaitState("Ongoing", 2)
	require.Empty(t, o.consume("orders", 0))
	w.commit()
	w.awaitState("CompleteCommit", 0)
	for partition := range 2 {
		require.Equal(t, []record{{0, "a"}}, o.consume("orders", partition))
	}
}

func TestATransactionThatItsCoordinatorLostIsAborted(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders --partitions 2")
	require.NotEqual(t, shardOf("lost"), shardOf("kept"))
	o.begin("lost", 0)
	kept := o.begin("kept", 1)
	o.feed("behind\n", "produce orders --partition 0")
	require.Empty(t, o.consume("orders", 0))
	for _, command := range []string{"topic delete %s", "topic trim %s --partition 0 --before 0", "topic alter %s --partitions 7"} {
		require.Contains(t, o.try("x\n", fmt.Sprintf(command, naming.TransactionsTopic)).Stderr, "belongs to the brokers")
	}

	state := o.describe(naming.TransactionsTopic)
	broker.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(broker.DataDir(), "topics", state.ID, fmt.Sprint(shardOf("lost")))))
	require.NoError(t, broker.Start(t.Context()))
	o.run(fmt.Sprintf("topic recover %s --partition %d --accept-data-loss", naming.TransactionsTopic, shardOf("lost")))

	await(t, "the orphan is aborted", func() bool { return strings.Contains(broker.Log(), "its coordinator does not know") })
	o.awaitFinding("transaction-orphaned", "has aborted 1 transaction that no coordinator knew")
	require.Equal(t, []record{{1, "behind"}}, o.consume("orders", 0))
	metrics, err := broker.Metrics(t.Context())
	require.NoError(t, err)
	require.Contains(t, metrics, `echolog_transactions_aborted_total{cause="orphan"} 1`)
	require.Contains(t, metrics, fmt.Sprintf(`echolog_transactions_open{partition="%d"} 1`, shardOf("kept")))
	kept.commit()
	kept.awaitState("CompleteCommit", 0)
	require.Equal(t, []record{{0, "kept"}}, o.consume("orders", 1))
}
