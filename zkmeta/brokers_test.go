package zkmeta

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestBrokersAreReadAgainOnlyIfOneMayHaveComeOrGone(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	open := func() Store { return zooKeeperStore(t, address, longSession) }
	one, session := join(t, open(), 1), openSession(t, openStore(t, open))
	var reads atomic.Int32
	m := &membership{node: &Node{}, session: hookedSession{session, func(string) { reads.Add(1) }}, topicCache: newTopicCache()}
	watch := make(chan struct{}) // It is late, unless the test closes it.
	m.watches[brokersWatch] = watch
	follow := func(controller codec.Member) (listed int, read bool) {
		_, err := m.topicCache.refresh(session)
		require.NoError(t, err)
		brokers, err := m.followBrokers(controller)
		require.NoError(t, err)
		return len(brokers), reads.Swap(0) > 0
	}
	requireFollowed := func(controller codec.Member, listed int, read bool) {
		t.Helper()
		gotListed, gotRead := follow(controller)
		require.Equal(t, listed, gotListed)
		require.Equal(t, read, gotRead)
	}
	first := one.view().Self
	requireFollowed(first, 1, true)
	one.create("alone", 1, 1)
	requireFollowed(first, 1, false)

	join(t, open(), 2)
	one.awaitBrokers(2)
	one.create("shared", 1, 2)
	requireFollowed(first, 2, true)
	requireFollowed(join(t, open(), 3).view().Self, 3, true)
	requireFollowed(first, 3, false)

	m.node.unsynced = append(m.node.unsynced, nil)
	requireFollowed(first, 3, true)
	m.node.unsynced = nil
	close(watch)
	requireFollowed(first, 3, true)
}
