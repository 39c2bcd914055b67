package compat

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/echolog/echolog/client"
)

// The producers send all the while, so their first batch for the new topic is a retry.
func TestIdempotentProducersGoOnInATopicThatIsCreatedAgain(t *testing.T) {
	c := startCluster(t)
	c.run("franz-go", purgeAndGoOn)
	byName := franzGo{[]kgo.Opt{kgo.MaxVersions(kversion.V2_7_0()), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100 * time.Millisecond)}}
	runTogether(c, map[string]streamer{"confluent-kafka": confluent, "franz-go-by-name": byName, "kafkajs": kafkaJS}, func(c *cluster, sender streamer) {
		topic := c.createTopic(1, nil)
		s := c.startStream(sender, topic)
		awaitRecords := func() {
			c.until(func() bool {
				ends, err := c.native.TopicOffsets(c.ctx, topic, client.End())
				return err == nil && ends[0] >= 50
			})
		}
		awaitRecords()
		require.NoError(c.t, c.native.DeleteTopic(c.ctx, topic))
		sent := s.sent.Load()
		c.until(func() bool { return s.sent.Load() > sent+20 })
		c.createTopic(1, nil)
		awaitRecords()

		stored, all := s.finish(), numbers(0, int(s.sent.Load()))
		first := slices.Index(all, stored[0])
		require.Equal(c.t, all[first:], stored)
		require.LessOrEqual(c.t, first, int(sent)+1, "what was sent after the deletion is kept")
	})
}

// franz-go never takes a topic's new id by itself. It tells its program, which purges the topic.
func purgeAndGoOn(c *cluster) {
	topic := c.createTopic(1, nil)
	franz := c.franz(kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic), kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))
	exchange := func(value string) {
		require.NoError(c.t, franz.ProduceSync(c.ctx, kgo.StringRecord(value)).FirstErr())
		var records []*kgo.Record
		for len(records) == 0 && c.ctx.Err() == nil {
			records = franz.PollFetches(c.ctx).Records() // Errors about the old topic may still wait.
		}
		require.Len(c.t, records, 1)
		require.Equal(c.t, value, string(records[0].Value))
		require.Zero(c.t, records[0].Offset)
	}
	exchange("old")
	require.NoError(c.t, c.native.DeleteTopic(c.ctx, topic))
	c.createTopic(1, nil)
	require.ErrorIs(c.t, franz.ProduceSync(c.ctx, kgo.StringRecord("refused")).FirstErr(), kerr.UnknownTopicID)
	franz.PurgeTopicsFromClient(topic)
	franz.AddConsumeTopics(topic)
	exchange("new")
}
