package zkmeta

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// rebuildAt founds the cluster "mine" again from a directory at a level.
func rebuildAt(level feature.Level) func(*Config) {
	return func(c *Config) { c.ClusterID, c.DirLevel, c.Rebuild = "mine", level, []StoredPartition{} }
}

func TestANewClusterStartsAtTheHighestLevel(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		require.Equal(t, feature.Highest, join(t, open(), 1).view().FeatureLevel)
	})
}

func TestAnUpgradeReachesTheViewAndLasts(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		b := join(t, open(), 1, rebuildAt(feature.Level1))
		require.Equal(t, feature.Level1, b.view().FeatureLevel)
		_, err := b.Control(testContext(t), codec.ControlRequest{Upgrade: true})
		require.NoError(t, err)
		eventually(t, "the view shows the raise unasked", func() bool { return b.view().FeatureLevel == feature.Highest })
		require.NoError(t, b.Close())
		require.Equal(t, feature.Highest, join(t, open(), 1, inCluster("mine")).view().FeatureLevel)
	})
}

func TestARebuiltClusterIsNeverBelowADirectory(t *testing.T) {
	t.Parallel()
	open := func(root string) Store { return zooKeeperStore(t, sharedZooKeeper.Addr()+root, longSession) }
	require.Equal(t, feature.Level2, join(t, open(newRoot()), 1, rebuildAt(feature.Level2)).view().FeatureLevel)

	root := newRoot()
	first := join(t, open(root), 1, rebuildAt(feature.Level1))
	session, err := open(root).Open(testContext(t))
	require.NoError(t, err)
	defer session.Close()
	firstRelease := tree.Encode(tree.Registration{ID: 3, Addresses: []string{"broker3:9092"}})
	require.NoError(t, session.Commit([]tree.Op{{Kind: tree.CreateEphemeral, Path: tree.BrokerPath(3), Data: firstRelease}}))
	_, err = tryJoin(testContext(t), t, open(root), 2, rebuildAt(feature.Level2))
	require.ErrorContains(t, err, "feature level 2, which broker 3 does not support")

	session.Close()
	first.awaitBrokers(1)
	join(t, open(root), 2, rebuildAt(feature.Level2))
	eventually(t, "the level rises", func() bool { return first.view().FeatureLevel == feature.Level2 })
}

func TestABrokerLeavesAClusterThatRisesPastItsRelease(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	b := join(t, zooKeeperStore(t, address, longSession), 1)
	session, err := zooKeeperStore(t, address, longSession).Open(testContext(t))
	require.NoError(t, err)
	defer session.Close()
	require.NoError(t, session.Commit([]tree.Op{{Kind: tree.Set, Path: tree.ChangesPath, Data: tree.Encode(tree.Changes{FeatureLevel: feature.Highest + 1})}}))
	select {
	case err := <-b.Failed():
		require.ErrorIs(t, err, feature.ErrNewer)
	case <-testContext(t).Done():
		t.Fatal("the broker went on")
	}
}
