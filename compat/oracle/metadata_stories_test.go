package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

// badNames are illegal as a topic's.
func (s *scene) badNames() []string {
	return []string{"", ".", "..", s.name("a b"), s.name("a/b"), s.name("é"), s.name(strings.Repeat("x", 250-len(s.prefix)))}
}

func metadataByID(ids ...[16]byte) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{}
	for _, id := range ids {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: id})
	}
	return request
}

func describePartitions(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, topics ...string) *kmsg.DescribeTopicPartitionsRequest {
	request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
	}
	return request
}

func cursorAt(topic string, partition int32) *kmsg.DescribeTopicPartitionsRequestCursor {
	return &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic, Partition: partition}
}

var metadataStories = []story{
	{"topics", on(kmsg.Metadata), func(s *scene) {
		a, b := s.topic("a", 2), s.topic("b", 1)
		s.ask("two topics", metadata(b, a))
		s.ask("one topic twice", metadata(a, a))
		s.askAll("an empty list", metadata())
		s.askAll("a null list", kmsg.NewPtrMetadataRequest())
		s.ask("the offsets topic", metadata(offsetsTopic))
		s.ask("authorized operations", edited(metadata(a), func(r *kmsg.MetadataRequest) {
			r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
		}))
	}},
	{"unknown topics", on(kmsg.Metadata).from(4), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("a known and an unknown topic", metadata(s.name("absent"), t))
		s.ask("bad names", metadata(s.badNames()...))
		s.ask("authorized operations of an unknown topic", edited(metadata(s.name("absent")), func(r *kmsg.MetadataRequest) {
			r.IncludeTopicAuthorizedOperations = true
		}))
		s.dropTopic(t)
		s.ask("a deleted topic", metadata(t))
	}},
	{"a topic is created by asking for it", on(kmsg.Metadata), func(s *scene) {
		create := func(names ...string) *kmsg.MetadataRequest {
			return edited(metadata(names...), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
		}
		t := s.name("t")
		s.ask("the request that creates a topic", create(t))
		s.awaitTopic(t)
		s.ask("the request after that", create(t))
		s.ask("bad names are not created", create(s.badNames()...))
	}},
	{"topic ids", on(kmsg.Metadata).from(10), func(s *scene) {
		a, b := s.topic("a", 1), s.topic("b", 1)
		first := s.id(a)
		s.ask("by id", metadataByID(first))
		s.ask("one id twice", metadataByID(first, first))
		s.ask("a known and an unknown id", metadataByID(s.id(s.name("absent")), first))
		s.ask("neither name nor id", metadataByID([16]byte{}))
		s.ask("one topic's name with another's id", edited(metadata(a), func(r *kmsg.MetadataRequest) { r.Topics[0].TopicID = s.id(b) }))
		s.ask("a name beside an id", edited(metadata(a), func(r *kmsg.MetadataRequest) { r.Topics = append(r.Topics, metadataByID(s.id(b)).Topics...) }))
		s.dropTopic(a)
		s.topic("a", 2)
		s.ask("a topic that was created again", metadata(a))
		s.ask("its former id", metadataByID(first))
	}},
	{"topics", on(kmsg.DescribeTopicPartitions), func(s *scene) {
		a, b := s.topic("a", 2), s.topic("b", 1)
		s.ask("two topics", describePartitions(2000, nil, b, a))
		s.ask("one topic twice", describePartitions(2000, nil, a, a))
		s.ask("an unknown topic between known ones", describePartitions(2000, nil, a, s.name("absent"), b))
		for _, name := range s.badNames() {
			s.ask("a bad name", describePartitions(2000, nil, name))
		}
		s.lookUp(offsetsTopic)
		s.ask("the offsets topic", describePartitions(2000, nil, offsetsTopic))
	}},
	{"pages", on(kmsg.DescribeTopicPartitions), func(s *scene) {
		a, b, c := s.topic("a", 3), s.topic("b", 2), s.topic("c", 1)
		for _, limit := range []int32{-1, 0, 1, 2, 3, 5, 6, 1<<31 - 1} {
			s.ask(fmt.Sprint("a limit of ", limit), describePartitions(limit, nil, c, b, a))
		}
		for _, partition := range []int32{-1, 0, 1, 2, 9} {
			s.ask(fmt.Sprint("a cursor at partition ", partition), describePartitions(2, cursorAt(b, partition), a, b, c))
		}
		s.ask("a cursor at a topic that is not asked for", describePartitions(2, cursorAt(b, 0), a, c))
		s.ask("a cursor at an unknown topic", describePartitions(2, cursorAt(s.name("absent"), 1), s.name("absent"), b))
		s.ask("an unknown topic past the page", describePartitions(2, nil, a, s.name("absent")))
		s.ask("all topics from a cursor", describePartitions(3, cursorAt(a, 1)))
		s.ask("all topics from an unknown one", describePartitions(1, cursorAt(s.name("absent"), 1)))
	}},
}

