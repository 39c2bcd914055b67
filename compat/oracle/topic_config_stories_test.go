package oracle

import (
	"fmt"
	"maps"
	"slices"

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
