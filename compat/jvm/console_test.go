//go:build long

package jvm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsoleProducerAndConsumer(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "orders")
	producer := c.startTool(consoleProducerTool, "--topic orders --reader-property parse.key=true --reader-property", "key.separator= ")
	consumer := c.startTool(consoleConsumerTool, "--topic orders --group readers --from-beginning --formatter-property print.key=true")
	feed := c.feed(0, brisk, producer.sayNumber)

	c.killCoordinator("readers", "orders")

	sent := feed.stop()
	producer.finish()
	require.Equal(t, fedByKey(sent), byKey(t, c.read("orders")))
	c.awaitNoLag("readers", "orders")
	consumer.terminate()
	for key, want := range fedByKey(sent) {
		var got []int
		for _, value := range consumer.lines(key + "\t") {
			got = append(got, number(t, value))
		}
		requireAtLeastOnce(t, want, got)
	}
}

func TestProducerAndConsumerBenchmarks(t *testing.T) {
	const records = 60_000
	c := startCluster(t)
	c.createTopics(nil, "load")
	consumer := c.startTool(consumerPerfTestTool, fmt.Sprintf("--topic load --group readers --num-records %d --timeout %d", records, patience.Milliseconds()))
	c.until(func() error {
		group, err := c.native.DescribeGroup(t.Context(), "readers")
		return expect(group.State == "Stable", "the consumer has not joined: %v", err)
	})
	producer := c.startTool(producerPerfTestTool, fmt.Sprintf("--topic load --num-records %d --throughput 2000 --payload-monotonic", records))
	producer.mayEnd, consumer.mayEnd = true, true

	c.killLeader("load")

	producer.finish()
	consumer.finish()
	require.Len(t, producer.lines(fmt.Sprint(records, " records sent, ")), 1)
	report := consumer.lines("")
	require.Len(t, report, 2)
	column := slices.Index(strings.Split(report[0], ", "), "data.consumed.in.nMsg")
	require.NotEqual(t, -1, column)
	require.Equal(t, records, number(t, strings.Split(report[1], ", ")[column]))
	var stored []int
	for _, partition := range c.read("load") {
		inOrder := byKey(t, topicLog{partition})[""]
		require.IsIncreasing(t, inOrder)
		stored = append(stored, inOrder...)
	}
	slices.Sort(stored)
	require.Equal(t, upTo(records), stored)
}
