package recovery

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func awaitStored(t *testing.T, cluster *harness.Cluster, offsets ...int64) {
	t.Helper()
	await(t, "every replica has every record", func() bool {
		return !slices.ContainsFunc(cluster.Brokers, func(broker *harness.Broker) bool {
			return slices.ContainsFunc(offsets, func(offset int64) bool { return !stores(t, broker.DataDir(), value("orders", 0, offset)) })
		})
	})
}

func TestRepairDestroysNoSoundCopy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		segmentBytes string
		killed       bool
		newDisk      bool
	}{
		"three flips":                       {segmentBytes: "2KiB"},
		"two flips and a new disk":          {segmentBytes: "2KiB", newDisk: true},
		"three flips that are met on start": {segmentBytes: "1MiB", killed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, o := startCluster(t)
			o.run("topic create orders --min-isr 3 --set segment-bytes=" + c.segmentBytes)
			written, replicas := o.produceBatches("orders", 10), o.describe("orders").Partitions[0].Replicas
			if c.killed {
				for _, broker := range cluster.Brokers {
					broker.Kill()
				}
			}
			require.NoError(t, cluster.StopBrokers(t.Context()))
			victims := []int64{15, 45, 75}
			for i, id := range replicas {
				flipByte(t, cluster.Broker(id).DataDir(), value("orders", 0, victims[i]))
			}
			if c.newDisk {
				require.NoError(t, cluster.Broker(replicas[2]).Wipe())
			}
			require.NoError(t, cluster.StartBrokers(t.Context()))

			require.Equal(t, written, o.consume("orders", 0))
			o.awaitHealthy()
			written = append(written, o.produce("orders", 0, 100, 101)...)
			awaitStored(t, cluster, victims...)
			require.Equal(t, written, o.consume("orders", 0))
		})
	}
}

// A directory in place of a segment makes pread fail with EISDIR, which takes the same path as EIO.
func TestUnreadableSegmentIsMended(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --min-isr 3 --set segment-bytes=2KiB")
	written := o.produceBatches("orders", 5)
	leader := cluster.Broker(o.describe("orders").Partitions[0].Leader)
	path := holding(readFiles(t, leader.DataDir(), "*.log"), value("orders", 0, 25))[0]
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.Mkdir(path, 0o750))

	// The first reads may be served from the cache of recent batches.
	await(t, "the replica has the record again", func() bool {
		require.Equal(t, written, o.consume("orders", 0))
		return stores(t, leader.DataDir(), value("orders", 0, 25))
	})
	require.Contains(t, leader.Log(), "is a directory")
}

func TestScrubMendsWhatNobodyReads(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --min-isr 3 --set segment-bytes=2KiB")
	o.produceBatches("orders", 5)
	follower := cluster.Broker(o.describe("orders").Partitions[0].Replicas[2])
	flipByte(t, follower.DataDir(), value("orders", 0, 25))

	awaitStored(t, cluster, 25)
	await(t, "the metrics tell of it", func() bool {
		metrics, err := follower.Metrics(t.Context())
		require.NoError(t, err)
		return strings.Contains(metrics, "\necholog_log_holes_found_total 1\n") && strings.Contains(metrics, "\necholog_log_holes 0\n")
	})
	require.Contains(t, follower.Log(), "log is mended")
	o.awaitFinding("damage-found", "has found 1 damaged range on its disk; none is left => .*Check the disk")
}
