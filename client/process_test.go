package client_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

type transform = func(context.Context, *client.Record, client.Output) error

// startPipeline has count values in each partition of "in", for copying to "t".
func startPipeline(t *testing.T, partitions int32, count int) (*client.Client, client.ProcessConfig) {
	_, c := startTopic(t, partitions, nil)
	ctx := testContext(t)
	createTopic(t, c, client.TopicSpec{Name: "in", Partitions: partitions})
	p := must(c.NewProducer(ctx, "in", client.ProducerConfig{Compression: client.CompressionLZ4}))
	defer p.Close()
	for partition := range partitions {
		sendValues(t, p, partition, numbered(0, count)...)
	}
	require.NoError(t, p.Flush(ctx))
	return c, client.ProcessConfig{Input: client.GroupConfig{Group: "g", Topics: []string{"in"}, HeartbeatInterval: 20 * time.Millisecond}}
}

func copyRecord(ctx context.Context, record *client.Record, out client.Output) error {
	return out.SendTo(ctx, "t", record.Partition, record)
}

// startProcess runs Process until stop, which requires that nothing else ended it.
func startProcess(t *testing.T, c *client.Client, config client.ProcessConfig, f transform) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- c.Process(ctx, config, f) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.ErrorIs(t, <-stopped, context.Canceled)
	})
	t.Cleanup(stop)
	return stop
}

func awaitCommitted(t *testing.T, c *client.Client, offsets ...int64) {
	t.Helper()
	eventually(t, func() bool {
		_, err := c.DescribeGroup(testContext(t), "g")
		return err == nil && slices.Equal(offsets, committedOffsets(t, c))
	})
}

func TestProcessGoesOnFromItsLastCommitAfterAnErrorOrAPanic(t *testing.T) {
	c, config := startPipeline(t, 1, 50)
	ctx, errBad := testContext(t), errors.New("bad record")
	failAt := func(offset int64, fail func() error) transform {
		return func(ctx context.Context, record *client.Record, out client.Output) error {
			if err := copyRecord(ctx, record, out); err != nil || record.Offset != offset {
				return err
			}
			// The output must be in the log, or the abort would have nothing to hide.
			eventually(t, func() bool {
				topic := must(c.DescribeTopic(ctx, "t"))
				return topic.Partitions[0].StableOffset < topic.Partitions[0].HighWatermark
			})
			return fail()
		}
	}
	err := c.Process(ctx, config, failAt(10, func() error { return errBad }))
	require.ErrorIs(t, err, errBad)
	require.ErrorContains(t, err, `topic "in" partition 0: offset 10`)
	require.PanicsWithValue(t, "boom", func() { _ = c.Process(ctx, config, failAt(30, func() error { panic("boom") })) })
	require.Empty(t, describeGroup(t, c).Members)
	for _, status := range must(c.Transactions(ctx)) {
		require.NotEqual(t, "Ongoing", status.State)
	}

	startProcess(t, c, config, copyRecord)
	awaitCommitted(t, c, 50)
	require.Equal(t, numbered(0, 50), settledValues(t, c, 0))
}

func TestProcessIsExactThroughRebalances(t *testing.T) {
	for _, assignor := range []client.Assignor{client.CooperativeSticky, client.Range} {
		t.Run(string(assignor), func(t *testing.T) {
			const count = 4000
			c, config := startPipeline(t, 2, count)
			config.Input.Assignor, config.Input.CommitInterval = assignor, 20*time.Millisecond
			var hurry atomic.Bool
			member := func() (stop func()) {
				var calls atomic.Int64
				stop = startProcess(t, c, config, func(ctx context.Context, record *client.Record, out client.Output) error {
					if calls.Add(1); !hurry.Load() {
						time.Sleep(10 * time.Millisecond) // Input must be left for the members to come.
					}
					return copyRecord(ctx, record, out)
				})
				eventually(t, func() bool { return calls.Load() > 5 })
				return stop
			}
			stopFirst := member()
			member()
			stopFirst()
			member()
			hurry.Store(true)
			awaitCommitted(t, c, count, count)
			require.Equal(t, numbered(0, count), settledValues(t, c, 0))
			require.Equal(t, numbered(0, count), settledValues(t, c, 1))
		})
	}
}

