package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// slowRate would take minutes over the logs of these tests.
const slowRate = 1 << 10

// movedLog is a topic of one partition, and the records that it must have.
type movedLog struct {
	*testing.T
	cluster *harness.Cluster
	admin   *client.Client
	topic   client.Topic
	records string
}

func newMovedLog(t *testing.T, cluster *harness.Cluster, name string, replicas ...int32) *movedLog {
	admin, err := client.Dial(t.Context(), client.Config{Brokers: cluster.Addrs(), Timeout: patience})
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	l := &movedLog{T: t, cluster: cluster, admin: admin}
	l.topic, err = admin.CreateTopic(t.Context(), client.TopicSpec{Name: name, Replicas: int32(len(replicas))})
	require.NoError(t, err)
	l.move(0, replicas...)
	l.awaitOn(replicas...)
	l.write(20)
	return l
}

// write adds batches of 16 KiB.
func (l *movedLog) write(batches int) {
	producer, err := l.admin.NewProducer(l.Context(), l.topic.Name, client.ProducerConfig{})
	require.NoError(l, err)
	defer producer.Close()
	for range batches {
		value := fmt.Sprint(len(l.records), strings.Repeat(".", 16<<10))
		l.records += value + "\n"
		require.NoError(l, producer.SendTo(l.Context(), 0, &client.Record{Value: []byte(value)}, func(_ client.Ack, err error) { assert.NoError(l, err) }))
		require.NoError(l, producer.Flush(l.Context()))
	}
}

func (l *movedLog) move(rate int64, to ...int32) {
	_, err := l.admin.MovePartition(l.Context(), client.TopicPartition{Topic: l.topic.Name}, to, client.MoveOptions{Rate: rate})
	require.NoError(l, err)
}

func (l *movedLog) eventually(check func(ctx context.Context, t *assert.CollectT)) {
	l.Helper()
	require.EventuallyWithT(l, func(t *assert.CollectT) { check(l.Context(), t) }, patience, pollInterval/5)
}

// awaitCopied returns the move once it has copied so many bytes.
func (l *movedLog) awaitCopied(doneBytes int64) (move client.Move) {
	l.eventually(func(ctx context.Context, t *assert.CollectT) {
		placement, err := l.admin.Placement(ctx)
		require.NoError(t, err)
		require.Len(t, placement.Moves, 1)
		move = placement.Moves[0]
		require.GreaterOrEqual(t, move.Bytes-move.BytesLeft, doneBytes)
	})
	return move
}

// awaitOn waits until just these brokers are listed, and no other that runs has the log.
func (l *movedLog) awaitOn(replicas ...int32) {
	l.Helper()
	l.eventually(func(ctx context.Context, t *assert.CollectT) {
		topic, err := l.admin.Topic(ctx, l.topic.Name)
		require.NoError(t, err)
		require.Equal(t, replicas, topic.Partitions[0].Replicas)
		require.ElementsMatch(t, replicas, topic.Partitions[0].ISR)
		for _, broker := range l.cluster.Brokers {
			if broker.Running() && !slices.Contains(replicas, broker.ID()) {
				require.NoDirExists(t, l.dirOn(broker.ID()))
			}
		}
	})
}

func (l *movedLog) dirOn(broker int32) string {
	return filepath.Join(l.cluster.Broker(broker).DataDir(), "topics", l.topic.ID, "0")
}

// damageFirstBatch changes a byte on the disk, which only a read of it can find.
func (l *movedLog) damageFirstBatch(broker int32) {
	segments, err := filepath.Glob(filepath.Join(l.dirOn(broker), "*.log"))
	require.NoError(l, err)
	require.NotEmpty(l, segments)
	file, err := os.OpenFile(segments[0], os.O_WRONLY, 0)
	require.NoError(l, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("!"), 1000)
	require.NoError(l, err)
}

func (l *movedLog) requireWhole() {
	l.Helper()
	require.True(l, l.records == succeed(l.T, l.cluster, "", "consume", l.topic.Name), "the records differ")
}

