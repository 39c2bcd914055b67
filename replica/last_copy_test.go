package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
)

// behindPurge returns a leader of 30 records that has purged tombstones up to
// offset 25, and a follower that has only the first 20.
func behindPurge(t *testing.T) (leader, follower *node) {
	leader, follower = pair(t)
	leader.commitMany(20, follower)
	for offset := 20; offset < 30; offset++ {
		leader.produce(codec.AcksLeader, numbered(offset))
		leader.drain()
	}
	var batches []codec.Batch
	for offset := range int64(30) {
		data, err := leader.log.Read(offset, offset+1, 1, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
		require.NoError(t, err)
		batches = append(batches, data)
	}
	require.NoError(t, leader.log.Reset(storage.Base{Epoch: codec.NoEpoch, PurgedOffset: 25}))
	for _, batch := range batches {
		require.NoError(t, leader.log.StageCopy(batch))
		require.NoError(t, leader.log.Write())
	}
	require.NoError(t, leader.log.Sync())
	electAt(1, codec.Checkpoint{Offset: 20}, leader, follower)
	leader.pass(2 * time.Second)
	return leader, follower
}

func TestFollowerIsNotRestartedBeforeTheLeaderHasCheckedWhatItWouldDrop(t *testing.T) {
	a, b := behindPurge(t)
	a.flip(12)
	b.pullFrom(a)
	require.EqualValues(t, 20, b.log.EndOffset())
	require.True(t, a.mendDue)

	a, b = behindPurge(t)
	b.pullFrom(a)
	require.EqualValues(t, 25, b.log.PurgedOffset())
	require.EqualValues(t, 30, b.log.EndOffset())
}

func TestRecoveryGivesUpNoDamageThatItHasNotAskedAbout(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	a.flip(1)
	b.flip(1)
	flipped := false
	giveUp := func() (result codec.ProbeResult) {
		a.beside(func() {
			result, _ = a.Recover(t.Context(), codec.Probe{Salvage: codec.GiveUpApply}, func(broker int32, query codec.RangeQuery) (codec.RangeCopy, error) {
				if !flipped {
					flipped = true
					a.flip(3)
				}
				return asking(b)(broker, query)
			})
		})
		return result
	}
	first := giveUp()
	require.Empty(t, first.Lost)
	require.True(t, first.Unsure)
	require.Equal(t, []codec.OffsetRange{{From: 1, Until: 2}}, giveUp().Lost)
	a.requireServes(2, 20)
}
