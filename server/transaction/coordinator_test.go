package transaction

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/transaction/rules"
)

func TestAStuckPartitionHoldsUpOnlyItsOwnTransaction(t *testing.T) {
	f := newFixture(t)
	stuck, other := f.init("a"), f.init("b")
	f.write(stuck, f.pt)
	f.write(stuck, f.pu)
	f.faults.stuck.Store(&f.pu)
	_, err := f.commit(stuck)
	require.NoError(t, err)
	f.await(stuck, func(d codec.TransactionDescription) bool {
		return len(d.Partitions) == 1 && d.Partitions[0].Topic == "u"
	})
	for range 3 {
		f.write(other, f.pt)
		other, err = f.commit(other)
		require.NoError(t, err)
	}
	f.await(other, isCommitted)
	require.EqualValues(t, 4, f.Stats().Ended[rules.Committed])

	f.Close()
	require.Positive(t, f.faults.refusals.Load())
	f.faults.stuck.Store(nil)
	require.Len(t, f.faults.OpenTransactions(), 1)
	f.start()
	f.await(stuck, isCommitted)
	require.Empty(t, f.faults.OpenTransactions())
}

func TestMarkersWaitForTheDecisionAndFollowOneThatSeemedToFail(t *testing.T) {
	f := newFixture(t)
	ref := f.init("a")
	f.write(ref, f.pt)
	outcomes, answered := make(chan replica.Acknowledger, 1), make(chan error, 1)
	f.faults.stuck.Store(&f.pt)
	f.faults.outcomes.Store(&outcomes)
	go func() {
		_, err := f.commit(ref)
		answered <- err
	}()
	held := <-outcomes
	require.Zero(t, f.faults.refusals.Load(), "a marker left before its decision was known to be committed")
	require.Empty(t, answered)

	f.faults.stuck.Store(nil)
	held.Acknowledge(codec.NoOffset, errcode.TimedOut)
	require.ErrorIs(t, <-answered, errcode.CoordinatorNotAvailable)
	f.await(ref, isCommitted)
	require.Empty(t, f.faults.OpenTransactions())
	_, err := f.commit(ref)
	require.NoError(t, err, "a retry")
}

func TestADeletedTopicCountsAsDone(t *testing.T) {
	f := newFixture(t)
	ref := f.init("a")
	f.write(ref, f.pt)
	f.write(ref, f.pu)
	err := f.faults.DeleteTopic(t.Context(), codec.DeleteTopicRequest{Name: "u"})
	require.NoError(t, err)
	again := f.createTopic("u")
	ref, err = f.commit(ref)
	require.NoError(t, err)
	f.await(ref, isCommitted)
	require.Empty(t, f.faults.OpenTransactions())
	require.Zero(t, f.faults.PartitionStatus(again).EndOffset, "a new topic of the same name got the marker")
	f.write(ref, again)
}

func TestOnlyOrphansAreAborted(t *testing.T) {
	f := newFixture(t)
	ref := f.init("a")
	f.write(ref, f.pt)
	f.store(ref.Producer, 1, f.pu)
	f.eventually(func() (err error) {
		if _, err = f.groups.Find(t.Context(), 0, codec.GroupRequest{Group: "g"}); err != nil {
			return err
		}
		offsets := codec.CommitOffsetsRequest{GroupMember: codec.GroupMember{Group: "g", Generation: codec.NoGeneration}, Offsets: []codec.GroupOffset{{Topic: "t"}}}
		return f.groups.CommitInTransaction(t.Context(), offsets, ref.Producer, 1)
	})
	require.ErrorContains(t, f.AbortOrphan(t.Context(), f.pt, ref.Producer), "does not hang")

	f.faults.evicted.Store(true)
	require.ErrorIs(t, f.AbortOrphan(t.Context(), f.pu, ref.Producer), errcode.NotCoordinator, "a deposed coordinator must not disown")
	f.faults.evicted.Store(false)
	require.Len(t, f.faults.OpenTransactions(), 2)

	f.Close()
	f.Coordinator = Start(f.faults, f.groups, Config{OrphanInterval: 10 * time.Millisecond, Logger: quiet})
	require.Eventually(t, func() bool { return f.counts.orphans.Load() == 2 }, testTimeout, time.Millisecond)
	require.Empty(t, f.groups.Pending(t.Context()))
	open := f.faults.OpenTransactions()
	require.Len(t, open, 1)
	require.Equal(t, f.pt, open[0].Partition)
}

func TestACoordinatorThatWasEvictedUnawaresRefusesNothingForGood(t *testing.T) {
	f := newFixture(t)
	ref := f.init("a")
	_, err := f.commit(ref)
	require.ErrorIs(t, err, errcode.InvalidTransactionState)
	f.faults.evicted.Store(true)
	_, err = f.commit(ref)
	require.ErrorIs(t, err, errcode.NotCoordinator)
}

func TestTransactionsNeedFeatureLevelTwo(t *testing.T) {
	f := newFixture(t)
	f.faults.notUpgraded.Store(true)
	_, findErr := f.Find(t.Context(), 0, "a")
	_, initErr := f.Init(t.Context(), codec.InitTransactionsRequest{TransactionalID: "a", TimeoutMillis: 1})
	_, enlistErr := f.Enlist(t.Context(), codec.EnlistRequest{Add: true})
	for _, err := range []error{findErr, initErr, enlistErr, f.AbortOrphan(t.Context(), f.pt, codec.Producer{})} {
		require.ErrorIs(t, err, errcode.FeatureLevelTooLow)
	}
	require.NotContains(t, f.faults.View().Topics, naming.TransactionsTopic)
}

func FuzzServeCall(f *testing.F) {
	f.Add(uint16(codec.TypeEnlist), `{"producer_id":-1,"participants":[{"group":"g"}],"add":true}`)
	f.Add(uint16(codec.TypeMark), `{"marker":{"number":1},"to":[{"partition":{"partition":-1}},{"group":"g"}]}`)
	f.Add(uint16(codec.TypeClaim), `{"suspects":[]}`)
	f.Add(uint16(codec.TypePull), `{`)
	f.Fuzz(func(t *testing.T, kind uint16, request string) {
		reply, err := newFixture(t).serveCall(t.Context(), codec.Type(kind), []byte(request))
		require.True(t, err != nil || len(reply) > 0)
	})
}
