package compat

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const (
	patience   = 2 * time.Minute
	partitions = 3
)

// cluster is three brokers, as one test sees them.
type cluster struct {
	*harness.Cluster

	t *testing.T
	// ctx ends with the test, or with its patience.
	ctx context.Context
	// abort ends ctx from any goroutine, and so fails whatever the test waits for.
	abort  context.CancelCauseFunc
	native *client.Client
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	return connect(t, harness.NewCluster(t, harness.ClusterOptions{}))
}

func connect(t *testing.T, brokers *harness.Cluster) *cluster {
	t.Helper()
	return connectFor(t, brokers, patience)
}

func connectFor(t *testing.T, brokers *harness.Cluster, limit time.Duration) *cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	ctx, abort := context.WithCancelCause(ctx)
	native, err := client.Dial(ctx, client.Config{Brokers: brokers.Addrs()})
	require.NoError(t, err)
	t.Cleanup(native.Close)
	return &cluster{Cluster: brokers, t: t, ctx: ctx, abort: abort, native: native}
}

func (c *cluster) run(name string, test func(*cluster)) {
	c.t.Run(name, func(t *testing.T) { test(connect(t, c.Cluster)) })
}

// runTogether runs a subtest for each case, all at once: they mostly wait, and t.Parallel allows one for each core.
func runTogether[Case any](c *cluster, cases map[string]Case, test func(*cluster, Case)) {
	var all sync.WaitGroup
	for name, each := range cases {
		all.Go(func() { c.run(name, func(c *cluster) { test(c, each) }) })
	}
	all.Wait()
}

func (c *cluster) topicName() string { return strings.ReplaceAll(c.t.Name(), "/", ".") }

// createTopic names the topic after the test.
func (c *cluster) createTopic(partitions int32, settings map[string]string) string {
	c.t.Helper()
	name := c.topicName()
	_, err := c.native.CreateTopic(c.ctx, client.TopicSpec{Name: name, Partitions: partitions, Replicas: 3, Settings: settings})
	require.NoError(c.t, err)
	return name
}

func (c *cluster) franz(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	franz, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addrs()...), kgo.AlwaysRetryEOF())...)
	require.NoError(c.t, err)
	c.t.Cleanup(franz.Close)
	return franz
}

func (c *cluster) until(condition func() bool) {
	c.t.Helper()
	for !condition() {
		require.NoError(c.t, context.Cause(c.ctx), "the condition never held")
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitStored waits until the topic has so many committed records, and fails if it has more.
func (c *cluster) awaitStored(topic string, count int) {
	c.t.Helper()
	var total int64
	c.until(func() bool {
		ends, err := c.native.TopicOffsets(c.ctx, topic, client.End())
		require.NoError(c.t, err)
		total = 0
		for _, end := range ends {
			total += end
		}
		return total >= int64(count)
	})
	require.EqualValues(c.t, count, total)
}

// output runs a program to its end, with lines as its input, and returns the lines of its output.
func (c *cluster) output(lines []string, command *exec.Cmd) []string {
	c.t.Helper()
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(lines, "\n")+"\n"), &stderr
	output, err := command.Output()
	require.NoError(c.t, err, "%s: %s", command, &stderr)
	return strings.Fields(string(output))
}

func (c *cluster) kcat(lines []string, args ...string) []string {
	c.t.Helper()
	return c.output(lines, exec.CommandContext(c.ctx, "kcat", append([]string{"-b", c.BrokerList()}, args...)...))
}

func number(n int) string { return fmt.Sprintf("value-%06d", n) }

func numbers(from, until int) (values []string) {
	for n := from; n < until; n++ {
		values = append(values, number(n))
	}
	return values
}
