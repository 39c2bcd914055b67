package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestDamagedPartitionOfASingleBrokerIsRecovered(t *testing.T) {
	t.Parallel()
	for name, segmentBytes := range map[string]string{"closed segment": "2KiB", "active segment": "1MiB"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, o := startSingle(t)
			o.run("topic create orders --partitions 2 --set segment-bytes=" + segmentBytes)
			written, neighbour := o.produceBatches("orders", 5), o.produce("orders", 1, 0, 5)
			require.NoError(t, broker.Terminate(t.Context()))
			segment, flipped := flipByte(t, broker.DataDir(), value("orders", 0, 25))

			verified, err := harness.Run(t.Context(), "", "log", "verify", broker.DataDir())
			require.NoError(t, err)
			require.Equal(t, 1, verified.ExitCode)
			require.Contains(t, verified.Stdout+verified.Stderr, filepath.Base(segment))

			// A start does not read all the data, so it may take a reader to find the damage.
			require.NoError(t, broker.Start(t.Context()))
			read := o.try("", "consume orders --partition 0 --timeout 2s")
			require.Equal(t, 1, read.ExitCode)
			require.NotContains(t, read.Stdout, flipped)
			require.Contains(t, read.Stderr, filepath.Base(segment))
			require.Regexp(t, `position \d+`, read.Stderr)
			require.Contains(t, read.Stderr, "topic recover")
			o.awaitFinding("damaged", `broker 1 has damage in 1 partition \(orders/0\) => .*"echolog topic recover orders --partition 0"`)
			require.Equal(t, written[30:], o.consume("orders", 0, "--from 30"))
			require.Equal(t, neighbour, o.consume("orders", 1))
			o.produce("orders", 1, 5, 6)

			before := readFiles(t, broker.DataDir(), "*.log")
			plan := ask[recoveryReport](o, "topic recover orders --partition 0")
			require.Len(t, plan.Lost, 1)
			lost := plan.Lost[0]
			require.True(t, 20 <= lost.From && lost.From <= 25 && 25 < lost.Until && lost.Until <= 30, "more than one batch is lost: %v", lost)
			require.Regexp(t, fmt.Sprintf(`would lose offsets +%d-%d\n`, lost.From, lost.Until-1), o.run("topic recover orders --partition 0"))
			require.Equal(t, before, readFiles(t, broker.DataDir(), "*.log"), "a dry run changed a segment")

			done := ask[recoveryReport](o, "topic recover orders --partition 0 --accept-data-loss")
			require.True(t, done.Applied)
			require.Equal(t, plan.Lost, done.Lost)
			require.NotEmpty(t, holding(readFiles(t, done.AsidePath, "*"), flipped), "the damaged bytes were not kept")
			kept := slices.Concat(without(written, lost), o.produce("orders", 0, 50, 55))
			require.Equal(t, kept, o.consume("orders", 0))

			o.awaitAllWell()
			awaitLog(t, broker, "log is damaged.*"+filepath.Base(segment), "damaged offsets are given up")

			require.NoError(t, broker.Restart(t.Context()))
			require.Equal(t, kept, o.consume("orders", 0))
			require.Contains(t, o.try("", "topic recover orders --partition 0 --accept-data-loss").Stderr, "is not offline")
		})
	}
}

func TestVanishedPartitionOfASingleBrokerIsNotTakenForANewOne(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders --partitions 2")
	written, neighbour := o.produceBatches("orders", 3), o.produce("orders", 1, 0, 5)
	o.run("topic create later") // Its write to the metadata follows those of the checkpoints.
	require.NoError(t, broker.Terminate(t.Context()))
	segments := holding(readFiles(t, broker.DataDir(), "*.log"), written[0].Value)
	require.Len(t, segments, 1)
	require.NoError(t, os.RemoveAll(filepath.Dir(segments[0])))

	require.NoError(t, broker.Start(t.Context()))
	o.awaitOffline("orders", "topic recover")
	o.awaitFinding("replica-faulty", `broker 1 cannot use its log of 1 partition \(orders/0\): the log is gone`)
	awaitLog(t, broker, "log is gone; restore a backup")
	require.Equal(t, neighbour, o.consume("orders", 1))
	require.Contains(t, o.run("topic recover orders --partition 0"), "and perhaps more")
	o.run("topic recover orders --partition 0 --accept-data-loss")
	require.Equal(t, o.produce("orders", 0, 0, 2), o.consume("orders", 0))
	o.awaitAllWell()
}

