package zkmeta

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta/tree"
)

// endlessSession outlasts every wait of a test, so no registration goes by expiry.
const endlessSession = 2 * patience

// trio is a cluster whose controller, one, reaches ZooKeeper through a proxy.
type trio struct {
	address         string
	proxy           *harness.Proxy
	one, two, three *testBroker
}

func newTrio(t *testing.T) trio {
	t.Parallel()
	root := newRoot()
	c := trio{address: sharedZooKeeper.Addr() + root, proxy: harness.NewProxy(t, sharedZooKeeper.Addr())}
	c.one = join(t, zooKeeperStore(t, c.proxy.Addr()+root, endlessSession), 1)
	c.two = join(t, zooKeeperStore(t, c.address, endlessSession), 2)
	c.three = join(t, zooKeeperStore(t, c.address, endlessSession), 3)
	t.Cleanup(c.proxy.Heal)
	c.one.awaitBrokers(3)
	return c
}

func (c trio) operator(t *testing.T) Session {
	return openSession(t, openStore(t, func() Store { return zooKeeperStore(t, c.address, longSession) }))
}

func (b *testBroker) self() codec.Member { return b.view().Self }

// idleTwin returns a Node that has b's id and addresses, and does not run. The rest of b's config is b's to write.
func (b *testBroker) idleTwin() *Node {
	return &Node{config: Config{Broker: b.config.Broker, Logger: b.config.Logger}}
}

func (b *testBroker) reportDead(accused codec.Member) {
	require.NoError(b.tb, b.ReportDead(testContext(b.tb), accused))
}

func (b *testBroker) lists(member codec.Member) bool {
	return b.synced().Brokers[member.ID].Member == member
}

func TestMostBrokersTogetherEvictAControllerAndItComesBackIfItLives(t *testing.T) {
	c := newTrio(t)
	orders, former := c.one.create("orders", 1, 3), c.one.self()
	c.proxy.Cut()
	c.two.reportDead(former)
	require.True(t, c.two.lists(former), "one witness was enough")
	c.three.reportDead(former)
	require.NotEqual(t, former, c.two.awaitLeaders("orders", 2).Partitions[0].Leader)

	// They were wrong. What the evicted broker reports is refused, and it registers again.
	c.proxy.Heal()
	_, err := c.one.report(orders, 10)
	require.Error(t, err)
	eventually(t, "a new registration", func() bool { return c.one.self() != former && c.one.Leased() })
	require.NotEqual(t, int32(1), c.one.synced().Controller.ID)

	// Witnesses of the former registration cannot touch the new one.
	c.proxy.Cut()
	c.two.reportDead(former)
	c.three.reportDead(former)
	require.True(t, c.two.lists(c.one.self()))
}

func TestAnEvictionThatArrivesAfterARestartRemovesNothing(t *testing.T) {
	c := newTrio(t)
	former := c.three.self()
	require.NoError(t, c.three.Close())
	restarted := join(t, zooKeeperStore(t, c.address, endlessSession), 3)
	require.ErrorIs(t, c.two.membership.Load().evict(former, 0), tree.ErrConflict)
	require.True(t, c.two.lists(restarted.self()))
}

func TestOneBrokerThatIsCutOffEvictsNobody(t *testing.T) {
	c := newTrio(t)
	one, two := c.one.self(), c.two.self()
	c.proxy.Cut() // So one does not even answer.
	c.three.reportDead(one)
	c.three.reportDead(two)
	require.True(t, c.three.lists(one) && c.three.lists(two))

	// A live broker strikes the witness out, which therefore does not count a week later.
	operator := c.operator(t)
	eventually(t, "an answer", func() bool {
		health, node, err := read[tree.Health](operator, tree.HealthPath(two))
		return err == nil && node.Version > 0 && len(health.Witnesses) == 0
	})
}

func TestABrokerWithoutAHealthNodeIsNeverEvicted(t *testing.T) {
	c := newTrio(t)
	// This is all that a broker of the first release stores.
	registration := tree.Encode(tree.Registration{ID: 4, Addresses: []string{"four:9092"}})
	require.NoError(t, c.operator(t).Commit([]tree.Op{{Kind: tree.CreateEphemeral, Path: tree.BrokerPath(4), Data: registration}}))
	released := c.one.synced().Brokers[4].Member
	for _, witness := range []*testBroker{c.one, c.two, c.three} {
		witness.reportDead(released)
	}
	require.True(t, c.one.lists(released))
}

func TestOfTwoBrokersOneEvictsTheOtherOnlyIfThatDoesNotAnswer(t *testing.T) {
	c := newTrio(t)
	one, two := c.one.self(), c.two.self()
	require.NoError(t, c.three.Close())
	accused := make(chan error)
	go func() { accused <- c.one.ReportDead(testContext(t), two) }()
	c.two.reportDead(one)
	require.NoError(t, <-accused)
	require.True(t, c.two.lists(one) && c.one.lists(two))

	c.proxy.Cut()
	c.two.reportDead(one)
	require.False(t, c.two.lists(one))
	require.Equal(t, two, c.two.synced().Controller)
}

func atPeerAddress(config *Config) { config.Broker.PeerAddress = "one:9093" }

func TestARestartAtTheSamePeerAddressDoesNotWaitForItsOldSession(t *testing.T) {
	t.Parallel()
	root, proxy := newRoot(), harness.NewProxy(t, sharedZooKeeper.Addr())
	killed := join(t, zooKeeperStore(t, proxy.Addr()+root, endlessSession), 1, atPeerAddress)
	proxy.Cut()
	restarted := join(t, zooKeeperStore(t, sharedZooKeeper.Addr()+root, longSession), 1, atPeerAddress)
	require.Greater(t, restarted.self().Epoch, killed.self().Epoch)
	require.Equal(t, restarted.self(), restarted.view().Controller)
}

func TestACopyOfARunningBrokersSettingsDoesNotEvictIt(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	first := join(t, zooKeeperStore(t, address, endlessSession), 1, atPeerAddress)
	self, session := first.self(), first.membership.Load().session
	copied := &membership{node: first.idleTwin(), session: openSession(t, openStore(t, func() Store { return zooKeeperStore(t, address, longSession) }))}
	holder, node, err := read[tree.Registration](session, tree.BrokerPath(1))
	require.NoError(t, err)

	require.NoError(t, copied.evictPredecessor(holder, node))
	health, err := session.Get(tree.HealthPath(self))
	require.NoError(t, err)
	require.EqualValues(t, 2, health.Version, "it was not accused, or did not answer")
	require.Equal(t, self, first.synced().Self)
}

func TestALeaseIsNotRenewedOnceTheRegistrationIsGone(t *testing.T) {
	c := newTrio(t)
	// This membership sets no watch, so only the renewal can notice.
	m := &membership{node: c.two.idleTwin(), session: c.operator(t), self: c.three.self()}
	require.NoError(t, m.confirmRegistration())
	require.NoError(t, c.three.Close())
	require.ErrorIs(t, m.confirmRegistration(), ErrUnavailable)
}
