package broker

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta"
)

const patience = time.Minute

// member is a broker of a cluster in this process, on a disk that a test can hang.
type member struct {
	*Broker
	t     *testing.T
	disk  *faultfs.FS
	calls *faultfs.Interceptor
}

func startMember(t *testing.T, zooKeeper *harness.ZooKeeper, id int32, maxLag time.Duration) *member {
	return startOnFaultyDisk(t, memberConfig(t, zooKeeper, id, maxLag), id)
}

func memberConfig(t *testing.T, zooKeeper *harness.ZooKeeper, id int32, maxLag time.Duration) Config {
	logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("broker", id)
	store, err := zkmeta.OpenZooKeeper(zooKeeper.Addr()+"/"+t.Name(), 10*time.Second, logger)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return Config{
		Store: store, PeerListener: listener, DialPeer: new(net.Dialer).DialContext,
		Self: zkmeta.Broker{PeerAddress: listener.Addr().String()}, MaxLag: maxLag, Logger: logger,
	}
}

// startOnFaultyDisk adds a disk to config, and all else that no test varies.
func startOnFaultyDisk(t *testing.T, config Config, id int32) *member {
	m := &member{t: t, disk: faultfs.New(1)}
	m.calls = faultfs.Intercept(m.disk)
	dir, err := storage.OpenDir(m.calls, "/data", id)
	require.NoError(t, err)
	const shareBytes = 8 << 20
	config.Dir, config.Self.ID, config.Self.Addresses, config.JoinTimeout = dir, id, []string{"broker:1"}, patience
	config.Memory = Memory{TailBytes: shareBytes, FetchBytes: shareBytes, ReplicationBytes: shareBytes, CompactionBytes: shareBytes}
	config.OnSync, config.OnCommit, config.OnStoreWrite = func(time.Duration, int) {}, func(time.Duration) {}, func(time.Duration, int) {}
	m.Broker, err = Start(t.Context(), config)
	require.NoError(t, err)
	return m
}

func (m *member) close() { require.NoError(m.t, m.Close()) }

func (m *member) await(what string, holds func() bool) {
	m.t.Helper()
	require.Eventually(m.t, holds, patience, 5*time.Millisecond, what)
}

// createLed creates a topic on all of so many brokers, and returns its partition that m leads.
func (m *member) createLed(name string, brokers int32, minISR string) codec.PartitionID {
	var topic codec.TopicMetadata
	m.await("a topic", func() (created bool) {
		var err error
		topic, err = m.CreateTopic(m.t.Context(), codec.CreateTopicRequest{Name: name, Partitions: brokers, Replicas: brokers, Settings: map[string]string{"min-isr": minISR}})
		return err == nil
	})
	for index, p := range topic.Partitions {
		if p.Leader == m.config.Self.ID {
			return codec.PartitionID{Topic: topic.ID, Index: int32(index)}
		}
	}
	require.FailNow(m.t, "leaders are not spread")
	return codec.PartitionID{}
}

func (m *member) write(id codec.PartitionID, acks codec.Acks, valueBytes int) outcomes {
	owner, outcome := buffer.Get(valueBytes+1000), make(outcomes, 1)
	defer owner.Release()
	var builder codec.BatchBuilder
	builder.Reset(owner.B[:0])
	builder.Add(time.Now().UnixMilli(), []byte("key"), make([]byte, valueBytes), nil)
	batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
	m.Produce(codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: acks, Batch: batch}, owner, outcome)
	return outcome
}

func (m *member) state(id codec.PartitionID) codec.PartitionMetadata {
	return m.Cluster().topicsByID[id.Topic].Metadata().Partitions[id.Index]
}

func (m *member) awaitHeld(held *atomic.Int32) {
	m.await("a call that hangs", func() bool { return held.Load() > 0 })
}

func TestHungDisk(t *testing.T) {
	zooKeeper := harness.NewZooKeeper(t, harness.ZooKeeperOptions{})
	for name, test := range map[string]func(*testing.T, *harness.ZooKeeper){
		"of-the-controller-holds-up-only-its-partitions": testHungController,
		"read-holds-up-no-other-answer":                  testHungAnswer,
		"compaction-holds-up-no-other":                   testHungCompaction,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, zooKeeper)
		})
	}
}

