package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// txn is one transaction of a producer, as it meets the group g.
type txn struct {
	*world
	producer, number int64
}

func (w *world) txn(producer, number int64) txn { return txn{w, producer, number} }

func (x txn) holding(commit Commit) CommitInTransaction {
	return CommitInTransaction{Commit: commit, Producer: codec.Producer{ID: x.producer, Epoch: 3}, Number: x.number}
}

func (x txn) holdAs(who codec.GroupMember, offsets ...int64) error {
	return x.do(x.holding(commitOf(who, offsets...)))
}

func (x txn) hold(offsets ...int64) txn {
	require.NoError(x.t, x.holdAs(newcomer, offsets...))
	return x
}

func (x txn) end(commit bool) {
	require.NoError(x.t, x.do(EndOffsets{Group: "g", Marker: codec.Marker{Producer: codec.Producer{ID: x.producer, Epoch: 4}, Number: x.number, Commit: commit}}))
	require.LessOrEqual(x.t, x.writes, 1, "a failover could tear this marker")
}

func (x txn) commit() { x.end(true) }
func (x txn) abort()  { x.end(false) }

func (w *world) unstable() (partitions []int32) {
	for _, p := range w.shard.Unstable("g") {
		partitions = append(partitions, p.Partition)
	}
	return partitions
}

func TestOffsetsWaitForTheirTransactionThroughAFailover(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(commitOf(newcomer, 1, 2, 3)))
	began := w.now
	x := w.txn(7, 1).hold(10, 20)
	w.pass(time.Second)
	x.hold(11)
	w.failOver()
	require.Equal(t, []int64{1, 2, 3}, w.offsets())
	require.Equal(t, []int32{0, 1}, w.unstable())
	require.Equal(t, []codec.PendingOffsets{{Group: "g", Producer: codec.Producer{ID: 7, Epoch: 3}, Number: 1, SinceMillis: began.UnixMilli()}}, w.shard.Pending())

	x.commit()
	w.txn(7, 2).hold(90, 90, 90, 90).abort()
	w.failOver()
	require.Equal(t, []int64{11, 20, 3}, w.offsets())
	require.Empty(t, w.unstable())

	w.txn(7, 3).hold(codec.NoOffset).commit()
	require.Equal(t, []int64{20, 3}, w.offsets())
}

func TestLateMarkersLeaveTheNextTransactionAlone(t *testing.T) {
	w := newWorld(t)
	first := w.txn(7, 1).hold(10)
	first.commit()
	second := w.txn(7, 2).hold(20)
	for _, commit := range []bool{true, false} {
		first.end(commit)
		require.Zero(t, w.writes)
	}
	w.pass(2 * endingTime)
	require.Empty(t, w.restored().ended)
	first.commit()
	require.Equal(t, []int64{10}, w.offsets())
	second.commit()
	require.Equal(t, []int64{20}, w.offsets())
}

func TestACommitThatComesAfterItsMarkerNeverCounts(t *testing.T) {
	w := newWorld(t)
	late := w.txn(7, 1)
	late.abort()
	require.Empty(t, w.shard.List(), "a marker made a group")
	w.failOver()
	require.ErrorIs(t, late.holdAs(newcomer, 10, 10), errcode.InvalidTransactionState)

	// By now its marker is forgotten, so it is stored. The next transaction drops it, with offsets or without.
	w.pass(2 * endingTime)
	late.hold(10, 10)
	next := w.txn(7, 2).hold(20)
	require.ErrorIs(t, late.holdAs(newcomer, 10, 10), errcode.InvalidTransactionState)
	next.commit()
	w.txn(7, 3).hold(30, 30)
	w.txn(7, 4).commit()
	require.Equal(t, []int64{20}, w.offsets())
	require.Empty(t, w.shard.Pending())
}

func TestTheLastCommitToArriveWins(t *testing.T) {
	w := newWorld(t)
	x := w.txn(7, 1).hold(10, 10)
	require.NoError(t, w.do(commitOf(newcomer, 5)))
	require.Equal(t, 1, w.writes)
	w.failOver()
	require.Equal(t, []int32{0, 1}, w.unstable())
	x.commit()
	require.Equal(t, []int64{5, 10}, w.offsets(), "a plain commit after a pending one")

	earlier, later := w.txn(7, 2).hold(20, 20), w.txn(8, 1).hold(30)
	later.commit()
	w.failOver()
	earlier.commit()
	require.Equal(t, []int64{30, 20}, w.offsets(), "two transactions that end out of order")

	earlier, later = w.txn(7, 3).hold(40), w.txn(8, 2).hold(50)
	later.abort()
	earlier.commit()
	require.Equal(t, []int64{40, 20}, w.offsets(), "an aborted commit overtakes nothing")
}

func TestWhoMayCommitInATransaction(t *testing.T) {
	w := newWorld(t)
	x := w.txn(7, 1)
	require.ErrorIs(t, x.holdAs(codec.GroupMember{Group: "g", MemberID: "m", Generation: 1}, 9), errcode.IllegalGeneration)
	members := w.form(static("a"), newcomer)
	leader, follower := members[0], members[1]
	require.NoError(t, x.holdAs(newcomer, 1), "a producer that names no member")
	impostor := leader
	impostor.MemberID = "other"
	require.ErrorIs(t, x.holdAs(impostor, 9), errcode.FencedInstance)
	impostor.InstanceID = ""
	require.ErrorIs(t, x.holdAs(impostor, 9), errcode.UnknownMember)

	w.send(joinOf(leader))
	next := w.joined(follower, w.send(joinOf(follower)))
	require.NoError(t, x.holdAs(next, 2), "before the assignment")
	require.ErrorIs(t, x.holdAs(follower, 9), errcode.IllegalGeneration)
	x.commit()
	require.Equal(t, []int64{2}, w.offsets())
}

