package zkmeta

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

func inCluster(id string) func(*Config) { return func(c *Config) { c.ClusterID = id } }

func TestALoneBrokerRestartsWithANewEpoch(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		b := join(t, open(), 1)
		before := b.view()
		require.True(t, b.Leased() && b.Connected())
		require.Equal(t, before.Self, before.Controller)
		orders := b.create("orders", 100, 0)
		_, err := b.report(orders, 10)
		require.NoError(t, err)
		require.NoError(t, b.Close())
		require.False(t, b.Leased() || b.Connected())
		_, err = b.report(orders, 11)
		require.ErrorIs(t, err, errcode.NotController)

		b = join(t, open(), 1, inCluster(before.ClusterID))
		require.Greater(t, b.view().Self.Epoch, before.Self.Epoch)
		state := b.awaitLeaders("orders", 1).Partitions[0]
		require.EqualValues(t, 1, state.LeaderEpoch)
		require.EqualValues(t, 10, state.Elected.Offset)
	})
}

func TestAnotherClustersDataIsRefused(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		_, err := tryJoin(testContext(t), t, open(), 1, inCluster("mine"))
		require.ErrorContains(t, err, "--rebuild-metadata")
		_, err = tryJoin(testContext(t), t, open(), 1, func(c *Config) { c.Rebuild = []StoredPartition{} })
		require.ErrorContains(t, err, "first start a broker that has data")
		require.NoError(t, join(t, open(), 1).Close())
		_, err = tryJoin(testContext(t), t, open(), 1, inCluster("mine"))
		require.ErrorContains(t, err, `belongs to cluster "mine"`)
	})
}

func TestALostStoreIsRebuiltAndTheFlagMayStay(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		id := codec.NewTopicID()
		rebuild := func(c *Config) {
			c.ClusterID = "mine"
			for i := range int32(1200) {
				c.Rebuild = append(c.Rebuild, StoredPartition{
					Partition: codec.PartitionID{Topic: id, Index: i}, Topic: "orders", Partitions: 1200, Replicas: []int32{1}, Settings: settings.Defaults(1),
				})
			}
		}
		b := join(t, open(), 1, rebuild)
		require.Equal(t, id, b.awaitLeaders("orders", 1).ID)
		_, err := b.Control(testContext(t), codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}})
		require.NoError(t, err)
		require.NoError(t, b.Close())

		b = join(t, open(), 1, rebuild)
		require.Equal(t, []codec.TopicID{id}, b.view().Deleted)
		_, err = b.Control(testContext(t), codec.ControlRequest{Removed: &codec.RemovedTopics{Broker: 1, Topics: []codec.TopicID{id}}})
		require.NoError(t, err)
		require.Empty(t, b.synced().Deleted)
		require.Empty(t, b.view().Topics)
	})
}

func TestCheckpointsChangeNoViewAndTopicsKeepTheirPointers(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	one, two := join(t, zooKeeperStore(t, address, longSession), 1), join(t, zooKeeperStore(t, address, longSession), 2)
	one.awaitBrokers(2)
	one.create("orders", 3, 2)
	before := two.synced()
	_, err := two.report(before.Topics["orders"], 5)
	require.ErrorIs(t, err, errcode.NotController)
	_, err = two.Control(testContext(t), codec.ControlRequest{ProducerIDs: true})
	require.ErrorIs(t, err, errcode.NotController)

	for range 3 {
		confirmation, err := one.report(before.Topics["orders"], 5)
		require.NoError(t, err)
		require.EqualValues(t, 5, confirmation.Checkpoint.Offset)
	}
	require.Same(t, before, two.synced())

	one.create("other", 1, 1)
	require.Same(t, before.Topics["orders"], two.synced().Topics["orders"])
	require.Contains(t, two.view().Topics, "other")
	require.NoError(t, one.Close())
	require.EqualValues(t, 3, one.writes.Load())
}

