package recovery

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

func TestUsersGroupsAndTransactionsOutliveTheFounder(t *testing.T) {
	t.Parallel()
	zooKeeper, passwordFile := harness.NewZooKeeper(t, harness.ZooKeeperOptions{}), secured.NewSite(t).AdminPasswordFile
	guarded := []string{"--require-auth", "--admin-password-file", passwordFile}
	asAdmin, asShop := " --user admin --password-file "+passwordFile, " --user shop --password-file "+passwordFile
	first := harness.NewBroker(t, harness.BrokerOptions{Flags: guarded})
	o := operator{t, first.Addr()}
	o.run("topic create orders" + asAdmin)
	o.run("topic create salaries" + asAdmin)
	o.feed(secured.AdminPassword+"\n", "user create shop --password-stdin"+asAdmin)
	o.run("acl allow --as admin --user shop --producer --consumer --topic orders --group billing --transactional-id till --password-file " + passwordFile)
	acls := o.run("acl list --as admin --password-file " + passwordFile)
	require.Contains(t, acls, "till")

	require.NoError(t, first.Terminate(t.Context()))
	first.Flags = slices.Concat(guarded, []string{"--found-cluster", "--zookeeper", zooKeeper.Addr(), "--peer-listen", harness.NewAddr(t)})
	require.NoError(t, first.Start(t.Context()))
	require.NotContains(t, first.Log(), "restoring users", "they come with the metadata, and not from the copy for a rebuild")

	// The cluster's first transaction and first group come while it has one broker.
	const transact, consume = "produce orders --transaction --transactional-id till", "consume orders --group billing --from start --count 1"
	o.feed("a\nb\n", transact+asShop)
	require.Equal(t, "a\n", o.run(consume+asShop))
	require.Contains(t, o.try("", "topic create wide"+asAdmin).Stderr, "--replicas")

	second := harness.NewBroker(t, harness.BrokerOptions{ID: 2, ZooKeeper: zooKeeper.Addr(), Flags: guarded})
	harness.NewBroker(t, harness.BrokerOptions{ID: 3, ZooKeeper: zooKeeper.Addr(), Flags: guarded})
	o.run("topic alter orders --replicas 3 --wait" + asAdmin)
	for _, name := range []string{naming.OffsetsTopic, naming.TransactionsTopic} {
		await(t, name+" has grown", func() bool {
			return !slices.ContainsFunc(ask[topicState](o, "topic describe "+name+asAdmin).Partitions, func(p partitionState) bool { return len(p.ISR) < 3 })
		})
	}

	first.Kill()
	o.brokers = second.Addr()
	o.feed("c\n", transact+asShop+" --timeout "+patience.String())
	require.Equal(t, "b\n", o.run(consume+asShop+" --timeout "+patience.String()))
	require.Equal(t, acls, o.run("acl list --as admin --password-file "+passwordFile))
	require.Contains(t, o.try("", "consume salaries"+asShop).Stderr, "lacks the operation")
}
