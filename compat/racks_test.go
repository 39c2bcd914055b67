//go:build long

package compat

import (
	"fmt"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestClientsReadWithinTheirRack(t *testing.T) {
	brokers := harness.NewCluster(t, harness.ClusterOptions{Racks: []string{"1", "2", "3"}})
	const count = 50
	runTogether(connect(t, brokers), map[string]func(c *cluster, topic, rack string) []string{
		"kcat": func(c *cluster, topic, rack string) []string {
			return c.kcat(nil, "-C", "-t", topic, "-e", "-q", "-X", "client.rack="+rack)
		},
		"sarama": func(c *cluster, topic, rack string) (values []string) {
			config := sarama.NewConfig()
			config.RackID, config.Version = rack, sarama.V2_8_0_0
			consumer, err := sarama.NewConsumer(c.Addrs(), config)
			require.NoError(c.t, err)
			defer consumer.Close()
			partition, err := consumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
			require.NoError(c.t, err)
			defer partition.Close()
			for len(values) < count {
				select {
				case message := <-partition.Messages():
					values = append(values, string(message.Value))
				case <-c.ctx.Done():
					require.NoError(c.t, c.ctx.Err())
				}
			}
			return values
		},
	}, func(c *cluster, consume func(c *cluster, topic, rack string) []string) {
		topic := c.createTopic(1, nil)
		kcatProduce(c, topic, numbers(0, count))
		described, err := c.native.Topic(c.ctx, topic)
		require.NoError(c.t, err)
		follower := described.Partitions[0].Replicas[1]
		require.Equal(c.t, numbers(0, count), consume(c, topic, fmt.Sprint(follower)))
		metrics, err := c.Broker(follower).Metrics(c.ctx)
		require.NoError(c.t, err)
		require.Contains(c.t, metrics, fmt.Sprintf("echolog_records_out_total{topic=%q} %d\n", topic, count))
	})
}