func TestDamageAtTheEndOfALogWithoutManifestIsNotReportedAsNoLoss(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders")
	kept := o.produce("orders", 0, 0, 5)
	o.produce("orders", 0, 5, 6)
	require.NoError(t, broker.Terminate(t.Context()))
	segment, _ := flipByte(t, broker.DataDir(), value("orders", 0, 5))
	require.NoError(t, os.Remove(filepath.Join(filepath.Dir(segment), "manifest")))

	require.NoError(t, broker.Start(t.Context()))
	o.awaitOffline("orders", "topic recover")
	require.Regexp(t, `would lose offsets +unknown`, o.run("topic recover orders --partition 0"))
	o.run("topic recover orders --partition 0 --accept-data-loss")
	require.Equal(t, kept, o.consume("orders", 0))
}

func TestMissingFirstFilesOfALogWithoutManifestPassForNoTrim(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --set segment-bytes=2KiB")
	want := o.produceBatches("orders", 1)
	o.awaitHealthy()
	replicas := o.describe("orders").Partitions[0].Replicas
	former, kept, wiped := cluster.Broker(replicas[0]), cluster.Broker(replicas[1]), cluster.Broker(replicas[2])
	kept.Kill()
	wiped.Kill()
	operator{t, former.Addr()}.feed(strings.Repeat("uncommitted\n", 30), "produce orders --partition 0 --acks 1")
	await(t, "the tail to be stored", func() bool { return stores(t, former.DataDir(), "uncommitted") })
	former.Kill()
	require.NoError(t, kept.Start(t.Context()))
	require.NoError(t, wiped.Start(t.Context()))
	for from := int64(10); from < 60; from += 10 {
		want = append(want, o.produce("orders", 0, from, from+10)...)
	}
	kept.Kill()
	require.NoError(t, wiped.Wipe())
	files := readFiles(t, kept.DataDir(), "*.log")
	dir := filepath.Dir(holding(files, want[0].Value)[0])
	for _, gone := range want[:30] {
		require.NoError(t, os.RemoveAll(holding(files, gone.Value)[0]))
	}
	require.NoError(t, os.Remove(filepath.Join(dir, "manifest")))
	firstKept := slices.IndexFunc(want, func(r record) bool { return stores(t, kept.DataDir(), r.Value) })

	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitOffline("orders", "topic recover")
	await(t, "a plan", func() bool { return o.try("", "topic recover orders --partition 0").ExitCode == 0 })
	done := ask[recoveryReport](o, "topic recover orders --partition 0 --accept-data-loss")
	require.Equal(t, kept.ID(), done.Broker)
	require.Equal(t, []offsetRange{{From: 0, Until: int64(firstKept)}}, done.Lost)
	o.awaitHealthy()
	want = append(want[firstKept:], o.produce("orders", 0, 60, 62)...)
	require.NoError(t, kept.Terminate(t.Context()))
	require.Equal(t, want, o.consume("orders", 0))
}

func TestDamageToAllOfTheCheckpointsEpochIsReportedExactly(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders")
	o.produce("orders", 0, 0, 1)
	o.run("topic create later") // Its write to the metadata follows that of the checkpoint.
	require.NoError(t, broker.Restart(t.Context()))
	kept := o.produce("orders", 0, 1, 10)
	require.NoError(t, broker.Terminate(t.Context()))
	flipByte(t, broker.DataDir(), value("orders", 0, 0))

	require.NoError(t, broker.Start(t.Context()))
	require.Equal(t, 1, o.try("", "consume orders --partition 0 --timeout 2s").ExitCode, "a start after a clean stop reads no batch")
	require.Regexp(t, `would lose offsets +0-0\n`, o.run("topic recover orders --partition 0"))
	o.run("topic recover orders --partition 0 --accept-data-loss")
	require.Equal(t, kept, o.consume("orders", 0))
}

