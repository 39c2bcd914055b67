package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestAPartitionMovesOnlyOnceItsHolderHasGivenItUp(t *testing.T) {
	w := newWorld(t)
	a, b := w.joinReader("a"), w.joinReader("b")
	require.Equal(t, []int32{0, 1, 2, 3}, a.partitions())
	require.Empty(t, b.partitions())
	require.Equal(t, []int32{0, 1}, a.listen())
	require.Less(t, a.epoch, b.epoch)

	w.failOver()
	a.listen()
	require.Empty(t, b.confirm())
	require.Equal(t, "Reconciling", w.describe().State)
	require.NoError(t, a.commit(a.epoch, 5, 5, 5, 5))

	a.confirm()
	require.Equal(t, []int32{2, 3}, b.confirm())
	require.Equal(t, codec.GroupDescription{Group: "g", Type: "consumer", State: "Stable", Generation: 3, ProtocolType: "consumer", Protocol: "uniform"}, w.shard.List()[0])
	require.Equal(t, ordersAssignment(2, 3), w.describe().Members[1].Assignment)
	require.ErrorIs(t, w.do(Delete{Group: "g"}), errcode.GroupNotEmpty)
}

func TestOnlyAHeartbeatThatBringsNoNewsIsPromptOrServedWithoutWrites(t *testing.T) {
	w := newWorld(t)
	a := w.joinReader("a")
	e := a.request()
	e.Unwritable = errcode.CoordinatorNotAvailable
	require.True(t, w.reply(w.send(e)).Prompt)
	w.joinReader("b")
	for range 2 * session / time.Second {
		require.ErrorIs(t, w.do(e), errcode.CoordinatorNotAvailable)
		require.Zero(t, w.writes)
		w.pass(time.Second)
	}
	require.False(t, w.reply(w.send(a.request())).Prompt)
	require.Len(t, w.describe().Members, 1, "a refused heartbeat still renews the session")
}

func TestEpochsFence(t *testing.T) {
	w := newWorld(t)
	a, b := w.joinReader("a"), w.joinReader("b")
	all, old := a.assigned, a.epoch
	w.settle(a, b)

	missed := a.request()
	missed.MemberEpoch = old
	require.ErrorIs(t, w.do(missed), errcode.FencedMemberEpoch)
	missed.Owned = all
	require.ErrorIs(t, w.do(missed), errcode.FencedMemberEpoch)
	missed.Owned = a.assigned
	require.Equal(t, a.epoch, w.reply(w.send(missed)).Consumer.MemberEpoch)

	require.NoError(t, a.commit(old, 1, 1), "it has held these since that epoch")
	require.ErrorIs(t, a.commit(old, 2, 2, 2), errcode.StaleMemberEpoch)
	require.ErrorIs(t, a.commit(old-1, 2), errcode.StaleMemberEpoch)
	require.ErrorIs(t, a.commit(a.epoch+1, 2), errcode.StaleMemberEpoch)
	require.ErrorIs(t, w.do(commitOf(newcomer, 2)), errcode.UnknownMember)
	require.Equal(t, []int64{1, 1}, w.offsets())
}

func TestSilentAndSlowReadersAreRemoved(t *testing.T) {
	w := newWorld(t)
	a, b := w.joinReader("a"), w.joinReader("b")
	a.listen()
	w.failOver()
	for range rebalance / time.Second {
		a.listen()
		require.Empty(t, b.confirm())
		w.pass(time.Second)
	}
	require.ErrorIs(t, a.say(a.request()), errcode.UnknownMember)
	require.Equal(t, "Assigning", w.describe().State)
	require.Len(t, b.confirm(), 4)

	w.pass(session)
	require.Equal(t, "Empty", w.describe().State)
	w.pass(emptyGroupTime)
	require.Empty(t, w.shard.List())
	require.Empty(t, w.restored().List())
	require.Zero(t, w.shard.Usage())
}

func TestAStaticReaderRestartsWithoutARebalance(t *testing.T) {
	w := newWorld(t)
	a, b := w.joinReader("a", asInstance("one")), w.joinReader("b")
	w.settle(a, b)
	successor := &reader{world: w, id: "a2", instanceID: a.instanceID}
	require.ErrorIs(t, successor.say(successor.joinRequest()), errcode.UnreleasedInstance)

	a.leave(codec.AwayEpoch)
	w.failOver()
	require.Equal(t, []int32{2, 3}, b.confirm())
	require.NoError(t, successor.say(successor.joinRequest()))
	require.Equal(t, []int32{0, 1}, successor.partitions())
	require.Equal(t, b.epoch, successor.epoch)
	a.epoch = b.epoch
	require.ErrorIs(t, a.say(a.request()), errcode.FencedInstance)

	successor.leave(codec.AwayEpoch)
	require.NoError(t, w.do(Leave(static("one"))))
	require.Len(t, b.confirm(), 4)
}

