//go:build overload

package overload

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

// Until the follower leaves the ISR nothing commits, so all that the flood writes waits.
func TestFloodedLeaderWithAPausedFollower(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: 15 * time.Second, ReplicaLag: loadTime})
	admin, err := client.Dial(t.Context(), client.Config{Brokers: cluster.Addrs()})
	require.NoError(t, err)
	defer admin.Close()
	b := &broker{t: t, client: admin}
	flooded := b.newTopic("flooded", 1)
	await := func(what string, holds func() bool) {
		for deadline := time.Now().Add(2 * patience); ; time.Sleep(100 * time.Millisecond) {
			held := holds()
			for _, member := range cluster.Brokers {
				require.LessOrEqual(t, peakBytes(t, member.PID()), capBytes, "broker %d went past its memory cap", member.ID())
			}
			if held {
				return
			}
			require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
		}
	}
	var p client.Partition
	inSync := func() bool {
		described, err := admin.DescribeTopic(t.Context(), flooded.name)
		require.NoError(t, err)
		p = described.Partitions[0]
		return p.Err == nil && len(p.ISR) == 3 && p.HighWatermark == p.EndOffset
	}
	await("all replicas are in sync", inSync)
	status, err := admin.Cluster(t.Context())
	require.NoError(t, err)
	b.address, b.metricsAddr = cluster.Broker(p.Leader).Addr(), cluster.Broker(p.Leader).MetricsAddr()
	follower := cluster.Brokers[slices.IndexFunc(cluster.Brokers, func(m *harness.Broker) bool { return m.ID() != p.Leader && m.ID() != status.Controller })]

	require.NoError(t, follower.Pause())
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for _, valueBytes := range []int{1, largeBytes} {
		for _, acks := range []codec.Acks{codec.AcksAll, codec.AcksLeader} {
			flood := b.flood(flooded.nativeProduce(acks, batchOf(valueBytes, codec.CompressionNone)))
			for range 16 {
				clients.Go(func() { flood(ctx) })
			}
		}
	}
	await("the leader holds producers back", func() bool { return b.metrics().peak(parked) > 0 })
	await("the flood commits without the follower", func() bool {
		return b.metrics().peak(`echolog_partition_high_watermark\{partition="0",topic="flooded"\}`) > 0
	})
	require.NoError(t, follower.Resume())
	cancel()
	clients.Wait()

	await("the follower has caught up", inSync)
	for _, member := range cluster.Brokers {
		b.metricsAddr = member.MetricsAddr()
		await("the memory is given back", func() bool { return b.metrics().peak("echolog_memory_used_bytes") < 64<<10 })
		t.Logf("broker %d: peak %d MiB", member.ID(), peakBytes(t, member.PID())>>20)
	}
	producer, err := admin.NewProducer(t.Context(), flooded.name, client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	ack, err := producer.SendSync(t.Context(), &client.Record{Value: []byte("after")})
	require.NoError(t, err)
	require.GreaterOrEqual(t, ack.Offset, p.EndOffset)
}
