package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestAllGroupsAndTopicsAreDescribedAsEachIsAlone(t *testing.T) {
	b, c := startTopic(t, 3, nil)
	ctx := testContext(t)
	none, err := c.DescribeGroups(ctx)
	require.NoError(t, err)
	require.Empty(t, none)

	produceValues(t, c, 1, "a", "b", "c")
	require.Len(t, pollGroup(t, joinGroup(t, c, client.GroupConfig{ManualCommit: true}), 3), 3)
	// With so long a name, a page of 512 KiB holds 22 of these groups.
	wide := strings.Repeat("w", 249)
	createTopic(t, c, client.TopicSpec{Name: wide, Partitions: 64})
	positions := map[client.TopicPartition]client.Position{partitionOfT(1): client.AtOffset(1)}
	for index := range int32(64) {
		positions[client.TopicPartition{Topic: wide, Partition: index}] = client.Start()
	}
	for i := range 24 {
		_, err := c.ResetGroup(ctx, fmt.Sprintf("idle-%02d", i), positions, false)
		require.NoError(t, err)
	}

	pages := 0
	b.onRequest(codec.TypeDescribeGroups, func([]byte) verdict {
		if pages++; pages <= 2 {
			return verdict{}
		}
		// That is the first release's answer.
		return verdict{answer: codec.AppendStatus(nil, errcode.Errorf(errcode.InvalidRequest, "not served"))}
	})
	batched, err := c.DescribeGroups(ctx)
	require.NoError(t, err)
	b.locked(func() { require.Equal(t, 2, pages) })
	oneByOne, err := c.DescribeGroups(ctx)
	require.NoError(t, err)
	require.Equal(t, oneByOne, batched)

	require.Len(t, batched, 25)
	require.Len(t, batched[0].Members, 1)
	require.EqualValues(t, 2, batched[24].Partitions[1].Lag)
	for _, group := range []client.Group{batched[0], batched[24]} {
		alone, err := c.DescribeGroup(ctx, group.Name)
		require.NoError(t, err)
		require.Equal(t, alone, group)
	}

	topics, err := c.DescribeTopics(ctx)
	require.NoError(t, err)
	require.Len(t, topics, 3)
	for _, topic := range topics[1:] {
		alone, err := c.DescribeTopic(ctx, topic.Name)
		require.NoError(t, err)
		require.Equal(t, alone, topic)
	}
}
