package zkmeta

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

const (
	patience = time.Minute
	// longSession does not expire on a busy machine; shortSession is for tests that wait for expiry.
	longSession, shortSession = 30 * time.Second, 2 * time.Second
)

var (
	sharedZooKeeper *harness.ZooKeeper
	lastRoot        atomic.Int32
)

func TestMain(m *testing.M) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	var err error
	sharedZooKeeper, err = harness.StartZooKeeper(ctx, harness.ZooKeeperOptions{})
	cancel()
	code := 1
	if err == nil {
		code = m.Run()
		err = sharedZooKeeper.Close()
	}
	if err == nil && code == 0 {
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func newRoot() string { return fmt.Sprintf("/tests/%d", lastRoot.Add(1)) }

func testLogger(tb testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(tb.Output(), nil)) }

func testContext(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	return ctx
}

func eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	require.Eventually(tb, condition, patience, 2*time.Millisecond, what)
}

func zooKeeperStore(tb testing.TB, address string, sessionTimeout time.Duration) Store {
	store, err := OpenZooKeeper(address, sessionTimeout, testLogger(tb))
	require.NoError(tb, err)
	return store
}

// onBothStores runs a test with a function that opens the same store each time.
func onBothStores(t *testing.T, test func(t *testing.T, open func() Store)) {
	t.Parallel()
	t.Run("zookeeper", func(t *testing.T) {
		address := sharedZooKeeper.Addr() + newRoot()
		test(t, func() Store { return zooKeeperStore(t, address, longSession) })
	})
	t.Run("embedded", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "metadata.db")
		test(t, func() Store {
			store, err := OpenEmbedded(file)
			require.NoError(t, err)
			return store
		})
	})
}

// testBroker is a Node whose logs hold every checkpoint.
type testBroker struct {
	*Node
	tb     testing.TB
	last   atomic.Pointer[View]
	writes atomic.Int64
}

func tryJoin(ctx context.Context, tb testing.TB, store Store, id int32, options ...func(*Config)) (*testBroker, error) {
	b := &testBroker{tb: tb}
	config := Config{
		Store: store, DefaultReplicas: 1, Logger: testLogger(tb),
		Broker:         Broker{Member: codec.Member{ID: id}, Addresses: []string{fmt.Sprint("broker", id, ":9092")}},
		AdoptClusterID: func(string) error { return nil },
		OnView:         b.last.Store,
		OnWrite:        func(time.Duration, int) { b.writes.Add(1) },
		Probe: func(_ context.Context, to Broker, probes []codec.Probe) ([]codec.ProbeResult, error) {
			results := make([]codec.ProbeResult, len(probes))
			for i, p := range probes {
				results[i] = codec.ProbeResult{Partition: p.Partition, Replica: to.Member, Checkpoint: p.Checkpoint, Holds: true, Log: p.Checkpoint}
			}
			return results, nil
		},
	}
	for _, option := range options {
		option(&config)
	}
	var err error
	if b.Node, err = Join(ctx, config); err == nil {
		tb.Cleanup(func() { require.NoError(tb, b.Close()) })
	}
	return b, err
}

func join(tb testing.TB, store Store, id int32, options ...func(*Config)) *testBroker {
	b, err := tryJoin(testContext(tb), tb, store, id, options...)
	require.NoError(tb, err)
	return b
}

func (b *testBroker) view() *View { return b.last.Load() }

func (b *testBroker) synced() *View {
	require.NoError(b.tb, b.Sync(testContext(b.tb)))
	return b.view()
}

func (b *testBroker) awaitBrokers(count int) {
	eventually(b.tb, "brokers", func() bool { return len(b.synced().Brokers) == count })
	b.synced() // The controller's rules hear of brokers just after the view.
}

func (b *testBroker) create(name string, partitions, replicas int32) *Topic {
	_, err := b.Control(testContext(b.tb), codec.ControlRequest{CreateTopic: &codec.CreateTopicRequest{Name: name, Partitions: partitions, Replicas: replicas}})
	require.NoError(b.tb, err)
	return b.synced().Topics[name]
}

// report sends a watermark for partition 0, as the leader that topic names.
func (b *testBroker) report(topic *Topic, offset int64) (codec.Confirmation, error) {
	state := topic.Partitions[0]
	var confirmation codec.Confirmation
	done := make(chan error, 1)
	b.Report([]codec.Report{{
		Partition: codec.PartitionID{Topic: topic.ID}, Leader: state.Leader, LeaderEpoch: state.LeaderEpoch,
		Watermark: codec.Checkpoint{Offset: offset, Epoch: state.LeaderEpoch},
	}}, func(confirmations []codec.Confirmation, err error) {
		if err == nil {
			confirmation = confirmations[0]
		}
		done <- err
	})
	err := <-done
	return confirmation, err
}

// awaitLeaders returns a topic once each partition is led by a live broker.
func (b *testBroker) awaitLeaders(name string, brokers int) (topic *Topic) {
	eventually(b.tb, "leaders", func() bool {
		view := b.view()
		if topic = view.Topics[name]; topic == nil || len(view.Brokers) != brokers {
			return false
		}
		for _, state := range topic.Partitions {
			if view.Brokers[state.Leader.ID].Member != state.Leader {
				return false
			}
		}
		return true
	})
	return topic
}
