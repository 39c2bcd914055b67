package recovery

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestASingleBrokerFoundsAClusterThroughKills(t *testing.T) {
	t.Parallel()
	zooKeeper := harness.NewZooKeeper(t, harness.ZooKeeperOptions{})
	broker, o := startSingle(t)
	o.populate()
	o.run("topic create payments")
	before := o.survey()

	// A producer with a sequence, and a transaction that stays open across the change.
	c, err := client.Dial(t.Context(), client.Config{Brokers: []string{broker.Addr()}})
	require.NoError(t, err)
	defer c.Close()
	producer, err := c.NewProducer(t.Context(), "payments", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	_, err = producer.SendSyncTo(t.Context(), 0, &client.Record{Value: []byte("first")})
	require.NoError(t, err)
	transactor, err := c.NewTransactionalProducer(t.Context(), client.TransactionConfig{TransactionalID: "ledger", TransactionTimeout: 5 * time.Minute})
	require.NoError(t, err)
	transaction, err := transactor.Begin(t.Context())
	require.NoError(t, err)
	stored := make(chan error, 1)
	require.NoError(t, transaction.SendTo(t.Context(), "payments", 0, &client.Record{Value: []byte("open")}, func(_ client.Ack, err error) { stored <- err }))
	require.NoError(t, <-stored)
	broker.Kill()

	proxy := harness.NewProxy(t, zooKeeper.Addr())
	asMember := []string{"--zookeeper", proxy.Addr(), "--peer-listen", harness.NewAddr(t)}
	broker.Flags = asMember
	require.ErrorContains(t, broker.Start(t.Context()), "add --found-cluster")

	// Killed before it has reached ZooKeeper, it is still a single broker.
	proxy.Cut()
	hits := proxy.Hits()
	broker.Flags = append([]string{"--found-cluster"}, asMember...)
	require.NoError(t, broker.Launch())
	await(t, "the broker calls ZooKeeper", func() bool { return proxy.Hits() > hits })
	broker.Kill()
	proxy.Heal()
	founding := broker.Flags
	broker.Flags = nil
	require.NoError(t, broker.Start(t.Context()))
	broker.Kill()

	// The flag may stay.
	for range 2 {
		broker.Flags = founding
		require.NoError(t, broker.Start(t.Context()))
		require.NoFileExists(t, filepath.Join(broker.DataDir(), "metadata.db"))
		require.NoError(t, broker.Terminate(t.Context()))
	}
	broker.Flags = nil
	require.ErrorContains(t, broker.Start(t.Context()), "--zookeeper is missing")
	broker.Flags = asMember
	require.NoError(t, broker.Start(t.Context()))
	o.awaitHealthy()

	ack, err := producer.SendSyncTo(t.Context(), 0, &client.Record{Value: []byte("second")})
	require.NoError(t, err)
	require.EqualValues(t, 2, ack.Offset)
	require.NoError(t, transaction.Commit(t.Context()))
	require.NoError(t, transactor.Close(t.Context()))
	await(t, "the transaction can be read", func() bool { return len(o.consume("payments", 0)) == 3 })
	after := o.survey()
	require.Equal(t, [][]record{{{0, "first"}, {1, "open"}, {2, "second"}}}, after.Records["payments"])
	after.Records["payments"] = before.Records["payments"]
	require.Equal(t, before, after)
	o.checkResumes()

	harness.NewBroker(t, harness.BrokerOptions{ID: 2, ZooKeeper: zooKeeper.Addr()})
	o.run("topic create shared --replicas 2")
	require.Equal(t, o.produce("shared", 0, 0, 3), o.consume("shared", 0))
}

func TestFoundingRefusesADirectoryThatIsNoSingleBrokers(t *testing.T) {
	t.Parallel()
	broker, err := harness.PrepareBroker(harness.BrokerOptions{Flags: []string{"--found-cluster"}})
	require.NoError(t, err)
	defer broker.Close()
	require.ErrorContains(t, broker.Start(t.Context()), "found-cluster is set and zookeeper is not")
	broker.Flags = append(broker.Flags, "--zookeeper", harness.NewAddr(t), "--peer-listen", harness.NewAddr(t))
	require.ErrorContains(t, broker.Start(t.Context()), "needs the data directory of a single broker")
	_, err = os.Stat(filepath.Join(broker.DataDir(), "metadata.db"))
	require.ErrorIs(t, err, os.ErrNotExist)
}
