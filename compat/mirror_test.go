package compat

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/mirror"
)

func TestMovingFromApacheKafka(t *testing.T) {
	nodes, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir(), Properties: []string{
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"log.cleaner.backoff.ms=200", "log.cleaner.dedupe.buffer.size=2097152", "log.retention.hours=720",
	}})
	require.NoError(t, err)
	t.Cleanup(nodes.Close)
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	kafka, echolog := mirror.NewSide(t, nodes.Addrs), mirror.NewSide(t, []string{broker.Addr()})

	kafka.Create("mixed", 3, "unclean.leader.election.enable=true")
	kafka.Mix("mixed", 0)
	kafka.Produce("mixed", 1, "a", "b", "c")
	kafka.Trim("mixed", 1, 1)
	kafka.Produce("mixed", 2, "a")
	kafka.Trim("mixed", 2, 1)
	kafka.Create("stamped", 1, "message.timestamp.type=LogAppendTime", "compression.type=lz4")
	kafka.Produce("stamped", 0, "a", "b")
	kafka.Create("compacted", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	kafka.Mix("compacted", 0)
	// A last record closes the segment, so that Kafka compacts all before it. That leaves 13 keys, and itself.
	kafka.Produce("compacted", 0, "last=1")
	kafka.Await(func() error {
		left := len(kafka.Read("compacted")[0].Records)
		return mirror.Expect(left == 14, "%d records are left", left)
	})

	swapped := kafka.Try("mirror --from " + echolog.Brokers())
	require.Contains(t, swapped.Stderr, "not Apache Kafka", "the target is Kafka, as when it has the default port")

	notes := echolog.Run("mirror --from " + kafka.Brokers()).Stderr
	for _, topic := range []string{"mixed", "stamped", "compacted"} {
		want := kafka.Read(topic)
		require.Equal(t, want, echolog.Read(topic), topic)
		// librdkafka must get past the gaps too, and find the end behind the last.
		var offsets strings.Builder
		for _, record := range want[0].Records {
			fmt.Fprintln(&offsets, record.Offset)
		}
		read, err := exec.CommandContext(t.Context(), "kcat", "-b", broker.Addr(), "-C", "-t", topic, "-p", "0", "-e", "-q", "-X", "fetch.wait.max.ms=20", "-f", `%o\n`).Output()
		require.NoError(t, err)
		require.Equal(t, offsets.String(), string(read), topic)
	}
	require.Contains(t, notes, "topic mixed: not kept: unclean.leader.election.enable=true")
	require.Equal(t, "2592000000", echolog.Config("mixed", "retention.ms"), "a retention that the topic inherits from its broker")
	require.Equal(t, "compact", echolog.Config("compacted", "cleanup.policy"))

	echolog.Follow(kafka)
	mirror.MoveBusyGroup(kafka, echolog, "orders", "billing")
	kafka.Mix("mixed", 0)
	echolog.AwaitEnds(kafka, "mixed")
	require.Equal(t, kafka.Read("mixed"), echolog.Read("mixed"))
}