func TestReplicasMove(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Flags: []string{"--scrub-rate", "0"}})

	t.Run("a slow move tells its progress, holds up no write, and finishes at a new rate", func(t *testing.T) {
		l := newMovedLog(t, cluster, "paced", 1)
		l.move(slowRate, 2)
		before := l.awaitCopied(1)
		require.EqualValues(t, slowRate, before.Rate)
		require.Greater(t, before.BytesLeft, before.Bytes/2)

		l.write(40)
		after := l.awaitCopied(40 * 16 << 10)
		require.Positive(t, after.BytesLeft, "only what was written meanwhile is copied past the pace")

		_, err := l.admin.PaceMoves(t.Context(), client.Unpaced)
		require.NoError(t, err)
		l.awaitOn(2)
		l.requireWhole()
	})

	t.Run("a cancel frees the target's disk", func(t *testing.T) {
		l := newMovedLog(t, cluster, "cancelled", 1)
		l.move(slowRate, 2)
		l.awaitCopied(1)
		require.DirExists(t, l.dirOn(2))
		_, err := l.admin.CancelMoves(t.Context())
		require.NoError(t, err)
		l.awaitOn(1)

		l.move(0, 2)
		l.awaitOn(2)
		l.requireWhole()
	})

	t.Run("a target that was damaged during its copy is mended before the source goes", func(t *testing.T) {
		l := newMovedLog(t, cluster, "bad-target", 1)
		l.move(slowRate, 2)
		l.awaitCopied(1)
		l.damageFirstBatch(2)
		l.move(client.Unpaced, 2)
		l.awaitOn(2)
		l.requireWhole()
		require.Contains(t, cluster.Broker(2).Log(), "log is mended")
	})

	t.Run("the replica that stays is mended from the one that goes", func(t *testing.T) {
		l := newMovedLog(t, cluster, "bad-source", 3, 1)
		l.damageFirstBatch(3)
		l.move(0, 3)
		l.awaitOn(3)
		l.requireWhole()
		require.Contains(t, cluster.Broker(3).Log(), "log is mended")
	})
}

// Broker 1 is dead while its partition leaves it, so its disk still names brokers 1 and 2.
func TestARebuildFindsAPartitionThatMovedOffADeadBroker(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	l := newMovedLog(t, cluster, "orders", 1, 2)
	cluster.Broker(1).Kill()
	l.move(0, 3)
	l.awaitOn(3)
	l.write(5)
	require.DirExists(t, l.dirOn(1))

	require.NoError(t, cluster.Broker(2).Terminate(t.Context()))
	require.NoError(t, cluster.Broker(3).Terminate(t.Context()))
	for _, id := range []int32{1, 2, 3} {
		options := cluster.BrokerOptions(id)
		options.ZooKeeper, options.Flags = options.ZooKeeper+"-rebuilt", append(options.Flags, "--rebuild-metadata")
		cluster.Brokers[id-1] = replace(t, cluster.Broker(id), options)
	}
	var err error
	l.admin, err = client.Dial(t.Context(), client.Config{Brokers: cluster.Addrs(), Timeout: patience})
	require.NoError(t, err)
	defer l.admin.Close()
	l.awaitOn(3)
	l.requireWhole()

	// Broker 1 saw no step of the move, and must still be able to tell the next rebuild.
	placement, err := os.ReadFile(l.dirOn(1) + ".placement")
	require.NoError(t, err)
	require.Contains(t, string(placement), `"replicas":[3]`)
}

// replace starts a broker on the directory of one that is stopped.
func replace(t *testing.T, stopped *harness.Broker, options harness.BrokerOptions) *harness.Broker {
	require.NoError(t, stopped.Close())
	options.Dir = filepath.Dir(stopped.DataDir())
	broker, err := harness.StartBroker(t.Context(), options)
	require.NoError(t, err)
	return broker
}
