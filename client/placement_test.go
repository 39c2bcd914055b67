package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/naming"
)

func TestAnInternalTopicThatHasGrownOnHasArrived(t *testing.T) {
	move := func(topic string, from, to []int32) *Move {
		return &Move{TopicPartition: TopicPartition{Topic: topic}, From: from, To: to}
	}
	one, two, three := []int32{1}, []int32{1, 2}, []int32{1, 2, 3}
	require.True(t, move("orders", one, two).arrivedAt(two))
	require.False(t, move("orders", one, two).arrivedAt(three))
	require.True(t, move(naming.OffsetsTopic, one, two).arrivedAt(three))
	require.False(t, move(naming.OffsetsTopic, one, two).arrivedAt(one), "cancelled")
	require.False(t, move(naming.OffsetsTopic, three, two).arrivedAt(three), "cancelled")
	require.False(t, move(naming.OffsetsTopic, one, two).arrivedAt([]int32{1, 3, 4}), "replaced")
}