func TestTheControllerLeavesWithFiveThousandPartitions(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	var torn atomic.Bool
	var brokers []*testBroker
	for id := range int32(3) {
		brokers = append(brokers, join(t, zooKeeperStore(t, address, longSession), id+1, func(c *Config) {
			publish := c.OnView
			c.OnView = func(view *View) {
				if topic := view.Topics["orders"]; topic != nil {
					first, last := topic.Partitions[1], topic.Partitions[4999] // Broker 2 leads both throughout.
					torn.CompareAndSwap(false, len(first.ISR) != len(last.ISR))
				}
				publish(view)
			}
		}))
	}
	brokers[0].awaitBrokers(3)
	_, err := brokers[0].report(brokers[0].create("orders", 5000, 3), 10)
	require.NoError(t, err)
	require.NoError(t, brokers[0].Close())
	for _, b := range brokers[1:] {
		topic := b.awaitLeaders("orders", 2)
		require.EqualValues(t, 10, topic.Partitions[0].Elected.Offset)
		for _, state := range topic.Partitions {
			require.False(t, state.InSync(1))
			// An election does not wait long for a slow replica's answer.
			require.True(t, len(state.ISR) == 2 || state.Replicas[0] == 1)
		}
	}
	require.False(t, torn.Load())
}

// hookedSession runs a hook before each read.
type hookedSession struct {
	Session
	beforeGet func(path string)
}

func (s hookedSession) Get(path string) (Entry, error) {
	s.beforeGet(path)
	return s.Session.Get(path)
}

func TestTheTopicCacheReadsOnlyChangesAndSurvivesWritesBetweenItsReads(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	open := func() Store { return zooKeeperStore(t, address, longSession) }
	b, s, m := join(t, open(), 1), openSession(t, openStore(t, open)), newTopicCache()
	orders := b.create("orders", 200, 1)
	_, err := m.refresh(s)
	require.NoError(t, err)

	b.create("small", 1, 1)
	var reads atomic.Int32
	_, err = m.refresh(hookedSession{s, func(string) { reads.Add(1) }})
	require.NoError(t, err)
	require.EqualValues(t, 4, reads.Load(), "the changes twice, one record and one page")

	_, err = b.Control(testContext(t), codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Partitions: 300}})
	require.NoError(t, err)
	_, err = m.refresh(hookedSession{s, func(path string) {
		if path == tree.StatesPath(orders.ID, 4) {
			_, _ = b.Control(t.Context(), codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders", ID: orders.ID}})
		}
	}})
	require.NoError(t, err)
	require.NotContains(t, m.catalog.Topics(), "orders")

	_, err = b.Control(testContext(t), codec.ControlRequest{Removed: &codec.RemovedTopics{Broker: 1, Topics: []codec.TopicID{orders.ID}}})
	require.NoError(t, err)
	m.revision = unknownRevision
	_, err = m.refresh(s)
	require.NoError(t, err)
	require.Len(t, m.catalog.Nodes(), 2, "a full read must notice nodes that are gone")
}

// BenchmarkFailover times from the end of the controller's session until every partition has a leader.
func BenchmarkFailover(b *testing.B) {
	for _, topics := range []int32{1, 1000} {
		b.Run(fmt.Sprintf("1000 partitions in %d topics", topics), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				address := sharedZooKeeper.Addr() + newRoot()
				var brokers []*testBroker
				for id := range int32(3) {
					brokers = append(brokers, join(b, zooKeeperStore(b, address, longSession), id+1))
				}
				brokers[0].awaitBrokers(3)
				for i := range topics {
					brokers[0].create(fmt.Sprint("topic", i), 1000/topics, 3)
				}
				b.StartTimer()
				require.NoError(b, brokers[0].Close())
				for i := int32(0); i < topics; i += 333 {
					brokers[2].awaitLeaders(fmt.Sprint("topic", i), 2)
				}
			}
		})
	}
}
