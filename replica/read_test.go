package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestSearchByTimeFindsOnlyWhatCanBeRead(t *testing.T) {
	leader, follower := pair(t)
	leader.commitMany(3, follower)
	leader.Trim(1, new(outcome).Acknowledge)
	leader.checkpoint()
	leader.produce(codec.AcksLeader, "uncommitted")
	leader.drain()
	// Every record is of time 1.
	for timeMillis, want := range map[int64]codec.FoundOffset{1: {Offset: 1, TimeMillis: 1}, 2: {Offset: 3, TimeMillis: -1}} {
		found, err := leader.ListOffset(codec.NoEpoch, timeMillis)
		require.NoError(t, err)
		require.Equal(t, want, found)
	}
}

func TestTailCacheCountsTowardsTheBrokersBound(t *testing.T) {
	leader, _ := pair(t)
	leader.produce(codec.AcksAll, "payload")
	leader.drain()
	require.Positive(t, leader.host.TailBytes())
}
