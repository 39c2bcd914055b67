//go:build long

package jvm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// steady puts records in every transaction, and leaves a small backlog while a program restarts.
const steady = 25 * time.Millisecond

func TestStreamsCountsExactlyOnce(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, c *cluster) {
		c.createTopics(nil, "customers", "orders", "shipments", "counts")
		book := orderBook{time.Now().Truncate(time.Minute).Add(-10 * time.Minute)}
		for n := range keys {
			c.produce(&kgo.Record{Topic: "customers", Key: []byte(keyOf(n)), Value: []byte(regionOf(n)), Timestamp: book.start.Add(-time.Minute)})
		}
		c.flush()
		shipments, counts := c.follow("shipments", kgo.ReadCommitted()), c.follow("counts", kgo.ReadCommitted())
		start := func(stateDir string) *program {
			// The group waits for a killed member until its session ends, which by default takes 45 s.
			run := c.java(streamsProgram, "CountOrders", c.BrokerList(), stateDir, "processing.guarantee=exactly_once_v2", "session.timeout.ms=15000")
			counts.awaitProgress()
			return run
		}
		feed := c.feed(0, steady, func(order int) {
			c.produce(&kgo.Record{Topic: "orders", Key: []byte(strconv.Itoa(order)), Value: []byte(keyOf(order)), Timestamp: book.timeOf(order)})
		})

		stateDir := t.TempDir()
		run := start(stateDir)
		c.killBrokers(shipments)
		// With the same directory, the next run has the same transactional id, and fences the last.
		c.killInTransaction(run, "shipments")
		run = start(stateDir)
		// With another, only the timeout ends the open transaction.
		c.killInTransaction(run, "shipments")
		run = start(t.TempDir())

		placed := feed.stop()
		c.flush()
		c.until(func() error {
			counted := 0
			for _, count := range latestByKey(t, counts.log()) {
				counted += count
			}
			return expect(counted >= placed, "%d of %d orders are counted", counted, placed)
		})
		run.finish()

		require.Equal(t, book.countByWindow(upTo(placed)), latestByKey(t, counts.awaitEnd()))
		var shipped []int
		for _, record := range slices.Concat(shipments.awaitEnd()...) {
			order := number(t, string(record.Key))
			require.Equal(t, regionOf(order), string(record.Value), "the region of order %d", order)
			shipped = append(shipped, order)
		}
		slices.Sort(shipped)
		require.Equal(t, upTo(placed), shipped, "the orders that were joined")
		require.Equal(t, c.ends("orders"), c.committed("counter", "orders"))
		shipments.requireAborted()
	})
}

// latestByKey fails if a count ever fell, as it would after an aborted one was read.
func latestByKey(t *testing.T, log topicLog) map[string]int {
	t.Helper()
	latest := make(map[string]int)
	for key, counts := range byKey(t, log) {
		require.True(t, slices.IsSorted(counts), "the counts of %s: %v", key, counts)
		latest[key] = counts[len(counts)-1]
	}
	return latest
}

// To abort what a dead job left open, the sink's default strategy tries transactional ids in turn.
func TestFlinkSumsExactlyOnce(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, c *cluster) { sumExactlyOnce(t, c, "INCREMENTING") })
}

// This strategy reuses its ids, and finds what is open by listing producers and transactions.
func TestFlinkSumsExactlyOnceWithPooledIDs(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, c *cluster) { sumExactlyOnce(t, c, "POOLING") })
}

func sumExactlyOnce(t *testing.T, c *cluster, naming string) {
	c.createTopics(nil, "numbers", "sums")
	sums := c.follow("sums", kgo.ReadCommitted())
	feed := c.feed(0, steady, func(n int) {
		c.produce(&kgo.Record{Topic: "numbers", Key: []byte(keyOf(n)), Value: fmt.Appendf(nil, "%s %d", keyOf(n), n)})
	})
	checkpoints := t.TempDir()
	start := func(options ...string) *program {
		job := c.java(flinkProgram, "SumByKey", append([]string{c.BrokerList(), naming, "execution.checkpointing.dir=file://" + checkpoints}, options...)...)
		sums.awaitProgress()
		return job
	}

	job := start()
	c.killBrokers(sums)
	for range 2 {
		c.killInTransaction(job, "sums")
		job = start("execution.state-recovery.path=file://" + lastCheckpoint(t, checkpoints))
	}

	sent := feed.stop()
	c.flush()
	c.until(func() error { return expect(sums.count() >= sent, "%d of %d sums are committed", sums.count(), sent) })
	job.finish()
	require.Equal(t, []string{"RUNNING"}, job.lines("status "))

	var want, got []string
	for key, numbers := range fedByKey(sent) {
		total := 0
		for i, n := range numbers {
			total += n
			want = append(want, fmt.Sprintf("%s %d %d", key, i+1, total))
		}
	}
	for _, record := range slices.Concat(sums.awaitEnd()...) {
		got = append(got, string(record.Value))
	}
	slices.Sort(want)
	slices.Sort(got)
	require.Equal(t, want, got)
	sums.requireAborted()
}

// lastCheckpoint returns the newest that is complete. A restored job goes on with their numbers.
func lastCheckpoint(t *testing.T, dir string) string {
	t.Helper()
	complete, err := filepath.Glob(filepath.Join(dir, "*", "chk-*", "_metadata"))
	require.NoError(t, err)
	require.NotEmpty(t, complete)
	numberOf := func(path string) int { return number(t, strings.TrimPrefix(filepath.Base(filepath.Dir(path)), "chk-")) }
	return slices.MaxFunc(complete, func(a, b string) int { return numberOf(a) - numberOf(b) })
}