func TestProcessDropsTheWorkOfPartitionsThatItLost(t *testing.T) {
	c, config := startPipeline(t, 2, 20)
	var lost atomic.Bool
	stuckConfig := config
	stuckConfig.Input.RebalanceTimeout, stuckConfig.Output.TransactionTimeout = 500*time.Millisecond, time.Minute
	stuckConfig.Input.OnLose = func(context.Context, []client.TopicPartition) { lost.Store(true) }
	stuck, release := make(chan struct{}), make(chan struct{})
	var once sync.Once
	startProcess(t, c, stuckConfig, func(ctx context.Context, record *client.Record, out client.Output) error {
		err := copyRecord(ctx, record, out)
		once.Do(func() {
			close(stuck)
			select {
			case <-release:
			case <-ctx.Done():
			}
		})
		return err
	})
	<-stuck
	startProcess(t, c, config, copyRecord)
	awaitCommitted(t, c, 20, 20)
	close(release)
	eventually(t, lost.Load)
	require.Equal(t, numbered(0, 20), settledValues(t, c, 0))
	require.Equal(t, numbered(0, 20), settledValues(t, c, 1))
}

func TestProcessRewindsAfterATimeout(t *testing.T) {
	c, config := startPipeline(t, 1, 20)
	config.Output = client.TransactionConfig{TransactionalID: "x", TransactionTimeout: 3 * time.Second}
	var once sync.Once
	startProcess(t, c, config, func(ctx context.Context, record *client.Record, out client.Output) error {
		err := copyRecord(ctx, record, out)
		if record.Offset == 10 {
			once.Do(func() { awaitState(t, c, "CompleteAbort") })
		}
		return err
	})
	awaitCommitted(t, c, 20)
	require.Equal(t, numbered(0, 20), settledValues(t, c, 0))
}

func TestProcessStopsWhenItCannotCommit(t *testing.T) {
	c, config := startPipeline(t, 1, 1)
	ctx := testContext(t)
	err := c.Process(ctx, config, func(ctx context.Context, record *client.Record, out client.Output) error {
		_ = out.Send(ctx, "missing", record) // Ignoring the error must not lose the record.
		return nil
	})
	require.ErrorIs(t, err, client.ErrUnknownTopic)
	require.ErrorContains(t, err, "10 transactions in a row")

	config.Output.TransactionalID = "x"
	err = c.Process(ctx, config, func(ctx context.Context, record *client.Record, out client.Output) error {
		newTransactional(t, c, client.TransactionConfig{})
		return copyRecord(ctx, record, out)
	})
	require.ErrorIs(t, err, client.ErrFenced)
	require.Equal(t, []int64{0}, committedOffsets(t, c))

	config.Input.Uncommitted = true
	require.ErrorContains(t, c.Process(ctx, config, copyRecord), "Uncommitted")
}

// Otherwise the next member would start from a later end, and the lag would never reach 0.
func TestProcessCommitsItsStartAndThePositionAfterAMarker(t *testing.T) {
	c, config := startPipeline(t, 1, 5)
	ctx := testContext(t)
	config.Input.Start = client.End()
	startProcess(t, c, config, copyRecord)
	awaitCommitted(t, c, 5)
	tx := begin(t, newTransactional(t, c, client.TransactionConfig{}))
	require.NoError(t, tx.Send(ctx, "in", valueRecord("new"), nil))
	require.NoError(t, tx.Commit(ctx))
	awaitCommitted(t, c, 7)
	require.Equal(t, []string{"new"}, settledValues(t, c, 0))
}
