package transaction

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
	"github.com/echolog/echolog/server/group"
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
	// stuck is a partition whose markers are refused, and refusals counts them.
	stuck    atomic.Pointer[codec.PartitionID]
	refusals atomic.Int64
	// outcomes, if set, gets the acknowledger of the next write once that is committed.
	outcomes    atomic.Pointer[chan replica.Acknowledger]
	notUpgraded atomic.Bool
	// evicted takes effect when the broker next reads the store.
	evicted, unleased atomic.Bool
}

func (b *faultyBroker) WriteMarker(id codec.PartitionID, marker codec.Marker, done replica.Acknowledger) {
	if stuck := b.stuck.Load(); stuck != nil && *stuck == id {
		b.refusals.Add(1)
		done.Acknowledge(codec.NoOffset, errcode.PartitionOffline)
		return
	}
	b.Broker.WriteMarker(id, marker, done)
}

type interceptor struct {
	to       replica.Acknowledger
	outcomes chan replica.Acknowledger
}

func (i interceptor) Acknowledge(int64, error) { i.outcomes <- i.to }

func (b *faultyBroker) Produce(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger) {
	if outcomes := b.outcomes.Swap(nil); outcomes != nil {
		done = interceptor{done, *outcomes}
	}
	b.Broker.Produce(request, owner, done)
}

func (b *faultyBroker) View() *zkmeta.View {
	view := *b.Broker.View()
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
	b.unleased.Store(b.evicted.Load())
	return b.Broker.SyncView(ctx)
}

// fixture is a Coordinator on a broker with the topics "t" and "u". It sweeps only when told to.
type fixture struct {
	*Coordinator
	t      *testing.T
	faults *faultyBroker
	groups *group.Coordinator
	pt, pu codec.PartitionID
}

func newFixture(t *testing.T) *fixture {
	path := t.TempDir()
	dir, err := storage.OpenDir(vfs.OS, path, 1)
	require.NoError(t, err)
	store, err := zkmeta.OpenEmbedded(filepath.Join(path, "metadata.db"))
	require.NoError(t, err)
	const shareBytes = 16 << 20
	b, err := broker.Start(t.Context(), broker.Config{
		Dir: dir, Store: store, Self: zkmeta.Broker{Member: codec.Member{ID: 1}, Addresses: []string{"127.0.0.1:9092"}},
		JoinTimeout: testTimeout, MaxLag: testTimeout, Logger: quiet,
		Memory: broker.Memory{TailBytes: shareBytes, FetchBytes: shareBytes, ReplicationBytes: shareBytes, CompactionBytes: shareBytes},
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {}, OnStoreWrite: func(time.Duration, int) {},
	})
	require.NoError(t, err)
	f := &fixture{t: t, faults: &faultyBroker{Broker: b}, groups: group.Start(b, group.Config{Logger: quiet})}
	f.start()
	t.Cleanup(func() {
		f.Close()
		f.groups.Close()
		require.NoError(t, b.Close())
		require.NoError(t, dir.Close())
	})
	f.pt, f.pu = f.createTopic("t"), f.createTopic("u")
	return f
}

func (f *fixture) start() {
	f.Coordinator = Start(f.faults, f.groups, Config{OrphanInterval: time.Hour, Logger: quiet})
}

func (f *fixture) createTopic(name string) codec.PartitionID {
	topic, err := f.faults.CreateTopic(f.t.Context(), codec.CreateTopicRequest{Name: name, Partitions: 1})
	require.NoError(f.t, err)
	return codec.PartitionID{Topic: topic.ID}
}

// eventually repeats an attempt for as long as its error is retriable.
func (f *fixture) eventually(attempt func() error) {
	f.t.Helper()
	err := attempt()
	for deadline := time.Now().Add(testTimeout); errcode.Of(err).Retriable() && time.Now().Before(deadline); err = attempt() {
		time.Sleep(time.Millisecond)
	}
	require.NoError(f.t, err)
}

func (f *fixture) init(id string) codec.TransactionRef {
	ref := codec.TransactionRef{TransactionalID: id}
	f.eventually(func() (err error) {
		if _, err = f.Find(f.t.Context(), 0, id); err == nil {
			ref.Producer, err = f.Init(f.t.Context(), codec.InitTransactionsRequest{TransactionalID: id, TimeoutMillis: int32(DefaultMaxTimeout.Milliseconds())})
		}
		return err
	})
	return ref
}

// write enlists as a partition's leader does, which knows only the producer.
func (f *fixture) write(ref codec.TransactionRef, id codec.PartitionID) {
	number, err := f.Enlist(f.t.Context(), codec.EnlistRequest{
		TransactionRef: codec.TransactionRef{Producer: ref.Producer}, Participants: []codec.Participant{{Partition: id}}, Add: true,
	})
	require.NoError(f.t, err)
	f.store(ref.Producer, number, id)
}

func (f *fixture) store(producer codec.Producer, number int64, id codec.PartitionID) {
	f.eventually(func() error {
		owner := buffer.Get(1 << 10)
		defer owner.Release()
		var builder codec.BatchBuilder
		builder.Reset(owner.B[:0])
		builder.SetTransactional()
		builder.Add(time.Now().UnixMilli(), nil, []byte("v"), nil)
		batch, arrivals := builder.Finish(codec.CompressionNone, producer.ID, producer.Epoch, 0), make(chan arrival, 1)
		f.faults.Broker.Produce(codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batch, Transaction: number}, owner, courier{arrivals: arrivals})
		return (<-arrivals).err
	})
}

func (f *fixture) commit(ref codec.TransactionRef) (next codec.TransactionRef, err error) {
	ref.Producer, err = f.End(f.t.Context(), codec.EndTransactionRequest{TransactionRef: ref, Commit: true})
	return ref, err
}

func (f *fixture) await(ref codec.TransactionRef, holds func(codec.TransactionDescription) bool) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		description, err := f.Describe(f.t.Context(), codec.TransactionRequest{TransactionalID: ref.TransactionalID})
		return err == nil && holds(description)
	}, testTimeout, time.Millisecond)
}

func isCommitted(description codec.TransactionDescription) bool {
	return description.State == "CompleteCommit"
}
