package kafka_test

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

const (
	errPreferredNotAvailable errcode.Code = 80
	errElectionNotNeeded     errcode.Code = 84
)

func logDirsScenario(s *session, version int16, name string) {
	batch := batchOf("a")
	s.produce(s.createTopic(name, 2), batch)
	describe := func(topics []kmsg.DescribeLogDirsRequestTopic) kmsg.DescribeLogDirsResponseDir {
		return ask[*kmsg.DescribeLogDirsResponse](s, &kmsg.DescribeLogDirsRequest{Version: version, Topics: topics}).Dirs[0]
	}
	dir := describe([]kmsg.DescribeLogDirsRequestTopic{{Topic: name, Partitions: []int32{0, 5}}})
	require.True(s.t, filepath.IsAbs(dir.Dir))
	require.DirExists(s.t, dir.Dir)
	require.Equal(s.t, version >= 4, dir.UsableBytes > 0 && dir.TotalBytes >= dir.UsableBytes)
	type log = kmsg.DescribeLogDirsResponseDirTopicPartition
	require.Equal(s.t, []kmsg.DescribeLogDirsResponseDirTopic{{Topic: name, Partitions: []log{{Size: int64(len(batch))}}}}, dir.Topics)
	require.Contains(s.t, describe(nil).Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: name, Partitions: []log{{Size: int64(len(batch))}, {Partition: 1}}})
}

func (s *session) elect(version int16, topic string, partition int32) int16 {
	request := &kmsg.ElectLeadersRequest{Version: version, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}}
	return ask[*kmsg.ElectLeadersResponse](s, request).Topics[0].Partitions[0].ErrorCode
}

func electScenario(s *session, version int16, name string) {
	s.expectCode(errElectionNotNeeded, s.elect(version, s.createTopic(name, 1), 0))
	s.expectCode(errcode.UnknownTopic, s.elect(version, name, 1))
	s.expectCode(errcode.UnknownTopic, s.elect(version, "missing", 0))
	require.Contains(s.t, ask[*kmsg.ElectLeadersResponse](s, &kmsg.ElectLeadersRequest{Version: version}).Topics, kmsg.ElectLeadersResponseTopic{Topic: name})
}

func reassignmentsScenario(s *session, version int16, _ string) {
	response := ask[*kmsg.ListPartitionReassignmentsResponse](s, &kmsg.ListPartitionReassignmentsRequest{Version: version})
	s.expectCode(errcode.OK, response.ErrorCode)
	require.Empty(s.t, response.Topics)
}

func topicPartitionsScenario(s *session, version int16, name string) {
	request := &kmsg.DescribeTopicPartitionsRequest{Version: version, ResponsePartitionLimit: 2, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{
		{Topic: s.createTopic(name+"-c", 1)}, {Topic: s.createTopic(name+"-a", 4)}, {Topic: name + "-b"},
	}}
	var pages []string
	for more := true; more; {
		response, page := ask[*kmsg.DescribeTopicPartitionsResponse](s, request), ""
		for _, topic := range response.Topics {
			page += fmt.Sprintf("%s(%d)", (*topic.Topic)[len(name):], topic.ErrorCode)
			for _, p := range topic.Partitions {
				page += fmt.Sprint(" ", p.Partition)
			}
		}
		pages = append(pages, page)
		if more = response.NextCursor != nil; more {
			request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: response.NextCursor.Topic, Partition: response.NextCursor.Partition}
		}
	}
	require.Equal(s.t, []string{"-a(0) 0 1", "-a(0) 2 3", "-b(3)-c(0) 0"}, pages)
	request.Cursor.Topic = "elsewhere"
	s.expectCode(errcode.InvalidRequest, ask[*kmsg.DescribeTopicPartitionsResponse](s, request).Topics[0].ErrorCode)
}

func TestTheLatestRecordIsFoundAmongThoseThatAreLeft(t *testing.T) {
	const timeOfLatestRecord = -3
	s := startBroker(t, server.Config{}).dial(t)
	latest := func() [2]int64 {
		found := s.listOffset(7, "times", 0, timeOfLatestRecord)
		s.expectCode(errcode.OK, found.ErrorCode)
		return [2]int64{found.Offset, found.Timestamp}
	}
	s.createTopic("times", 1)
	require.Equal(t, [2]int64{-1, -1}, latest())
	for _, timeMillis := range []int64{5, math.MaxInt64, 7, recordMillis, recordMillis, 9} {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(timeMillis, nil, nil, nil)
		s.produce("times", builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1))
	}
	require.Equal(t, [2]int64{1, math.MaxInt64}, latest())
	ask[*kmsg.DeleteRecordsResponse](s, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: "times", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}},
	}}})
	require.Equal(t, [2]int64{3, recordMillis}, latest())
	s.expectCode(errcode.UnsupportedVersion, s.listOffset(6, "times", 0, timeOfLatestRecord).ErrorCode)
}

