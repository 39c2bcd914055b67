//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestTheFirstReleaseReadsOnlyCommittedRecords(t *testing.T) {
	b := harness.NewBroker(t, harness.BrokerOptions{Binary: string(released)})
	ctx, brokers := t.Context(), b.Addr()
	released.run(t, "topic create notes --brokers %s", brokers)
	released.feed(t, "plain\n", "produce notes --brokers %s", brokers)
	requireNoTransactions := func(cause string) {
		result := current.try(t, "refused\n", "produce notes --transaction --brokers %s", brokers)
		require.Equal(t, 1, result.ExitCode)
		require.Contains(t, result.Stderr, cause)
		require.Contains(t, result.Stderr, "echolog cluster upgrade")
		require.Equal(t, "plain\n", current.run(t, "consume notes --uncommitted --brokers %s", brokers))
		require.NotContains(t, current.run(t, "topic describe notes --brokers %s", brokers), "stable offset")
		require.JSONEq(t, "[]", current.run(t, "transaction list --json --brokers %s", brokers))
	}
	requireNoTransactions("a release without transactions")
	released.run(t, "topic create __transaction_state --brokers %s", brokers)
	b.Binary = string(current)
	require.NoError(t, b.Restart(ctx))
	requireNoTransactions("needs feature level 2")
	current.feed(t, "mine\n", "produce __transaction_state --brokers %s", brokers)
	require.Equal(t, "mine\n", current.run(t, "consume __transaction_state --brokers %s", brokers))
	requireBlocked(t, brokers, "__transaction_state")
	current.run(t, "topic delete __transaction_state --brokers %s", brokers)
	current.run(t, "cluster upgrade --brokers %s", brokers)

	c, err := client.Dial(ctx, client.Config{Brokers: []string{brokers}, Timeout: patience})
	require.NoError(t, err)
	defer c.Close()
	producer, err := c.NewTransactionalProducer(ctx, client.TransactionConfig{TransactionalID: "writer"})
	require.NoError(t, err)
	write := func(value string) *client.Transaction {
		tx, err := producer.Begin(ctx)
		require.NoError(t, err)
		stored := make(chan error, 1)
		require.NoError(t, tx.Send(ctx, "notes", &client.Record{Value: []byte(value)}, func(_ client.Ack, err error) { stored <- err }))
		require.NoError(t, <-stored)
		return tx
	}
	require.NoError(t, write("aborted").Abort(ctx))
	require.NoError(t, write("committed").Commit(ctx))
	open := write("open")
	released.feed(t, "behind\n", "produce notes --brokers %s", brokers)
	require.Equal(t, "plain\ncommitted\n", released.run(t, "consume notes --brokers %s", brokers))
	require.Equal(t, "plain\ncommitted\n", released.run(t, "consume notes --group readers --brokers %s", brokers))

	// The log then ends in an aborted record and its marker, which the reader must get past.
	require.NoError(t, open.Abort(ctx))
	require.NoError(t, write("last").Abort(ctx))
	const end = 10
	await(t, "the last marker is written", func() bool {
		ends, err := c.TopicOffsets(ctx, "notes", client.End())
		return err == nil && ends[0] == end
	})
	require.Equal(t, "plain\ncommitted\nbehind\n", released.run(t, "consume notes --brokers %s", brokers))
	require.Equal(t, "behind\n", released.run(t, "consume notes --group readers --brokers %s", brokers))
	require.Empty(t, released.run(t, "consume notes --from -2 --brokers %s", brokers))
	group, err := c.DescribeGroup(ctx, "readers")
	require.NoError(t, err)
	require.EqualValues(t, end, group.Partitions[0].Committed)
	require.Equal(t, strings.Fields("plain aborted committed open behind last"), strings.Fields(current.run(t, "consume notes --uncommitted --brokers %s", brokers)))
}
