package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestAnEmptyGroupTakesEitherProtocolAndKeepsItsOffsets(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(commitOf(newcomer, 7)))
	for range 2 {
		require.NoError(t, w.do(Leave(w.classicReader(newcomer))))
		w.failOver()
		require.Empty(t, w.describe().Type)
		w.joinReader("a").leave(codec.LeaveEpoch)
		w.failOver()
		require.Equal(t, codec.ConsumerGroup, w.describe().Type)
	}
	require.Equal(t, []int64{7}, w.offsets())
	require.NoError(t, w.do(Delete{Group: "g"}))
	require.Empty(t, w.restored().List())
}

func TestALiveGroupMovesToTheConsumerProtocolAndBack(t *testing.T) {
	w := newWorld(t)
	old := w.classicReader(newcomer)
	a := w.joinReader("a")
	require.Empty(t, a.partitions())
	w.failOver()
	require.ErrorIs(t, w.do(Heartbeat(old)), errcode.RebalanceInProgress)
	require.NoError(t, w.do(commitOf(old, 1, 1, 1, 1)))

	old = w.joined(old, w.send(classicJoin(old, 0, 1, 2, 3)))
	require.Equal(t, ordersAssignment(0, 1), w.reply(w.send(Sync{GroupMember: old})).Sync.Assignment)
	require.Empty(t, a.confirm())
	old = w.joined(old, w.send(classicJoin(old, 0, 1)))
	require.NoError(t, w.do(Sync{GroupMember: old}))
	require.NoError(t, w.do(Heartbeat(old)))
	require.Equal(t, []int32{2, 3}, a.confirm())

	a.leave(codec.LeaveEpoch)
	w.failOver()
	require.Equal(t, codec.GroupDescription{Group: "g", State: "PreparingRebalance", Generation: old.Generation, ProtocolType: "consumer", Protocol: "range"}, w.shard.List()[0])
	require.NoError(t, w.do(commitOf(old, 2, 2)))
	require.Equal(t, old.MemberID, w.reply(w.send(classicJoin(old, 0, 1))).Join.LeaderID)
}

func TestAStaticMemberChangesProtocolInPlace(t *testing.T) {
	w := newWorld(t)
	old := w.classicReader(static("one"))
	a := w.joinReader("a", asInstance("one"))
	require.Len(t, a.partitions(), 4)
	require.ErrorIs(t, w.do(Heartbeat(old)), errcode.FencedInstance)

	a.leave(codec.AwayEpoch)
	old = w.joined(static("one"), w.send(classicJoin(static("one"))))
	require.Empty(t, w.describe().Type)
	require.ErrorIs(t, w.do(Sync{GroupMember: old}), errcode.RebalanceInProgress)
	w.classicReader(old)
}

func TestAClassicMemberThatDoesNotJoinAgainIsRemoved(t *testing.T) {
	w := newWorld(t)
	old := w.classicReader(newcomer)
	a := w.joinReader("a")
	for range rebalance / time.Second {
		require.Empty(t, a.confirm())
		w.passAlive(time.Second, old)
	}
	require.Len(t, a.confirm(), 4)
}

func TestOnlyPlainConsumersMix(t *testing.T) {
	connect, custom := classicJoin(newcomer), classicJoin(newcomer)
	connect.ProtocolType, custom.Protocols[0].Name = "connect", "stream"
	for _, join := range []Join{connect, custom, joinOf(newcomer)} {
		w := newWorld(t)
		member := w.joined(newcomer, w.send(join))
		assignment := (&kmsg.ConsumerMemberAssignment{UserData: []byte("tasks")}).AppendTo(nil)
		require.NoError(t, w.do(Sync{GroupMember: member, Assignments: map[string][]byte{member.MemberID: assignment}}))
		require.ErrorIs(t, w.do((&reader{id: "a"}).joinRequest()), errcode.UnknownGroup)
		require.NoError(t, w.do(Heartbeat(member)))

		w = newWorld(t)
		w.classicReader(newcomer)
		w.joinReader("a")
		require.ErrorIs(t, w.do(join), errcode.InconsistentGroupProtocol)
	}
}

func FuzzEmbedded(f *testing.F) {
	f.Add(classicJoin(newcomer, 0, 3).Protocols[0].Metadata, ordersAssignment(1, 2))
	f.Add(appendSubscription([]string{"b", "a", "b"}), ordersAssignment(-1, 9))
	f.Fuzz(func(t *testing.T, metadata, assignment []byte) {
		w, join := newWorld(t), joinOf(newcomer)
		join.Protocols[0].Metadata = metadata
		member := w.joined(newcomer, w.send(join))
		w.send(Sync{GroupMember: member, Assignments: map[string][]byte{member.MemberID: assignment}})
		require.NoError(t, w.do(DeleteOffsets{Group: "g", Partitions: map[string][]int32{"orders": {0}}}))
		w.send((&reader{id: "a"}).joinRequest())
		w.send(join)
		require.Equal(t, w.shard.List()[0].Type, w.restored().List()[0].Type)
	})
}
