package client_test

import (
	"bytes"
	"context"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

func TestDialNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	closed := harness.NewAddr(t)

	for address, cause := range map[string]string{
		closed: "connection refused", silent.Addr().String(): "no answer", web.Listener.Addr().String(): "",
	} {
		_, err := client.Dial(testContext(t), client.Config{Brokers: []string{address}, Timeout: time.Second})
		require.ErrorIs(t, err, client.ErrNoBroker)
		require.ErrorContains(t, err, address)
		require.ErrorContains(t, err, cause)
	}
	_, err = client.Dial(testContext(t), client.Config{Brokers: []string{"no-port"}})
	require.ErrorContains(t, err, "HOST:PORT")

	c, err := client.Dial(testContext(t), client.Config{Brokers: []string{closed, silent.Addr().String(), startBroker(t).Addr()}})
	require.NoError(t, err, "one good address is enough")
	c.Close()
	_, err = c.Topics(testContext(t))
	require.ErrorIs(t, err, client.ErrClosed)
}

func TestClientKeepsToItsCluster(t *testing.T) {
	b, _ := startTopic(t, 1, nil)
	c := dialWithTimeout(t, b.Addr(), 2*time.Second)
	b.stop()
	b.config.DataDir += "/other"
	b.start()
	_, err := c.Topics(testContext(t))
	require.ErrorContains(t, err, "belongs to cluster")
}

func TestTopicLifeCycle(t *testing.T) {
	b, c := startTopic(t, 2, map[string]string{"retention-time": "3d"})
	ctx := testContext(t)
	produceValues(t, c, 1, numbered(0, 5)...)

	topic, err := c.DescribeTopic(ctx, "t")
	require.NoError(t, err)
	require.Equal(t, "3d", topic.Settings["retention-time"])
	second := topic.Partitions[1]
	require.NoError(t, second.Err)
	require.Equal(t, []int32{second.Leader}, second.ISR)
	require.Equal(t, []int64{0, 5, 5}, []int64{second.StartOffset, second.HighWatermark, second.EndOffset})
	require.Positive(t, second.Bytes)

	topic, err = c.AlterTopic(ctx, "t", client.TopicChange{Partitions: 3, Reset: []string{"retention-time"}})
	require.NoError(t, err)
	require.Equal(t, "7d", topic.Settings["retention-time"])
	ends, err := c.TopicOffsets(ctx, "t", client.End())
	require.NoError(t, err)
	require.Equal(t, []int64{0, 5, 0}, ends)

	offsets, err := c.Offsets(ctx, map[client.TopicPartition]client.Position{
		partitionOfT(0): client.AtOffset(9), partitionOfT(1): client.Last(2), partitionOfT(2): client.Start(),
	})
	require.NoError(t, err)
	require.Equal(t, map[client.TopicPartition]int64{partitionOfT(0): 9, partitionOfT(1): 3, partitionOfT(2): 0}, offsets)

	cluster, err := c.Cluster(ctx)
	require.NoError(t, err)
	require.True(t, cluster.Healthy())
	require.Equal(t, []client.Broker{{ID: cluster.Controller, Address: b.Addr()}}, cluster.Brokers)
	require.Equal(t, 3, cluster.Partitions)

	require.NoError(t, c.DeleteTopic(ctx, "t"))
	topics, err := c.Topics(ctx)
	require.NoError(t, err)
	require.Empty(t, topics)
	require.ErrorIs(t, c.DeleteTopic(ctx, "t"), client.ErrUnknownTopic)
}

func TestBadAdminCallsFailWithoutRetries(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	for want, spec := range map[error]client.TopicSpec{
		client.ErrTopicExists:       {Name: "t"},
		client.ErrInvalidTopic:      {Name: "a/b"},
		client.ErrInvalidPartitions: {Name: "u", Partitions: -3},
		client.ErrInvalidReplicas:   {Name: "u", Replicas: 2},
		client.ErrInvalidSetting:    {Name: "u", Settings: map[string]string{"colour": "red"}},
	} {
		_, err := c.CreateTopic(ctx, spec)
		require.ErrorIs(t, err, want)
	}
	_, err := c.DescribeTopic(ctx, "missing")
	require.ErrorIs(t, err, client.ErrUnknownTopic)
	_, err = c.Trim(ctx, partitionOfT(1), client.End())
	require.ErrorIs(t, err, client.ErrUnknownPartition)
	for _, offset := range []int64{-1, 1} {
		_, err = c.Trim(ctx, partitionOfT(0), client.AtOffset(offset))
		require.ErrorIs(t, err, client.ErrOffsetOutOfRange)
	}
	_, err = c.Recover(ctx, partitionOfT(0), false)
	require.Error(t, err, "the partition is not offline")
	require.NoError(t, ctx.Err())
}

