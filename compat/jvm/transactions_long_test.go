//go:build long

package jvm

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/compat/txnscript"
)

const transactionsTool = "TransactionsCommand"

func TestJavaClientsTransactOnApacheKafka(t *testing.T) {
	c := startKafka(t)
	txnscript.Run(t, c.addrs, javaTransactors(t, c.addrs))
}

func TestToolForTransactions(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, c *cluster) {
		c.createTopics(nil, "orders")
		// write leaves a transaction open, with two records in partition 1.
		write := func(id string) (producer *kgo.Client, producerID int64, coordinator int32) {
			producer = c.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(txnscript.Patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			t.Cleanup(producer.Close)
			require.NoError(t, producer.BeginTransaction())
			stored, err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Partition: 1}, &kgo.Record{Topic: "orders", Partition: 1}).First()
			require.NoError(t, err)
			return producer, stored.ProducerID, c.admin.FindTxnCoordinators(t.Context(), id)[id].NodeID
		}
		awaitStable := func(offset int64) {
			c.until(func() error {
				stable := c.offsets("orders", c.admin.ListCommittedOffsets)
				return expect(stable[1] == offset, "the stable offsets are %v", stable)
			})
		}
		finished, finishedID, finishedAt := write("finished")
		require.NoError(t, finished.EndTransaction(t.Context(), kgo.TryCommit))
		awaitStable(3)
		open, openID, openAt := write("open")

		listed := c.tool(transactionsTool, "list")
		require.ElementsMatch(t, []string{
			"TransactionalId Coordinator ProducerId TransactionState",
			fmt.Sprintf("finished %d %d CompleteCommit", finishedAt, finishedID),
			fmt.Sprintf("open %d %d Ongoing", openAt, openID),
		}, listed)

		described := c.tool(transactionsTool, "describe --transactional-id open")
		require.Len(t, described, 2)
		require.Regexp(t, fmt.Sprintf(`^%d open %d 0 Ongoing 600000 \d{13} \d{1,6} orders-1$`, openAt, openID), described[1])

		// The columns are id, epoch, coordinator's epoch, last sequence, last timestamp and the open transaction's first offset.
		producers := c.tool(transactionsTool, "describe-producers --topic orders --partition 1")
		require.Len(t, producers, 3)
		require.Regexp(t, fmt.Sprintf(`(?m)^%d 1 \d+ -?\d+ \d{13} None$`, finishedID), producers[1]+"\n"+producers[2])
		require.Regexp(t, fmt.Sprintf(`(?m)^%d 0 -?\d+ 1 \d{13} 3$`, openID), producers[1]+"\n"+producers[2])

		// With no allowance of time, the open transaction is a suspect, and only its coordinator's word clears it.
		for _, scope := range []string{"--topic orders", fmt.Sprint("--broker-id ", c.leaderOf("orders", 1))} {
			hanging := c.tool(transactionsTool, "find-hanging --max-transaction-timeout 0 "+scope)
			require.Equal(t, []string{"Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)"}, hanging)
		}

		awaitStable(3)
		c.tool(transactionsTool, "forceTerminateTransaction --transactionalId open")
		awaitStable(6)
		require.ErrorIs(t, open.EndTransaction(t.Context(), kgo.TryCommit), kerr.ProducerFenced)
	})
}

func (o *observer) leaderOf(topic string, partition int32) int32 {
	o.t.Helper()
	topics, err := o.admin.ListTopics(o.t.Context(), topic)
	require.NoError(o.t, err)
	return topics[topic].Partitions[partition].Leader
}
