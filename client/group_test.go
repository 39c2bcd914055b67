package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestCleanRebalancesUnderLoadRepeatNothing(t *testing.T) {
	for _, assignor := range []client.Assignor{client.CooperativeSticky, client.Range} {
		t.Run(string(assignor), func(t *testing.T) {
			_, c := startTopic(t, 6, nil)
			createTopic(t, c, client.TopicSpec{Name: "u", Partitions: 6})
			config := client.GroupConfig{Topics: []string{"t", "u"}, Assignor: assignor}
			team, producer, sent := newTeam(t, c), newProducer(t, c, client.ProducerConfig{}), 0
			send := func() {
				for partition := range int32(6) {
					sendValues(t, producer, partition, numbered(sent, sent+200)...)
					sent += 200
				}
			}
			var members []*teamMember
			for _, shares := range [][]int{{12}, {6, 6}, {4, 4, 4}} {
				members = append(members, team.add(config))
				send()
				awaitShares(t, shares, members...)
			}
			if assignor == client.CooperativeSticky {
				require.Equal(t, 6+4, team.revocations(), "only what must move")
			}
			send()
			members[0].leave()
			send()
			awaitShares(t, []int{6, 6}, members[1:]...)
			team.requireValues(numbered(0, sent))
		})
	}
}

func TestSpareMembersIdle(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	team := newTeam(t, c)
	members := []*teamMember{team.add(client.GroupConfig{}), team.add(client.GroupConfig{}), team.add(client.GroupConfig{})}
	awaitShares(t, []int{0, 0, 1}, members...)
	generation := describeGroup(t, c).Generation
	produceValues(t, c, 0, "one")
	eventually(t, func() bool { return committedOffsets(t, c)[0] == 1 })
	require.Equal(t, generation, describeGroup(t, c).Generation)
}

func TestAutomaticCommitsLeaveOutTheRecordsInHand(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, numbered(0, 10)...)
	g := joinGroup(t, c, client.GroupConfig{CommitInterval: time.Millisecond})
	pollGroup(t, g, 3)
	pollGroup(t, g, 4)
	eventually(t, func() bool { return committedOffsets(t, c)[0] == 3 })
	require.NoError(t, g.Close(testContext(t)))
	require.Equal(t, numbered(3, 10), pollGroup(t, joinGroup(t, c, client.GroupConfig{}), 7))
}

func TestManualCommitsGoBackOnlyAfterASeek(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	produceValues(t, c, 0, numbered(0, 10)...)
	g := joinGroup(t, c, client.GroupConfig{ManualCommit: true})
	commit := func(partition int32, offset int64) error {
		return g.CommitOffsets(ctx, map[client.TopicPartition]int64{partitionOfT(partition): offset})
	}
	pollGroup(t, g, 8)
	require.Equal(t, []int64{-1}, committedOffsets(t, c))
	require.NoError(t, commit(0, 5))
	require.NoError(t, commit(0, 4))
	require.ErrorIs(t, commit(0, 9), client.ErrOffsetOutOfRange)
	require.ErrorIs(t, commit(1, 0), client.ErrPartitionsLost)
	require.Equal(t, []int64{5}, committedOffsets(t, c))

	require.NoError(t, g.Seek(ctx, partitionOfT(0), client.AtOffset(1)))
	require.NoError(t, g.Commit(ctx))
	require.Equal(t, numbered(1, 3), pollGroup(t, g, 2))
	require.NoError(t, g.Close(ctx))
	require.Equal(t, []int64{1}, committedOffsets(t, c))
}

func TestCallbacksMaySeekPauseAndCommit(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	produceValues(t, c, 0, "skipped", "first")
	produceValues(t, c, 1, "second")
	var g *client.GroupConsumer
	g = joinGroup(t, c, client.GroupConfig{
		ManualCommit: true,
		OnAssign: func(ctx context.Context, _ []client.TopicPartition) {
			require.NoError(t, g.Seek(ctx, partitionOfT(0), client.Last(1)))
			g.Pause(partitionOfT(1))
		},
		OnRevoke: func(ctx context.Context, _ []client.TopicPartition) { require.NoError(t, g.Commit(ctx)) },
	})
	require.Equal(t, []string{"first"}, pollGroup(t, g, 1))
	g.Resume(partitionOfT(1))
	require.Equal(t, []string{"second"}, pollGroup(t, g, 1))
	require.NoError(t, g.Close(testContext(t)))
	require.Equal(t, []int64{2, 1}, committedOffsets(t, c))
}

func TestMemberCarriesOnAcrossARestartAndLostReplies(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	for _, kind := range []codec.Type{codec.TypeSyncGroup, codec.TypeCommitOffsets, codec.TypeLeaveGroup} {
		b.onReply(kind, onNth(1, verdict{cut: true}))
	}
	b.onReply(codec.TypeJoinGroup, onNth(2, verdict{cut: true}))
	produceValues(t, c, 0, numbered(0, 4)...)
	g := joinGroup(t, c, client.GroupConfig{ManualCommit: true})
	pollGroup(t, g, 2)
	require.NoError(t, g.Commit(testContext(t)))
	before := describeGroup(t, c)
	b.stop()
	b.start()
	require.Equal(t, before, describeGroup(t, c))
	require.Equal(t, numbered(2, 4), pollGroup(t, g, 2))
	require.NoError(t, g.Commit(testContext(t)))
	require.NoError(t, g.Close(testContext(t)))
	require.Equal(t, []int64{4}, committedOffsets(t, c))
}

