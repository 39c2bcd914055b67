package kafka_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

// A scenario uses one API at one version, and checks its effect. name is its
// own, for topics and groups.
type scenario func(s *session, version int16, name string)

var logScenarios = map[kmsg.Key]scenario{
	kmsg.Produce: produceScenario, kmsg.Fetch: fetchScenario, kmsg.InitProducerID: initProducerScenario,
	kmsg.ListOffsets: listOffsetsScenario, kmsg.OffsetForLeaderEpoch: epochScenario, kmsg.DeleteRecords: deleteRecordsScenario,
	kmsg.DescribeACLs: describeACLsScenario, kmsg.CreateACLs: createACLsScenario, kmsg.DeleteACLs: deleteACLsScenario,
	kmsg.DescribeLogDirs: logDirsScenario, kmsg.ElectLeaders: electScenario,
	kmsg.AlterPartitionAssignments:  alterReassignmentsScenario,
	kmsg.ListPartitionReassignments: reassignmentsScenario, kmsg.DescribeTopicPartitions: topicPartitionsScenario,
	kmsg.ApiVersions: apiVersionsScenario, kmsg.Metadata: metadataScenario, kmsg.DescribeCluster: describeClusterScenario,
}

func TestEveryAdvertisedVersionWorks(t *testing.T) {
	scenarios := maps.Clone(logScenarios)
	maps.Copy(scenarios, groupScenarios)
	maps.Copy(scenarios, configScenarios)
	maps.Copy(scenarios, transactionScenarios)
	maps.Copy(scenarios, loginScenarios)
	maps.Copy(scenarios, quotaScenarios)
	b := startBroker(t, server.Config{AdminPasswordFile: adminPasswordFile(t)})
	advertised := ask[*kmsg.ApiVersionsResponse](b.dial(t), &kmsg.ApiVersionsRequest{}).ApiKeys
	require.Len(t, advertised, len(scenarios))
	for _, api := range advertised {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			name := fmt.Sprintf("%s-v%d", kmsg.NameForKey(api.ApiKey), version)
			t.Run(name, func(t *testing.T) { scenarios[kmsg.Key(api.ApiKey)](b.dial(t), version, name) })
		}
	}
}

// unknownTopicAt is for Produce and Fetch, which name topics by id from version 13 on.
func unknownTopicAt(version int16) errcode.Code {
	if version >= 13 {
		return errUnknownTopicID
	}
	return errcode.UnknownTopic
}

func produceScenario(s *session, version int16, name string) {
	s.produce(s.createTopic(name, 2), batchOf("earlier"))
	corrupt := batchOf("c")
	corrupt[len(corrupt)-2]++
	request := produceRequest(version, name, batchOf("a", "b"), corrupt, batchOf("no such partition"))
	request.Topics = append(request.Topics, produceRequest(version, "missing", batchOf("d")).Topics...)
	request.Topics[0].TopicID, request.Topics[1].TopicID = s.topicID(name), [16]byte{1}
	topics := ask[*kmsg.ProduceResponse](s, request).Topics
	results := topics[0].Partitions
	if version < 3 {
		s.expectCode(errcode.UnsupportedVersion, results[0].ErrorCode)
		return
	}
	s.expectCode(errcode.OK, results[0].ErrorCode)
	s.expectCode(errcode.CorruptBatch, results[1].ErrorCode)
	s.expectCode(errcode.UnknownTopic, results[2].ErrorCode)
	s.expectCode(unknownTopicAt(version), topics[1].Partitions[0].ErrorCode)
	require.Equal(s.t, []int64{1, -1}, []int64{results[0].BaseOffset, results[1].BaseOffset})
	require.Equal(s.t, version >= 8, results[1].ErrorMessage != nil)
}

func fetchScenario(s *session, version int16, name string) {
	s.produce(s.createTopic(name, 4), batchOf("a", "b"), batchOf("c"), batchOf("d"))
	s.produce(name, batchOf("e"))
	request := fetchRequest(version, name, 1, 5, 0, 0, 0)
	request.IsolationLevel, request.Topics = 1, append(fetchRequest(version, "missing", 0).Topics, request.Topics...)
	request.Topics[0].TopicID, request.Topics[1].TopicID = [16]byte{1}, s.topicID(name)
	topics := ask[*kmsg.FetchResponse](s, request).Topics
	s.expectCode(unknownTopicAt(version), topics[0].Partitions[0].ErrorCode)
	results := topics[1].Partitions
	for i, want := range []errcode.Code{errcode.OK, errcode.OffsetOutOfRange, errcode.OK, errcode.OK, errcode.UnknownTopic} {
		s.expectCode(want, results[i].ErrorCode)
		require.NotNil(s.t, results[i].RecordBatches)
		require.EqualValues(s.t, -1, results[i].PreferredReadReplica)
	}
	require.Equal(s.t, []string{"a", "b", "e"}, valuesOf(s.t, results[0].RecordBatches))
	require.Equal(s.t, []string{"d"}, valuesOf(s.t, results[2].RecordBatches))
	require.Equal(s.t, []int64{3, 3}, []int64{results[0].HighWatermark, results[0].LastStableOffset})
}