func TestReadersFollowTheirTopics(t *testing.T) {
	w := newWorld(t)
	a := w.joinReader("a", func(e *ConsumerHeartbeat) { e.Topics, e.Regex = []string{"later"}, new("ord|orders|log-.*") })
	topics := func() (ids []byte) {
		w.settle(a)
		for _, topic := range a.assigned {
			ids = append(ids, topic.TopicID[0])
		}
		return ids
	}
	require.Equal(t, []byte{1}, topics())
	epoch := a.epoch
	w.setTopic("backlog-1", codec.TopicID{2}, 1)
	w.failOver()
	require.Equal(t, []byte{1}, topics())
	require.Equal(t, epoch, a.epoch, "nothing changed for this group")

	w.setTopic("later", codec.TopicID{3}, 1)
	w.setTopic("log-1", codec.TopicID{4}, 1)
	require.Equal(t, []byte{1, 3, 4}, topics())
	w.setTopic("orders", codec.TopicID{5}, 4)
	w.setTopic("later", codec.TopicID{3}, 0)
	w.failOver()
	require.Equal(t, []byte{4, 5}, topics())
	w.setTopic("log-1", codec.TopicID{4}, 3)
	require.Len(t, a.confirm(), 7)

	e := a.request()
	e.Regex = new("")
	require.NoError(t, a.say(e))
	require.Empty(t, topics())
}

func TestALargeGroupSharesOutOnceForAWaveOfJoins(t *testing.T) {
	w := newWorld(t)
	w.setTopic("orders", ordersID, 3*largeGroupPartitions)
	a, b, c := w.joinReader("a"), w.joinReader("b"), w.joinReader("c")
	require.Len(t, a.confirm(), 3*largeGroupPartitions)
	require.Equal(t, "Assigning", w.describe().State)
	require.Equal(t, w.shard.List(), w.restored().List())
	w.pass(retargetPause)
	w.settle(a, b, c)
	require.Len(t, c.partitions(), largeGroupPartitions)
}

func TestRangeSplitsEqualTopicsAlike(t *testing.T) {
	w := newWorld(t)
	w.setTopic("orders", ordersID, 3)
	w.setTopic("payments", codec.TopicID{2}, 3)
	both := func(e *ConsumerHeartbeat) { e.Topics, e.Assignor = []string{"payments", "orders"}, new("range") }
	b, a := w.joinReader("b", both), w.joinReader("a", both)
	w.settle(a, b)
	require.Equal(t, [][]int32{{0, 1, 0, 1}, {2, 2}}, [][]int32{a.partitions(), b.partitions()})
}

func TestABadHeartbeatLeavesNothingBehind(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*ConsumerHeartbeat)
		want  errcode.Code
	}{
		"a long id":           {func(e *ConsumerHeartbeat) { e.MemberID = strings.Repeat("x", 256) }, errcode.InvalidRequest},
		"a blank rack":        {func(e *ConsumerHeartbeat) { e.RackID = new(" ") }, errcode.InvalidRequest},
		"no timeout":          {func(e *ConsumerHeartbeat) { e.RebalanceTimeoutMillis = -1 }, errcode.InvalidRequest},
		"no subscription":     {func(e *ConsumerHeartbeat) { e.Topics = nil }, errcode.InvalidRequest},
		"no owned list":       {func(e *ConsumerHeartbeat) { e.Owned = nil }, errcode.InvalidRequest},
		"away but not static": {func(e *ConsumerHeartbeat) { e.MemberEpoch = codec.AwayEpoch }, errcode.InvalidRequest},
		"never joined":        {func(e *ConsumerHeartbeat) { e.MemberEpoch = 3 }, errcode.UnknownGroup},
		"an assignor":         {func(e *ConsumerHeartbeat) { e.Assignor = new("sticky") }, errcode.UnsupportedAssignor},
		"a broken regex":      {func(e *ConsumerHeartbeat) { e.Regex = new("a)(b") }, errcode.InvalidRegex},
		"a costly regex":      {func(e *ConsumerHeartbeat) { e.Regex = new(strings.Repeat(".{1000}", 5)) }, errcode.InvalidRegex},
		"many partitions":     {func(e *ConsumerHeartbeat) { e.Topics = []string{"orders", "huge"} }, errcode.GroupFull},
		"many bytes":          {func(e *ConsumerHeartbeat) { e.Topics = []string{strings.Repeat("x", maxMemberBytes)} }, errcode.GroupFull},
	} {
		w := newWorld(t)
		w.setTopic("huge", codec.TopicID{2}, maxOffsets)
		e := (&reader{id: "a"}).joinRequest()
		test.spoil(&e)
		require.ErrorIs(t, w.do(e), test.want, name)
		require.Empty(t, w.log, name)
		require.Zero(t, w.shard.Usage(), name)
	}
}

func TestAFullConsumerGroupRefusesOnlyTheNewcomer(t *testing.T) {
	for limit, subscribe := range map[int]func(*ConsumerHeartbeat){
		maxMembers: func(*ConsumerHeartbeat) {},
		maxRegexes: func(e *ConsumerHeartbeat) { e.Regex = new(e.MemberID + ".*") },
	} {
		w := newWorld(t)
		var last *reader
		for i := range limit {
			last = w.joinReader(fmt.Sprint(i), subscribe)
		}
		e := (&reader{id: "extra"}).joinRequest()
		subscribe(&e)
		require.ErrorIs(t, w.do(e), errcode.GroupFull)
		last.confirm()
		require.Len(t, w.describe().Members, limit)
	}
}
