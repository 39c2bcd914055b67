package jvm

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientsFollowATopicThatIsCreatedAgain(t *testing.T) {
	c := startCluster(t)
	c.createTopics(nil, "orders")
	producer := c.producer(clients4, "orders")
	consumers := map[string]*program{
		"readers":     c.consumer(clients4, "Consume", "orders"),
		"new-readers": c.consumer(clients4, "Consume", "orders", "group.id=new-readers", "group.protocol=consumer"),
	}
	feed := c.feed(0, brisk, producer.sayNumber)
	for _, consumer := range consumers {
		c.until(func() error { return expect(len(consumer.lines("record ")) > 0, "%s has read nothing", consumer.name) })
	}
	// The clients then know leader epochs above those of the new topic.
	c.revive(c.killLeader("orders"))
	for _, consumer := range consumers {
		c.awaitDelivery("orders", consumer)
	}
	c.awaitBrokers()

	require.NoError(t, c.native.DeleteTopic(t.Context(), "orders"))
	c.createTopics(nil, "orders")
	firstAfter := int(feed.next.Load())

	// A consumer carries its position into the new topic, as on Kafka, so it may pass over the
	// first records there. Once it has committed new records in every partition, it may miss none.
	for group, consumer := range consumers {
		c.until(func() error {
			committed, read := c.committed(group, "orders"), readSince(consumer, "orders", firstAfter)
			for partition, offset := range committed {
				if read[place{partition, int(offset) - 1}] == "" {
					return fmt.Errorf("%s has not taken up partition %d of the new topic, and has committed %v", group, partition, committed)
				}
			}
			return nil
		})
	}
	firstOwed := int(feed.next.Load())
	c.until(func() error { return expect(int(feed.next.Load()) > firstOwed+10*keys, "too few records were sent") })
	sent := feed.stop()
	producer.finish()

	log := c.read("orders")
	acks := acknowledgements(producer, sent)
	requireStored(t, log, slices.DeleteFunc(acks, func(ack acknowledgement) bool { return ack.number < firstAfter }))
	fed := fedByKey(sent)
	for key, numbers := range byKey(t, log) {
		require.Equal(t, fed[key][len(fed[key])-len(numbers):], numbers, "the new topic holds the last records of %s, once", key)
	}
	owed := make(map[place]string)
	for _, record := range slices.Concat(log...) {
		if number(t, string(record.Value)) >= firstOwed {
			owed[place{int(record.Partition), int(record.Offset)}] = string(record.Value)
		}
	}
	for group, consumer := range consumers {
		c.until(func() error {
			read := readSince(consumer, "orders", firstOwed)
			return expect(maps.Equal(read, owed), "%s has read %v, not %v", group, read, owed)
		})
		consumer.finish()
	}
}

// readSince returns the values from first up that a consumer has read.
func readSince(consumer *program, topic string, first int) map[place]string {
	read := make(map[place]string)
	for _, e := range events(consumer, topic) {
		if e.kind == "record" && number(consumer.t, e.value) >= first {
			read[place{e.partition, e.at}] = e.value
		}
	}
	return read
}
