package rules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestWhoMayCommit(t *testing.T) {
	w, leader, follower := pair(t)
	require.NoError(t, w.do(commitOf(follower, 1)))
	require.ErrorIs(t, w.do(commitOf(newcomer, 9)), errcode.UnknownMember, "an outsider, while there are members")

	first := w.send(joinOf(leader))
	require.NoError(t, w.do(commitOf(follower, 2)), "before it rejoins")
	next := w.joined(follower, w.send(joinOf(follower)))
	require.ErrorIs(t, w.do(commitOf(next, 9)), errcode.RebalanceInProgress, "before the assignment")
	require.NoError(t, w.do(Sync{GroupMember: w.joined(leader, first)}))
	require.ErrorIs(t, w.do(commitOf(follower, 9)), errcode.IllegalGeneration)
	require.Equal(t, []int64{2}, w.offsets())

	w.pass(session)
	require.ErrorIs(t, w.do(commitOf(next, 9)), errcode.UnknownMember)
	require.NoError(t, w.do(commitOf(newcomer, 0)), "an outsider, once the group is empty")
	require.Equal(t, []int64{0}, w.offsets())
}

func TestOvertakenCommitIsRefusedAlsoByTheNextCoordinator(t *testing.T) {
	w := newWorld(t)
	member := w.form(static("a"))[0]
	older, newer := commitOf(member, 10), commitOf(member, 20)
	older.Sequence, newer.Sequence = 1, 2
	require.NoError(t, w.do(newer))
	require.ErrorIs(t, w.do(older), errcode.OutOfOrderSequence)
	w.failOver()
	require.ErrorIs(t, w.do(older), errcode.OutOfOrderSequence)
	require.Equal(t, []int64{20}, w.offsets())

	restarted := commitOf(w.joined(static("a"), w.send(joinOf(static("a")))), 30)
	restarted.Sequence = 1
	require.NoError(t, w.do(restarted))
}

func TestCommitIsAllOrNothing(t *testing.T) {
	w := newWorld(t)
	require.Len(t, w.shard.Step(w.now, 0, commitOf(newcomer, 1, 2)).Writes, 1)
	bad := commitOf(newcomer, 3, 4)
	bad.Offsets[1].Metadata = strings.Repeat("m", MaxOffsetMetadataBytes+1)
	require.ErrorIs(t, w.do(bad), errcode.OffsetMetadataTooLarge)

	many := commitOf(newcomer, make([]int64, maxOffsets)...)
	many.Offsets[1].Topic = "other"
	require.ErrorIs(t, w.do(many), errcode.GroupFull)
	require.Equal(t, []int64{1, 2}, w.offsets())
	require.Empty(t, w.log)
}

func TestFullShardStillMovesItsOffsets(t *testing.T) {
	w := newWorld(t)
	commit := func(group string) error {
		c := commitOf(codec.GroupMember{Group: group, Generation: codec.NoGeneration}, make([]int64, 250)...)
		for i := range c.Offsets {
			c.Offsets[i].Metadata = strings.Repeat("m", MaxOffsetMetadataBytes)
		}
		return w.do(c)
	}
	var err error
	for group := "g"; err == nil; group += "g" {
		err = commit(group)
		require.LessOrEqual(t, w.shard.bytes, MaxShardBytes)
	}
	require.ErrorIs(t, err, errcode.GroupFull)
	require.NoError(t, commit("g"))
}

func TestDeleteWaitsForMembersAndLasts(t *testing.T) {
	w, leader, follower := pair(t)
	require.NoError(t, w.do(commitOf(leader, 1, 2)))
	require.ErrorIs(t, w.do(Delete{Group: "g"}), errcode.GroupNotEmpty)
	require.NoError(t, w.do(Leave(leader)))
	require.NoError(t, w.do(Leave(follower)))
	require.NoError(t, w.do(Delete{Group: "g"}))
	w.failOver()
	require.ErrorIs(t, w.do(Delete{Group: "g"}), errcode.UnknownGroup)
	require.Empty(t, w.offsets())
}

func TestOffsetsStayUntilTheirTopicGoes(t *testing.T) {
	w, leader, _ := pair(t)
	require.NoError(t, w.do(commitOf(leader, 1, 2)))
	w.pass(1000 * emptyGroupTime)
	require.NoError(t, w.do(DropTopics{{2}}))
	require.Equal(t, []int64{1, 2}, w.offsets())
	require.Equal(t, map[codec.TopicID]string{ordersID: "orders"}, w.shard.Topics())

	require.NoError(t, w.do(DropTopics{ordersID}))
	require.Empty(t, w.restored().Offsets("g"))
	w.pass(emptyGroupTime)
	require.Empty(t, w.restored().List())
}
