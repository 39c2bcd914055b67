package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func assigned(name string, partitions int32, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	topic := newTopic(name, partitions, int16(partitions))
	for index, nodes := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index), Replicas: nodes})
	}
	return topic
}

func validateOnly(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return edited(createTopics(topics...), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true })
}

func deleteByID(topics ...kmsg.DeleteTopicsRequestTopic) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis}
}

func grow(topic string, count int32, assignment ...[]int32) *kmsg.CreatePartitionsRequest {
	request := &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}}
	for _, nodes := range assignment {
		request.Topics[0].Assignment = append(request.Topics[0].Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: nodes})
	}
	return request
}

var topicStories = []story{
	{"new topics", on(kmsg.CreateTopics), func(s *scene) {
		a, b := s.name("a"), s.name("b")
		s.ask("two topics", createTopics(newTopic(a, 2, 1), newTopic(b, 1, 1, "retention.ms=3600000", "cleanup.policy=compact")))
		s.ask("a topic that exists", createTopics(newTopic(a, 2, 1)))
		s.ask("a topic that exists, with a bad count", createTopics(newTopic(a, 0, 1)))
		s.ask("the default counts", createTopics(newTopic(s.name("c"), -1, -1)))
		s.ask("the offsets topic", createTopics(newTopic(offsetsTopic, 1, 1)))
		s.awaitTopic(a)
		s.ask("what was created", metadata(a, b, s.name("c")))
	}},
	{"names", on(kmsg.CreateTopics), func(s *scene) {
		for _, name := range s.badNames() {
			s.ask("a bad name", createTopics(newTopic(name, 1, 1)))
		}
		twice, once := s.name("twice"), s.name("once")
		s.ask("one name twice, beside another", createTopics(newTopic(twice, 1, 1), newTopic(once, 1, 1), newTopic(twice, 2, 1)))
		s.ask("the longest name", createTopics(newTopic(s.name(strings.Repeat("x", 249-len(s.prefix))), 1, 1)))
		s.ask("a name with a dot", createTopics(newTopic(s.name("a.b"), 1, 1)))
		s.ask("the same name with an underscore", createTopics(newTopic(s.name("a_b"), 1, 1)))
		s.ask("the name of Kafka's metadata log", createTopics(newTopic("__cluster_metadata", 1, 2)))
		s.ask("which of the repeated names exist", metadata(twice, once))
	}},
	{"counts", on(kmsg.CreateTopics), func(s *scene) {
		t := s.name("t")
		for _, count := range []int32{0, -2, 10_001, 1<<31 - 1} {
			s.ask(fmt.Sprint(count, " partitions"), createTopics(newTopic(t, count, 1)))
		}
		for _, count := range []int16{0, -2, 2, 1<<15 - 1} {
			s.ask(fmt.Sprint(count, " replicas"), createTopics(newTopic(t, 1, count)))
		}
		s.ask("both counts are bad", createTopics(newTopic(t, 0, 0)))
		s.ask("a bad topic beside a good one", createTopics(newTopic(t, 0, 1), newTopic(s.name("good"), 1, 1)))
	}},
	{"assignments", on(kmsg.CreateTopics), func(s *scene) {
		t := s.name("t")
		s.ask("an assignment beside counts", createTopics(assigned(t, 1, []int32{1})))
		s.ask("an assignment to an unknown node", createTopics(assigned(t, -1, []int32{9})))
		s.ask("an assignment to one node twice", createTopics(assigned(t, -1, []int32{1, 1})))
		s.ask("an assignment to no node", createTopics(assigned(t, -1, []int32{})))
		s.ask("a good assignment", createTopics(assigned(t, -1, []int32{1}, []int32{1})))
	}},
	{"configs", on(kmsg.CreateTopics), func(s *scene) {
		t := s.name("t")
		s.ask("an unknown config", createTopics(newTopic(t, 1, 1, "no.such.config=1")))
		s.ask("a null value", createTopics(newTopic(t, 1, 1, "retention.ms")))
		s.ask("a word for a number", createTopics(newTopic(t, 1, 1, "retention.ms=soon")))
		s.ask("one config twice", createTopics(newTopic(t, 1, 1, "retention.ms=3600000", "retention.ms=7200000")))
		s.ask("more in sync than there are replicas", createTopics(newTopic(s.name("u"), 1, 1, "min.insync.replicas=2")))
	}},
	{"a dry run", on(kmsg.CreateTopics).from(1), func(s *scene) {
		t, existing := s.name("t"), s.topic("existing", 1)
		s.ask("a dry run", validateOnly(newTopic(t, 3, 1, "retention.bytes=1000000")))
		s.ask("a dry run with mistakes", validateOnly(newTopic(existing, 1, 1), newTopic(s.name("u"), 1, 2), newTopic(s.name("v"), 1, 1, "no.such.config=1")))
		s.ask("a dry run creates nothing", metadata(t))
	}},
	{"deletion", on(kmsg.DeleteTopics), func(s *scene) {
		a, b := s.topic("a", 1), s.topic("b", 1)
		s.write(a, 0, batchOf("old"))
		s.ask("a known and an unknown topic", deleteTopics(a, s.name("absent")))
		s.ask("a deleted topic", deleteTopics(a))
		s.ask("bad names", deleteTopics(s.badNames()...))
		s.ask("one name twice", deleteTopics(b, b))
		s.ask("what is left", metadata(a, b))
		s.topic("a", 1)
		s.readBack("a topic that was created again is empty", a)
	}},
	{"deletion by id", on(kmsg.DeleteTopics).from(6), func(s *scene) {
		type target = kmsg.DeleteTopicsRequestTopic
		a, b := s.topic("a", 1), s.topic("b", 1)
		s.ask("an unknown id", deleteByID(target{TopicID: s.id(s.name("absent"))}))
		s.ask("neither name nor id", deleteByID(target{}))
		s.ask("both name and id", deleteByID(target{Topic: &a, TopicID: s.id(a)}))
		s.ask("one id twice", deleteByID(target{TopicID: s.id(a)}, target{TopicID: s.id(a)}))
		s.ask("one topic by name and by id", deleteByID(target{Topic: &b}, target{TopicID: s.id(b)}))
		s.ask("by id", deleteByID(target{TopicID: s.id(a)}))
		former := s.id(a)
		s.topic("a", 1)
		s.ask("the id of a topic that was created again", deleteByID(target{TopicID: former}))
		s.ask("what is left", metadata(a, b))
	}},
	{"more partitions", on(kmsg.CreatePartitions), func(s *scene) {
		t := s.topic("t", 2)
		for _, count := range []int32{-1, 0, 1, 2} {
			s.ask(fmt.Sprint("from 2 partitions to ", count), grow(t, count))
		}
		s.ask("an unknown topic", grow(s.name("absent"), 3))
		s.ask("a bad name", grow(s.name("a b"), 3))
		s.ask("one topic twice", edited(grow(t, 3), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics[0]) }))
		s.ask("a dry run", edited(grow(t, 5), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
		s.ask("a dry run with too few", edited(grow(t, 1), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
		s.ask("one more", grow(t, 3))
		s.awaitTopic(t)
		s.ask("the grown topic", metadata(t))
		s.ask("a write to the new partition", s.produce(t, 2, batchOf("a")))
	}},
	{"assignments", on(kmsg.CreatePartitions), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("too few assignments", grow(t, 3, []int32{1}))
		s.ask("an assignment to an unknown node", grow(t, 2, []int32{9}))
		s.ask("an empty list of assignments", edited(grow(t, 2), func(r *kmsg.CreatePartitionsRequest) {
			r.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
		}))
		s.ask("a good assignment", grow(s.topic("u", 1), 2, []int32{1}))
	}},
}