func TestErrorsNameTheLeaderAndAnElectionBringsThePreferredOneBack(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	dial := func(id int32) *session { return dialAddress(t, cluster.Broker(id).Addr()) }
	admin, create := dial(1), createRequest(6, "led", 1)
	create.Topics[0].ReplicationFactor = 3
	admin.expectCode(errcode.OK, ask[*kmsg.CreateTopicsResponse](admin, create).Topics[0].ErrorCode)
	state := func(s *session) kmsg.MetadataResponseTopicPartition {
		return s.metadata(12, "led", false).Partitions[0]
	}
	replicas := state(admin).Replicas
	preferred, s := replicas[0], dial(replicas[2])

	expectSentTo := func(leader kmsg.MetadataResponseTopicPartition) {
		produced := ask[*kmsg.ProduceResponse](s, produceRequest(10, "led", batchOf("a")))
		s.expectCode(errcode.NotLeader, produced.Topics[0].Partitions[0].ErrorCode)
		named, endpoint := produced.Topics[0].Partitions[0].CurrentLeader, produced.Brokers[0]
		require.Equal(t, []int32{leader.Leader, leader.LeaderEpoch, leader.Leader}, []int32{named.LeaderID, named.LeaderEpoch, endpoint.NodeID})
		require.Equal(t, cluster.Broker(leader.Leader).Addr(), fmt.Sprintf("%s:%d", endpoint.Host, endpoint.Port))

		fetched := ask[*kmsg.FetchResponse](s, s.newReader(16, "led").next(0))
		require.Equal(t, kmsg.FetchResponseTopicPartitionCurrentLeader(named), fetched.Topics[0].Partitions[0].CurrentLeader)
		require.Equal(t, []kmsg.FetchResponseBroker{kmsg.FetchResponseBroker(endpoint)}, fetched.Brokers)
	}
	expectSentTo(state(s))

	// An idle session hears that its broker no longer leads.
	cluster.Broker(preferred).Kill()
	s.until(func() bool { return state(s).Leader != preferred && state(s).Leader != codec.NoBroker })
	s.expectCode(errPreferredNotAvailable, s.elect(2, "led", 0))
	deputy := dial(state(s).Leader)
	deputy.until(func() bool { return deputy.listOffset(6, "led", 0, codec.TimeEnd).ErrorCode == 0 })
	idle := deputy.newReader(12, "led")
	idle.expect(idle.next(0), "0: 0-0 []")

	require.NoError(t, cluster.Broker(preferred).Start(t.Context()))
	var code int16
	deputy.until(func() bool { code = deputy.elect(2, "led", 0); return code != int16(errPreferredNotAvailable) })
	require.Contains(t, []errcode.Code{errcode.OK, errElectionNotNeeded}, errcode.Code(code))
	require.Equal(t, preferred, state(deputy).Leader)
	idle.expect(idle.next(), "0: error 6")
	s = deputy
	expectSentTo(state(s))
}

const errSecurityDisabled errcode.Code = 54

func describeACLsScenario(s *session, version int16, _ string) {
	s.expectCode(errSecurityDisabled, ask[*kmsg.DescribeACLsResponse](s, &kmsg.DescribeACLsRequest{Version: version}).ErrorCode)
}

func createACLsScenario(s *session, version int16, _ string) {
	request := &kmsg.CreateACLsRequest{Version: version, Creations: make([]kmsg.CreateACLsRequestCreation, 2)}
	s.expectCode(errSecurityDisabled, ask[*kmsg.CreateACLsResponse](s, request).Results[1].ErrorCode)
}

func deleteACLsScenario(s *session, version int16, _ string) {
	request := &kmsg.DeleteACLsRequest{Version: version, Filters: make([]kmsg.DeleteACLsRequestFilter, 2)}
	s.expectCode(errSecurityDisabled, ask[*kmsg.DeleteACLsResponse](s, request).Results[1].ErrorCode)
}