func TestAdminCallsSurviveTheLossOfTheirReplies(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	b.onReply(codec.TypeCreateTopic, onNth(1, verdict{cut: true}))
	b.onReply(codec.TypeDeleteTopic, onNth(1, verdict{cut: true}))
	createTopic(t, c, client.TopicSpec{Name: "u"})
	require.NoError(t, c.DeleteTopic(testContext(t), "u"))
	_, err := c.DescribeTopic(testContext(t), "u")
	require.ErrorIs(t, err, client.ErrUnknownTopic)
}

func TestDescribeIsUsefulWithoutTheLeader(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	b.onRequest(codec.TypePartitionStatus, always(verdict{cut: true}))
	topic, err := c.DescribeTopic(testContext(t), "t")
	require.NoError(t, err)
	require.ErrorContains(t, topic.Partitions[0].Err, b.Addr())
	require.Len(t, topic.Partitions[0].Replicas, 1)
	require.EqualValues(t, -1, topic.Partitions[0].HighWatermark)
}

func TestSilentConnectionIsReplaced(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	b.onRequest(codec.TypeMetadata, always(verdict{drop: true}))
	b.locked(func() { // Only a new connection ends the silence.
		b.requests[codec.TypeHello] = func([]byte) verdict {
			delete(b.requests, codec.TypeMetadata)
			return verdict{}
		}
	})
	_, err := c.Topics(testContext(t))
	require.NoError(t, err)
}

func TestCancellingEndsACall(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx, cancel := context.WithCancel(t.Context())
	b.onRequest(codec.TypeAlterTopic, func([]byte) verdict {
		cancel()
		return verdict{drop: true}
	})
	_, err := c.AlterTopic(ctx, "t", client.TopicChange{})
	require.Equal(t, context.Canceled, err)
}

func TestDamagedPartitionIsDescribedAndRecovered(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	for _, value := range []string{"before", "to be damaged", "after"} {
		produceValues(t, c, 0, value)
	}
	b.stop()
	require.NoError(t, filepath.WalkDir(b.config.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if at := bytes.Index(data, []byte("to be damaged")); at >= 0 {
			data[at] ^= 1
			return os.WriteFile(path, data, 0o600)
		}
		return err
	}))
	b.start()

	// The damage may come to light only when it is read.
	k, err := c.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, k.Assign(ctx, map[client.TopicPartition]client.Position{partitionOfT(0): client.AtOffset(0)}))
	var plan client.Recovery
	eventually(t, func() bool { plan, err = c.Recover(ctx, partitionOfT(0), false); return err == nil })
	require.False(t, plan.Applied)
	require.Equal(t, []client.OffsetRange{{From: 1, Until: 2}}, plan.Lost)

	topic, err := c.DescribeTopic(ctx, "t")
	require.NoError(t, err)
	require.NoError(t, topic.Partitions[0].Err, "only the hole is unreadable")
	require.Len(t, topic.Partitions[0].Warnings, 1)
	require.Contains(t, topic.Partitions[0].Warnings[0], "topic recover")
	cluster, err := c.Cluster(ctx)
	require.NoError(t, err)
	require.Equal(t, []client.TopicPartition{partitionOfT(0)}, cluster.Damaged)
	require.False(t, cluster.Healthy())

	done, err := c.Recover(ctx, partitionOfT(0), true)
	require.NoError(t, err)
	require.True(t, done.Applied)
	cluster, err = c.Cluster(ctx)
	require.NoError(t, err)
	require.True(t, cluster.Healthy())
	require.Equal(t, []string{"before", "after"}, pollValues(t, k, 2))
}
