package jvm

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	clients4 = newClassPath("clients-4", "clients", "clients-4")
	clients3 = newClassPath("clients-3", "clients")
	clients2 = newClassPath("clients-2", "clients")
)

// release is a release line of the Java client.
type release struct {
	path classPath
	// idempotent says whether its producer is by default. If not, it also has acks=1.
	idempotent bool
}

func forEachRelease(t *testing.T, test func(*testing.T, *cluster, release)) {
	t.Parallel()
	for name, r := range map[string]release{"4": {clients4, true}, "3": {clients3, true}, "2.8": {clients2, false}} {
		t.Run(name, func(t *testing.T) { test(t, startCluster(t), r) })
	}
}

func (c *cluster) producer(path classPath, topic string, settings ...string) *program {
	c.t.Helper()
	return c.java(path, "Produce", append([]string{topic, "bootstrap.servers=" + c.BrokerList()}, settings...)...)
}

// consumer starts Consume or ConsumeMatching in the group "readers".
func (c *cluster) consumer(path classPath, class, subscription string, settings ...string) *program {
	c.t.Helper()
	required := []string{subscription, "bootstrap.servers=" + c.BrokerList(), "group.id=readers", "auto.offset.reset=earliest"}
	return c.java(path, class, append(required, settings...)...)
}

func TestProducerAndConsumerRideThroughAKill(t *testing.T) {
	forEachRelease(t, func(t *testing.T, c *cluster, r release) {
		c.createTopics(nil, "orders", "idempotent-orders")
		consumer := c.consumer(r.path, "Consume", "orders")
		producers := map[string]*program{"orders": c.producer(r.path, "orders")}
		if !r.idempotent {
			producers["idempotent-orders"] = c.producer(r.path, "idempotent-orders", "enable.idempotence=true")
		}
		feed := c.feed(0, brisk, func(n int) {
			for _, producer := range producers {
				producer.sayNumber(n)
			}
		})
		for topic := range producers {
			c.until(func() error { return expect(slices.Min(c.ends(topic)) > 0, "a partition of %s is empty", topic) })
		}

		c.killCoordinator("readers", "orders")

		sent := feed.stop()
		for topic, producer := range producers {
			producer.finish()
			acks := acknowledgements(producer, sent)
			c.awaitCommitted(topic)
			log := c.read(topic)
			if r.idempotent || topic != "orders" {
				require.Equal(t, fedByKey(sent), byKey(t, log))
			} else {
				acks = outlastingLeaders(t, log, acks)
			}
			requireStored(t, log, acks)
		}
		c.awaitDelivery("orders", consumer)
		consumer.finish()
		requireDelivered(t, c.read("orders"), "orders", consumer)
		require.Equal(t, c.ends("orders"), c.committed("readers", "orders"))

		var want []string
		for n := sent; n < sent+keys; n++ {
			c.produceNumber("orders")(n)
			want = append(want, strconv.Itoa(n))
		}
		c.flush()
		resumed := c.consumer(r.path, "Consume", "orders")
		c.awaitDelivery("orders", resumed)
		resumed.finish()
		require.ElementsMatch(t, want, values(resumed, "orders"), "what the group's next consumer read")
	})
}

// awaitCommitted waits for records that were acknowledged with acks=1 to be readable.
func (c *cluster) awaitCommitted(topic string) {
	c.t.Helper()
	c.until(func() error {
		described, err := c.describe(topic)
		for _, p := range described {
			if p.HighWatermark < p.EndOffset {
				return expect(false, "%s is not committed to its end: %+v", topic, p)
			}
		}
		return err
	})
}

func values(consumer *program, topic string) (read []string) {
	for _, e := range events(consumer, topic) {
		if e.kind == "record" {
			read = append(read, e.value)
		}
	}
	return read
}

func TestConsumerProtocolRebalancesAndOutlivesItsCoordinator(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "orders-eu", "old-orders-eu")
	c.produceNumber("old-orders-eu")(0)
	europe := c.feed(0, brisk, c.produceNumber("orders-eu"))
	first := c.consumer(clients4, "ConsumeMatching", "orders-[a-z]+", "group.protocol=consumer")
	c.until(func() error {
		return expect(owned(first, "orders-eu") == partitions, "the only member lacks partitions")
	})

	second := c.consumer(clients4, "ConsumeMatching", "orders-[a-z]+", "group.protocol=consumer")
	c.createTopics(nil, "orders-us")
	america := c.feed(0, brisk, c.produceNumber("orders-us"))
	awaitShares := func(want ...int) {
		t.Helper()
		c.until(func() error {
			got := []int{owned(first, "orders-eu") + owned(first, "orders-us"), owned(second, "orders-eu") + owned(second, "orders-us")}
			return expect(slices.Equal(got, want), "the members have %v partitions, not %v", got, want)
		})
	}
	awaitShares(partitions, partitions)
	described, err := c.admin.DescribeConsumerGroups(t.Context(), "readers")
	require.NoError(t, err)
	require.NoError(t, described["readers"].Err)
	require.Len(t, described["readers"].Members, 2)

	c.killCoordinator("readers", "orders-eu")

	awaitShares(partitions, partitions)
	first.finish()
	awaitShares(0, 2*partitions)
	sent := map[string]int{"orders-eu": europe.stop(), "orders-us": america.stop()}
	c.flush()
	for topic := range sent {
		c.awaitDelivery(topic, first, second)
	}
	second.finish()
	for topic, count := range sent {
		log := c.read(topic)
		require.Equal(t, fedByKey(count), byKey(t, log))
		requireDelivered(t, log, topic, first, second)
		requireSoleOwners(t, topic, first, second)
		require.Equal(t, c.ends(topic), c.committed("readers", topic))
	}
	require.Empty(t, slices.Concat(events(first, "old-orders-eu"), events(second, "old-orders-eu")), "the pattern must match a whole name")
	require.Empty(t, slices.Concat(first.lines("lost "), second.lines("lost ")), "the new coordinator must know the members")
}
