//go:build long

package jvm

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var streamsProgram = newClassPath("streams", "streams")

// orderBook makes up the orders that CountOrders reads, and knows what it must make of them.
type orderBook struct{ start time.Time }

func regionOf(order int) string { return fmt.Sprintf("region-%d", order%keys%5) }

// timeOf spreads the orders over seven minutes, so that each run of the program adds to every window.
func (b orderBook) timeOf(order int) time.Time {
	return b.start.Add(time.Duration(order%7) * time.Minute)
}

func (b orderBook) windowOf(order int) string {
	return fmt.Sprintf("%s@%d", regionOf(order), b.timeOf(order).UnixMilli())
}

func (b orderBook) countByWindow(orders []int) map[string]int {
	counts := make(map[string]int)
	for _, order := range orders {
		counts[b.windowOf(order)]++
	}
	return counts
}

func TestStreamsJoinsCountsAndRestores(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "customers", "orders", "shipments", "counts")
	book := orderBook{time.Now().Truncate(time.Minute).Add(-10 * time.Minute)}
	for n := range keys {
		c.produce(&kgo.Record{Topic: "customers", Key: []byte(keyOf(n)), Value: []byte(regionOf(n)), Timestamp: book.start.Add(-time.Minute)})
	}
	c.flush()
	place := func(order int) {
		c.produce(&kgo.Record{Topic: "orders", Key: []byte(strconv.Itoa(order)), Value: []byte(keyOf(order)), Timestamp: book.timeOf(order)})
	}

	first := c.java(streamsProgram, "CountOrders", c.BrokerList(), t.TempDir())
	feed := c.feed(0, brisk, place)
	c.awaitCommitPast("counter", "counter-by-region-repartition", 0)
	killed := c.killLeader("counter-minutes-changelog")
	placed := feed.stop()
	c.drainStreams()
	first.finish()
	c.checkStreamsOutput(book, placed, first)

	// With an empty directory, all state comes from the changelogs, while their first leader is still dead.
	second := c.java(streamsProgram, "CountOrders", c.BrokerList(), t.TempDir())
	feed = c.feed(placed, brisk, place)
	c.until(func() error { return expect(len(second.lines("counted ")) > 500, "the second run counts too little") })
	c.revive(killed)
	c.killCoordinator("counter", "orders")
	placed = feed.stop()
	c.drainStreams()
	c.until(func() error {
		starts := c.offsets("counter-by-region-repartition", c.admin.ListStartOffsets)
		return expect(sum(starts) > 0, "Streams has not trimmed its repartition topic")
	})
	second.finish()
	c.checkStreamsOutput(book, placed, first, second)

	restored := func(store string) (records int) {
		for _, count := range second.lines("restored " + store + " ") {
			records += number(t, count)
		}
		return records
	}
	require.GreaterOrEqual(t, restored("regions"), keys)
	require.GreaterOrEqual(t, restored("minutes"), len(book.countByWindow(upTo(placed))))
	require.Equal(t, "compact,delete", c.config("counter-minutes-changelog", "cleanup.policy"))
	require.Equal(t, "compact", c.config("counter-regions-changelog", "cleanup.policy"))
	require.Equal(t, "-1", c.config("counter-by-region-repartition", "retention.ms"))
}

// drainStreams waits for each step of the topology in turn. Streams commits only what it has written the results of.
func (c *cluster) drainStreams() {
	c.t.Helper()
	c.flush()
	for _, topic := range []string{"orders", "counter-by-customer-repartition", "counter-by-region-repartition"} {
		c.awaitNoLag("counter", topic)
	}
}

// checkStreamsOutput allows a count to be too high only by the orders that were seen to be counted again.
func (c *cluster) checkStreamsOutput(book orderBook, placed int, runs ...*program) {
	t := c.t
	t.Helper()
	var shipped, counted []int
	for _, record := range slices.Concat(c.read("shipments")...) {
		order := number(t, string(record.Key))
		require.Equal(t, regionOf(order), string(record.Value), "the region of order %d", order)
		shipped = append(shipped, order)
	}
	slices.Sort(shipped)
	require.Equal(t, upTo(placed), slices.Compact(shipped), "the orders that were joined")

	for _, run := range runs {
		for _, order := range run.lines("counted ") {
			counted = append(counted, number(t, order))
		}
	}
	t.Logf("%d orders were counted %d times", placed, len(counted))
	least, most := book.countByWindow(upTo(placed)), book.countByWindow(counted)
	latest := make(map[string]int)
	for window, counts := range byKey(t, c.read("counts")) {
		latest[window] = counts[len(counts)-1]
	}
	require.Len(t, latest, len(least))
	for window, count := range latest {
		require.True(t, least[window] <= count && count <= most[window], "%s counts %d, not %d to %d", window, count, least[window], most[window])
	}
}
