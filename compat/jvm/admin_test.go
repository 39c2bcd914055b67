package jvm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

// adminClient is one run of Administer.
type adminClient struct {
	*program
	cluster *cluster
}

func (a adminClient) ask(command string) string {
	a.t.Helper()
	asked := len(a.lines("reply "))
	a.say(command)
	a.cluster.until(func() error { return expect(len(a.lines("reply ")) > asked, "no reply to %q", command) })
	return a.lines("reply ")[asked]
}

func (a adminClient) check(command, reply string) {
	a.t.Helper()
	require.Equal(a.t, reply, a.ask(command), command)
}

// await is for a change that must first reach whichever broker the client asks, as on Kafka.
func (a adminClient) await(command, reply string) {
	a.t.Helper()
	a.cluster.until(func() error {
		got := a.ask(command)
		return expect(got == reply, "%s: %q, not %q", command, got, reply)
	})
}

// awaitLayout waits until the client describes a topic as the native one does.
func (a adminClient) awaitLayout(topic string) {
	a.t.Helper()
	a.cluster.until(func() error {
		described, err := a.cluster.describe(topic)
		if err != nil {
			return err
		}
		var layout []string
		for _, p := range described {
			layout = append(layout, fmt.Sprintf("leader=%d,isr=%d", p.Leader, len(p.ISR)))
		}
		got := a.ask("describe " + topic)
		return expect(got == strings.Join(layout, " "), "%s is described as %q, not %q", topic, got, layout)
	})
}

func TestAdminClientRidesThroughAKill(t *testing.T) {
	forEachRelease(t, func(t *testing.T, c *cluster, r release) {
		admin := adminClient{c.java(r.path, "Administer", "bootstrap.servers="+c.BrokerList()), c}
		status, err := c.native.Cluster(t.Context())
		require.NoError(t, err)
		admin.await("cluster", status.ID+" "+strings.Join(slices.Sorted(slices.Values(c.Addrs())), " "))
		admin.check("create orders 2 3", "ok")
		admin.check("create orders 2 3", "TopicExistsException")
		admin.check("create wide 1 4", "InvalidReplicationFactorException")
		admin.check("grow orders 3", "ok")
		admin.check("grow orders 1", "InvalidPartitionsException")
		admin.await("topics", "orders")
		admin.awaitLayout("orders")
		admin.check("describe missing", "UnknownTopicOrPartitionException")
		admin.check("set orders retention.ms 3600000", "ok")
		admin.check("set orders retention.ms soon", "InvalidConfigurationException")
		admin.await("holders orders-2", "1 2 3")
		admin.check("commit idle orders-0 1", "ok")
		admin.check("commit idle orders-1 2", "ok")

		feed := c.feed(0, brisk, c.produceNumber("orders"))
		killed := c.killLeader("orders")
		feed.stop()
		c.flush()

		log := c.read("orders")[0]
		admin.awaitLayout("orders")
		admin.check("latest orders-0", fmt.Sprint(len(log)))
		admin.check(fmt.Sprint("at orders-0 ", log[0].Timestamp.UnixMilli()), "0")
		admin.check(fmt.Sprint("at orders-0 ", log[len(log)-1].Timestamp.UnixMilli()+1), "-1")
		admin.check("trim orders-0 2", "2")
		admin.check("earliest orders-0", "2")
		admin.check("config orders retention.ms", "3600000 DYNAMIC_TOPIC_CONFIG")
		admin.check("committed idle", "orders-0=1 orders-1=2")
		admin.check("elect orders-0", "PreferredLeaderNotAvailableException")

		c.revive(killed)
		c.awaitBrokers()
		// The controller hands leadership back by itself too, a few seconds later.
		c.until(func() error {
			reply := admin.ask("elect orders-0")
			return expect(reply == "ok" || reply == "ElectionNotNeededException", "the election gave %s", reply)
		})
		c.awaitPartition("orders", 0, "led by its preferred replica", func(p client.Partition) bool { return p.Leader == killed })
		c.settle()
		admin.await("groups", "idle")
		admin.check("group idle", "Empty")
		admin.check("uncommit idle orders-0", "ok")
		admin.check("committed idle", "orders-1=2")
		admin.check("delete-group idle", "ok")
		admin.check("delete-group idle", "GroupIdNotFoundException")
		admin.check("unset orders retention.ms", "ok")
		admin.await("config orders retention.ms", "604800000 DEFAULT_CONFIG")
		admin.check("delete orders", "ok")
		admin.await("topics", "")
		admin.finish()
	})
}