func initProducerScenario(s *session, version int16, name string) {
	producer := ask[*kmsg.InitProducerIDResponse](s, &kmsg.InitProducerIDRequest{Version: version, ProducerID: -1, ProducerEpoch: -1})
	s.expectCode(errcode.OK, producer.ErrorCode)
	batch := batchOf("once")
	batch.SetProducer(producer.ProducerID, producer.ProducerEpoch, 0)
	s.produce(s.createTopic(name, 1), batch)
	s.produce(name, batch)
	require.EqualValues(s.t, 1, s.listOffset(6, name, 0, codec.TimeEnd).Offset)
}

func listOffsetsScenario(s *session, version int16, name string) {
	s.produce(s.createTopic(name, 1), batchOf("a", "b", "c"))
	for timeMillis, want := range map[int64][2]int64{
		codec.TimeStart: {0, -1}, codec.TimeEnd: {3, -1}, recordMillis + 1: {1, recordMillis + 1}, recordMillis + 9: {-1, -1},
	} {
		found := s.listOffset(version, name, 0, timeMillis)
		s.expectCode(errcode.OK, found.ErrorCode)
		require.Equal(s.t, want, [2]int64{found.Offset, found.Timestamp})
	}
	s.expectCode(errcode.UnknownTopic, s.listOffset(version, name, 1, codec.TimeEnd).ErrorCode)
}

func epochScenario(s *session, version int16, name string) {
	s.produce(s.createTopic(name, 1), batchOf("a", "b"))
	results := ask[*kmsg.OffsetForLeaderEpochResponse](s, &kmsg.OffsetForLeaderEpochRequest{
		Version: version, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}, {CurrentLeaderEpoch: 7}},
		}},
	}).Topics[0].Partitions
	require.Equal(s.t, kmsg.OffsetForLeaderEpochResponseTopicPartition{EndOffset: 2}, results[0])
	s.expectCode(errcode.UnknownLeaderEpoch, results[1].ErrorCode)
}

func deleteRecordsScenario(s *session, version int16, name string) {
	s.produce(s.createTopic(name, 3), batchOf("a", "b", "c"), batchOf("d"))
	results := ask[*kmsg.DeleteRecordsResponse](s, &kmsg.DeleteRecordsRequest{Version: version, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}, {Partition: 1, Offset: -1}, {Partition: 2, Offset: 9}},
	}}}).Topics[0].Partitions
	require.Equal(s.t, []int64{2, 1}, []int64{results[0].LowWatermark, results[1].LowWatermark})
	s.expectCode(errcode.OffsetOutOfRange, results[2].ErrorCode)
	require.EqualValues(s.t, 2, s.listOffset(6, name, 0, codec.TimeStart).Offset)
}

func apiVersionsScenario(s *session, version int16, _ string) {
	response := ask[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{Version: version, NodeID: -1})
	s.expectCode(errcode.OK, response.ErrorCode)
	require.Contains(s.t, response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.Fetch.Int16(), MinVersion: 4, MaxVersion: 18})
	if version >= 5 {
		cluster := ask[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: 2})
		meaning := func(broker int32) int16 {
			return ask[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{Version: version, ClusterID: cluster.ClusterID, NodeID: broker}).ErrorCode
		}
		require.Equal(s.t, []int16{0, 129, 42}, []int16{meaning(cluster.ControllerID), meaning(cluster.ControllerID + 1), meaning(-1)})
	}
}

func metadataScenario(s *session, version int16, name string) {
	s.createTopic(name, 2)
	all := ask[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: version})
	require.NotEmpty(s.t, all.Topics)
	self := all.Brokers[0]
	require.Equal(s.t, s.RemoteAddr().String(), fmt.Sprintf("%s:%d", self.Host, self.Port))
	none := ask[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}})
	require.Equal(s.t, version > 0, len(none.Topics) == 0)

	partition := s.metadata(version, name, false).Partitions[1]
	require.Equal(s.t, [][]int32{{partition.Leader}, {self.NodeID}}, [][]int32{partition.Replicas, partition.ISR})
	s.expectCode(errcode.UnknownTopic, s.metadata(version, "missing", true).ErrorCode)
	s.expectCode(errcode.InvalidTopic, s.metadata(version, "a/b", true).ErrorCode)
	if version >= 12 {
		byID := ask[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{TopicID: [16]byte{1}}, {TopicID: s.topicID(name)}}})
		s.expectCode(errUnknownTopicID, byID.Topics[0].ErrorCode)
		require.Equal(s.t, name, *byID.Topics[1].Topic)
	}
}

func describeClusterScenario(s *session, version int16, _ string) {
	response := ask[*kmsg.DescribeClusterResponse](s, &kmsg.DescribeClusterRequest{Version: version, EndpointType: 1})
	require.NotEmpty(s.t, response.ClusterID)
	require.Equal(s.t, response.Brokers[0].NodeID, response.ControllerID)
}
