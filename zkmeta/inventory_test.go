package zkmeta

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestAnInventoryOfLongSettingsFitsZooKeeper(t *testing.T) {
	long := codec.ConfigChange{Name: "leader.replication.throttled.replicas", Value: strings.Repeat("0:1,", 1000)}
	values, err := settings.ApplyConfigs(settings.Defaults(1), 1, []codec.ConfigChange{long})
	require.NoError(t, err)
	partitions := make([]StoredPartition, 300)
	for i := range partitions {
		partitions[i] = StoredPartition{Partition: codec.PartitionID{Index: int32(i)}, Settings: values}
	}
	parts := splitInventory(partitions)
	require.Equal(t, partitions, slices.Concat(parts...))
	for _, part := range parts {
		require.Less(t, len(tree.Encode(tree.Inventory{Partitions: part})), 512<<10)
	}
}
