package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// configValues has, for each topic config of Kafka's, values that people use and values at and past its bounds.
var configValues = map[string][]string{
	"cleanup.policy":                          {"compact", "compact,delete", "delete,compact", " compact , delete ", "delete,delete", "Compact", "shred"},
	"compression.gzip.level":                  {"-1", "0", "9", "10"},
	"compression.lz4.level":                   {"0", "1", "17", "18"},
	"compression.type":                        {"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd", "none"},
	"compression.zstd.level":                  {"-131073", "-131072", "22", "23"},
	"delete.retention.ms":                     {"-1", "0", "100", "9223372036854775807"},
	"errors.deadletterqueue.group.enable":     {"true", "false"},
	"max.decompressed.message.bytes":          {"0", "1", "1048576", "2147483639", "2147483647"},
	"remote.copy.lag.bytes":                   {"-2", "-1", "0", "1000000"},
	"remote.copy.lag.ms":                      {"-2", "-1", "0", "60000"},
	"file.delete.delay.ms":                    {"-1", "0", "1000"},
	"flush.messages":                          {"0", "1", "10000"},
	"flush.ms":                                {"-1", "0", "1000"},
	"follower.replication.throttled.replicas": {"*", "0:1,1:1", "0"},
	"index.interval.bytes":                    {"-1", "0", "8192", "2147483648"},
	"leader.replication.throttled.replicas":   {"*", "0:1,1:1", "0"},
	"local.retention.bytes":                   {"-3", "-2", "1000000"},
	"local.retention.ms":                      {"-3", "-2", "3600000"},
	"max.compaction.lag.ms":                   {"0", "1", "3600000"},
	"max.message.bytes":                       {"-1", "0", "1024", "10485760", "2147483647"},
	"message.timestamp.after.max.ms":          {"-1", "0", "60000", "9223372036854775807"},
	"message.timestamp.before.max.ms":         {"-1", "0", "60000"},
	"message.timestamp.type":                  {"CreateTime", "LogAppendTime", "createtime"},
	"min.cleanable.dirty.ratio":               {"-0.1", "0", "0.01", "1", "1.1"},
	"min.compaction.lag.ms":                   {"-1", "0", "60000", "9223372036854775807"},
	"min.insync.replicas":                     {"0", "1", "2"},
	"preallocate":                             {"true", "FALSE", "1"},
	"remote.log.copy.disable":                 {"true", "false"},
	"remote.log.delete.on.disable":            {"true", "false"},
	"remote.storage.enable":                   {"true", "false"},
	"retention.bytes":                         {"-2", "-1", "0", "1073741824"},
	"retention.ms":                            {"-2", "-1", "0", " 3600000 ", "+5000", "1.5", "1h", "9223372036854775807", "9223372036854775808"},
	"segment.bytes":                           {"13", "1024", "1048576", "1073741824", "2147483647"},
	"segment.index.bytes":                     {"3", "1048576"},
	"segment.jitter.ms":                       {"-1", "0", "1000"},
	"segment.ms":                              {"0", "1", "600000", "9223372036854775807"},
	"unclean.leader.election.enable":          {"true", "false"},

	// Kafka 4 has dropped these three.
	"message.downconversion.enable":       {"true"},
	"message.format.version":              {"3.0-IV1"},
	"message.timestamp.difference.max.ms": {"9223372036854775807"},
}

// exportFrom returns a new topic's configs as Kafka describes them.
func exportFrom(kafka *side, name string, configs ...string) (exported []string, err error) {
	err = newScene(kafka, name, kafka.versions).play(func(s *scene) {
		described := s.do(describeConfigs(topicResource, s.topic("", 1, configs...))).(*kmsg.DescribeConfigsResponse)
		for _, config := range described.Resources[0].Configs {
			exported = append(exported, config.Name+"="+*config.Value)
		}
	})
	return exported, err
}

func topicConfigStories(kafka *side) []story {
	stories := slices.Clone(configEffectStories)
	for _, name := range slices.Sorted(maps.Keys(configValues)) {
		stories = append(stories, story{name, on(kmsg.IncrementalAlterConfigs).newest(), func(s *scene) {
			t := s.topic("t", 1)
			for _, value := range append(slices.Clone(configValues[name]), "", "many") {
				config := name + "=" + value
				response := s.ask(config, alter(t, set, config)).(*kmsg.IncrementalAlterConfigsResponse)
				if response.Resources[0].ErrorCode == 0 {
					s.ask("after "+config, describeConfigs(topicResource, t, name))
				} else {
					s.skip("after " + config)
				}
			}
		}})
	}
	return append(stories, story{"a definition exported from Kafka", on(kmsg.CreateTopics).newest(), func(s *scene) {
		exported, err := exportFrom(kafka, s.name("source"), "cleanup.policy=compact,delete", "retention.ms=86400000")
		s.check(err)
		for _, config := range exported {
			if name, _ := splitConfig(config); configValues[name] == nil {
				s.check(fmt.Errorf("configValues lacks %s", name))
			}
		}
		t, u := s.name("t"), s.topic("u", 1)
		s.ask("create a topic from an export", createTopics(newTopic(t, 1, 1, exported...)))
		s.ask("the topic from an export", describeConfigs(topicResource, t))
		s.ask("set an export", alter(u, set, exported...))
		s.ask("replace with an export", replaceConfigs(topicResource, u, exported...))
		s.ask("the topic with an export", describeConfigs(topicResource, u))
	}})
}

