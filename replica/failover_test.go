package replica

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

// electAt is elect, for a partition whose checkpoint has moved.
func electAt(epoch int32, checkpoint codec.Checkpoint, nodes ...*node) {
	state := tree.PartitionState{Leader: nodes[0].member, LeaderEpoch: epoch, Elected: checkpoint}
	for _, n := range nodes {
		state.Replicas, state.ISR = append(state.Replicas, n.member.ID), append(state.ISR, n.member)
	}
	for _, n := range nodes {
		n.Assign(Assignment{Topic: "orders", Partitions: 1, Settings: testSettings, State: state, Self: n.member})
		n.drain()
	}
}

// commitUnknownTo commits one record, and does not let the follower hear that it is committed.
func (n *node) commitUnknownTo(follower *node) codec.Checkpoint {
	ack := n.produce(codec.AcksAll, "committed")
	n.drain()
	follower.pullFrom(n)
	report, _ := n.TakeReport()
	n.Confirm(codec.Confirmation{LeaderEpoch: report.LeaderEpoch, Checkpoint: report.Watermark})
	require.Equal(n.t, outcome{true, 0, nil}, *ack)
	return report.Watermark
}

func (n *node) restart() {
	n.disk.PowerLoss()
	n.member.Epoch++
	config := n.host.config
	dir, err := storage.OpenDir(n.disk, "/data", n.member.ID)
	require.NoError(n.t, err)
	config.Dir = dir
	n.Partition = NewHost(config).NewPartition(codec.PartitionID{}, Assignment{
		Topic: "orders", Partitions: 1, Settings: testSettings, Self: n.member,
		State: tree.PartitionState{Replicas: []int32{n.member.ID}, Leader: codec.NoMember},
	})
}

// storedBytes reads batch by batch, since one read ends with its segment.
func (n *node) storedBytes() (stored []byte) {
	for offset := n.log.FirstOffset(); offset < n.log.EndOffset(); {
		batch, err := n.log.Read(offset, n.log.EndOffset(), 1, func(size int) []byte { return make([]byte, size) })
		require.NoError(n.t, err)
		stored, offset = append(stored, batch...), codec.Batch(batch).NextOffset()
	}
	return stored
}

func TestRestartedFollowerKeepsWhatItDidNotKnowWasCommitted(t *testing.T) {
	leader, follower := pair(t)
	checkpoint := leader.commitUnknownTo(follower)
	follower.restart()
	electAt(1, checkpoint, follower)
	text, err := follower.read(0)
	require.NoError(t, err)
	require.Contains(t, text, "committed")
}

func TestEndOffsetDoesNotGoBackOnANewLeader(t *testing.T) {
	leader, follower := pair(t)
	checkpoint := leader.commitUnknownTo(follower)
	before, err := leader.ListOffset(codec.NoEpoch, codec.TimeEnd)
	require.NoError(t, err)
	require.EqualValues(t, 1, before.Offset)

	electAt(1, checkpoint, follower, leader)
	after, err := follower.ListOffset(codec.NoEpoch, codec.TimeEnd)
	require.NoError(t, err)
	require.Equal(t, before.Offset, after.Offset, "nobody has pulled from the new leader yet")
}

func TestLogsConvergeAfterEpochsThatOneReplicaNeverSaw(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitUnknownTo(b)
	writeAlone := func(n *node, epoch int32, values ...string) {
		electAt(epoch, checkpoint, n)
		for _, value := range values {
			n.produce(codec.AcksLeader, value)
			n.drain()
		}
	}
	writeAlone(a, 1, "a1", "a1")
	writeAlone(b, 2, "b2")
	writeAlone(a, 3, "a3")
	writeAlone(b, 4)
	writeAlone(b, 5, "b5", "b5", "b5")

	electAt(6, checkpoint, b, a)
	a.pullFrom(b)
	require.EqualValues(t, 5, a.log.EndOffset())
	require.Equal(t, b.storedBytes(), a.storedBytes())
}

func TestNewLeaderKnowsFiveRetriedBatches(t *testing.T) {
	const producerID, inFlight = 7, 5
	former, leader := pair(t)
	sendAll := func(to *node) (acks []*outcome) {
		for sequence := range int32(inFlight) {
			acks = append(acks, to.produceAs(producerID, sequence, codec.AcksAll, "payload"))
		}
		to.drain()
		return acks
	}
	sendAll(former)
	leader.pullFrom(former)

	elect(1, leader, former)
	acks := sendAll(leader)
	former.pullFrom(leader)
	leader.checkpoint()
	for offset, ack := range acks {
		require.Equal(t, outcome{true, int64(offset), nil}, *ack)
	}
	require.EqualValues(t, inFlight, leader.log.EndOffset())
}

// put commits a keyed record, which is a tombstone if value is nil.
func (n *node) put(key string, value []byte, followers ...*node) {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1, []byte(key), value, nil)
	batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
	owner := buffer.Get(len(batch))
	defer owner.Release()
	copy(owner.B, batch)
	var ack outcome
	n.Produce(codec.ProduceRequest{LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: owner.B}, owner, &ack)
	n.drain()
	for _, follower := range followers {
		follower.pullFrom(n)
	}
	n.checkpoint()
	require.True(n.t, ack.answered)
	require.NoError(n.t, ack.err)
}

func TestReplicaAwayForLongerThanTombstonesLastBringsNoDeletedKeyBack(t *testing.T) {
	for name, c := range map[string]struct {
		replicasMeanwhile []int32
		purged            bool
	}{
		"the leader keeps the tombstone for it":   {[]int32{1, 2}, false},
		"it copies anew if the tombstone is gone": {[]int32{1}, true},
	} {
		t.Run(name, func(t *testing.T) {
			leader, away := pair(t)
			assign := func(n *node, epoch int32, replicas []int32, isr ...codec.Member) {
				next := n.assignment
				next.Settings.Compact, next.Settings.TombstoneTime = true, time.Minute
				next.State.LeaderEpoch, next.State.Replicas, next.State.ISR = epoch, replicas, isr
				n.Assign(next)
				n.drain()
			}
			leader.put("doomed", []byte("deleted value"), away)
			require.Contains(t, string(away.storedBytes()), "deleted value")

			assign(leader, 1, c.replicasMeanwhile, leader.member)
			leader.put("doomed", nil)
			for key := range 4 {
				leader.put(strconv.Itoa(key), make([]byte, testSettings.SegmentBytes))
				require.NoError(t, leader.Compact(t.Context(), 1<<20))
				leader.pass(2 * time.Minute)
			}
			require.Equal(t, c.purged, !bytes.Contains(leader.storedBytes(), []byte("doomed")))

			assign(leader, 2, []int32{1, 2}, leader.member)
			assign(away, 2, []int32{1, 2}, leader.member)
			leader.put("latest", []byte("kept value"), away)
			leader.put("closes the segment", make([]byte, testSettings.SegmentBytes), away)
			away.pullFrom(leader)
			require.NoError(t, away.Compact(t.Context(), 1<<20))
			require.Contains(t, string(away.storedBytes()), "kept value")
			require.NotContains(t, string(away.storedBytes()), "deleted value")
		})
	}
}
