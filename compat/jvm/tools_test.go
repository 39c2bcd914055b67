//go:build long

package jvm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

var kafkaTools = newClassPath("kafka")

// The main classes behind Kafka's scripts.
const (
	topicsTool           = "TopicCommand"
	configsTool          = "ConfigCommand"
	groupsTool           = "consumer.group.ConsumerGroupCommand"
	getOffsetsTool       = "GetOffsetShell"
	deleteRecordsTool    = "DeleteRecordsCommand"
	logDirsTool          = "LogDirsCommand"
	leaderElectionTool   = "LeaderElectionCommand"
	consoleProducerTool  = "ConsoleProducer"
	consoleConsumerTool  = "consumer.ConsoleConsumer"
	producerPerfTestTool = "ProducerPerformance"
	consumerPerfTestTool = "ConsumerPerformance"
)

// startTool takes arguments that hold no spaces as one string.
func (c *cluster) startTool(class, args string, more ...string) *program {
	c.t.Helper()
	all := slices.Concat([]string{"--bootstrap-server", c.BrokerList()}, strings.Fields(args), more)
	return c.java(kafkaTools, "org.apache.kafka.tools."+class, all...)
}

// tool runs a tool to its end, and returns its lines with one space between words.
func (c *cluster) tool(class, args string, more ...string) (lines []string) {
	c.t.Helper()
	tool := c.startTool(class, args, more...)
	tool.finish()
	for _, line := range tool.lines("") {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	c.t.Logf("%s %s\n%s", class, args, strings.Join(lines, "\n"))
	return lines
}

func commas(brokers []int32) string {
	return strings.Join(strings.Fields(strings.Trim(fmt.Sprint(brokers), "[]")), ",")
}

func TestToolsForTopicsAndConfigs(t *testing.T) {
	c := startCluster(t)
	require.Equal(t, []string{"Created topic orders."}, c.tool(topicsTool, "--create --topic orders --partitions 2 --replication-factor 3 --config retention.ms=3600000"))
	require.Empty(t, c.tool(topicsTool, "--alter --topic orders --partitions 3"))
	require.Empty(t, c.tool(topicsTool, "--create --topic orders --if-not-exists"))
	const orders = "--entity-type topics --entity-name orders "
	c.tool(configsTool, orders+"--alter --add-config cleanup.policy=[compact,delete],compression.type=producer --delete-config retention.ms")

	feed := c.feed(0, brisk, c.produceNumber("orders"))
	killed := c.killLeader("orders")
	feed.stop()
	c.flush()

	require.Equal(t, []string{"orders"}, c.tool(topicsTool, "--list --exclude-internal"))
	described := c.tool(topicsTool, "--describe --topic orders")
	require.Len(t, described, 1+partitions)
	require.Regexp(t, `^Topic: orders TopicId: [\w-]{22} PartitionCount: 3 ReplicationFactor: 3 Configs: .*cleanup.policy=compact,delete`, described[0])
	for i := range int32(partitions) {
		p := c.awaitPartition("orders", i, "without the dead broker", func(p client.Partition) bool { return len(p.ISR) == 2 })
		require.Contains(t, described[1+i], fmt.Sprintf("Partition: %d Leader: %d Replicas: %s Isr: %s ", i, p.Leader, commas(p.Replicas), commas(p.ISR)))
	}
	require.Len(t, c.tool(topicsTool, "--describe --topic orders --under-replicated-partitions"), partitions)
	var configs []string
	for _, line := range c.tool(configsTool, orders+"--describe")[1:] {
		configs = append(configs, strings.Fields(line)[0])
	}
	require.ElementsMatch(t, []string{"cleanup.policy=compact,delete", "compression.type=producer"}, configs)

	elect := "--election-type preferred --topic orders --partition 0"
	tooEarly := c.startTool(leaderElectionTool, elect)
	require.Error(t, tooEarly.wait())
	require.Contains(t, strings.Join(tooEarly.lines(""), "\n")+tooEarly.log(), "PreferredLeaderNotAvailableException")
	c.revive(killed)
	c.awaitBrokers()
	// The controller may be first to hand leadership back.
	require.Regexp(t, `^(Successfully completed leader election|Valid replica already elected).* orders-0$`, c.tool(leaderElectionTool, elect)[0])
	c.awaitPartition("orders", 0, "led by its preferred replica", func(p client.Partition) bool { return p.Leader == killed })

	c.checkLogDirs("orders")
	require.Contains(t, strings.Join(c.tool(configsTool, "--entity-type brokers --entity-name 1 --describe --all"), "\n"), "\nmin.insync.replicas=")
	require.Empty(t, c.tool(topicsTool, "--delete --topic orders"))
	require.Empty(t, c.tool(topicsTool, "--list --exclude-internal"))
}

// checkLogDirs wants each broker to report each partition, with the size that it has at its leader.
func (c *cluster) checkLogDirs(topic string) {
	c.t.Helper()
	type replica struct {
		Partition string
		Size      int64
	}
	var want []replica
	for i := range int32(partitions) {
		p := c.awaitPartition(topic, i, "in sync", func(p client.Partition) bool { return len(p.ISR) == len(p.Replicas) })
		want = append(want, replica{fmt.Sprintf("%s-%d", topic, i), p.Bytes})
	}
	var report struct {
		Brokers []struct {
			Broker  int32
			LogDirs []struct {
				LogDir     string
				Partitions []replica
			}
		}
	}
	lines := c.tool(logDirsTool, "--describe --topic-list "+topic)
	require.NoError(c.t, json.Unmarshal([]byte(lines[len(lines)-1]), &report))
	require.Len(c.t, report.Brokers, len(c.Brokers))
	for _, broker := range report.Brokers {
		require.Len(c.t, broker.LogDirs, 1)
		require.Equal(c.t, c.Broker(broker.Broker).DataDir(), broker.LogDirs[0].LogDir)
		require.ElementsMatch(c.t, want, broker.LogDirs[0].Partitions)
	}
}

func TestToolsForGroupsAndOffsets(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "orders")
	classic := c.consumer(clients4, "Consume", "orders")
	modern := c.consumer(clients4, "Consume", "orders", "group.id=new-readers", "group.protocol=consumer")
	feed := c.feed(0, brisk, c.produceNumber("orders"))
	c.killCoordinator("readers", "orders")
	feed.stop()
	c.flush()
	ends := c.ends("orders")

	latest := fmt.Sprintf("orders:0:%d orders:1:%d orders:2:%d", ends[0], ends[1], ends[2])
	require.Equal(t, strings.Fields(latest), c.tool(getOffsetsTool, "--topic orders"))
	require.ElementsMatch(t, []string{"GROUP TYPE STATE", "readers Classic Stable", "new-readers Consumer Stable"}, c.tool(groupsTool, "--list --state --type"))
	for group, consumer := range map[string]*program{"readers": classic, "new-readers": modern} {
		c.awaitNoLag(group, "orders")
		described := c.tool(groupsTool, "--describe --group "+group)[1:]
		slices.Sort(described)
		require.Len(t, described, partitions)
		for partition, end := range ends {
			require.Regexp(t, fmt.Sprintf(`^%s orders %d %d %[3]d 0 \S+ /127\.0\.0\.1 consumer-%[1]s-1$`, group, partition, end), described[partition])
		}
		require.Contains(t, c.tool(groupsTool, "--describe --members --verbose --group "+group)[1], "orders:0,1,2")
		require.Contains(t, strings.Join(c.tool(groupsTool, "--delete --group "+group), "\n"), "GroupNotEmptyException")

		consumer.finish()
		c.tool(groupsTool, "--reset-offsets --topic orders --shift-by -5 --execute --group "+group)
		require.Equal(t, []int64{ends[0] - 5, ends[1] - 5, ends[2] - 5}, c.committed(group, "orders"))
		c.tool(groupsTool, "--delete-offsets --topic orders:1 --group "+group)
		require.Equal(t, []int64{ends[0] - 5, 0, ends[2] - 5}, c.committed(group, "orders"))
	}

	request := c.writeFile("offsets.json", `{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "offset": 3}]}`)
	require.Contains(t, c.tool(deleteRecordsTool, "--offset-json-file", request), "partition: orders-0 low_watermark: 3")
	require.ElementsMatch(t, []string{"orders:0:3", "orders:1:0", "orders:2:0"}, c.tool(getOffsetsTool, "--topic orders --time earliest"))
	c.tool(groupsTool, "--reset-offsets --topic orders --to-earliest --execute --group readers")
	require.Equal(t, []int64{3, 0, 0}, c.committed("readers", "orders"))
	require.Regexp(t, "^Deletion of .* was successful", c.tool(groupsTool, "--delete --group readers --group new-readers")[0])
	require.Empty(t, c.tool(groupsTool, "--list"))
}
