package cluster

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func dial(t *testing.T, cluster *harness.Cluster) *client.Client {
	c, err := client.Dial(t.Context(), client.Config{Brokers: cluster.Addrs()})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func controllerOf(t *testing.T, c *client.Client) int32 {
	status, err := c.Cluster(t.Context())
	require.NoError(t, err)
	return status.Controller
}

// Everything here must happen within half of a session, so nothing can have waited for one to expire.
func TestWritesResumeAndBrokersRestartLongBeforeASessionExpires(t *testing.T) {
	t.Parallel()
	const partitions, session = 20, 2 * time.Minute
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: session, ReplicaLag: session})
	succeed(t, cluster, "", "topic", "create", "orders", "--partitions", strconv.Itoa(partitions))
	c := dial(t, cluster)
	producer, err := c.NewProducer(t.Context(), "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	var offset int64
	writeToAll := func(ctx context.Context) {
		for i := range int32(partitions) {
			ack, err := producer.SendSyncTo(ctx, i, &client.Record{Value: []byte("x")})
			require.NoError(t, err)
			require.Equal(t, offset, ack.Offset)
		}
		offset++
	}

	for _, fault := range []func(ctx context.Context, controller int32){
		func(_ context.Context, controller int32) { cluster.Broker(controller).Kill() },
		func(_ context.Context, controller int32) { cluster.Broker(controller%3 + 1).Kill() },
		func(ctx context.Context, _ int32) { // No witness is left.
			for _, broker := range cluster.Brokers {
				require.NoError(t, broker.Pause())
			}
			for _, broker := range cluster.Brokers {
				broker.Kill()
			}
			require.NoError(t, cluster.StartBrokers(ctx))
		},
	} {
		succeed(t, cluster, "", "cluster", "status", "--wait-healthy")
		writeToAll(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), session/2)
		fault(ctx, controllerOf(t, c))
		writeToAll(ctx)
		require.NoError(t, cluster.StartBrokers(ctx))
		cancel()
	}
}