func TestDamagedReplicaRepairsItself(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --set segment-bytes=2KiB")
	written := o.produceBatches("orders", 5)
	o.awaitHealthy()
	damaged := cluster.Broker(o.describe("orders").Partitions[0].Leader)

	// The restart empties the cache of recent batches, and the preferred replica leads again.
	require.NoError(t, damaged.Terminate(t.Context()))
	_, flipped := flipByte(t, damaged.DataDir(), value("orders", 0, 25))
	require.NoError(t, damaged.Start(t.Context()))
	await(t, "the replica has the record again", func() bool {
		require.Equal(t, written, o.consume("orders", 0))
		return stores(t, damaged.DataDir(), value("orders", 0, 25))
	})
	o.awaitHealthy()

	require.False(t, stores(t, damaged.DataDir(), flipped))
	for _, r := range written {
		require.True(t, stores(t, damaged.DataDir(), r.Value), "offset %d was not copied", r.Offset)
	}
}

func TestPartitionWithNoSafeReplicaIsRecovered(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders")
	early := o.produce("orders", 0, 0, 10)
	o.run("consume orders --group billing --from start")
	replicas := o.describe("orders").Partitions[0].Replicas
	stale := cluster.Broker(replicas[2])
	await(t, "the third replica has the early records", func() bool { return stores(t, stale.DataDir(), early[9].Value) })
	require.NoError(t, stale.Terminate(t.Context()))
	o.produce("orders", 0, 10, 25)
	o.run("consume orders --group billing")

	// Both disks that had the later records are lost.
	for _, id := range replicas[:2] {
		require.NoError(t, cluster.Broker(id).Wipe())
	}
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitOffline("orders", "topic recover")
	o.awaitFinding("offline", "are offline.*no sound replica.* => .*topic recover")
	awaitLog(t, stale, "partitions are offline.*no sound replica")
	require.Equal(t, 1, o.try("x\n", "produce orders --timeout 1s").ExitCode)

	want := recoveryReport{Broker: stale.ID(), Lost: []offsetRange{{10, 25}}}
	require.Equal(t, want, ask[recoveryReport](o, "topic recover orders --partition 0"))
	require.NotEmpty(t, o.describe("orders").Partitions[0].Offline)
	want.Applied = true
	require.Equal(t, want, ask[recoveryReport](o, "topic recover orders --partition 0 --accept-data-loss"))

	// The offsets topic has lost its latest commits too.
	require.NotEmpty(t, o.recoverAll())
	o.awaitAllWell()
	awaitLog(t, stale, "partitions are offline", "partitions are online")
	o.run("group reset billing --topic orders --partition 0 --to end")
	added := o.produce("orders", 0, 10, 12)
	require.Equal(t, added[0].Value+"\n", o.run("consume orders --group billing --count 1"))
	kept := slices.Concat(early, added)
	require.Equal(t, kept, o.consume("orders", 0))
	stale.Kill()
	require.Equal(t, kept, o.consume("orders", 0), "the new disks did not get the records")
}

func TestRecoveredGapIsReplicated(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --min-isr 3")
	written := o.produceBatches("orders", 5)
	require.NoError(t, cluster.StopBrokers(t.Context()))
	for _, broker := range cluster.Brokers {
		flipByte(t, broker.DataDir(), value("orders", 0, 25))
	}
	require.NoError(t, cluster.StartBrokers(t.Context()))
	await(t, "every replica answers", func() bool {
		return o.try("", "topic recover orders --partition 0").ExitCode == 0
	})

	done := ask[recoveryReport](o, "topic recover orders --partition 0 --accept-data-loss")
	require.Len(t, done.Lost, 1)
	o.awaitHealthy()
	kept := slices.Concat(without(written, done.Lost[0]), o.produce("orders", 0, 50, 52))
	require.GreaterOrEqual(t, len(kept), 42)
	require.Equal(t, kept, o.consume("orders", 0))
	require.NoError(t, cluster.Broker(done.Broker).Terminate(t.Context()))
	require.Equal(t, kept, o.consume("orders", 0))
}
