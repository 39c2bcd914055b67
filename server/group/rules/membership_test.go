package rules

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestFirstMemberJoinsWithoutDelay(t *testing.T) {
	w := newWorld(t)
	join := joinOf(newcomer)
	join.RequireMemberID = true
	invited := w.reply(w.send(join)).Join
	require.True(t, invited.JoinAgain)
	require.Empty(t, w.describe().Members, "a reply that is lost must leave no member")

	join.MemberID = invited.MemberID
	reply := w.reply(w.send(join)).Join
	require.Equal(t, int32(1), reply.Generation)
	require.Equal(t, invited.MemberID, reply.LeaderID)
	require.Equal(t, "for range", string(reply.Members[0].Metadata))
}

func TestNewcomerIsGivenAShareOnceAllHaveRejoined(t *testing.T) {
	w, leader, follower := pair(t)
	third := w.send(joinOf(newcomer))
	require.ErrorIs(t, w.do(Heartbeat(leader)), errcode.RebalanceInProgress)
	require.ErrorIs(t, w.do(Sync{GroupMember: follower}), errcode.RebalanceInProgress)
	first := w.send(joinOf(leader))
	require.False(t, w.answered(third))
	second := w.send(joinOf(follower))
	require.Len(t, w.reply(first).Join.Members, 3)
	require.Empty(t, w.reply(second).Join.Members)
	require.ErrorIs(t, w.do(Heartbeat(follower)), errcode.IllegalGeneration)

	added := w.joined(newcomer, third)
	waiting := w.send(Sync{GroupMember: added})
	require.False(t, w.answered(waiting))
	require.NoError(t, w.do(Heartbeat(added)))
	require.NoError(t, w.do(Sync{GroupMember: w.joined(leader, first), Assignments: map[string][]byte{added.MemberID: []byte("all")}}))
	require.Equal(t, "all", string(w.reply(waiting).Sync.Assignment))
	require.Equal(t, "Stable", w.describe().State)
}

func TestOnlyALeaderOrAChangeRebalancesAStableGroup(t *testing.T) {
	w, leader, follower := pair(t)
	require.Equal(t, follower, w.joined(follower, w.send(joinOf(follower))))
	require.Equal(t, "Stable", w.describe().State)
	require.False(t, w.answered(w.send(joinOf(leader))))

	w, _, follower = pair(t)
	require.False(t, w.answered(w.send(joinOf(follower, "range", "sticky"))))
}

func TestRepeatedJoinReplacesTheOneThatWaits(t *testing.T) {
	w, leader, follower := pair(t)
	lost, repeated := w.send(joinOf(leader)), w.send(joinOf(leader))
	require.ErrorIs(t, w.reply(lost).Err, errcode.RebalanceInProgress)
	w.send(joinOf(follower))
	require.NoError(t, w.reply(repeated).Err)
}

func TestSilentMemberExpiresAndIsFenced(t *testing.T) {
	w, leader, follower := pair(t)
	w.passAlive(session-time.Second, follower)
	require.NoError(t, w.do(Heartbeat(follower)))
	w.pass(time.Second)
	require.ErrorIs(t, w.do(Heartbeat(follower)), errcode.RebalanceInProgress)
	require.Equal(t, follower.MemberID, w.reply(w.send(joinOf(follower))).Join.LeaderID)
	require.ErrorIs(t, w.do(commitOf(leader, 5)), errcode.UnknownMember)
}

func TestRebalanceDropsAMemberThatOnlyHeartbeats(t *testing.T) {
	w, leader, follower := pair(t)
	waiting := w.send(joinOf(leader))
	w.passAlive(rebalance-time.Second, follower)
	require.False(t, w.answered(waiting), "a member that waits does not expire")
	w.passAlive(time.Second, follower)
	require.Len(t, w.reply(waiting).Join.Members, 1)
}

func TestLeaderThatNeverAssignsIsDropped(t *testing.T) {
	w, leader, follower := pair(t)
	first, second := w.send(joinOf(leader)), w.send(joinOf(follower))
	waiting := w.send(Sync{GroupMember: w.joined(follower, second)})
	w.passAlive(rebalance, w.joined(leader, first))
	require.ErrorIs(t, w.reply(waiting).Err, errcode.RebalanceInProgress)
	require.Len(t, w.describe().Members, 1)
}

func TestLeaveOutlivesTheCoordinator(t *testing.T) {
	w, leader, follower := pair(t)
	require.NoError(t, w.do(Leave(leader)))
	w.failOver()
	require.ErrorIs(t, w.do(Heartbeat(follower)), errcode.RebalanceInProgress)
	require.Equal(t, follower.Generation+1, w.joined(follower, w.send(joinOf(follower))).Generation)
}

func TestMembersCarryOnAcrossAFailover(t *testing.T) {
	w, leader, follower := pair(t)
	w.pass(session - time.Second)
	w.failOver()
	w.pass(session - time.Second)
	require.NoError(t, w.do(commitOf(follower, 7)))
	require.Equal(t, leader.MemberID, string(w.reply(w.send(Sync{GroupMember: leader})).Sync.Assignment))
	w.passAlive(2*rebalance, leader, follower)
	require.NoError(t, w.do(Heartbeat(leader)))
}

