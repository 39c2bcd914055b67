package zkmeta

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

var errKilled = errors.New("killed")

// dyingStore counts the moments before and after each write, and fails at one of them.
type dyingStore struct {
	Store
	momentsLeft int
}

func (d *dyingStore) Open(ctx context.Context) (Session, error) {
	s, err := d.Store.Open(ctx)
	return dyingSession{s, d}, err
}

func (d *dyingStore) around(write func() error) error {
	if d.momentsLeft--; d.momentsLeft < 0 {
		return errKilled
	}
	err := write()
	if d.momentsLeft--; d.momentsLeft < 0 {
		return errKilled
	}
	return err
}

type dyingSession struct {
	Session
	store *dyingStore
}

func (s dyingSession) Commit(ops []tree.Op) error {
	return s.store.around(func() error { return s.Session.Commit(ops) })
}

// runAlone runs a single broker on file for as long as use takes, and returns its last view.
func runAlone(t *testing.T, file string, use func(*testBroker)) *View {
	store, err := OpenEmbedded(file)
	require.NoError(t, err)
	b := join(t, store, 1)
	use(b)
	view := b.synced()
	require.NoError(t, b.Close())
	return view
}

func foundAt(t *testing.T, address string, founder Founder) error {
	founder.Store = zooKeeperStore(t, address, longSession)
	defer founder.Store.Close()
	return founder.Found(testContext(t))
}

func bindNothing() error { return nil }

func TestFoundingCanBeInterruptedAtEveryWrite(t *testing.T) {
	t.Parallel()
	for moment := 0; ; moment++ {
		file, address := filepath.Join(t.TempDir(), "metadata.db"), sharedZooKeeper.Addr()+newRoot()
		alone := runAlone(t, file, func(b *testBroker) {
			b.create("doomed", 1, 1)
			_, err := b.report(b.create("orders", 70, 1), 40)
			require.NoError(t, err)
		})
		dying, bound := &dyingStore{zooKeeperStore(t, address, longSession), moment}, false
		first := Founder{Store: dying, File: file, Bind: func() error { return dying.around(func() error { bound = true; return nil }) }}
		err := first.Found(testContext(t))
		require.NoError(t, dying.Close())
		if err == nil {
			require.Equal(t, 8, moment, "the reservation, the copy, the binding and the cluster's node were each interrupted twice")
			return
		}
		require.ErrorIs(t, err, errKilled)

		if !bound {
			alone = runAlone(t, file, func(b *testBroker) {
				_, err := b.Control(testContext(t), codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "doomed"}})
				require.NoError(t, err)
				b.create("later", 1, 1)
			})
		}
		require.NoError(t, foundAt(t, address, Founder{File: file, Bound: bound, Bind: bindNothing}))

		b := join(t, zooKeeperStore(t, address, longSession), 1, inCluster(alone.ClusterID))
		state := b.awaitLeaders("orders", 1).Partitions[0]
		require.EqualValues(t, 40, state.Elected.Offset)
		require.Greater(t, state.LeaderEpoch, alone.Topics["orders"].Partitions[0].LeaderEpoch)
		view := b.synced()
		require.Len(t, view.Topics, len(alone.Topics))
		for name, topic := range alone.Topics {
			require.Equal(t, topic.ID, view.Topics[name].ID)
			require.Len(t, view.Topics[name].Partitions, len(topic.Partitions))
		}
		require.Equal(t, alone.FeatureLevel, view.FeatureLevel)
		require.True(t, view.ExpireOffsets)
		require.NoError(t, b.Close())
	}
}

func TestAStoreIsReservedForItsFounder(t *testing.T) {
	t.Parallel()
	mine, other := filepath.Join(t.TempDir(), "metadata.db"), filepath.Join(t.TempDir(), "metadata.db")
	clusterID := runAlone(t, mine, func(*testBroker) {}).ClusterID
	runAlone(t, other, func(*testBroker) {})
	address := sharedZooKeeper.Addr() + newRoot()
	require.ErrorIs(t, foundAt(t, address, Founder{File: mine, Bind: func() error { return errKilled }}), errKilled)

	require.ErrorContains(t, foundAt(t, address, Founder{File: other, Bind: bindNothing}), "another broker has begun to found")
	s := openSession(t, openStore(t, func() Store { return zooKeeperStore(t, address, longSession) }))
	require.ErrorIs(t, s.Commit(tree.Bootstrap(tree.Cluster{ID: "new"})), tree.ErrConflict, "not even the first release can take it")
	early := membership{node: &Node{config: Config{Store: zooKeeperStore(t, address, longSession)}}, session: s}
	err := early.checkCluster()
	require.ErrorIs(t, err, ErrUnavailable, "a new broker waits")
	require.ErrorContains(t, err, "--found-cluster")

	require.NoError(t, foundAt(t, address, Founder{File: mine, Bind: bindNothing}))
	require.Equal(t, clusterID, join(t, zooKeeperStore(t, address, longSession), 2).view().ClusterID)
	require.ErrorContains(t, foundAt(t, address, Founder{File: other, Bind: bindNothing}), "holds another cluster")
	require.ErrorContains(t, foundAt(t, address, Founder{File: mine, Bind: bindNothing}), "a copy from before")
}

func TestFoundingLeavesOthersNodesAlone(t *testing.T) {
	t.Parallel()
	file, address := filepath.Join(t.TempDir(), "metadata.db"), sharedZooKeeper.Addr()+newRoot()
	runAlone(t, file, func(*testBroker) {})
	s := openSession(t, openStore(t, func() Store { return zooKeeperStore(t, address, longSession) }))
	require.NoError(t, commit(s, tree.Create, "/brokers", ""))
	require.NoError(t, commit(s, tree.Create, "/brokers/ids", "theirs"))
	require.ErrorContains(t, foundAt(t, address, Founder{File: file, Bind: bindNothing}), "is not empty, since it has /brokers")
	_, err := s.Get("/brokers/ids")
	require.NoError(t, err)
}

func TestATreeLargerThanOneRequestIsCopiedInParts(t *testing.T) {
	t.Parallel()
	s := openSession(t, openStore(t, func() Store { return zooKeeperStore(t, sharedZooKeeper.Addr()+newRoot(), longSession) }))
	require.NoError(t, commit(s, tree.Create, tree.FoundingPath, ""))
	var ops []tree.Op
	for _, name := range []string{"/a", "/b", "/c", "/d"} {
		ops = append(ops, tree.Op{Kind: tree.Create, Path: name, Data: make([]byte, 400<<10)})
	}
	require.NoError(t, commitInParts(s, tree.Op{Kind: tree.CheckVersion, Path: tree.FoundingPath}, ops))
	last, err := s.Get("/d")
	require.NoError(t, err)
	require.Len(t, last.Data, 400<<10)
}