func testHungController(t *testing.T, zooKeeper *harness.ZooKeeper) {
	const maxLag = 3 * time.Second
	one, two, three := startMember(t, zooKeeper, 1, maxLag), startMember(t, zooKeeper, 2, maxLag), startMember(t, zooKeeper, 3, maxLag)
	defer two.close()
	defer three.close()
	scratch, sound := one.createLed("scratch", 3, "2"), one.createLed("sound", 3, "2")
	require.NoError(t, <-one.write(scratch, codec.AcksAll, 1))
	require.NoError(t, one.Ready())

	held, release := one.calls.Hang(faultfs.SyncCall, scratch.Topic.String())
	defer release()
	stuck := one.write(scratch, codec.AcksAll, 100<<10) // too large for the journal
	one.awaitHeld(held)
	require.NoError(t, <-one.write(sound, codec.AcksAll, 1))
	require.Error(t, <-stuck)
	two.await("another leader and controller", func() bool { return two.state(scratch).Leader > 1 && two.View().Controller.ID > 1 })
	require.ErrorContains(t, one.Ready(), scratch.Topic.String())
	require.Equal(t, []codec.SickBroker{{ID: 1, DiskHung: true}}, two.Metadata(t.Context(), 0, codec.MetadataRequest{AllTopics: true}).Sick)

	// The hung log cannot be closed, and views go on all the same.
	require.NoError(t, two.DeleteTopic(t.Context(), codec.DeleteTopicRequest{Name: "scratch"}))
	later := one.createLed("later", 3, "2")
	require.NoError(t, <-one.write(later, codec.AcksAll, 1))
	require.Equal(t, []codec.TopicID{scratch.Topic}, one.View().Deleted)
	require.NotEmpty(t, one.disk.Files("/data/topics/"+scratch.Topic.String()), "files were removed under a writer")

	require.ErrorContains(t, one.Close(), "has not returned")
	require.NoError(t, one.config.Dir.Close())
	_, err := storage.OpenDir(one.disk, "/data", 1)
	require.ErrorContains(t, err, "in use")
	release()
	one.await("the last writer", func() bool {
		return one.writers.awaitClosed(context.Background(), func(codec.PartitionID) bool { return true })
	})
}

// The lag is too long for the read to count as hung, so only the way that answers are sent can help.
func testHungAnswer(t *testing.T, zooKeeper *harness.ZooKeeper) {
	one, two := startMember(t, zooKeeper, 1, 10*patience), startMember(t, zooKeeper, 2, 10*patience)
	defer one.close()
	defer two.close()
	stuck, sound := one.createLed("stuck", 2, "2"), one.createLed("sound", 2, "2")
	const uncachedBytes = 5 << 20
	for _, name := range []string{"stuck", "sound"} {
		_, err := one.AlterTopic(t.Context(), codec.AlterTopicRequest{Name: name, Settings: map[string]string{"max-batch-bytes": "8MiB"}})
		require.NoError(t, err)
	}

	held, release := one.calls.Hang(faultfs.ReadCall, stuck.Topic.String())
	defer release()
	waiting := one.write(stuck, codec.AcksAll, uncachedBytes)
	one.awaitHeld(held)
	require.NoError(t, <-one.write(sound, codec.AcksAll, 1))
	require.NoError(t, <-one.write(sound, codec.AcksAll, uncachedBytes))
	release()
	require.NoError(t, <-waiting)
}

func testHungCompaction(t *testing.T, zooKeeper *harness.ZooKeeper) {
	const batches, valueBytes = 10, 1000
	m := startMember(t, zooKeeper, 1, 3*time.Second)
	defer m.close()
	topic, err := m.CreateTopic(t.Context(), codec.CreateTopicRequest{
		Name: "table", Partitions: 2, Replicas: 1, Settings: map[string]string{"cleanup": "compact", "segment-bytes": "1KiB"},
	})
	require.NoError(t, err)
	overwrite := func(id codec.PartitionID) {
		for range batches {
			if err := <-m.write(id, codec.AcksAll, valueBytes); err != nil {
				require.Zero(t, id.Index, "only the hung log may refuse: %v", err)
			}
		}
	}
	held, release := m.calls.Hang(faultfs.ReadCall, topic.ID.String()+"/0/")
	defer release()
	overwrite(codec.PartitionID{Topic: topic.ID})
	m.awaitHeld(held)

	sound := codec.PartitionID{Topic: topic.ID, Index: 1}
	overwrite(sound)
	m.await("compaction", func() bool {
		status := m.Cluster().Partitions[sound].Status()
		return status.EndOffset == batches && status.Bytes < batches*valueBytes/2
	})
}
