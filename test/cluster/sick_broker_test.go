package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollInterval / 10) {
		require.True(t, time.Now().Before(deadline), "still waiting for %s", what)
	}
}

func partitionsOf(t *testing.T, c *client.Client, name string) []client.Partition {
	topic, err := c.Topic(t.Context(), name)
	require.NoError(t, err)
	return topic.Partitions
}

func writeToEach(t *testing.T, c *client.Client, topic string) {
	producer, err := c.NewProducer(t.Context(), topic, client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	for i := range partitionsOf(t, c, topic) {
		_, err := producer.SendSyncTo(t.Context(), int32(i), &client.Record{Value: []byte("x")})
		require.NoError(t, err)
	}
}

// awaitTruth requires /readyz, the metrics and cluster status all to name a broker's sickness.
func awaitTruth(t *testing.T, cluster *harness.Cluster, sick *harness.Broker, ready, metric, status string) {
	await(t, "/readyz", func() bool {
		_, err := harness.Get(t.Context(), "http://"+sick.MetricsAddr()+"/readyz")
		return strings.Contains(fmt.Sprint(err), ready)
	})
	metrics, err := sick.Metrics(t.Context())
	require.NoError(t, err)
	require.Contains(t, metrics, metric+"\n")
	await(t, "cluster status", func() bool {
		result := echolog(t, cluster, "", "cluster", "status")
		return result.ExitCode == 1 && strings.Contains(result.Stderr, fmt.Sprintf(status, sick.ID())) &&
			strings.Contains(result.Stdout, "CRITICAL: "+fmt.Sprintf(status, sick.ID()))
	})
	require.Regexp(t, "a broker is cut off|the disk hangs", sick.Log()+cluster.Broker(sick.ID()%3+1).Log())
}

func TestControllerCutFromPeersLosesItsRoles(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Proxied: true})
	succeed(t, cluster, "", "topic", "create", "orders", "--partitions", "3")
	succeed(t, cluster, "", "cluster", "status", "--wait-healthy")
	c := dial(t, cluster)
	for _, fault := range []struct {
		cut  func(*harness.Proxy)
		heal func(*harness.Proxy)
	}{
		{(*harness.Proxy).Cut, (*harness.Proxy).Heal},
		{(*harness.Proxy).Refuse, func(p *harness.Proxy) { require.NoError(t, p.Listen()) }}, // It looks dead, and is not.
	} {
		sick := cluster.Broker(controllerOf(t, c))
		registrations := strings.Count(sick.Log(), "registered")
		fault.cut(sick.PeerProxy)
		writeToEach(t, c, "orders")
		awaitTruth(t, cluster, sick, "cut off", "echolog_peer_links_broken 2", "broker %d is cut off")
		await(t, "other leaders", func() bool {
			return !slices.ContainsFunc(partitionsOf(t, c, "orders"), func(p client.Partition) bool { return p.Leader == sick.ID() })
		})
		writeToEach(t, c, "orders")
		require.NotEqual(t, sick.ID(), controllerOf(t, c))
		require.LessOrEqual(t, strings.Count(sick.Log(), "registered"), registrations+1, "it is evicted again and again")

		fault.heal(sick.PeerProxy)
		succeed(t, cluster, "", "cluster", "status", "--wait-healthy")
		require.NoError(t, sick.AwaitReady(t.Context()))
	}
}

// ZooKeeper still hears the broker, so its session never expires.
func TestControllerThatLosesZooKeepersRepliesLosesItsRoles(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Proxied: true})
	succeed(t, cluster, "", "topic", "create", "orders", "--partitions", "3")
	sick := cluster.Broker(controllerOf(t, dial(t, cluster)))
	sick.ZooKeeperProxy.CutOneWay(harness.FromTarget)
	await(t, "a lease that has lapsed", func() bool {
		_, err := harness.Get(t.Context(), "http://"+sick.MetricsAddr()+"/readyz")
		return err != nil
	})
	c, err := client.Dial(t.Context(), client.Config{Brokers: []string{cluster.Broker(sick.ID()%3 + 1).Addr()}})
	require.NoError(t, err)
	defer c.Close()
	writeToEach(t, c, "orders")
}

// A FIFO in place of a segment hangs its readers in open(2), as a hung disk would.
func TestFrozenControllerEndsNoFailover(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	succeed(t, cluster, "", "topic", "create", "orders", "--partitions", "3")
	succeed(t, cluster, "", "topic", "create", "scratch", "--partitions", "3", "--set", "segment-bytes=2KiB")
	c := dial(t, cluster)
	sick := cluster.Broker(controllerOf(t, c))
	index := strconv.Itoa(slices.IndexFunc(partitionsOf(t, c, "scratch"), func(p client.Partition) bool { return p.Leader == sick.ID() }))
	line := strings.Repeat("x", 2<<10) + "\n"
	for range 2 {
		succeed(t, cluster, line, "produce", "scratch", "--partition", index)
	}

	segments, err := filepath.Glob(filepath.Join(sick.DataDir(), "topics", greet(t, sick).topic("scratch").ID.String(), index, "*.log"))
	require.NoError(t, err)
	require.Len(t, segments, 2)
	require.NoError(t, syscall.Mkfifo(segments[0]+".fifo", 0o600))
	require.NoError(t, os.Rename(segments[0]+".fifo", segments[0]))
	await(t, "an empty tail cache", func() bool {
		metrics, err := sick.Metrics(t.Context())
		return err == nil && strings.Contains(metrics, `echolog_memory_used_bytes{share="tail_cache"} 0`)
	})
	require.Equal(t, line+line, succeed(t, cluster, "", "consume", "scratch", "--partition", index), "another replica must serve it")
	awaitTruth(t, cluster, sick, segments[0], "echolog_disk_hung 1", "the disk of broker %d hangs")
	succeed(t, cluster, "", "topic", "delete", "scratch")
	await(t, "another controller", func() bool { return controllerOf(t, c) != sick.ID() })

	cluster.Broker(sick.ID()%3 + 1).Kill()
	writeToEach(t, c, "orders")
}

func TestHandoverToAPreferredReplicaThatStandsStillLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: time.Minute, ReplicaLag: time.Minute})
	succeed(t, cluster, "", "topic", "create", "orders")
	c := dial(t, cluster)
	state := func() client.Partition { return partitionsOf(t, c, "orders")[0] }
	preferred := cluster.Broker(state().Replicas[0])
	require.NoError(t, preferred.Terminate(t.Context()))

	producer, err := c.NewProducer(t.Context(), "orders", client.ProducerConfig{Acks: client.AcksLeader})
	require.NoError(t, err)
	defer producer.Close()
	var acknowledged strings.Builder
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := producer.SendSync(t.Context(), &client.Record{Value: fmt.Append(nil, i)}); err != nil {
				t.Error(err)
				return
			}
			fmt.Fprintln(&acknowledged, i)
			time.Sleep(5 * time.Millisecond)
		}
	})

	// It stands still from just before the handover is due until after the leader has tired of waiting.
	require.NoError(t, preferred.Start(t.Context()))
	await(t, "a full ISR", func() bool { return len(state().ISR) == 3 })
	time.Sleep(2 * time.Second)
	require.NoError(t, preferred.Pause())
	time.Sleep(5 * time.Second)
	require.NoError(t, preferred.Resume())
	await(t, "the handover", func() bool { return state().Leader == preferred.ID() })

	stop()
	writer.Wait()
	writeToEach(t, c, "orders")
	require.Equal(t, acknowledged.String()+"x\n", succeed(t, cluster, "", "consume", "orders"))
}
