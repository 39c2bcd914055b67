//go:build long

package jvm

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/echolog/echolog/test/harness"
)

// flow is one direction of MirrorMaker.
type flow struct {
	from, to           *observer
	topic, copy, group string
}

func TestMirrorMakerCopiesFromKafkaAndBack(t *testing.T) {
	c := startCluster(t)
	nodes, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(nodes.Close)
	kafka := c.observe(t, nodes.Addrs)
	flows := []flow{
		{from: kafka, to: c.observer, topic: "orders", copy: "kafka.orders", group: "packers"},
		{from: c.observer, to: kafka, topic: "payments", copy: "echolog.payments", group: "accountants"},
	}
	configs := map[string]*string{
		"retention.ms": new("86400000"), "compression.type": new("producer"), "min.compaction.lag.ms": new("60000"), "segment.bytes": new("104857600"),
	}
	var feeds []*feed
	for _, f := range flows {
		f.from.createTopics(configs, f.topic)
		feeds = append(feeds, c.feed(0, brisk, f.from.produceNumber(f.topic)))
	}

	mirror := c.java(connectJars, "org.apache.kafka.connect.mirror.MirrorMaker", c.writeFile("mirror.properties", `
		clusters=kafka,echolog
		kafka.bootstrap.servers=`+nodes.Addrs[0]+`
		echolog.bootstrap.servers=`+c.BrokerList()+`
		kafka->echolog.enabled=true
		echolog->kafka.enabled=true
		sync.group.offsets.enabled=true
		kafka.plugin.discovery=service_load
		echolog.plugin.discovery=service_load

		# Each cluster's default, which suits Kafka's single node too.
		replication.factor=-1
		checkpoints.topic.replication.factor=-1
		heartbeats.topic.replication.factor=-1
		offset-syncs.topic.replication.factor=-1
		config.storage.replication.factor=-1
		offset.storage.replication.factor=-1
		status.storage.replication.factor=-1

		# Exact offsets, and seconds in place of minutes.
		offset.lag.max=0
		kafka.offset.flush.interval.ms=2000
		echolog.offset.flush.interval.ms=2000
		refresh.topics.interval.seconds=5
		refresh.groups.interval.seconds=5
		emit.checkpoints.interval.seconds=2
		sync.group.offsets.interval.seconds=2
		sync.topic.configs.interval.seconds=2
	`))
	for _, f := range flows {
		c.until(func() error { return expect(slices.Min(f.to.ends(f.copy)) > 0, "a partition of %s is empty", f.copy) })
	}

	// That broker also leads a partition of payments, which MirrorMaker reads.
	c.revive(c.killLeader("kafka.orders"))

	for i, f := range flows {
		sent := feeds[i].stop()
		f.from.flush()
		f.checkRecords(sent)
		f.checkConfigs(configs)
	}
	for _, f := range flows {
		f.checkGroupOffsets()
	}
	require.NotContains(t, mirror.log(), "UnsupportedVersionException")
	mirror.terminate()
}

func (f flow) checkRecords(sent int) {
	t := f.to.t
	t.Helper()
	original := f.from.read(f.topic)
	require.Equal(t, fedByKey(sent), byKey(t, original))
	var copied topicLog
	f.to.await(func() error {
		copied = f.to.read(f.copy)
		for partition, records := range original {
			last, lastCopied := records[len(records)-1], copied[partition][len(copied[partition])-1]
			if !slices.Equal(last.Value, lastCopied.Value) {
				return fmt.Errorf("%s-%d ends with %s, not %s", f.copy, partition, lastCopied.Value, last.Value)
			}
		}
		return nil
	})
	// MirrorMaker's producer is not idempotent, so it may store a batch twice.
	for partition := range original {
		got := byKey(t, copied[partition:partition+1])
		want := byKey(t, original[partition:partition+1])
		require.Len(t, got, len(want))
		for key := range want {
			requireAtLeastOnce(t, want[key], got[key])
		}
	}
}

func (f flow) checkConfigs(created map[string]*string) {
	t := f.to.t
	t.Helper()
	for name, value := range created {
		require.Equal(t, *value, f.to.config(f.copy, name), "%s of %s", name, f.copy)
	}
	altered, err := f.from.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{
		{Op: kadm.SetConfig, Name: "retention.ms", Value: new("172800000")},
		{Op: kadm.SetConfig, Name: "retention.bytes", Value: new("1073741824")},
	}, f.topic)
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	f.to.await(func() error {
		got := f.to.config(f.copy, "retention.ms") + " " + f.to.config(f.copy, "retention.bytes")
		return expect(got == "172800000 1073741824", "the retention of %s is %s", f.copy, got)
	})
}

// checkGroupOffsets has a group read to the end of the topic, which must put it at the end of the copy.
func (f flow) checkGroupOffsets() {
	t := f.to.t
	t.Helper()
	var ends kadm.Offsets
	for partition, end := range f.from.ends(f.topic) {
		ends.AddOffset(f.topic, int32(partition), end, -1)
	}
	f.from.await(func() error {
		committed, err := f.from.admin.CommitOffsets(t.Context(), f.group, ends)
		return errors.Join(err, committed.Error())
	})
	f.to.awaitNoLag(f.group, f.copy)
}
