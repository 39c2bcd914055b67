//go:build long

package recovery

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/test/harness"
)

func (o operator) dial() *client.Client {
	c, err := client.Dial(o.t.Context(), client.Config{Brokers: strings.Split(o.brokers, ","), Timeout: patience})
	require.NoError(o.t, err)
	o.t.Cleanup(c.Close)
	return c
}

func TestRunbookOfAFullDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"), "run this as root, through make runbooks")
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	broker := harness.NewBroker(t, harness.BrokerOptions{Dir: dir})
	o := operator{t, broker.Addr()}
	o.run("topic create orders --set segment-bytes=1MiB")
	type status struct {
		Reports []struct {
			DiskFreeBytes int64 `json:"disk_free_bytes"`
		}
	}
	lines := strings.Repeat(strings.Repeat("x", 1023)+"\n", 256)

	for _, remedy := range []string{"topic trim orders --before -1", "topic alter orders --set retention-bytes=1MiB", "topic delete orders"} {
		o.run("topic alter orders --reset retention-bytes")
		await(t, "the disk is full", func() bool { return o.try(strings.Repeat(lines, 8), "produce orders --timeout 1s").ExitCode != 0 })
		await(t, "small writes are refused too", func() bool { return o.try(lines, "produce orders --timeout 1s").ExitCode != 0 })
		finding := o.awaitFinding("disk-full", `the disk of broker 1 has .* of 32 MiB left, and refuses writes to 1 partition \(orders/0\) => .*topic trim`)
		require.EqualValues(t, "critical", finding.Severity)
		require.Len(t, o.consume("orders", 0, "--from -1"), 1)

		o.run(remedy)
		await(t, "there is room", func() bool { return ask[status](o, "cluster status").Reports[0].DiskFreeBytes > 16<<20 })
		o.run("topic create orders --if-not-exists")
		o.feed(lines, "produce orders")
	}
	o.awaitAllWell()
	awaitLog(t, broker, `disk full.* partition=orders/0`, "partition trimmed", "retention removes old records", "topic deleted")
}

func TestRunbookOfAShortageOfDescriptors(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders --set segment-bytes=1KiB")
	producer, err := o.dial().NewProducer(t.Context(), "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	record := &client.Record{Value: make([]byte, 2<<10)}
	_, err = producer.SendSync(t.Context(), record)
	require.NoError(t, err)

	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_NOFILE, nil, &usual))
	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	require.NoError(t, producer.Send(t.Context(), record, nil)) // It needs a new segment.
	awaitLog(t, broker, "(out of descriptors or memory|replica failed; it recovers by itself).*too many open files")
	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_NOFILE, &usual, nil))

	o.awaitFinding("shortage", `broker 1 has just refused writes to 1 partition \(orders/0\).* => .*ulimit -n`)
	require.NoError(t, producer.Flush(t.Context()))
	require.Len(t, o.consume("orders", 0), 2)
	o.awaitAllWell()
}

func TestRunbookOfAJournalThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	obstacle := filepath.Join(broker.DataDir(), "journal")
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	o.run("topic create orders")
	written := o.produce("orders", 0, 0, 5)
	o.awaitFinding("journal-failing", "broker 1 cannot write its journal.*not a directory.* => .*Nothing is lost")
	awaitLog(t, broker, "cannot write the journal")

	require.NoError(t, os.Remove(obstacle))
	await(t, "the journal works", func() bool {
		written = append(written, o.produce("orders", 0, int64(len(written)), int64(len(written)+1))...)
		return strings.Contains(broker.Log(), "the journal works again")
	})
	o.awaitAllWell()
	require.Equal(t, written, o.consume("orders", 0))
}

func TestAlertOfRefusedConnections(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--max-connections", "20"}})
	o := operator{t, broker.Addr()}
	var leaked []net.Conn
	for range 21 {
		conn, err := net.Dial("tcp", broker.Addr())
		require.NoError(t, err)
		leaked = append(leaked, conn)
	}
	awaitLog(t, broker, "refusing connections past the limit.* client=127.0.0.1")
	for _, conn := range leaked {
		require.NoError(t, conn.Close())
	}
	o.awaitFinding("connections-refused", `of at most 20 connections, and has refused [1-9].* => .*--max-connections`)
	o.awaitAllWell()
}

func TestAlertOfGroupsNearTheirLimit(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders")
	c, start := o.dial(), map[client.TopicPartition]client.Position{{Topic: "orders"}: client.AtOffset(0)}
	var name string
	for i, made := 0, 0; made < rules.MaxGroups*3/4; i++ {
		if name = fmt.Sprint("abandoned-", i); shard.KeyOf(name).Partition(int(group.OffsetsPartitions())) == 0 {
			_, err := c.ResetGroup(t.Context(), name, start, false)
			require.NoError(t, err)
			made++
		}
	}
	o.awaitFinding("groups-near-limit", "use 75% of their room.* => .*group delete")
	awaitLog(t, broker, "the room for groups and their offsets is running out")
	require.Less(t, strings.Count(broker.Log(), "group reset"), 500, "the resets are not summed up")
	o.run("group delete " + name)
	o.awaitAllWell()
}
