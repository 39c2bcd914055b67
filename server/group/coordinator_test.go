package group

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/server/shard"
)

func TestNothingShowsBeforeItIsCommittedButHeartbeatsGoOn(t *testing.T) {
	f := newFixture(t)
	member := f.stableMember()
	outcomes := f.faults.holdNextOutcome()
	committing := inBackground(func() error { return f.commit(member, 5) })
	held := <-outcomes

	_, err := f.Heartbeat(f.ctx, member)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	_, err = f.tryOffsets(ctx)
	require.ErrorIs(t, err, errcode.CoordinatorNotAvailable)
	require.Empty(t, committing)

	held.to.Acknowledge(0, held.err)
	require.NoError(t, <-committing)
	require.Equal(t, []int64{5}, f.offsets())
}

func TestWriteThatFailsAndCommitsAllTheSameIsFoundInTheLog(t *testing.T) {
	f := newFixture(t)
	member := f.stableMember()
	outcomes := f.faults.holdNextOutcome()
	committing := inBackground(func() error { return f.commit(member, 5, 6) })
	held := <-outcomes
	f.faults.uncommitted.Store(true)
	held.to.Acknowledge(codec.NoOffset, errcode.NotEnoughReplicasAfterAppend)
	require.ErrorIs(t, <-committing, errcode.CoordinatorNotAvailable)

	_, err := f.tryOffsets(f.ctx)
	require.ErrorIs(t, err, errcode.CoordinatorLoading, `while the tail is in doubt, never "no offset"`)
	f.faults.uncommitted.Store(false)
	require.Equal(t, []int64{5, 6}, f.offsets())
	require.NoError(t, f.commit(member, 7))
}

func TestCoordinatorWithoutALeaseAnswersNothing(t *testing.T) {
	f := newFixture(t)
	f.faults.unleased.Store(true)
	_, err := f.tryOffsets(f.ctx)
	require.ErrorIs(t, err, errcode.NotCoordinator)
}

func TestCloseSendsWaitingJoinsAwayAndARestartKeepsTheGroup(t *testing.T) {
	f := newFixture(t)
	member := f.stableMember()
	require.NoError(t, f.commit(member, 3))
	joining := inBackground(func() error {
		_, err := f.join()
		return err
	})
	require.Eventually(t, func() bool {
		_, err := f.Heartbeat(f.ctx, member)
		return errcode.Of(err) == errcode.RebalanceInProgress
	}, testTimeout, time.Millisecond)
	f.shutDown()
	require.ErrorIs(t, <-joining, errcode.NotCoordinator)

	f.start()
	require.Equal(t, []int64{3}, f.offsets())
	require.NoError(t, f.commit(member, 4))
	require.Equal(t, int64(4), f.Committed()["g"][0].Offset)
}

func TestBadCommitMovesNoOffset(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.commit(outsider, 1))
	for want, bad := range map[errcode.Code]codec.GroupOffset{
		errcode.UnknownPartition:       {Topic: "t", Partition: 2},
		errcode.UnknownTopic:           {Topic: "t", TopicID: codec.NewTopicID()},
		errcode.OffsetMetadataTooLarge: {Topic: "t", Metadata: strings.Repeat("m", rules.MaxOffsetMetadataBytes+1)},
	} {
		_, err := f.Commit(f.ctx, codec.CommitOffsetsRequest{GroupMember: outsider, Offsets: []codec.GroupOffset{{Topic: "t", Offset: 9}, bad}})
		require.ErrorIs(t, err, want)
	}
	require.ErrorIs(t, f.commit(codec.GroupMember{Group: "\x00"}, 9), errcode.InvalidGroup)
	require.Equal(t, []int64{1}, f.offsets())
}

