//go:build long

package compat

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// Each broker dies in turn, so each client loses every leader and its coordinator.
func TestEachClientStreamsThroughTheDeathOfEachBroker(t *testing.T) {
	c := connectFor(t, harness.NewCluster(t, harness.ClusterOptions{}), 3*patience)
	clients := map[string]streamer{
		"confluent-kafka": confluent, "confluent-kafka.consumer": confluentNewGroups, "kafkajs": kafkaJS,
		"kafka-python": kafkaPython, "sarama-1.38": oldSarama{}, "franz-go.consumer": franzNewGroups,
	}
	streams := map[string]*stream{}
	for name, each := range clients {
		topic := "stream." + name
		_, err := c.native.CreateTopic(c.ctx, client.TopicSpec{Name: topic, Partitions: partitions, Replicas: 3})
		require.NoError(t, err)
		streams[name] = c.startStream(each, topic)
		each.follow(c, topic, streams[name].note)
	}
	awaitProgress := func() {
		began := time.Now()
		for name, s := range streams {
			s.awaitRead()
			t.Logf("%s has caught up by %.1f s", name, time.Since(began).Seconds())
		}
	}
	for id := int32(1); id <= 3; id++ {
		awaitProgress()
		for _, s := range streams {
			c.awaitFullISR(s.topic)
		}
		c.Broker(id).Kill()
		awaitProgress()
		require.NoError(t, c.Broker(id).Start(c.ctx))
	}
	for name, s := range streams {
		stored := s.finish()
		require.Equal(t, numbers(0, int(s.sent.Load())), stored, name)
		s.awaitReadUntil(len(stored))
		c.requireProtocolAsNamed(s.topic)
	}
}

func (c *cluster) awaitFullISR(topic string) {
	c.until(func() bool {
		described, err := c.native.Topic(c.ctx, topic)
		require.NoError(c.t, err)
		return !slices.ContainsFunc(described.Partitions, func(p client.Partition) bool { return len(p.ISR) < 3 })
	})
}
