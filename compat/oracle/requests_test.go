package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// timeoutMillis is that of every request that has one. It is never reached.
const timeoutMillis = 30_000

// Timestamps with a meaning in ListOffsets.
const (
	latest int64 = -1 - iota
	earliest
	maxTimestamp
	earliestLocal
	latestTiered
	earliestPendingUpload
)

// edited lets a story change a request where it makes it.
func edited[Request any](request *Request, edit func(*Request)) *Request {
	edit(request)
	return request
}

func (s *scene) succeed(what string, code int16) {
	if code != 0 {
		s.check(fmt.Errorf("%s: %w", what, kerr.ErrorForCode(code)))
	}
}

// splitConfig reads "name=value". A name alone has a null value.
func splitConfig(config string) (string, *string) {
	if name, value, found := strings.Cut(config, "="); found {
		return name, &value
	}
	return config, nil
}

func newTopic(name string, partitions int32, replicas int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, config := range configs {
		name, value := splitConfig(config)
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return topic
}

func createTopics(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis}
}

func deleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	request := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: timeoutMillis}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return request
}

// topic creates a topic with a replica on each node, and returns its full name once it is served.
func (s *scene) topic(short string, partitions int32, configs ...string) string {
	name := s.name(short)
	created := s.do(createTopics(newTopic(name, partitions, int16(len(s.side.addrs)), configs...))).(*kmsg.CreateTopicsResponse)
	s.succeed(fmt.Sprint("create a topic with ", configs), created.Topics[0].ErrorCode)
	s.awaitTopic(name)
	return name
}

func (s *scene) awaitTopic(name string) {
	defer s.talkTo(s.node)
	s.onEachNode(func() {
		s.until("the topic is known", func() bool { return s.lookUp(name).Topics[0].ErrorCode == 0 })
	})
	for index := range s.lookUp(name).Topics[0].Partitions {
		s.until("the partition has a leader", func() bool {
			leader := s.partition(name, int32(index)).Leader
			if leader < 0 {
				return false
			}
			s.talkTo(leader)
			return s.offset(name, int32(index), latest).ErrorCode == 0
		})
	}
}

func (s *scene) dropTopic(name string) {
	s.succeed("delete a topic", s.do(deleteTopics(name)).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode)
}

func metadata(topics ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// lookUp uses the newest Metadata whatever the story is about: that has ids, and creates nothing.
func (s *scene) lookUp(topics ...string) *kmsg.MetadataResponse {
	usual := s.versions
	defer func() { s.versions = usual }()
	s.versions = s.side.versions
	return s.do(metadata(topics...)).(*kmsg.MetadataResponse)
}

func (s *scene) partition(topic string, index int32) kmsg.MetadataResponseTopicPartition {
	for _, partition := range s.lookUp(topic).Topics[0].Partitions {
		if partition.Partition == index {
			return partition
		}
	}
	return kmsg.MetadataResponseTopicPartition{Leader: -1}
}

func (s *scene) produceBytes(topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: s.id(topic), Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func (s *scene) produce(topic string, partition int32, b *batch) *kmsg.ProduceRequest {
	return s.produceBytes(topic, partition, b.bytes())
}

// write stores batches, one request each.
func (s *scene) write(topic string, partition int32, batches ...*batch) {
	for _, b := range batches {
		s.succeed("write", s.do(s.produce(topic, partition, b)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
	}
}

// place is a partition of a topic, and an offset or a timestamp in it.
type place struct {
	topic     string
	partition int32
	offset    int64
}

// fetch does not wait, and has no session. Neighbours of one topic share its entry.
func (s *scene) fetch(places ...place) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	for index, p := range places {
		if index == 0 || places[index-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: s.id(p.topic)})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.partition, p.offset, 1<<20
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, partition)
	}
	return request
}

// readBack compares all that a topic's first partition holds.
func (s *scene) readBack(step, topic string) {
	s.ask(step, s.fetch(place{topic, 0, 0}))
}

func listOffsets(places ...place) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	for index, p := range places {
		if index == 0 || places[index-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = p.partition, p.offset
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, partition)
	}
	return request
}

func (s *scene) offset(topic string, partition int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	return s.do(listOffsets(place{topic, partition, timestamp})).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

func deleteRecords(places ...place) *kmsg.DeleteRecordsRequest {
	request := &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis}
	for _, p := range places {
		request.Topics = append(request.Topics, kmsg.DeleteRecordsRequestTopic{
			Topic: p.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.partition, Offset: p.offset}},
		})
	}
	return request
}

func (s *scene) trim(topic string, offset int64) {
	s.succeed("trim", s.do(deleteRecords(place{topic, 0, offset})).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode)
}

func epochEnd(topic string, partition, currentEpoch, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: currentEpoch, LeaderEpoch: epoch}},
	}}}
}

// producerID waits, since Kafka may have to ask its controller for more ids.
func (s *scene) producerID() (id int64) {
	s.until("a producer id is given", func() bool {
		response := s.do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse)
		id = response.ProducerID
		return response.ErrorCode == 0
	})
	return id
}
