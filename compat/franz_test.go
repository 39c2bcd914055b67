package compat

import (
	"context"
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// franzGo drives franz-go as a script drives its client.
type franzGo struct{ options []kgo.Opt }

// franzNewGroups has the broker assign partitions, by the consumer group protocol.
var franzNewGroups = franzGo{[]kgo.Opt{kgo.ServerSideBalancer()}}

func (f franzGo) member(c *cluster, topic string) *kgo.Client {
	return c.franz(append([]kgo.Opt{kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic)}, f.options...)...)
}

func franzProduce(c *cluster, topic string, values []string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(value), Value: []byte(value)})
	}
	require.NoError(c.t, c.franz().ProduceSync(c.ctx, records...).FirstErr())
}

func (f franzGo) consume(c *cluster, topic string, count int) (values []string) {
	franz := f.member(c, topic)
	defer franz.Close()
	for _, record := range franzPoll(c, franz, count) {
		values = append(values, string(record.Value))
	}
	require.NoError(c.t, franz.CommitUncommittedOffsets(c.ctx))
	return values
}

func franzPoll(c *cluster, franz *kgo.Client, count int) (records []*kgo.Record) {
	for len(records) < count {
		fetches := franz.PollFetches(c.ctx)
		require.NoError(c.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (f franzGo) startProducer(c *cluster, topic string) producer {
	franz := c.franz(append([]kgo.Opt{kgo.StopProducerOnDataLossDetected()}, f.options...)...)
	return producer{
		send: func(value string) {
			franz.Produce(c.ctx, &kgo.Record{Topic: topic, Key: []byte(value), Value: []byte(value)}, func(_ *kgo.Record, err error) {
				if err != nil {
					c.abort(fmt.Errorf("%s: %w", value, err))
				}
			})
		},
		finish: func() { require.NoError(c.t, franz.Flush(c.ctx)) },
	}
}

func (f franzGo) follow(c *cluster, topic string, read func(value string)) {
	franz := f.member(c, topic)
	c.background(func(ctx context.Context) {
		for ctx.Err() == nil {
			franz.PollFetches(ctx).EachRecord(func(record *kgo.Record) { read(string(record.Value)) })
		}
	})
}
