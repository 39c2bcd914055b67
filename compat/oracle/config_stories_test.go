package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker

	set      = kmsg.IncrementalAlterConfigOpSet
	reset    = kmsg.IncrementalAlterConfigOpDelete
	add      = kmsg.IncrementalAlterConfigOpAppend
	subtract = kmsg.IncrementalAlterConfigOpSubtract
)

// describeConfigs asks for all configs if it names none.
func describeConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}}}
}

func replaceConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, config := range configs {
		name, value := splitConfig(config)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func alter(topic string, op kmsg.IncrementalAlterConfigOp, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: topicResource, ResourceName: topic}
	for _, config := range configs {
		name, value := splitConfig(config)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}

func alterOther(kind kmsg.ConfigResourceType, name, config string) *kmsg.IncrementalAlterConfigsRequest {
	return edited(alter(name, set, config), func(r *kmsg.IncrementalAlterConfigsRequest) {
		r.Resources[0].ResourceType, r.ValidateOnly = kind, true
	})
}

var configStories = []story{
	{"a topic's configs", on(kmsg.DescribeConfigs), func(s *scene) {
		t := s.topic("t", 1, "retention.ms=3600000", "cleanup.policy=delete")
		some := []string{"retention.ms", "cleanup.policy", "retention.bytes"}
		s.ask("all configs", describeConfigs(topicResource, t))
		s.ask("some configs", describeConfigs(topicResource, t, some...))
		s.ask("an empty list of names", describeConfigs(topicResource, t, []string{}...))
		s.ask("an unknown name, and one twice", describeConfigs(topicResource, t, "no.such.config", "retention.ms", "retention.ms"))
		s.ask("synonyms", edited(describeConfigs(topicResource, t, some...), func(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms = true }))
		s.ask("documentation", edited(describeConfigs(topicResource, t, some...), func(r *kmsg.DescribeConfigsRequest) { r.IncludeDocumentation = true }))
		s.ask("one topic twice", edited(describeConfigs(topicResource, t, "retention.ms"), func(r *kmsg.DescribeConfigsRequest) {
			r.Resources = append(r.Resources, r.Resources[0])
		}))
		s.ask("the offsets topic", describeConfigs(topicResource, offsetsTopic, "cleanup.policy"))
		s.ask("an unknown topic", describeConfigs(topicResource, s.name("absent")))
		for _, name := range s.badNames() {
			s.ask("a bad name", describeConfigs(topicResource, name))
		}
	}},
	{"other resources", on(kmsg.DescribeConfigs), func(s *scene) {
		s.ask("a broker's configs", describeConfigs(brokerResource, "1", "auto.create.topics.enable", "num.partitions", "log.cleanup.policy"))
		s.ask("the defaults of all brokers", describeConfigs(brokerResource, ""))
		s.ask("an unknown broker", describeConfigs(brokerResource, "9"))
		s.ask("a word for a broker", describeConfigs(brokerResource, "first"))
		s.ask("a broker's loggers", describeConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1", "no.such.logger"))
		s.ask("a group's configs", describeConfigs(32, s.name("g"), "consumer.session.timeout.ms"))
		for _, kind := range []kmsg.ConfigResourceType{0, 99} {
			s.ask(fmt.Sprint("resource type ", int8(kind)), describeConfigs(kind, "x"))
		}
	}},
	{"set and reset", on(kmsg.IncrementalAlterConfigs), func(s *scene) {
		t := s.topic("t", 1, "retention.bytes=1000000")
		show := func(step string) {
			s.ask(step, describeConfigs(topicResource, t, "retention.ms", "retention.bytes", "cleanup.policy"))
		}
		s.ask("set one", alter(t, set, "retention.ms=3600000"))
		show("the other stays")
		s.ask("reset one", alter(t, reset, "retention.bytes"))
		s.ask("reset one that is not set", alter(t, reset, "cleanup.policy=ignored"))
		s.ask("reset an unknown one", alter(t, reset, "no.such.config"))
		s.ask("change nothing", alter(t, set))
		s.ask("a dry run", edited(alter(t, set, "retention.ms=1000000"), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
		s.ask("a good change beside a bad one", alter(t, set, "retention.bytes=5000000", "retention.ms=soon"))
		show("only the reset has had an effect")
	}},
	{"lists", on(kmsg.IncrementalAlterConfigs), func(s *scene) {
		t := s.topic("t", 1)
		try := func(step string, op kmsg.IncrementalAlterConfigOp, config string) {
			s.ask(step, alter(t, op, config))
			s.ask("after: "+step, describeConfigs(topicResource, t, "cleanup.policy"))
		}
		try("append to the default", add, "cleanup.policy=compact")
		try("append what is there", add, "cleanup.policy=compact")
		try("subtract", subtract, "cleanup.policy=delete")
		try("subtract what is not there", subtract, "cleanup.policy=delete")
		try("append an unknown policy", add, "cleanup.policy=shred")
		try("append to a number", add, "retention.ms=1")
		try("subtract from a number", subtract, "retention.ms=1")
		try("subtract the last", subtract, "cleanup.policy=compact")
	}},
	{"mistakes", on(kmsg.IncrementalAlterConfigs), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("an unknown topic", alter(s.name("absent"), set, "retention.ms=3600000"))
		s.ask("a bad name", alter(s.name("a b"), set, "retention.ms=3600000"))
		s.ask("an empty name", alter("", set, "retention.ms=3600000"))
		s.ask("an unknown config", alter(t, set, "no.such.config=1"))
		s.ask("a null value", alter(t, set, "retention.ms"))
		s.ask("one config twice", alter(t, set, "retention.ms=3600000", "retention.ms=7200000"))
		// An unknown operation is left out: it makes Kafka's controller resign.
		s.ask("one topic twice", edited(alter(t, set, "retention.ms=3600000"), func(r *kmsg.IncrementalAlterConfigsRequest) {
			r.Resources = append(r.Resources, r.Resources[0])
		}))
		s.ask("a broker's config", alterOther(brokerResource, "1", "log.retention.ms=3600000"))
		s.ask("a broker's fixed config", alterOther(brokerResource, "1", "node.id=2"))
		s.ask("a group's config", alterOther(32, s.name("g"), "consumer.session.timeout.ms=50000"))
		s.ask("an unknown resource type", alterOther(99, "x", "a=b"))
		s.ask("nothing has changed", describeConfigs(topicResource, t, "retention.ms"))
	}},
	{"replacement", on(kmsg.AlterConfigs), func(s *scene) {
		t := s.topic("t", 1, "retention.bytes=1000000")
		show := func(step string) { s.ask(step, describeConfigs(topicResource, t, "retention.ms", "retention.bytes")) }
		s.ask("replace all", replaceConfigs(topicResource, t, "retention.ms=3600000"))
		show("the other is back at its default")
		s.ask("a dry run", edited(replaceConfigs(topicResource, t), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }))
		s.ask("an unknown config", replaceConfigs(topicResource, t, "no.such.config=1"))
		s.ask("a word for a number", replaceConfigs(topicResource, t, "retention.ms=soon"))
		s.ask("a null value", replaceConfigs(topicResource, t, "retention.ms"))
		s.ask("one config twice", replaceConfigs(topicResource, t, "retention.ms=1000000", "retention.ms=2000000"))
		// One topic twice is left out: Kafka never answers that.
		show("nothing has changed")
		s.ask("replace with nothing", replaceConfigs(topicResource, t))
		show("all are back at their defaults")
		s.ask("an unknown topic", replaceConfigs(topicResource, s.name("absent"), "retention.ms=3600000"))
		s.ask("an empty name", replaceConfigs(topicResource, "", "retention.ms=3600000"))
		s.ask("an unknown resource type", replaceConfigs(99, "x", "a=b"))
		s.ask("a broker's config", edited(replaceConfigs(brokerResource, "1", "log.retention.ms=3600000"), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }))
	}},
	{"resources", on(kmsg.ListConfigResources), func(s *scene) {
		s.topic("t", 1)
		s.askAll("all kinds", &kmsg.ListConfigResourcesRequest{})
		s.askAll("topics", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(topicResource)}})
		s.ask("brokers", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(brokerResource)}})
		s.ask("client metrics", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{16}})
		s.ask("an unknown kind", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{99}})
	}},
}
