package mirror

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestIntoACluster(t *testing.T) {
	t.Parallel()
	options := harness.ClusterOptions{ZooKeeper: harness.NewZooKeeper(t, harness.ZooKeeperOptions{})}
	t.Run("a live backup is restored", func(t *testing.T) { restoreLiveBackup(t, options) })
	t.Run("gaps outlast failover, damage and a new disk", func(t *testing.T) { mirrorThroughFaults(t, options) })
}

// restoreLiveBackup follows docs/backup.md.
func restoreLiveBackup(t *testing.T, options harness.ClusterOptions) {
	productionBroker, production := startSingle(t)
	_, backup := startSingle(t)
	mirror := backup.Follow(production, "--keep-removed")
	production.Create("orders", 2, "min.insync.replicas=2", "segment.bytes=2048")
	production.Mix("orders", 0)
	production.Produce("orders", 1, "a", "b", "c")
	production.Commit("billing", "orders", 9, 2)
	backup.AwaitEnds(production, "orders")
	backup.AwaitGroupState("billing", "ready")
	want, wantOffsets := production.Read("orders"), production.Committed("billing")

	// Mistakes do not reach the backup, and one topic can be had back.
	production.Trim("orders", 1, 3)
	production.Produce("orders", 1, "d")
	backup.AwaitEnds(production, "orders")
	want[1] = backup.Read("orders")[1]
	require.Len(t, want[1].Records, 4)
	production.Run("topic delete orders")
	require.NoError(t, mirror.Terminate(t.Context()))
	production.copyFrom(backup, "--topic", "orders")
	require.Equal(t, want, production.Read("orders"))
	require.Equal(t, wantOffsets, production.Committed("billing"))

	require.NoError(t, productionBroker.Wipe())
	cluster := harness.NewCluster(t, options)
	restored := NewSide(t, cluster.Addrs())
	restored.Run("cluster status --wait-healthy")
	restored.copyFrom(backup)
	require.Equal(t, want, restored.Read("orders"))
	require.Equal(t, wantOffsets, restored.Committed("billing"))
	require.Equal(t, "2", restored.Config("orders", "min.insync.replicas"))

	// The backup goes on from the new cluster.
	backup.Run("topic alter orders --reset mirror-of")
	restored.Produce("orders", 1, "e")
	backup.copyFrom(restored, "--keep-removed")
	backup.requireCopy(restored, "orders")
}

func mirrorThroughFaults(t *testing.T, options harness.ClusterOptions) {
	_, source := startSingle(t)
	cluster := harness.NewCluster(t, options)
	target := NewSide(t, cluster.Addrs())
	target.Run("cluster status --wait-healthy")
	source.Create("orders", 1, "segment.bytes=2048")
	source.Produce("orders", 0, "a", "b", "c")
	source.Trim("orders", 0, 3)
	source.Mix("orders", 0)
	mirror := target.Follow(source)
	target.AwaitEnds(source, "orders")
	leader := func() *harness.Broker {
		var topic struct{ Partitions []struct{ Leader int32 } }
		require.NoError(t, json.Unmarshal([]byte(target.Run("topic describe orders --json").Stdout), &topic))
		return cluster.Broker(topic.Partitions[0].Leader)
	}

	// The new leader's epoch begins with a gap, and the old one comes back with nothing.
	first := leader()
	require.NoError(t, first.Wipe())
	source.Mix("orders", 0)
	target.AwaitEnds(source, "orders")
	require.NoError(t, first.Start(t.Context()))
	target.Run("cluster status --wait-healthy --timeout 1m")

	// The next append must find that the repaired log is still the mirror's.
	require.NoError(t, cluster.StopBrokers(t.Context()))
	for i, broker := range cluster.Brokers {
		damage(t, broker.DataDir(), []byte("committed "+"024"[i:i+1]))
	}
	require.NoError(t, cluster.StartBrokers(t.Context()))
	source.Produce("orders", 0, "last")
	target.AwaitEnds(source, "orders")
	target.requireCopy(source, "orders")
	require.True(t, mirror.Running())
}

func damage(t *testing.T, dir string, text []byte) {
	t.Helper()
	segments, err := filepath.Glob(filepath.Join(dir, "topics", "*", "0", "*.log"))
	require.NoError(t, err)
	for _, path := range segments {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		if at := bytes.Index(content, text); at >= 0 {
			content[at] ^= 1
			require.NoError(t, os.WriteFile(path, content, 0o600))
			return
		}
	}
	require.Failf(t, "nothing was damaged", "no segment in %s has %q", dir, text)
}
