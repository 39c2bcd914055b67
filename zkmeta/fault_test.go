package zkmeta

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestABrokerThatIsCutOffLosesItsLeaseAndComesBackAsANewMember(t *testing.T) {
	t.Parallel()
	root, proxy := newRoot(), harness.NewProxy(t, sharedZooKeeper.Addr())
	one := join(t, zooKeeperStore(t, proxy.Addr()+root, shortSession), 1)
	two := join(t, zooKeeperStore(t, sharedZooKeeper.Addr()+root, longSession), 2)
	one.awaitBrokers(2)
	orders, former := one.create("orders", 1, 2), one.view().Self

	proxy.Cut()
	_, err := one.report(orders, 10)
	require.ErrorIs(t, err, errcode.NotController)
	require.Equal(t, two.view().Self, two.awaitLeaders("orders", 1).Partitions[0].Leader)
	require.False(t, one.Leased(), "the lease outlived the session")

	proxy.Heal()
	eventually(t, "a new lease", one.Leased)
	require.Greater(t, one.view().Self.Epoch, former.Epoch, "the lease came before the new view")
	require.Equal(t, two.view().Self, one.view().Controller)
	confirmation, err := two.report(orders, 10)
	require.NoError(t, err)
	require.Equal(t, codec.NoEpoch, confirmation.LeaderEpoch)

	two.create("later", 1, 1)
	eventually(t, "watches in the new session", func() bool { return one.view().Topics["later"] != nil })
}

func TestARestartWaitsOutItsOldRegistration(t *testing.T) {
	t.Parallel()
	root, proxy := newRoot(), harness.NewProxy(t, sharedZooKeeper.Addr())
	killed := join(t, zooKeeperStore(t, proxy.Addr()+root, shortSession), 1)
	proxy.Cut()
	restarted := join(t, zooKeeperStore(t, sharedZooKeeper.Addr()+root, longSession), 1)
	require.Greater(t, restarted.view().Self.Epoch, killed.view().Self.Epoch)
	require.False(t, killed.Leased())
}

func TestASecondBrokerWithTheSameIDIsRefused(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	first := join(t, zooKeeperStore(t, address, shortSession), 1)
	self := first.view().Self
	_, err := tryJoin(testContext(t), t, zooKeeperStore(t, address, longSession), 1)
	require.ErrorContains(t, err, `broker id 1 is in use by a running broker at ["broker1:9092"]`)
	require.Equal(t, self, first.synced().Self)
	eventually(t, "a lease that is kept up", first.Leased)
}

func TestAFencedControllerWritesNothing(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	open := func() Store { return zooKeeperStore(t, address, longSession) }
	b, successor := join(t, open(), 1), openSession(t, openStore(t, open))
	orders := b.create("orders", 1, 1)
	require.NoError(t, commit(successor, tree.Set, tree.FencePath, ""))

	_, err := b.report(orders, 10)
	require.ErrorIs(t, err, errcode.NotController)
	require.Zero(t, awaitConfirmation(b, orders, 0).Checkpoint.Offset)
}

func TestDeletingTheEphemeralNodesByHandIsSurvived(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	open := func() Store { return zooKeeperStore(t, address, longSession) }
	b, operator := join(t, open(), 1), openSession(t, openStore(t, open))
	orders, self := b.create("orders", 1, 1), b.view().Self
	require.NoError(t, commit(operator, tree.Delete, tree.ControllerPath, ""))
	require.Equal(t, self, b.synced().Controller)
	require.EqualValues(t, 10, awaitConfirmation(b, orders, 10).Checkpoint.Offset)

	require.NoError(t, commit(operator, tree.Delete, tree.BrokerPath(1), ""))
	require.Greater(t, b.synced().Self.Epoch, self.Epoch)
	require.EqualValues(t, 1, b.awaitLeaders("orders", 1).Partitions[0].LeaderEpoch)
}

// awaitConfirmation repeats a report until a controller takes it, as a leader does.
func awaitConfirmation(b *testBroker, topic *Topic, offset int64) (confirmation codec.Confirmation) {
	eventually(b.tb, "a confirmation", func() bool {
		var err error
		confirmation, err = b.report(topic, offset)
		return err == nil
	})
	return confirmation
}

// replyLoser is a proxy that, once armed, hangs up in place of passing on the next reply.
type replyLoser struct {
	net.Listener
	armed atomic.Bool
}

func newReplyLoser(t *testing.T, target string) *replyLoser {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &replyLoser{Listener: listener}
	var tasks sync.WaitGroup
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		tasks.Wait()
	})
	tasks.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			tasks.Go(func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			})
			tasks.Go(func() { p.passReplies(client, server) })
		}
	})
	return p
}

func (p *replyLoser) passReplies(client, server net.Conn) {
	defer client.Close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := server.Read(buffer)
		if err != nil || p.armed.Swap(false) {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func TestAWriteSucceedsAndItsReplyIsLost(t *testing.T) {
	t.Parallel()
	proxy := newReplyLoser(t, sharedZooKeeper.Addr())
	b := join(t, zooKeeperStore(t, proxy.Addr().String()+newRoot(), 4*longSession), 1)
	orders, self := b.create("orders", 1, 1), b.view().Self
	b.synced()

	proxy.armed.Store(true)
	_, err := b.report(orders, 10)
	require.ErrorIs(t, err, errcode.NotController)
	confirmation := awaitConfirmation(b, orders, 0)
	require.Equal(t, self, b.synced().Self, "a lost connection is no lost session")
	require.Same(t, orders, b.view().Topics["orders"], "there was an election")
	require.EqualValues(t, 10, confirmation.Checkpoint.Offset, "the write was not read back")
	require.EqualValues(t, 11, awaitConfirmation(b, orders, 11).Checkpoint.Offset)
}

func TestZooKeeperRestartsAndThenLosesItsData(t *testing.T) {
	t.Parallel()
	server := harness.NewZooKeeper(t, harness.ZooKeeperOptions{})
	patient := join(t, zooKeeperStore(t, server.Addr(), longSession), 1)
	orders, self := patient.create("orders", 1, 1), patient.view().Self

	server.Kill()
	eventually(t, "a lost connection", func() bool { return !patient.Connected() })
	require.NoError(t, server.Start(testContext(t)))
	require.EqualValues(t, 10, awaitConfirmation(patient, orders, 10).Checkpoint.Offset)
	require.Equal(t, self, patient.synced().Self)

	hasty := join(t, zooKeeperStore(t, server.Addr(), shortSession), 2)
	eventually(t, "watches after a reconnection", func() bool { return len(patient.view().Brokers) == 2 })
	require.NoError(t, server.Wipe())
	require.NoError(t, server.Start(testContext(t)))
	select {
	case err := <-hasty.Failed():
		require.ErrorContains(t, err, "--rebuild-metadata")
	case <-testContext(t).Done():
		require.Fail(t, "the broker never noticed")
	}
	require.False(t, hasty.Leased())
	require.Empty(t, hasty.view().Deleted)
}