func TestOffsetsOfADeletedTopicAreHiddenAndThenDropped(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.commit(outsider, 1, 2))
	require.NoError(t, f.faults.DeleteTopic(f.ctx, codec.DeleteTopicRequest{Name: "t"}))
	f.createTopic()
	require.Empty(t, f.offsets())
	require.NoError(t, f.commit(outsider, 8))

	stored := func() int {
		offsets, err := queryGroup(f.ctx, f.Coordinator, "g", allOffsets)
		require.NoError(t, err)
		return len(offsets["g"])
	}
	absent := f.sweep(f.ctx, nil)
	require.Equal(t, 2, stored())
	f.sweep(f.ctx, absent)
	require.Equal(t, 1, stored())
	require.Equal(t, []int64{8}, f.offsets())
}

func TestPartitionOfAGroupNeverChanges(t *testing.T) {
	require.Equal(t, 0xCBF43926%6, shard.KeyOf("123456789").Partition(int(offsetsTopic.Partitions)))
}

// fill makes count commits, 64 at a time, and then a last one of offset count.
func (f *fixture) fill(count int) {
	const writers = 64
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for i := range count / writers {
				if err := f.commit(outsider, int64(i)); err != nil {
					f.t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	require.NoError(f.t, f.commit(outsider, int64(count)))
	id, err := f.faults.Resolve(naming.OffsetsTopic, int32(shard.KeyOf("g").Partition(int(offsetsTopic.Partitions))))
	require.NoError(f.t, err)
	require.Eventually(f.t, func() bool { return f.faults.PartitionStatus(id).Bytes < 3<<19 }, testTimeout, 10*time.Millisecond,
		"compaction leaves little more than the open segment")
}

func TestCompactedLogHoldsTheLastCommit(t *testing.T) {
	f := newFixture(t)
	f.fill(50_000)
	f.shutDown()
	f.start()
	require.Equal(t, []int64{50_000}, f.offsets())
}

// BenchmarkStart times a broker from its start until it answers with a committed offset.
func BenchmarkStart(b *testing.B) {
	for _, commits := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("commits=%d", commits), func(b *testing.B) {
			f := newFixture(b)
			f.fill(commits)
			for b.Loop() {
				b.StopTimer()
				f.shutDown()
				b.StartTimer()
				f.start()
				require.Equal(b, []int64{int64(commits)}, f.offsets())
			}
		})
	}
}

func TestAPanicInTheRulesReachesOnlyItsCaller(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.commit(outsider, 1))
	func() {
		defer func() { require.Contains(t, fmt.Sprint(recover()), "planted") }()
		_, _ = queryGroup(f.ctx, f.Coordinator, "g", func(*rules.Shard) (int, error) { panic("planted") })
	}()
	require.Equal(t, []int64{1}, f.offsets())
	require.NoError(t, f.commit(outsider, 2))
}

func TestBelowMinISRWritesAreRefusedBeforeTheyChangeTheGroup(t *testing.T) {
	f := newFixture(t)
	member := f.stableMember()
	require.NoError(t, f.commit(member, 1))
	f.faults.deserted.Store(true)
	_, joinErr := f.join()
	for _, err := range []error{joinErr, f.commit(member, 2)} {
		require.ErrorIs(t, err, errcode.CoordinatorNotAvailable)
		require.ErrorContains(t, err, "min-isr")
	}
	_, err := f.Heartbeat(f.ctx, member)
	require.NoError(t, err)
	require.Equal(t, []int64{1}, f.offsets())
}

func TestALeaderEpochThatThePartitionNeverHadIsNotHandedBack(t *testing.T) {
	f := newFixture(t)
	partitions := f.faults.View().Topics["t"].Partitions
	_, err := f.Commit(f.ctx, codec.CommitOffsetsRequest{GroupMember: outsider, Offsets: []codec.GroupOffset{
		{Topic: "t", Partition: 0, LeaderEpoch: partitions[0].LeaderEpoch}, {Topic: "t", Partition: 1, LeaderEpoch: partitions[1].LeaderEpoch + 1},
	}})
	require.NoError(t, err)
	reply, err := f.Offsets(f.ctx, codec.FetchOffsetsRequest{Group: "g"})
	require.NoError(t, err)
	require.Equal(t, []int32{partitions[0].LeaderEpoch, codec.NoEpoch}, []int32{reply.Offsets[0].LeaderEpoch, reply.Offsets[1].LeaderEpoch})
}
