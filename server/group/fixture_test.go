package group

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/zkmeta"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const testTimeout = time.Minute

var quiet = slog.New(slog.DiscardHandler)

// faultyBroker is a real single broker, whose answers a test can hold back or falsify.
type faultyBroker struct {
	*broker.Broker
	// outcomes, if set, gets each write's true outcome in place of the coordinator.
	outcomes atomic.Pointer[chan heldOutcome]
	// uncommitted makes all records look as if they had yet to commit.
	uncommitted atomic.Bool
	unleased    atomic.Bool
	// deserted makes the view show no live broker.
	deserted atomic.Bool
	// notUpgraded makes the view show feature level 1.
	notUpgraded atomic.Bool
	// evicted takes effect when the broker next reads the store.
	evicted atomic.Bool
}

type heldOutcome struct {
	to  replica.Acknowledger
	err error
}

type interceptor struct {
	to       replica.Acknowledger
	outcomes chan heldOutcome
}

func (i interceptor) Acknowledge(_ int64, err error) { i.outcomes <- heldOutcome{i.to, err} }

func (b *faultyBroker) Produce(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger) {
	if outcomes := b.outcomes.Swap(nil); outcomes != nil {
		done = interceptor{done, *outcomes}
	}
	b.Broker.Produce(request, owner, done)
}

// holdNextOutcome lets the next write commit, and keeps that from the coordinator.
func (b *faultyBroker) holdNextOutcome() <-chan heldOutcome {
	outcomes := make(chan heldOutcome, 1)
	b.outcomes.Store(&outcomes)
	return outcomes
}

func (b *faultyBroker) Fetch(ctx context.Context, request codec.FetchRequest) ([]codec.Fetched, func()) {
	if b.uncommitted.Load() {
		time.Sleep(time.Millisecond)
		return make([]codec.Fetched, len(request.Partitions)), func() {}
	}
	return b.Broker.Fetch(ctx, request)
}

func (b *faultyBroker) View() *zkmeta.View {
	view := *b.Broker.View()
	if b.deserted.Load() {
		view.Brokers = nil
	}
	if b.notUpgraded.Load() {
		view.FeatureLevel = feature.Level1
	}
	return &view
}

func (b *faultyBroker) PartitionStatus(id codec.PartitionID) codec.PartitionStatus {
	if b.unleased.Load() {
		return codec.PartitionStatus{Err: errcode.AsError(errcode.NotLeader)}
	}
	return b.Broker.PartitionStatus(id)
}

func (b *faultyBroker) SyncView(ctx context.Context) error {
	if b.evicted.Load() {
		b.unleased.Store(true)
	}
	return b.Broker.SyncView(ctx)
}

// fixture is a Coordinator on a broker with the topic "t" of two partitions.
type fixture struct {
	*Coordinator
	t      testing.TB
	ctx    context.Context
	path   string
	dir    *storage.Dir
	config Config
	faults *faultyBroker
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, ctx: t.Context(), path: t.TempDir(), config: Config{Logger: quiet}}
	f.start()
	t.Cleanup(f.shutDown)
	f.createTopic()
	f.eventually(func() error {
		_, err := f.Find(f.ctx, 0, codec.GroupRequest{Group: "g"})
		return err
	})
	f.offsets()
	return f
}

func (f *fixture) start() {
	var err error
	f.dir, err = storage.OpenDir(vfs.OS, f.path, 1)
	require.NoError(f.t, err)
	store, err := zkmeta.OpenEmbedded(filepath.Join(f.path, "metadata.db"))
	require.NoError(f.t, err)
	const shareBytes = 16 << 20
	b, err := broker.Start(f.ctx, broker.Config{
		Dir: f.dir, Store: store, Self: zkmeta.Broker{Member: codec.Member{ID: 1}, Addresses: []string{"127.0.0.1:9092"}},
		JoinTimeout: testTimeout, MaxLag: testTimeout, Logger: quiet,
		Memory: broker.Memory{TailBytes: shareBytes, FetchBytes: shareBytes, ReplicationBytes: shareBytes, CompactionBytes: shareBytes},
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {}, OnStoreWrite: func(time.Duration, int) {},
	})
	require.NoError(f.t, err)
	f.faults = &faultyBroker{Broker: b}
	f.Coordinator = Start(f.faults, f.config)
}

func (f *fixture) shutDown() {
	f.Close()
	require.NoError(f.t, f.faults.Close())
	require.NoError(f.t, f.dir.Close())
}

func (f *fixture) createTopic() {
	_, err := f.faults.CreateTopic(f.ctx, codec.CreateTopicRequest{Name: "t", Partitions: 2})
	require.NoError(f.t, err)
}

// eventually repeats an attempt for as long as its error is retriable.
func (f *fixture) eventually(attempt func() error) {
	err := attempt()
	for deadline := time.Now().Add(testTimeout); errcode.Of(err).Retriable() && time.Now().Before(deadline); err = attempt() {
		time.Sleep(time.Millisecond)
	}
	require.NoError(f.t, err)
}

var outsider = codec.GroupMember{Group: "g", Generation: codec.NoGeneration}

func (f *fixture) commit(who codec.GroupMember, offsets ...int64) error {
	request := codec.CommitOffsetsRequest{GroupMember: who}
	for partition, offset := range offsets {
		request.Offsets = append(request.Offsets, codec.GroupOffset{Topic: "t", Partition: int32(partition), Offset: offset})
	}
	_, err := f.Commit(f.ctx, request)
	return err
}

func (f *fixture) tryOffsets(ctx context.Context) (offsets []int64, err error) {
	reply, err := f.Offsets(ctx, codec.FetchOffsetsRequest{Group: "g"})
	for _, o := range reply.Offsets {
		offsets = append(offsets, o.Offset)
	}
	return offsets, err
}

func (f *fixture) offsets() (offsets []int64) {
	f.eventually(func() (err error) {
		offsets, err = f.tryOffsets(f.ctx)
		return err
	})
	return offsets
}

func (f *fixture) join() (codec.GroupMember, error) {
	reply, err := f.Join(f.ctx, codec.JoinGroupRequest{
		GroupMember: outsider, SessionTimeoutMillis: int32(testTimeout.Milliseconds()), ProtocolType: "consumer", Protocols: []codec.GroupProtocol{{Name: "range"}},
	})
	return codec.GroupMember{Group: "g", MemberID: reply.MemberID, Generation: reply.Generation}, err
}

func (f *fixture) stableMember() codec.GroupMember {
	member, err := f.join()
	require.NoError(f.t, err)
	_, err = f.Sync(f.ctx, codec.SyncGroupRequest{GroupMember: member})
	require.NoError(f.t, err)
	return member
}

func inBackground(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}
