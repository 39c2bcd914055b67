package client_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

func TestGroupLagCountsOnlyWhatIsLeft(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx, partition := testContext(t), partitionOfT(0)
	produceValues(t, c, 0, numbered(0, 10)...)
	_, err := c.ResetGroup(ctx, "g", map[client.TopicPartition]client.Position{partition: client.AtOffset(2)}, false)
	require.NoError(t, err)
	_, err = c.Trim(ctx, partition, client.AtOffset(6))
	require.NoError(t, err)
	require.Equal(t, []client.GroupPartition{{TopicPartition: partition, Committed: 2, StartOffset: 6, HighWatermark: 10, Lag: 4, Skipped: 4}}, describeGroup(t, c).Partitions)

	strict := joinGroup(t, c, client.GroupConfig{})
	require.ErrorIs(t, pollGroupError(t, strict), client.ErrOffsetOutOfRange)
	require.NoError(t, strict.Close(ctx))
	var skips []client.Skip
	g := joinGroup(t, c, client.GroupConfig{ConsumerConfig: client.ConsumerConfig{
		OutOfRange: client.OutOfRangeNearest, OnSkip: func(s client.Skip) { skips = append(skips, s) },
	}})
	require.Equal(t, numbered(6, 10), pollGroup(t, g, 4))
	require.Equal(t, []client.Skip{{TopicPartition: partition, From: 2, To: 6}}, skips)
}

func TestGroupIsResetAndDeletedOnlyWithoutMembers(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	ctx := testContext(t)
	groups, err := c.Groups(ctx)
	require.NoError(t, err)
	require.Empty(t, groups)

	produceValues(t, c, 0, numbered(0, 10)...)
	g := joinGroup(t, c, client.GroupConfig{})
	pollGroup(t, g, 10)
	require.NoError(t, g.Commit(ctx))
	group := describeGroup(t, c)
	require.Equal(t, []client.TopicPartition{partitionOfT(0), partitionOfT(1)}, group.Members[0].Partitions)
	require.Equal(t, group.Members[0].ID, group.Partitions[1].MemberID)
	groups, err = c.Groups(ctx)
	require.NoError(t, err)
	require.Equal(t, []client.Group{{Name: "g", Protocol: "classic", State: "Stable", Generation: 1, Assignor: "cooperative-sticky"}}, groups)

	positions := map[client.TopicPartition]client.Position{partitionOfT(0): client.Last(3), partitionOfT(1): client.AtOffset(5)}
	_, err = c.ResetGroup(ctx, "g", positions, false)
	require.ErrorIs(t, err, client.ErrGroupNotEmpty)
	require.ErrorIs(t, c.DeleteGroup(ctx, "g"), client.ErrGroupNotEmpty)
	require.NoError(t, g.Close(ctx))

	_, err = c.ResetGroup(ctx, "g", map[client.TopicPartition]client.Position{partitionOfT(0): client.Start(), partitionOfT(2): client.AtOffset(0)}, false)
	require.ErrorIs(t, err, client.ErrUnknownPartition)
	for _, dryRun := range []bool{true, false} {
		resets, err := c.ResetGroup(ctx, "g", positions, dryRun)
		require.NoError(t, err)
		require.Equal(t, []client.OffsetReset{{TopicPartition: partitionOfT(0), From: 10, To: 7}, {TopicPartition: partitionOfT(1), Clamped: true}}, resets)
	}
	require.Equal(t, []int64{7, 0}, committedOffsets(t, c))

	require.NoError(t, c.DeleteGroup(ctx, "g"))
	require.ErrorIs(t, c.DeleteGroup(ctx, "g"), client.ErrUnknownGroup)
}