func TestConsumersCommitInATransactionByTheirEpoch(t *testing.T) {
	w := newWorld(t)
	a, x := w.joinReader("a"), w.txn(7, 1)
	at := func(id string, epoch int32) codec.GroupMember {
		return codec.GroupMember{Group: "g", MemberID: id, Generation: epoch}
	}
	before := a.epoch
	w.settle(a, w.joinReader("b"))
	require.NoError(t, x.holdAs(newcomer, 1))
	require.NoError(t, x.holdAs(at("a", a.epoch), 2))
	require.ErrorIs(t, x.holdAs(at("a", before), 9, 9, 9, 9), errcode.StaleMemberEpoch)
	require.ErrorIs(t, x.holdAs(at("a", a.epoch+1), 9), errcode.StaleMemberEpoch)
	require.ErrorIs(t, x.holdAs(at("c", a.epoch), 9), errcode.UnknownMember)
	x.commit()
	require.Equal(t, []int64{2}, w.offsets())
}

func TestPendingOffsetsHoldOffExpiry(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(commitOf(newcomer, 1, 2)))
	x := w.txn(7, 1).hold(10)
	require.Equal(t, []Expiry{{"g", 1}}, w.expireAfter(retention))
	x.commit()
	require.Empty(t, w.expireAfter(retention-time.Second), "the age counts from the marker")

	require.NoError(t, w.do(Delete{Group: "g"}))
	x = w.txn(7, 2).hold(20)
	w.pass(2 * emptyGroupTime)
	require.Len(t, w.restored().List(), 1)
	x.abort()
	w.pass(2 * emptyGroupTime)
	require.Equal(t, Usage{}, w.shard.Usage())
}

func TestNoTransactionBringsBackWhatWasDeleted(t *testing.T) {
	for name, test := range map[string]struct {
		deletion Event
		left     []int64
	}{
		"a group":   {Delete{Group: "g"}, nil},
		"an offset": {DeleteOffsets{Group: "g", Partitions: map[string][]int32{"orders": {0}}}, []int64{20}},
		"a topic":   {DropTopics{ordersID}, nil},
	} {
		w := newWorld(t)
		x := w.txn(7, 1).hold(10, 20)
		require.Equal(t, map[codec.TopicID]string{ordersID: "orders"}, w.shard.Topics())
		require.NoError(t, w.do(test.deletion), name)
		require.Equal(t, 1, w.writes, name)
		w.failOver()
		require.Len(t, w.unstable(), len(test.left), name)
		x.commit()
		require.Equal(t, test.left, w.offsets(), name)
	}
}

func TestPendingOffsetsHaveLimitsAndTheirPromotionHasRoom(t *testing.T) {
	w := newWorld(t)
	x := w.txn(0, 1).hold(make([]int64, maxOffsets)...)
	other := commitOf(newcomer, 1)
	other.Offsets[0].Topic = "other"
	require.ErrorIs(t, w.do(other), errcode.GroupFull)
	require.ErrorIs(t, w.txn(1, 1).holdAs(newcomer, 1), errcode.GroupFull)
	reserved := w.shard.Usage().Bytes
	x.commit()
	require.Len(t, w.offsets(), maxOffsets)
	require.LessOrEqual(t, w.shard.Usage().Bytes, reserved)
	require.ErrorIs(t, w.do(w.txn(1, 1).holding(other)), errcode.GroupFull)

	w = newWorld(t)
	for producer := range int64(maxTransactions) {
		w.txn(producer, 1).hold(1)
	}
	require.ErrorIs(t, w.txn(maxTransactions, 1).holdAs(newcomer, 1), errcode.GroupFull)

	wordy := commitOf(newcomer, make([]int64, maxCommitMetadataBytes/MaxOffsetMetadataBytes)...)
	for i := range wordy.Offsets {
		wordy.Offsets[i].Metadata = strings.Repeat("m", MaxOffsetMetadataBytes)
	}
	require.NoError(t, w.do(w.txn(0, 1).holding(wordy)))
	other.Offsets[0].Metadata = "m"
	require.ErrorIs(t, w.do(w.txn(0, 1).holding(other)), errcode.OffsetMetadataTooLarge)
}

func TestTransactionsMoveExistingOffsetsInAFullShard(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(commitOf(newcomer, 1)))
	w.shard.bytes = MaxShardBytes
	require.ErrorIs(t, w.txn(7, 1).holdAs(newcomer, 2, 2), errcode.GroupFull)
	w.txn(7, 1).hold(2).commit()
	require.Equal(t, []int64{2}, w.offsets())
	w.shard.bytes += pendingHeadroomBytes
	require.ErrorIs(t, w.txn(7, 2).holdAs(newcomer, 3), errcode.GroupFull)
}

func TestTheOldestEndingsMakeRoom(t *testing.T) {
	w := newWorld(t)
	for producer := range int64(maxEndings + 1) {
		w.now = w.now.Add(time.Millisecond)
		w.txn(maxEndings-producer, 1).abort()
	}
	w.failOver()
	require.Len(t, w.shard.ended, maxEndings/2+1)
	require.ErrorIs(t, w.txn(1, 1).holdAs(newcomer, 1), errcode.InvalidTransactionState)
}
