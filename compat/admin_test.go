package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAdmin(t *testing.T) {
	c := startCluster(t)
	c.run("topics", administerTopics)
	c.run("records", administerRecords)
	c.run("groups", administerGroups)
	runTogether(c, map[string]script{"confluent-kafka": confluent, "kafkajs": kafkaJS}, func(c *cluster, client script) {
		c.output(nil, client.command(c, "admin", c.topicName()))
	})
	runTogether(c, map[string]script{"kafka-python-2": debianKafkaPython, "kafka-python": kafkaPython}, alterWithKafkaPython)
}

// The configs beside retention.ms are Kafka's defaults, as tools send them back.
func alterWithKafkaPython(c *cluster, client script) {
	topic := c.createTopic(1, nil)
	c.output(nil, client.command(c, "alter", topic,
		"retention.ms=3600000", "compression.type=producer", "unclean.leader.election.enable=false", "min.compaction.lag.ms=0"))
	c.until(func() bool { return oldSarama{}.describeConfig(c, topic, "retention.ms") == "3600000" })
}

func administerTopics(c *cluster) {
	const topic = "orders"
	t, ctx, admin := c.t, c.ctx, kadm.NewClient(c.franz())
	cluster, err := admin.BrokerMetadata(ctx)
	require.NoError(t, err)
	require.Equal(t, []int32{1, 2, 3}, cluster.Brokers.NodeIDs())

	_, err = admin.CreateTopic(ctx, 1, 4, nil, topic)
	require.ErrorIs(t, err, kerr.InvalidReplicationFactor)
	_, err = admin.CreateTopic(ctx, 1, 3, map[string]*string{"unclean.leader.election.enable": new("true")}, topic)
	require.ErrorIs(t, err, kerr.InvalidConfig)
	created, err := admin.CreateTopic(ctx, 2, -1, map[string]*string{"retention.ms": new("3600000")}, topic)
	require.NoError(t, err)
	require.EqualValues(t, 3, created.ReplicationFactor)
	_, err = admin.CreateTopic(ctx, 2, -1, nil, topic)
	require.ErrorIs(t, err, kerr.TopicAlreadyExists)

	grown, err := admin.UpdatePartitions(ctx, 5, topic)
	require.NoError(t, err)
	require.NoError(t, grown.Error())
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "min.insync.replicas", Value: new("3")}}, topic)
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	described, err := admin.DescribeTopicConfigs(ctx, topic)
	require.NoError(t, err)
	configs := make(map[string]string)
	for _, config := range described[0].Configs {
		configs[config.Key] = config.MaybeValue()
	}
	require.Subset(t, configs, map[string]string{"retention.ms": "3600000", "min.insync.replicas": "3", "cleanup.policy": "delete"})
	c.until(func() bool {
		native, err := c.native.Topic(ctx, topic)
		require.NoError(t, err)
		return len(native.Partitions) == 5 && native.Settings["retention-time"] == "1h" && native.Settings["min-isr"] == "3"
	})

	_, err = admin.DeleteTopic(ctx, topic)
	require.NoError(t, err)
	_, err = admin.DeleteTopic(ctx, topic)
	require.ErrorIs(t, err, kerr.UnknownTopicOrPartition)
}

func administerRecords(c *cluster) {
	t, ctx, admin, topic := c.t, c.ctx, kadm.NewClient(c.franz()), c.createTopic(1, nil)
	franzProduce(c, topic, numbers(0, 10))
	var before kadm.Offsets
	before.AddOffset(topic, 0, 4, -1)
	deleted, err := admin.DeleteRecords(ctx, before)
	require.NoError(t, err)
	require.NoError(t, deleted.Error())

	offset := func(listed kadm.ListedOffsets, err error) int64 {
		require.NoError(t, err)
		require.NoError(t, listed.Error())
		return listed[topic][0].Offset
	}
	require.EqualValues(t, 4, offset(admin.ListStartOffsets(ctx, topic)))
	require.EqualValues(t, 4, offset(admin.ListOffsetsAfterMilli(ctx, 1, topic)))
	require.EqualValues(t, 10, offset(admin.ListEndOffsets(ctx, topic)))
	require.EqualValues(t, 10, offset(admin.ListCommittedOffsets(ctx, topic)))
	require.Equal(t, numbers(4, 10), c.kcat(nil, "-C", "-t", topic, "-e"))
}

func administerGroups(c *cluster) {
	t, ctx, admin, topic := c.t, c.ctx, kadm.NewClient(c.franz()), c.createTopic(1, nil)
	group := topic
	franzProduce(c, topic, numbers(0, 10))
	member := c.franz(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	require.NoError(t, member.CommitRecords(ctx, franzPoll(c, member, 10)[6]))

	listed, err := admin.ListGroups(ctx)
	require.NoError(t, err)
	require.Contains(t, listed.Groups(), group)
	lags, err := admin.Lag(ctx, group)
	require.NoError(t, err)
	require.NoError(t, lags.Error())
	require.Equal(t, "Stable", lags[group].State)
	require.EqualValues(t, 3, lags[group].Lag.Total())
	_, err = admin.DeleteGroup(ctx, group)
	require.ErrorIs(t, err, kerr.NonEmptyGroup)

	member.Close()
	var rewind kadm.Offsets
	rewind.AddOffset(topic, 0, 2, -1)
	require.NoError(t, admin.CommitAllOffsets(ctx, group, rewind))
	require.Equal(t, numbers(2, 10), franzGo{}.consume(c, topic, 8))
	_, err = admin.DeleteGroup(ctx, group)
	require.NoError(t, err)
	offsets, err := admin.FetchOffsets(ctx, group)
	require.NoError(t, err)
	require.Empty(t, offsets)
}