func TestExpiredMemberCannotCommitAndJoinsAgain(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, numbered(0, 4)...)
	var lost []client.TopicPartition
	g := joinGroup(t, c, client.GroupConfig{
		ManualCommit: true, SessionTimeout: 2 * time.Second,
		OnLose: func(_ context.Context, partitions []client.TopicPartition) { lost = partitions },
	})
	pollGroup(t, g, 4)
	b.onRequest(codec.TypeHeartbeat, always(verdict{answer: codec.AppendStatus(nil, errcode.NotCoordinator)}))
	eventually(t, func() bool { return describeGroup(t, c).State == "Empty" })
	require.ErrorIs(t, g.Commit(testContext(t)), client.ErrPartitionsLost)
	b.onRequest(codec.TypeHeartbeat, nil)
	require.Equal(t, numbered(0, 4), pollGroup(t, g, 4))
	require.Equal(t, []client.TopicPartition{partitionOfT(0)}, lost)
}

func TestStuckProgramDoesNotHoldUpTheGroup(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	produceValues(t, c, 0, "in hand")
	stuck := joinGroup(t, c, client.GroupConfig{RebalanceTimeout: time.Second})
	pollGroup(t, stuck, 1)
	team := newTeam(t, c)
	awaitShares(t, []int{2}, team.add(client.GroupConfig{}))
	team.requireValues([]string{"in hand"})
	require.ErrorIs(t, stuck.Commit(testContext(t)), client.ErrPartitionsLost)
	require.ErrorIs(t, stuck.Seek(testContext(t), partitionOfT(0), client.Start()), client.ErrPartitionsLost)
}

func TestSlowRebalanceTimesOutOnlyMembersWithNothingToRead(t *testing.T) {
	const timeout = 2 * time.Second
	b, c := startTopic(t, 6, nil)
	slow := joinGroup(t, c, client.GroupConfig{})
	working := newTeam(t, dialWithTimeout(t, b.Addr(), timeout)).add(client.GroupConfig{})
	eventually(t, func() bool {
		if slow.Buffered() {
			_, err := slow.Poll(testContext(t), 0)
			require.NoError(t, err)
		}
		mine, stable := slow.Assignment()
		theirs, _ := working.Assignment()
		return stable && len(mine) == 3 && len(theirs) == 3
	})

	// slow owes the newcomer a partition and polls no more. The team fails the test at any error.
	newcomer := joinGroup(t, dialWithTimeout(t, b.Addr(), timeout), client.GroupConfig{})
	for range 2 {
		err := pollGroupError(t, newcomer)
		require.ErrorIs(t, err, client.ErrTimeout)
		require.ErrorContains(t, err, "waits for a member")
	}
	kept, _ := working.Assignment()
	require.Len(t, kept, 2)
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	team := newTeam(t, c)
	first := team.add(client.GroupConfig{InstanceID: "a"})
	awaitShares(t, []int{2}, first)
	other := team.add(client.GroupConfig{InstanceID: "b"})
	awaitShares(t, []int{1, 1}, first, other)
	generation := describeGroup(t, c).Generation
	first.leave()
	restarted := team.add(client.GroupConfig{InstanceID: "a"})
	awaitShares(t, []int{1, 1}, restarted, other)
	require.Equal(t, generation, describeGroup(t, c).Generation)

	restarted.leave()
	createTopic(t, c, client.TopicSpec{Name: "u", Partitions: 3})
	awaitShares(t, []int{2, 3}, team.add(client.GroupConfig{InstanceID: "a", Topics: []string{"t", "u"}}), other)
}

func TestRefusalsForGood(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, "one")
	old := joinGroup(t, c, client.GroupConfig{InstanceID: "a"})
	pollGroup(t, old, 1)
	require.ErrorIs(t, pollGroupError(t, joinGroup(t, c, client.GroupConfig{Assignor: client.Range})), client.ErrInconsistentAssignor)
	pollGroup(t, joinGroup(t, c, client.GroupConfig{InstanceID: "a"}), 1)
	require.ErrorIs(t, pollGroupError(t, old), client.ErrFencedInstance)
	require.ErrorIs(t, pollGroupError(t, old), client.ErrFencedInstance)

	_, err := c.NewGroupConsumer(testContext(t), client.GroupConfig{Group: "a\nb", Topics: []string{"t"}})
	require.ErrorIs(t, err, client.ErrInvalidGroup)
	_, err = c.NewGroupConsumer(testContext(t), client.GroupConfig{Group: "g", Topics: []string{"t", "typo"}})
	require.ErrorIs(t, err, client.ErrUnknownTopic)
}

func TestAddedPartitionIsReadFromItsStart(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, "before the group")
	team := newTeam(t, c)
	awaitShares(t, []int{1}, team.add(client.GroupConfig{Start: client.End()}))
	_, err := c.AlterTopic(testContext(t), "t", client.TopicChange{Partitions: 2})
	require.NoError(t, err)
	produceValues(t, c, 1, "added")
	team.requireValues([]string{"added"})
}

func TestRecreatedTopicIsReadFromItsStart(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	recreate := func(values []string) {
		require.NoError(t, c.DeleteTopic(testContext(t), "t"))
		createTopic(t, c, client.TopicSpec{Name: "t"})
		produceValues(t, c, 0, values...)
	}
	produceValues(t, c, 0, numbered(0, 3)...)
	team := newTeam(t, c)
	member := team.add(client.GroupConfig{CommitInterval: 10 * time.Millisecond})
	team.requireValues(numbered(0, 3))
	recreate(numbered(3, 8))
	team.requireValues(numbered(0, 8))
	member.leave()
	require.Equal(t, []int64{5}, committedOffsets(t, c))

	recreate(numbered(8, 20))
	team.add(client.GroupConfig{})
	team.requireValues(numbered(0, 20))
}
