package zkmeta

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestASickControllerIsReplacedAndDoesNotWinItsPlaceBack(t *testing.T) {
	t.Parallel()
	for name, fallIll := range map[string]func(one, two, three *testBroker){
		"nobody reaches it": func(one, two, three *testBroker) {
			two.SetReachable(one.self(), false)
			three.SetReachable(one.self(), false)
		},
		"it reaches nobody": func(one, two, three *testBroker) {
			one.SetReachable(two.self(), false)
			one.SetReachable(three.self(), false)
		},
		"its disk hangs": func(one, _, _ *testBroker) { one.SetDiskHung(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := sharedZooKeeper.Addr() + newRoot()
			open := func() Store { return zooKeeperStore(t, address, 10*time.Second) }
			one, two, three := join(t, open(), 1), join(t, open(), 2), join(t, open(), 3)
			one.awaitBrokers(3)
			orders, self := one.create("orders", 1, 3), one.self()

			fallIll(one, two, three)
			eventually(t, "another controller", func() bool { return one.view().Controller != self })
			_, err := one.report(orders, 10)
			require.Error(t, err)

			operator := openSession(t, openStore(t, open))
			for range 5 {
				require.NoError(t, commit(operator, tree.Delete, tree.ControllerPath, ""))
				eventually(t, "an election", func() bool { return one.synced().Controller.ID > 0 })
				require.NotEqual(t, self, one.view().Controller)
			}
			require.Equal(t, self, one.self(), "it lost its registration")
		})
	}
}

func TestABrokerTakesOverOnlyOnceItCouldHaveFoundItsOwnBrokenLinks(t *testing.T) {
	holder, cutOff, starter := codec.Member{ID: 1}, codec.Member{ID: 2}, codec.Member{ID: 3}
	said := map[codec.Member]tree.Health{holder: {Unreachable: []codec.Member{cutOff}}, cutOff: {}, starter: {}}
	node := &Node{}
	node.health.sessionTimeout.Store(int64(time.Hour))
	claimsAfter := func(age time.Duration) bool {
		m := &membership{node: node, self: starter, joinedAt: time.Now().Add(-age)}
		node.health.known.Store(&knownHealth{Health: controller.Assess(said, nil), since: m.joinedAt})
		return m.shouldClaim(holder)
	}
	require.False(t, claimsAfter(node.SilenceLimit()))
	require.True(t, claimsAfter(time.Hour))
}
