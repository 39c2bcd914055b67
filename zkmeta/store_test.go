package zkmeta

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta/tree"
)

func openSession(t *testing.T, store Store) Session {
	s, err := store.Open(testContext(t))
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func openStore(t *testing.T, open func() Store) Store {
	store := open()
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func commit(s Session, kind tree.OpKind, path, data string) error {
	return s.Commit([]tree.Op{{Kind: kind, Path: path, Data: []byte(data)}})
}

func TestStoreWritesAreAtomicAndLast(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		store := openStore(t, open)
		s := openSession(t, store)
		require.NoError(t, s.Commit([]tree.Op{{Kind: tree.Create, Path: "/dir"}, {Kind: tree.Create, Path: "/dir/a", Data: []byte("one")}}))
		require.NoError(t, commit(s, tree.Create, "/dir-too", ""))
		require.NoError(t, commit(s, tree.SetIfVersion, "/dir/a", "two"))
		for _, failing := range []tree.Op{
			{Kind: tree.Create, Path: "/dir/a"}, {Kind: tree.Create, Path: "/none/a"}, {Kind: tree.Set, Path: "/none"}, {Kind: tree.Delete, Path: "/none"},
			{Kind: tree.SetIfVersion, Path: "/dir/a", Version: 0}, {Kind: tree.CheckVersion, Path: "/dir/a", Version: 2},
		} {
			require.ErrorIs(t, s.Commit([]tree.Op{{Kind: tree.Create, Path: "/dir/b"}, {Kind: tree.CreateEphemeral, Path: "/dir/c"}, failing}), tree.ErrConflict)
		}
		require.NoError(t, s.Commit([]tree.Op{
			{Kind: tree.CheckVersion, Path: "/dir/a", Version: 1}, {Kind: tree.Delete, Path: "/dir-too"}, {Kind: tree.Create, Path: "/dir-too"},
		}))
		s.Close()
		require.NoError(t, store.Close())

		s = openSession(t, openStore(t, open))
		paths, err := list(s, "/dir")
		require.NoError(t, err)
		require.Equal(t, []string{"/dir/a"}, paths)
		nodes, err := getAll(s, []string{"/dir/a", "/dir", "/none"})
		require.NoError(t, err)
		require.Equal(t, "two", string(nodes[0].Data))
		require.EqualValues(t, 1, nodes[0].Version)
		require.NotNil(t, nodes[1].Data)
		require.Nil(t, nodes[2].Data)
		_, err = s.Children("/none")
		require.ErrorIs(t, err, ErrNoNode)
	})
}

func TestStoreEphemeralNodesEndWithTheirSession(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		store := openStore(t, open)
		first, second := openSession(t, store), openSession(t, store)
		require.NoError(t, commit(first, tree.CreateEphemeral, "/live", "first"))
		require.ErrorIs(t, commit(second, tree.CreateEphemeral, "/live", "second"), tree.ErrConflict)
		before, err := second.Get("/live")
		require.NoError(t, err)
		require.Equal(t, first.ID(), before.Owner)
		gone, err := second.Watch(Watched{Path: "/live"})
		require.NoError(t, err)

		first.Close()
		<-gone
		require.ErrorIs(t, commit(first, tree.Create, "/late", ""), ErrUnavailable)
		require.NoError(t, commit(second, tree.CreateEphemeral, "/live", "second"))
		after, err := second.Get("/live")
		require.NoError(t, err)
		require.Greater(t, after.Created, before.Created)
	})
}

func TestStoreWatchesFireOnceForTheirOwnNode(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		s := openSession(t, openStore(t, open))
		watch := func(w Watched) <-chan struct{} {
			fired, err := s.Watch(w)
			require.NoError(t, err)
			return fired
		}
		require.NoError(t, commit(s, tree.Create, "/dir", ""))
		node, children := watch(Watched{Path: "/dir/a"}), watch(Watched{Path: "/dir", Children: true})
		require.Equal(t, node, watch(Watched{Path: "/dir/a"}))
		require.NoError(t, commit(s, tree.Create, "/dir/a", ""))
		<-node
		<-children

		node, children = watch(Watched{Path: "/dir/a"}), watch(Watched{Path: "/dir", Children: true})
		require.NoError(t, commit(s, tree.CheckVersion, "/dir/a", ""))
		require.False(t, isClosed(node))
		require.NoError(t, commit(s, tree.Set, "/dir/a", "new"))
		<-node
		require.False(t, isClosed(children))
	})
}

func TestBadZooKeeperAddressesAreRefused(t *testing.T) {
	for _, address := range []string{"", "/path", "a:1,,b:2", "a:port", "a:99999", "a:1/x//y", "a:1/..", "a:1/x\x00", "a:1/x,b:2/x", "zk://a:1"} {
		_, err := OpenZooKeeper(address, time.Second, testLogger(t))
		require.ErrorContains(t, err, "ZooKeeper", address)
	}
	require.Equal(t, "ZooKeeper at a:2181,[::1]:7/echolog", zooKeeperStore(t, "a, [::1]:7/", time.Second).String())
}

func TestTheSessionKnowsTheTimeoutThatWasGranted(t *testing.T) {
	t.Parallel()
	store := openStore(t, func() Store { return zooKeeperStore(t, harness.NewAddr(t)+","+sharedZooKeeper.Addr(), time.Hour) })
	require.Equal(t, 2*time.Minute, openSession(t, store).Timeout())
}

func TestJoinNamesAZooKeeperThatItCannotReach(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	for _, address := range []string{harness.NewAddr(t), silent.Addr().String()} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := tryJoin(ctx, t, zooKeeperStore(t, address, longSession), 1)
		cancel()
		require.ErrorContains(t, err, "cannot reach ZooKeeper at "+address)
		require.ErrorContains(t, err, "--zookeeper")
	}
}

func TestADamagedMetadataFileIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "metadata.db")
	require.NoError(t, os.WriteFile(file, make([]byte, 1<<16), 0o600))
	_, err := OpenEmbedded(file)
	require.ErrorContains(t, err, file)
	require.ErrorContains(t, err, "--rebuild-metadata")
}
