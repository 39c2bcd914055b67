package compat

import (
	"context"
	"fmt"
	"sync"

	"github.com/Shopify/sarama"
	"github.com/stretchr/testify/require"
)

// oldSarama drives sarama 1.38. It never asks which versions a broker has, and sends
// those of Kafka 1.0 or older: OffsetCommit 1 and DescribeConfigs 0 among them.
type oldSarama struct{}

func (oldSarama) produce(c *cluster, topic string, values []string) {
	producer, err := sarama.NewSyncProducer(c.Addrs(), nil)
	require.NoError(c.t, err)
	var messages []*sarama.ProducerMessage
	for _, value := range values {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(value), Value: sarama.StringEncoder(value)})
	}
	require.NoError(c.t, producer.SendMessages(messages))
	require.NoError(c.t, producer.Close())
}

type oldSaramaReader func(value string)

func (oldSaramaReader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (oldSaramaReader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (read oldSaramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		read(string(message.Value))
	}
	return nil
}

func (oldSarama) member(c *cluster, topic string) sarama.ConsumerGroup {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup(c.Addrs(), topic, config)
	require.NoError(c.t, err)
	return group
}

func (s oldSarama) consume(c *cluster, topic string, count int) (values []string) {
	group := s.member(c, topic)
	ctx, done := context.WithCancel(c.ctx)
	defer done()
	var mutex sync.Mutex
	for ctx.Err() == nil {
		require.NoError(c.t, group.Consume(ctx, []string{topic}, oldSaramaReader(func(value string) {
			mutex.Lock()
			defer mutex.Unlock()
			if values = append(values, value); len(values) == count {
				done()
			}
		})))
	}
	require.NoError(c.t, group.Close())
	return values
}

// startProducer sends one record at a time, as only then does this release keep their order through a retry.
func (oldSarama) startProducer(c *cluster, topic string) producer {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests, config.Producer.Idempotent, config.Producer.RequiredAcks = 1, true, sarama.WaitForAll
	config.Producer.Retry.Max, config.Producer.Return.Successes = 1000, true
	sender, err := sarama.NewSyncProducer(c.Addrs(), config)
	require.NoError(c.t, err)
	return producer{
		send: func(value string) {
			message := &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(value), Value: sarama.StringEncoder(value)}
			if _, _, err := sender.SendMessage(message); err != nil {
				c.abort(fmt.Errorf("%s: %w", value, err))
			}
		},
		finish: func() { require.NoError(c.t, sender.Close()) },
	}
}

func (s oldSarama) follow(c *cluster, topic string, read func(value string)) {
	group := s.member(c, topic)
	c.background(func(ctx context.Context) {
		for ctx.Err() == nil {
			_ = group.Consume(ctx, []string{topic}, oldSaramaReader(read)) // It hands a lost connection to its caller.
		}
		_ = group.Close()
	})
}

func (oldSarama) describeConfig(c *cluster, topic, name string) string {
	admin, err := sarama.NewClusterAdmin(c.Addrs(), nil)
	require.NoError(c.t, err)
	defer func() { require.NoError(c.t, admin.Close()) }()
	entries, err := admin.DescribeConfig(sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{name}})
	require.NoError(c.t, err)
	require.Len(c.t, entries, 1)
	return entries[0].Value
}
