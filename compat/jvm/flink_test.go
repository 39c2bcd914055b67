//go:build long

package jvm

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var flinkProgram = newClassPath("flink", "flink")

func TestFlinkReadsSumsAndWrites(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "numbers", "sums")
	job := c.java(flinkProgram, "SumByKey", c.BrokerList())
	feed := c.feed(0, brisk, func(n int) {
		c.produce(&kgo.Record{Topic: "numbers", Key: []byte(keyOf(n)), Value: fmt.Appendf(nil, "%s %d", keyOf(n), n)})
	})

	c.revive(c.killCoordinator("summer", "numbers"))
	c.killLeader("sums")

	sent := feed.stop()
	c.flush()
	// Flink commits once a checkpoint is complete, and its sink flushes for each checkpoint.
	c.awaitNoLag("summer", "numbers")
	job.finish()
	require.Equal(t, []string{"RUNNING"}, job.lines("status "))

	// Flink's state is exact even where its sink repeats itself.
	var want []string
	for key, numbers := range fedByKey(sent) {
		total := 0
		for i, n := range numbers {
			total += n
			want = append(want, fmt.Sprintf("%s %d %d", key, i+1, total))
		}
	}
	got := make(map[string]bool)
	for _, record := range slices.Concat(c.read("sums")...) {
		got[string(record.Value)] = true
	}
	slices.Sort(want)
	require.Equal(t, want, slices.Sorted(maps.Keys(got)))
}