var configEffectStories = []story{
	{"LogAppendTime", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "message.timestamp.type=LogAppendTime")
		producer := s.producerID()
		stamp := func(step string, b *batch) int64 {
			return s.ask(step, s.produce(t, 0, b)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].LogAppendTime
		}
		first := stamp("a stamped batch", batchOf("a", "b").by(producer, 0, 0))
		again := stamp("a stamped batch again", batchOf("a", "b").by(producer, 0, 0))
		stamp("a stamped compressed batch", batchOf("c").compressed(gzip))
		stored := s.ask("stamped batches", s.fetch(place{t, 0, 0})).(*kmsg.FetchResponse)
		s.note("the reply has the stored time", fmt.Sprint(first == decodeBatches(stored.Topics[0].Partitions[0].RecordBatches)[0].MaxTimestamp))
		s.note("a duplicate has the first time", fmt.Sprint(first == again))
		s.ask("a search by the broker's time", listOffsets(place{t, 0, first}))
		s.ask("a search by the producer's time", listOffsets(place{t, 0, t0 + 1}))
	}},
	{"bounds on timestamps", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "message.timestamp.before.max.ms=7200000", "message.timestamp.after.max.ms=7200000")
		hour := time.Hour.Milliseconds()
		s.ask("within the bounds", s.produce(t, 0, batchOf("a", "b").at(t0, t0+2*hour)))
		s.ask("one record is too old", s.produce(t, 0, batchOf("a", "b").at(t0, t0-2*hour)))
		s.ask("one record is too new", s.produce(t, 0, batchOf("a", "b").at(t0, t0+5*hour).compressed(gzip)))
		s.ask("no timestamp", s.produce(t, 0, batchOf("a").at(-1)))
		s.ask("a day ahead, by default", s.produce(s.topic("u", 1), 0, batchOf("a").at(t0+24*hour)))
	}},
	{"the size of a batch", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "max.message.bytes=2000")
		sizedBatch := func(size int) *batch {
			return batchOf(strings.Repeat("x", size-len(batchOf(strings.Repeat("x", 1000)).bytes())+1000))
		}
		s.ask("a batch at the limit", s.produce(t, 0, sizedBatch(2000)))
		s.ask("a batch past the limit", s.produce(t, 0, sizedBatch(2001)))
		s.ask("a batch that inflates past the limit", s.produce(t, 0, sizedBatch(5000).compressed(gzip)))
	}},
	{"the default size of a batch", on(kmsg.Produce).newest(), func(s *scene) {
		s.ask("a batch of 2 MiB, by default", s.produce(s.topic("t", 1), 0, batchOf(strings.Repeat("x", 2<<20))))
	}},
	{"a compacted topic needs keys", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "cleanup.policy=compact")
		s.ask("keys", s.produce(t, 0, batchOf("a", "b").keyed("k", "")))
		s.ask("two records without a key", s.produce(t, 0, batchOf("a", "b", "c").keyed("k")))
		s.ask("a compressed record without a key", s.produce(t, 0, batchOf("a").compressed(snappy)))
		s.readBack("what a compacted topic took", t)
	}},
	{"compaction", on(kmsg.Fetch).newest(), func(s *scene) {
		t := s.topic("t", 1, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
		s.write(t, 0, batchOf("a", "b", "c").keyed("k", "l", "k").compressed(gzip), batchOf("d").keyed("m"), batchOf("e", "f").keyed("l", "m"))
		// Kafka closes a segment only for a record that is younger by segment.ms.
		s.write(t, 0, batchOf("g").keyed("n").at(t0+5000))
		s.until("the log is compacted", func() bool {
			records := 0
			for _, b := range decodeBatches(s.do(s.fetch(place{t, 0, 0})).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches) {
				records += len(b.Records)
			}
			return records == 4
		})
		s.readBack("a compacted log", t)
		s.ask("from an offset that is gone", s.fetch(place{t, 0, 3}))
		s.ask("the start of a compacted log", listOffsets(place{t, 0, earliest}))
		s.ask("a search in a compacted log", listOffsets(place{t, 0, t0}))
	}},
	{"a topic's own compression", on(kmsg.Produce).newest(), func(s *scene) {
		t := s.topic("t", 1, "compression.type=gzip")
		s.write(t, 0, batchOf("a", "b"))
		s.readBack("a plain batch in a gzip topic", t)
	}},
}
