package replica

import (
	"errors"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

// node is a broker with one partition, whose writer and messages the test moves by hand.
type node struct {
	*Partition
	t       *testing.T
	disk    *faultfs.FS
	calls   *faultfs.Interceptor
	member  codec.Member
	leased  bool
	mendDue bool
	// electing makes every leader one that is being replaced.
	electing bool
	// passedNanos is atomic, as a log also reads its clock in the background.
	passedNanos atomic.Int64
	// pulls counts those that were announced.
	pulls atomic.Int32
}

func (*node) ReportReady(*Partition)        {}
func (n *node) PullReady(*Partition, int32) { n.pulls.Add(1) }
func (*node) AnswerReady(*Partition, int32) {}

var testSettings = settings.Values{
	MinISR: 1, RetentionTime: settings.Unlimited, RetentionBytes: settings.Unlimited,
	SegmentBytes: 1 << 10, SegmentTime: time.Hour, MaxBatchBytes: 1 << 20,
}

func newNode(t *testing.T, id int32, alone bool) *node {
	return newNodeAt(t, feature.Highest, id, alone)
}

func newNodeAt(t *testing.T, level feature.Level, id int32, alone bool) *node {
	n := &node{t: t, disk: faultfs.New(1), member: codec.Member{ID: id, Epoch: 1}, leased: true}
	n.calls = faultfs.Intercept(n.disk)
	dir, err := storage.OpenDir(n.calls, "/data", id)
	require.NoError(t, err)
	require.NoError(t, dir.RaiseFeatureLevel(level))
	dir.LimitJournal(4 << 20)
	host := NewHost(Config{
		Dir: dir, Network: n, Logger: slog.New(slog.DiscardHandler), Alone: alone,
		Now: n.now, Leased: func() bool { return n.leased },
		LessFit:   func(int32) bool { return false },
		Replacing: func(codec.Member) bool { return n.electing },
		MaxLag:    10 * time.Second, TailBytes: 1 << 20, MaxSyncs: 1, MaxReads: 1,
		MendReady: func(*Partition) { n.mendDue = true },
		OnSync:    func(time.Duration, int) {}, OnCommit: func(time.Duration) {},
	})
	n.Partition = host.NewPartition(codec.PartitionID{}, Assignment{
		Topic: "orders", Partitions: 1, Settings: testSettings, Self: n.member,
		State: tree.PartitionState{Replicas: []int32{id}, Leader: codec.NoMember},
	})
	return n
}

// elect makes the first node the leader, with all of them in the ISR.
func elect(epoch int32, nodes ...*node) {
	state := tree.PartitionState{Leader: nodes[0].member, LeaderEpoch: epoch, Elected: codec.Checkpoint{Epoch: codec.NoEpoch}}
	for _, n := range nodes {
		state.Replicas, state.ISR = append(state.Replicas, n.member.ID), append(state.ISR, n.member)
	}
	for _, n := range nodes {
		n.Assign(Assignment{Topic: "orders", Partitions: 1, Settings: testSettings, State: state, Self: n.member})
		n.drain()
	}
}

func single(t *testing.T) *node {
	n := newNode(t, 1, true)
	elect(0, n)
	return n
}

func pair(t *testing.T) (leader, follower *node) {
	leader, follower = newNode(t, 1, false), newNode(t, 2, false)
	elect(0, leader, follower)
	return leader, follower
}

// Pull is from a follower of this release.
func (p *Partition) Pull(pull codec.Pull) { p.PullFrom(codec.PeerVersionLatest, pull) }

func (n *node) drain() {
	for n.busy() {
		n.write()
		n.syncAll()
		n.placement.stores.Wait()
	}
}

// writeAndHoldSync writes what is queued, and holds its sync until the function returned is called.
func (n *node) writeAndHoldSync() (release func()) {
	var held *atomic.Int32
	n.calls.Once(faultfs.WriteCall, ".log", func() { held, release = n.calls.Hang(faultfs.SyncCall, "") })
	n.write()
	awaitHeld(n.t, held)
	return release
}

// writeUnsynced is writeAndHoldSync, but its function also waits as the writer does, so no writer may run beside it.
func (n *node) writeUnsynced() (finishSync func()) {
	release := n.writeAndHoldSync()
	return func() {
		release()
		n.syncAll()
	}
}

// onEachPath runs a test with writes that go through the journal, and with writes that do not.
func onEachPath(t *testing.T, test func(t *testing.T, n *node)) {
	for name, level := range map[string]feature.Level{"segment": feature.Level1, "journal": feature.Level2} {
		t.Run(name, func(t *testing.T) {
			n := newNodeAt(t, level, 1, true)
			elect(0, n)
			test(t, n)
		})
	}
}

func (n *node) now() time.Time { return time.Unix(1e9, n.passedNanos.Load()) }

func (n *node) advance(d time.Duration) { n.passedNanos.Add(int64(d)) }

func (n *node) pass(d time.Duration) {
	n.advance(d)
	n.Tick()
	n.drain()
}

// pullFrom pulls until the leader has nothing more to say.
func (n *node) pullFrom(leader *node) {
	for {
		pull, follows := n.TakePull(leader.member.ID)
		require.True(n.t, follows)
		leader.Pull(pull)
		var batches Batches
		answer, due := leader.TakeAnswer(n.member.ID, &batches)
		if !due {
			return
		}
		for _, piece := range batches.Pieces {
			answer.Batches = append(answer.Batches, piece...)
		}
		require.NoError(n.t, n.Pulled(answer, batches.Release))
		n.drain()
	}
}

func (n *node) checkpoint() {
	report, _ := n.TakeReport()
	n.Confirm(codec.Confirmation{LeaderEpoch: report.LeaderEpoch, Checkpoint: report.Watermark})
}

type outcome struct {
	answered bool
	offset   int64
	err      error
}

func (o *outcome) Acknowledge(offset int64, err error) { *o = outcome{true, offset, err} }

func (n *node) produce(acks codec.Acks, value string) *outcome {
	return n.produceAs(codec.NoProducer, -1, acks, value)
}

func (n *node) produceAs(producerID int64, sequence int32, acks codec.Acks, value string) *outcome {
	result := new(outcome)
	n.send(producerID, sequence, acks, value, result)
	return result
}

func (n *node) send(producerID int64, sequence int32, acks codec.Acks, value string, done Acknowledger) {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1, nil, []byte(value), nil)
	batch := builder.Finish(codec.CompressionNone, producerID, 0, sequence)
	owner := buffer.Get(len(batch))
	defer owner.Release()
	copy(owner.B, batch)
	n.Produce(codec.ProduceRequest{LeaderEpoch: codec.NoEpoch, Acks: acks, Batch: owner.B}, owner, done)
}

