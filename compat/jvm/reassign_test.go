//go:build long

package jvm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const reassignTool = "reassign.ReassignPartitionsCommand"

func TestToolForReassignmentsAndAConsumerInARack(t *testing.T) {
	c := startCluster(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "plan.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	reassign := func(args string, more ...string) string {
		return strings.Join(c.tool(reassignTool, args, more...), "\n")
	}
	echolog := func(stdin, args string) string {
		result, err := harness.Run(t.Context(), stdin, append(strings.Fields(args), "--brokers", c.BrokerList())...)
		require.NoError(t, err)
		require.Zero(t, result.ExitCode, result.Stderr)
		return result.Stdout
	}
	c.tool(topicsTool, "--create --topic orders --replica-assignment 1:2")
	written := strings.Repeat(strings.Repeat("x", 1000)+"\n", 4000)
	echolog(written, "produce orders")

	generated := c.tool(reassignTool, "--generate --broker-list 2,3 --topics-to-move-json-file", file(`{"version":1,"topics":[{"topic":"orders"}]}`))
	plan := "--reassignment-json-file=" + file(generated[len(generated)-1])
	require.Contains(t, reassign("--execute --throttle 2048", plan), "Successfully started partition reassignment for orders-0")
	require.Contains(t, echolog("", "cluster moves"), "2.0KiB/s")
	require.Regexp(t, `orders-0: replicas: [23],[23],1\. adding: 3\. removing: 1\.`, reassign("--list"))
	require.Contains(t, reassign("--cancel", plan), "Successfully cancelled partition reassignment for: orders-0")
	c.awaitPartition("orders", 0, "back where it was", func(p client.Partition) bool { return slices.Equal(p.Replicas, []int32{1, 2}) })

	reassign("--execute --throttle 100000000", plan)
	echolog("", "cluster moves --wait")
	verified := reassign("--verify", plan)
	require.Contains(t, verified, "Reassignment of partition orders-0 is completed")
	require.Contains(t, verified, "Clearing broker-level throttles")
	require.Equal(t, written, echolog("", "consume orders"))

	// Java's consumer reads from the follower in its rack.
	for _, broker := range c.Brokers {
		require.NoError(t, broker.Terminate(t.Context()))
		broker.Flags = append(broker.Flags, "--rack", fmt.Sprint("rack", broker.ID()))
		require.NoError(t, broker.Start(t.Context()))
		echolog("", "cluster status --wait-healthy")
	}
	follower := c.awaitPartition("orders", 0, "led by its preferred replica", func(p client.Partition) bool { return p.Leader == p.Replicas[0] }).Replicas[1]
	consumer := c.startTool(consoleConsumerTool, fmt.Sprint("--topic orders --partition 0 --offset 3990 --max-messages 10 --isolation-level read_committed --command-property client.rack=rack", follower))
	consumer.finish()
	require.Len(t, consumer.lines("xxx"), 10)
	metrics, err := c.Broker(follower).Metrics(t.Context())
	require.NoError(t, err)
	require.Regexp(t, `echolog_records_out_total{topic="orders"} [1-9]`, metrics)

	// The tool finds unknown and repeated brokers by itself, but not this.
	echolog("", "cluster drain 1")
	refused := c.startTool(reassignTool, "--execute --reassignment-json-file", file(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[1,2]}]}`))
	require.Error(t, refused.wait())
	require.Contains(t, fmt.Sprint(refused.lines("")), "broker 1 is drained")
}
