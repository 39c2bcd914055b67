package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestClientRidesThroughAPausedAndAKilledLeader(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: 2 * time.Second})
	admin, err := client.Dial(testContext(t), client.Config{Brokers: cluster.Addrs()})
	require.NoError(t, err)
	defer admin.Close()
	createTopic(t, admin, client.TopicSpec{Name: "t", Replicas: 3})
	healthyLeader := func() *harness.Broker {
		var leader int32
		eventually(t, func() bool {
			topic, err := admin.Topic(testContext(t), "t")
			require.NoError(t, err)
			leader = topic.Partitions[0].Leader
			return leader != client.NoBroker && len(topic.Partitions[0].ISR) == 3
		})
		return cluster.Broker(leader)
	}

	// The only address that the client is given is the one that falls silent.
	first := healthyLeader()
	c := dial(t, first.Addr())
	p := newProducer(t, c, client.ProducerConfig{BatchBytes: 1000})
	k := subscribe(t, c, client.ConsumerConfig{}, client.Start())
	sent := 0
	stream := func(fault func()) {
		values := numbered(sent, sent+4000)
		sent += len(values)
		sendValues(t, p, 0, values[:2000]...)
		require.Equal(t, values[:100], pollValues(t, k, 100))
		fault()
		sendValues(t, p, 0, values[2000:]...)
		require.NoError(t, p.Flush(testContext(t)))
		require.Equal(t, values[100:], pollValues(t, k, len(values)-100))
	}
	stream(func() { require.NoError(t, first.Pause()) })
	status, err := c.Cluster(testContext(t))
	require.NoError(t, err)
	require.Equal(t, []client.TopicPartition{partitionOfT(0)}, status.UnderReplicated)

	require.NoError(t, first.Resume())
	stream(healthyLeader().Kill)
	require.Equal(t, numbered(0, sent), storedValues(t, c, 0))
}