func (n *node) read(offset int64) (string, error) {
	var batches Batches
	defer batches.Release()
	_, _, err := n.Read(ReadRequest{LeaderEpoch: codec.NoEpoch, Offset: offset, MaxBytes: math.MaxInt32}, &batches)
	var text strings.Builder
	for _, piece := range batches.Pieces {
		text.Write(piece)
	}
	return text.String(), err
}

func (n *node) asksForElection() bool {
	report, unconfirmed := n.TakeReport()
	return unconfirmed && report.Resign
}

func TestOneSyncCoversAllThatWasQueuedAndNoAckComesBeforeIt(t *testing.T) {
	onEachPath(t, func(t *testing.T, n *node) {
		n.produce(codec.AcksLeader, "creates the files")
		n.drain()
		syncs := n.disk.Counts().Syncs
		first, second := n.produce(codec.AcksLeader, "a"), n.produce(codec.AcksAll, "b")
		finishSync := n.writeUnsynced()
		require.False(t, first.answered || second.answered)
		finishSync()
		require.Equal(t, outcome{true, 1, nil}, *first)
		require.Equal(t, outcome{true, 2, nil}, *second)
		require.Equal(t, syncs+1, n.disk.Counts().Syncs)
	})
}

func TestRecordIsAcknowledgedAndReadableOnlyAfterItsCheckpoint(t *testing.T) {
	leader, follower := pair(t)
	ack := leader.produceAs(7, 0, codec.AcksAll, "payload")
	leader.drain()
	follower.pullFrom(leader)
	retry := leader.produceAs(7, 0, codec.AcksAll, "payload")
	leader.drain()
	text, err := leader.read(0)
	require.NoError(t, err)
	require.Empty(t, text)
	require.False(t, ack.answered || retry.answered)

	leader.checkpoint()
	require.Equal(t, outcome{true, 0, nil}, *ack)
	require.Equal(t, outcome{true, 0, nil}, *retry)
	text, _ = leader.read(0)
	require.Equal(t, 1, strings.Count(text, "payload"))
}

