package zkmeta

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// The faults take turns on one ensemble, since three servers are slow to start.
func TestAnEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := harness.NewEnsemble(t, harness.ZooKeeperOptions{})
	leader := func(t *testing.T) *harness.ZooKeeper {
		server, err := ensemble.Leader(testContext(t))
		require.NoError(t, err)
		return server
	}
	session := func(b *testBroker) Session { return b.membership.Load().session }

	t.Run("a paused server is left within the lease", func(t *testing.T) {
		// The lease has 6 s and more left at the pause. The client alone would move after 8.
		const sessionTimeout = 12 * time.Second
		followers := ensemble.Others(leader(t))
		b := join(t, behindOneName(t, newRoot(), sessionTimeout, followers[0].Addr(), followers[1].Addr()), 1)
		orders, self := b.create("orders", 1, 1), b.view().Self
		paused := followers[slices.IndexFunc(followers, func(z *harness.ZooKeeper) bool { return z.Addr() == serverOf(session(b)) })]
		require.NoError(t, paused.Pause())
		defer func() { require.NoError(t, ensemble.Start(testContext(t))) }()

		lapsed, leasedUntil := false, b.lease.until.Load()
		eventually(t, "a lease from another server", func() bool {
			lapsed = lapsed || !b.Leased()
			return !slices.Contains([]string{"", paused.Addr()}, serverOf(session(b))) && b.lease.until.Load() > leasedUntil
		})
		require.False(t, lapsed)
		require.EqualValues(t, 10, awaitConfirmation(b, orders, 10).Checkpoint.Offset)
		require.Equal(t, self, b.synced().Self)
	})

	t.Run("a session outlasts a lost quorum", func(t *testing.T) {
		const sessionTimeout = 4 * time.Second
		survivor := leader(t)
		b := join(t, zooKeeperStore(t, survivor.Addr()+newRoot(), sessionTimeout), 1)
		orders, self, s := b.create("orders", 1, 1), b.view().Self, session(b)
		for _, server := range ensemble.Others(survivor) {
			server.Kill()
		}
		eventually(t, "a server that accepts connections and no session", func() bool {
			status, _ := survivor.Ask(t.Context(), "srvr")
			return strings.Contains(status, "not currently serving")
		})
		require.Never(t, func() bool { return isClosed(s.Ended()) }, 2*sessionTimeout+2*time.Second, 10*time.Millisecond)
		require.False(t, b.Leased())

		require.NoError(t, ensemble.Start(testContext(t)))
		require.EqualValues(t, 10, awaitConfirmation(b, orders, 10).Checkpoint.Offset)
		require.Equal(t, self, b.synced().Self)
		require.Same(t, orders, b.view().Topics["orders"], "there was an election")
		eventually(t, "the lease", b.Leased)
	})
}