func TestGenerationThatWasNeverSyncedIsNotReused(t *testing.T) {
	w := newWorld(t)
	first := w.joined(newcomer, w.send(joinOf(newcomer)))
	w.failOver()
	waiting := w.send(joinOf(newcomer))
	w.pass(session)
	require.Greater(t, w.joined(newcomer, waiting).Generation, first.Generation)
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	w := newWorld(t)
	old := w.form(static("a"), static("b"))
	for i, instanceID := range []string{"a", "b"} {
		ticket := w.send(joinOf(static(instanceID)))
		restarted := w.joined(static(instanceID), ticket)
		require.Equal(t, old[i].Generation, restarted.Generation)
		require.Equal(t, i == 0, w.reply(ticket).Join.SkipAssignment)
		w.failOver()
		require.Equal(t, old[i].MemberID, string(w.reply(w.send(Sync{GroupMember: restarted})).Sync.Assignment))
		require.ErrorIs(t, w.do(commitOf(old[i], 1)), errcode.FencedInstance)
		require.ErrorIs(t, w.do(Leave(old[i])), errcode.FencedInstance)
	}
	require.NoError(t, w.do(Leave(static("b"))))
	require.Len(t, w.describe().Members, 1)
}

func TestStaticMemberKeepsItsPlaceThroughARebalanceButDoesNotLead(t *testing.T) {
	w := newWorld(t)
	members := w.form(static("a"), newcomer)
	waiting := w.send(joinOf(members[1], "range", "sticky"))
	w.passAlive(rebalance, members[0])
	reply := w.reply(waiting).Join
	require.Equal(t, members[1].MemberID, reply.LeaderID)
	require.Len(t, reply.Members, 2)
}

func TestTinyRebalanceTimeoutDoesNotSpinTheCoordinator(t *testing.T) {
	w := newWorld(t)
	join := joinOf(static("a"))
	join.RebalanceTimeoutMillis = 1
	w.joined(static("a"), w.send(join))
	require.Equal(t, minRebalanceTime, w.shard.WakeAt().Sub(w.now))
}

func TestProtocolIsElectedAmongThoseThatAllOffer(t *testing.T) {
	w := newWorld(t)
	first := w.joined(newcomer, w.send(joinOf(newcomer, "own", "range", "sticky")))
	w.send(joinOf(newcomer, "sticky", "range"))
	w.send(joinOf(newcomer, "other", "sticky", "range"))
	require.ErrorIs(t, w.do(joinOf(newcomer, "own")), errcode.InconsistentGroupProtocol)
	connect := joinOf(newcomer)
	connect.ProtocolType = "connect"
	require.ErrorIs(t, w.do(connect), errcode.InconsistentGroupProtocol)
	require.Equal(t, "sticky", w.reply(w.send(joinOf(first, "own", "range", "sticky"))).Join.Protocol)
}

func TestRefusedJoinLeavesNothingBehind(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Join)
		want   errcode.Code
	}{
		"no name":          {func(j *Join) { j.Group = "" }, errcode.InvalidGroup},
		"control byte":     {func(j *Join) { j.Group = "a\x1b[2J" }, errcode.InvalidGroup},
		"not UTF-8":        {func(j *Join) { j.Group = "\xff" }, errcode.InvalidGroup},
		"trailing space":   {func(j *Join) { j.Group = "g " }, errcode.InvalidGroup},
		"long name":        {func(j *Join) { j.Group = strings.Repeat("g", 256) }, errcode.InvalidGroup},
		"short session":    {func(j *Join) { j.SessionTimeoutMillis = 499 }, errcode.InvalidSessionTimeout},
		"long session":     {func(j *Join) { j.SessionTimeoutMillis = 1 << 30 }, errcode.InvalidSessionTimeout},
		"no protocol":      {func(j *Join) { j.Protocols = nil }, errcode.InconsistentGroupProtocol},
		"long instance id": {func(j *Join) { j.InstanceID = strings.Repeat("i", 256) }, errcode.InvalidRequest},
		"invented id":      {func(j *Join) { j.MemberID = "me" }, errcode.UnknownMember},
		"huge metadata":    {func(j *Join) { j.Protocols[0].Metadata = make([]byte, maxMemberBytes) }, errcode.GroupFull},
	} {
		t.Run(name, func(t *testing.T) {
			w, join := newWorld(t), joinOf(newcomer)
			c.change(&join)
			require.ErrorIs(t, w.do(join), c.want)
			require.Empty(t, w.shard.List())
			require.Empty(t, w.log)
		})
	}
}

func TestUnusedMemberIDsCountAndExpire(t *testing.T) {
	w, join := newWorld(t), joinOf(newcomer)
	join.RequireMemberID = true
	for range maxMembers {
		require.NoError(t, w.do(join))
	}
	require.ErrorIs(t, w.do(join), errcode.GroupFull)
	w.pass(session)
	require.NoError(t, w.do(join))
	w.pass(emptyGroupTime)
	require.Empty(t, w.shard.List())
	require.Zero(t, w.shard.bytes)
}

func TestGroupsAreLimited(t *testing.T) {
	w := newWorld(t)
	commit := func(i int) error {
		return w.do(commitOf(codec.GroupMember{Group: strconv.Itoa(i), Generation: codec.NoGeneration}, 1))
	}
	for i := range MaxGroups {
		require.NoError(t, commit(i))
	}
	require.ErrorIs(t, commit(MaxGroups), errcode.GroupFull)
	require.NoError(t, commit(0))
	require.NoError(t, w.do(Delete{Group: "0"}))
	require.NoError(t, commit(MaxGroups))
}