func TestWaitingAcksFailAsRetriable(t *testing.T) {
	for want, happen := range map[errcode.Code]func(leader, follower *node){
		errcode.NotLeader: func(leader, follower *node) { elect(1, follower, leader) },
		errcode.TimedOut:  func(leader, _ *node) { leader.pass(commitTimeout + time.Second) },
		errcode.NotEnoughReplicasAfterAppend: func(leader, _ *node) {
			shrunk := leader.assignment
			shrunk.Settings.MinISR, shrunk.State.ISR, shrunk.State.ISRVersion = 2, []codec.Member{leader.member}, 1
			leader.Assign(shrunk)
		},
	} {
		leader, follower := pair(t)
		ack := leader.produce(codec.AcksAll, "a")
		leader.drain()
		happen(leader, follower)
		require.ErrorIs(t, ack.err, want)
		require.True(t, want.Retriable())
		require.Equal(t, codec.NoOffset, ack.offset)
	}
}

func TestSingleBrokerStoresOnlyItsFirstCheckpoint(t *testing.T) {
	n := single(t)
	_, unconfirmed := n.TakeReport()
	require.False(t, unconfirmed)

	ack := n.produce(codec.AcksAll, "a")
	n.drain()
	require.Equal(t, outcome{true, 0, nil}, *ack, "the ack waited for the checkpoint")
	report, unconfirmed := n.TakeReport()
	require.True(t, unconfirmed)
	require.EqualValues(t, 1, report.Watermark.Offset)

	n.checkpoint()
	n.produce(codec.AcksAll, "b")
	n.drain()
	_, unconfirmed = n.TakeReport()
	require.False(t, unconfirmed)
}

func TestVanishedLogIsFaultyUntilItLeads(t *testing.T) {
	n := newNode(t, 1, true)
	var result codec.ProbeResult
	n.Probe(codec.Probe{Checkpoint: codec.Checkpoint{Offset: 5}}, func(got codec.ProbeResult) { result = got })
	n.drain()
	require.True(t, result.Vanished && n.Status().Faulty)
	elect(1, n)
	require.False(t, n.Status().Faulty)
}

func TestLapsedLeaseSuspendsLeading(t *testing.T) {
	leader, _ := pair(t)
	ack := leader.produce(codec.AcksLeader, "a")
	finishSync := leader.writeUnsynced()
	leader.leased = false
	finishSync()
	require.ErrorIs(t, ack.err, errcode.NotLeader)
	_, err := leader.read(0)
	require.ErrorIs(t, err, errcode.NotLeader)

	leader.leased = true
	ack = leader.produce(codec.AcksLeader, "b")
	leader.drain()
	require.Equal(t, outcome{true, 1, nil}, *ack)
}

func TestLapsedLeaseAnswersWhatWaitsForACheckpoint(t *testing.T) {
	leader, follower := pair(t)
	leader.produce(codec.AcksAll, "a")
	leader.drain()
	follower.pullFrom(leader)
	leader.checkpoint()
	ack, trim := leader.produce(codec.AcksAll, "b"), new(outcome)
	leader.Trim(1, trim.Acknowledge)
	leader.pass(TickInterval)
	require.False(t, ack.answered || trim.answered)

	leader.leased = false
	leader.pass(TickInterval)
	require.ErrorIs(t, ack.err, errcode.NotLeader)
	require.ErrorIs(t, trim.err, errcode.NotLeader)
}