func describeLogDirs(wanted []partitions) *kmsg.DescribeLogDirsRequest {
	request := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}}
	for _, w := range wanted {
		request.Topics = append(request.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: w.topic, Partitions: w.indexes})
	}
	return request
}

const (
	preferredElection = 0
	uncleanElection   = 1
)

func elect(kind int8, wanted []partitions) *kmsg.ElectLeadersRequest {
	request := &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: timeoutMillis, Topics: []kmsg.ElectLeadersRequestTopic{}}
	for _, w := range wanted {
		request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: w.topic, Partitions: w.indexes})
	}
	return request
}

var clusterStories = []story{
	{"the cluster", on(kmsg.DescribeCluster), func(s *scene) {
		s.ask("the brokers", &kmsg.DescribeClusterRequest{EndpointType: 1})
		s.ask("authorized operations", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
		s.ask("fenced brokers too", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true})
		for _, kind := range []int8{-1, 0, 2, 3} {
			s.ask(fmt.Sprint("endpoint type ", kind), &kmsg.DescribeClusterRequest{EndpointType: kind})
		}
	}},
	{"sizes", on(kmsg.DescribeLogDirs), func(s *scene) {
		t := s.topic("t", 2)
		s.write(t, 0, batchOf("a", "b"), batchOf("c"))
		s.ask("a partition with records and one without", describeLogDirs(of(t, 0, 1)))
		s.ask("one partition twice", describeLogDirs(slices.Concat(of(t, 0, 0), of(t, 0))))
		s.ask("unknown partitions", describeLogDirs(of(t, -1, 2)))
		s.ask("an unknown topic", describeLogDirs(of(s.name("absent"), 0)))
		s.ask("a topic without partitions", describeLogDirs(of(t)))
		s.ask("an empty list", describeLogDirs(nil))
		s.askAll("a null list", kmsg.NewPtrDescribeLogDirsRequest())
	}},
	{"nothing to elect", on(kmsg.ElectLeaders), func(s *scene) {
		t := s.topic("t", 2)
		s.ask("the preferred leaders lead", elect(preferredElection, of(t, 0, 1)))
		s.ask("an unclean election with a leader", elect(uncleanElection, of(t, 0)))
		s.ask("one partition twice", elect(preferredElection, of(t, 0, 0)))
		s.ask("unknown partitions", elect(preferredElection, of(t, -1, 2)))
		s.ask("an unknown topic", elect(preferredElection, of(s.name("absent"), 0)))
		s.ask("a topic without partitions", elect(preferredElection, of(t)))
		s.ask("an empty list", elect(preferredElection, nil))
		s.ask("an unknown kind of election", elect(9, of(t, 0)))
		s.askAll("a null list", &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMillis})
	}},
	{"nothing moves", on(kmsg.ListPartitionReassignments), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("a null list", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis})
		s.ask("known and unknown partitions", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{
			{Topic: t, Partitions: []int32{0, 5}}, {Topic: s.name("absent"), Partitions: []int32{0}},
		}})
	}},
}
