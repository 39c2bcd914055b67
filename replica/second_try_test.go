package replica

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReplicaIsMendedEachTimeItIsDamaged(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	for _, offset := range []int{3, 12} {
		a.flip(offset)
		a.scrub()
		a.mendFrom(b)
		a.requireServes(0, 20)
	}
}

// A follower that went on from its old log would keep values whose tombstones are gone.
func TestFollowerCopiesAnewAfterARestartThatRanShort(t *testing.T) {
	forEachCall(t, func(call int) bool {
		leader, follower := behindPurge(t)
		require.NoError(t, follower.Pulled(follower.answerFrom(leader), func() {}))
		follower.disk.FailCall(call, syscall.EMFILE)
		follower.drain()
		struck := follower.disk.FailedCall()
		follower.disk.FailCall(0, nil)

		for range follower.host.config.MaxLag / TickInterval {
			follower.pass(TickInterval)
		}
		follower.pullFrom(leader)
		require.EqualValues(t, 25, follower.log.PurgedOffset(), "after %v", struck)
		require.EqualValues(t, 30, follower.log.EndOffset(), "after %v", struck)
		return struck != nil
	})
}