func TestFailedSyncIsNeverRetried(t *testing.T) {
	n := newNodeAt(t, feature.Level1, 1, true)
	elect(0, n)
	first := n.produce(codec.AcksLeader, "a")
	finishSync := n.writeUnsynced()
	n.disk.FailNextSync()
	finishSync()
	second := n.produce(codec.AcksLeader, "b")
	n.pass(time.Second)
	require.ErrorIs(t, first.err, errcode.StorageFailure)
	require.ErrorIs(t, second.err, errcode.StorageFailure)
	require.True(t, n.asksForElection())
}

func TestFullDiskRefusesWritesUntilATrimMakesRoom(t *testing.T) {
	n := single(t)
	value := strings.Repeat("x", 900)
	n.disk.SetCapacity(64 << 10)
	var ack *outcome
	for ack == nil || ack.err == nil {
		ack = n.produce(codec.AcksAll, value)
		n.drain()
	}
	require.ErrorIs(t, ack.err, errcode.DiskFull)
	text, err := n.read(0)
	require.NoError(t, err)
	require.Contains(t, text, value)

	var trimmed outcome
	n.Trim(codec.TimeEnd, trimmed.Acknowledge)
	n.drain()
	require.NoError(t, trimmed.err)
	ack = n.produce(codec.AcksAll, value)
	n.drain()
	require.Equal(t, trimmed, *ack)
}

func TestLeaderWithAFullDiskAsksForAnElection(t *testing.T) {
	leader, follower := pair(t)
	leader.disk.SetCapacity(64 << 10)
	for ack := new(outcome); !errors.Is(ack.err, errcode.DiskFull); {
		require.NoError(t, ack.err)
		require.False(t, leader.asksForElection())
		follower.pullFrom(leader)
		leader.checkpoint()
		ack = leader.produce(codec.AcksAll, strings.Repeat("x", 900))
		leader.drain()
	}
	leader.pass(TickInterval)
	require.True(t, leader.asksForElection())

	report, _ := leader.TakeReport()
	require.True(t, leader.answerProbe(report.Watermark).Reluctant, "it would be elected again")
}

func TestHungWriterGivesUpLeadership(t *testing.T) {
	leader, _ := pair(t)
	for range hungTime / TickInterval {
		leader.Tick()
	}
	require.False(t, leader.asksForElection())
	leader.Tick()
	require.True(t, leader.asksForElection())
}

func TestFollowerBehindTheStartBeginsThereWithTheProducersSequences(t *testing.T) {
	leader, follower := newNode(t, 1, true), newNode(t, 2, true)
	elect(0, leader)
	for sequence := range int32(10) {
		leader.produceAs(7, sequence, codec.AcksAll, strings.Repeat("x", 300))
		leader.drain()
	}
	leader.Trim(codec.TimeEnd, new(outcome).Acknowledge)
	leader.drain()
	elect(1, leader, follower)
	follower.pullFrom(leader)

	elect(2, follower)
	retry := follower.produceAs(7, 9, codec.AcksAll, "again")
	follower.drain()
	require.Equal(t, outcome{true, 9, nil}, *retry)
}

func TestTailCacheServesReadersWithinItsBound(t *testing.T) {
	n := single(t)
	n.produce(codec.AcksAll, "unread")
	n.drain()
	require.Zero(t, n.host.TailBytes(), "nobody reads")

	n.Watch(make(Signal))
	for range 100 {
		n.produce(codec.AcksAll, strings.Repeat("x", 20_000))
		n.drain()
		require.LessOrEqual(t, n.host.TailBytes(), n.host.config.TailBytes)
	}
	reads := n.disk.Counts().Reads
	text, _ := n.read(100)
	require.Greater(t, len(text), 20_000)
	require.Equal(t, reads, n.disk.Counts().Reads)

	n.pass(2 * tailTime)
	require.Zero(t, n.host.TailBytes())
}
