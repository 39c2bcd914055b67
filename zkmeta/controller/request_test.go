package controller_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestBadRequestsNameTheirCauseAndWriteNothing(t *testing.T) {
	s := newStory(t, 3)
	orders := s.create("orders", 4, 0)
	s.create("big", tree.MaxTopicPartitions, 1)
	s.create(naming.OffsetsTopic, 2, 0)
	create := func(r codec.CreateTopicRequest) codec.ControlRequest {
		if r.ID == (codec.TopicID{}) {
			r.ID = codec.TopicID{9}
		}
		return codec.ControlRequest{CreateTopic: &r}
	}
	alter := func(r codec.AlterTopicRequest) codec.ControlRequest { return codec.ControlRequest{AlterTopic: &r} }
	writes := len(s.writes)
	for _, c := range []struct {
		request codec.ControlRequest
		code    errcode.Code
		says    string
	}{
		{create(codec.CreateTopicRequest{Name: "a/b"}), errcode.InvalidTopic, "1 to 249"},
		{create(codec.CreateTopicRequest{Name: strings.Repeat("x", 250)}), errcode.InvalidTopic, "1 to 249"},
		{create(codec.CreateTopicRequest{Name: "orders"}), errcode.TopicExists, "already"},
		{create(codec.CreateTopicRequest{Name: "a", ID: orders.ID}), errcode.InvalidRequest, "not free"},
		{create(codec.CreateTopicRequest{Name: "a", Partitions: -1}), errcode.InvalidPartitions, "1 to 10000"},
		{create(codec.CreateTopicRequest{Name: "a", Partitions: 1<<31 - 1}), errcode.InvalidPartitions, "1 to 10000"},
		{create(codec.CreateTopicRequest{Name: "a", Partitions: 10_000}), errcode.InvalidPartitions, "limit of 20000"},
		{create(codec.CreateTopicRequest{Name: "a", Replicas: 4}), errcode.InvalidReplicas, "start more brokers"},
		{create(codec.CreateTopicRequest{Name: "a", Replicas: -2}), errcode.InvalidReplicas, "1 to 16"},
		{create(codec.CreateTopicRequest{Name: "a", Settings: map[string]string{"min-isr": "4"}}), errcode.InvalidSetting, "lower min-isr"},
		{alter(codec.AlterTopicRequest{Name: "nothing"}), errcode.UnknownTopic, "topic list"},
		{alter(codec.AlterTopicRequest{Name: "orders", Partitions: 3}), errcode.InvalidPartitions, "cannot go down"},
		{alter(codec.AlterTopicRequest{Name: "orders", Partitions: 9, Reset: []string{"colour"}}), errcode.InvalidSetting, "not a setting"},
		{alter(codec.AlterTopicRequest{Name: naming.OffsetsTopic, Partitions: 9}), errcode.InvalidTopic, "would lose their state"},
		{codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: naming.OffsetsTopic}}, errcode.InvalidTopic, "group delete"},
		{codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "nothing"}}, errcode.UnknownTopic, "no topic"},
		{recovery(false), errcode.InvalidRequest, "not offline"},
		{codec.ControlRequest{Recover: &codec.RecoverRequest{Topic: "orders", Partition: 4}}, errcode.UnknownPartition, "0 to 3"},
		{codec.ControlRequest{}, errcode.InvalidRequest, "no such request"},
	} {
		_, err := s.ask(c.request)
		require.ErrorIs(t, err, c.code)
		require.ErrorContains(t, err, c.says)
	}
	reply, err := s.ask(create(codec.CreateTopicRequest{Name: "trial", Partitions: 2, ValidateOnly: true}))
	require.NoError(t, err)
	require.Len(t, reply.Topic.Partitions, 2)
	reply, err = s.ask(alter(codec.AlterTopicRequest{Name: "orders", Partitions: 7, ValidateOnly: true}))
	require.NoError(t, err)
	require.Len(t, reply.Topic.Partitions, 7)
	require.Len(t, s.writes, writes)
}

func TestARetriedCreateSucceedsOnceTheFirstIsStored(t *testing.T) {
	s := newStory(t, 3)
	request := s.creation("orders", 2, 0)
	first, retry := s.send(request), s.send(request)
	require.Empty(t, s.answers)
	require.Equal(t, s.await(first).Reply, s.await(retry).Reply)
	require.Len(t, s.writes, 1)
}

func TestAlteringKeepsWhatThePartitionsHad(t *testing.T) {
	s := tenCommitted(t)
	before := s.state()
	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{
		Name: "orders", Partitions: 100, Settings: map[string]string{"retention-time": "1h"},
	}})
	require.NoError(t, err)
	require.Len(t, s.topic("orders").Partitions, 100)
	require.Equal(t, time.Hour, s.topic("orders").Settings.RetentionTime)
	require.Equal(t, before, s.state())
	require.EqualValues(t, 10, s.checkpoint().Offset)
}

func TestADeletedTopicIsRememberedForABrokerThatIsDown(t *testing.T) {
	s := tenCommitted(t)
	old := s.topic("orders").ID
	removed := func(broker int32) {
		_, err := s.ask(codec.ControlRequest{Removed: &codec.RemovedTopics{Broker: broker, Topics: []codec.TopicID{old}}})
		require.NoError(t, err)
	}
	deletion := codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders", ID: old}}
	s.kill(3)
	s.send(deletion)
	namesake := s.create("orders", 1, 2).ID
	require.NoError(t, s.await(s.send(deletion)).Err)
	require.Equal(t, namesake, s.topic("orders").ID, "the retry deleted the later topic")
	require.Zero(t, s.checkpoint().Offset)

	removed(1)
	removed(2)
	s.newController()
	require.Empty(t, s.catalog.Deleted(1))
	require.Equal(t, []codec.TopicID{old}, s.catalog.Deleted(3))
	removed(3)
	for path := range s.nodes {
		require.NotContains(t, path, old.String())
	}
}

func TestTheNextControllerRemovesTheHalfOfACreate(t *testing.T) {
	s := newStory(t, 16)
	empty := len(s.nodes)
	s.send(s.creation("orders", tree.MaxTopicPartitions, 16))
	s.store()
	require.Greater(t, len(s.nodes), empty)
	require.Nil(t, s.topic("orders"))
	s.newController()
	s.drain()
	require.Len(t, s.nodes, empty)
}

func TestProducerIDsAreNeverReused(t *testing.T) {
	s := newStory(t, 1)
	var end int64
	take := func() {
		reply, err := s.ask(codec.ControlRequest{ProducerIDs: true})
		require.NoError(t, err)
		require.GreaterOrEqual(t, reply.FirstProducerID, end)
		require.Positive(t, reply.ProducerIDCount)
		end = reply.FirstProducerID + reply.ProducerIDCount
	}
	take()
	take()
	s.now = s.now.Add(-time.Hour) // The next controller's clock is behind.
	s.newController()
	take()
	s = newStory(t, 1) // The store is lost.
	s.now = s.now.Add(time.Second)
	take()
}

func TestReplicasAndLeadersAreSpreadEvenly(t *testing.T) {
	for brokers := int32(1); brokers <= 7; brokers++ {
		for replicas := int32(1); replicas <= min(brokers, 4); replicas++ {
			for _, sizes := range [][]int32{slices.Repeat([]int32{1}, 23), {60}, {3, 1, 8, 2, 5, 13, 1, 6}} {
				s := newStory(t, brokers)
				var all []tree.PartitionState
				for i, size := range sizes {
					states := s.create(fmt.Sprint("topic", i), size, replicas).Partitions
					all = append(all, states...)
					requireEven(t, brokers, states)
					requireEven(t, brokers, all)
				}
			}
		}
	}
}

func requireEven(t *testing.T, brokers int32, states []tree.PartitionState) {
	t.Helper()
	leaders, replicas := make([]int, brokers), make([]int, brokers)
	for _, state := range states {
		leaders[state.Leader.ID-1]++
		distinct := map[int32]bool{}
		for _, id := range state.Replicas {
			replicas[id-1]++
			distinct[id] = true
		}
		require.ElementsMatch(t, state.Replicas, slices.Collect(maps.Keys(distinct)))
	}
	require.LessOrEqual(t, slices.Max(leaders)-slices.Min(leaders), 1, "leaders %v", leaders)
	require.LessOrEqual(t, slices.Max(replicas)-slices.Min(replicas), 2, "replicas %v", replicas)
}

// A write to a node that is gone would fail, and depose the controller.
func TestACreateThatIsRetriedAfterItsTopicIsGoneMakesItAnew(t *testing.T) {
	s := newStory(t, 1)
	creation := s.creation("orders", 1, 1)
	for _, request := range []codec.ControlRequest{
		creation,
		{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}},
		{Removed: &codec.RemovedTopics{Broker: 1, Topics: []codec.TopicID{creation.CreateTopic.ID}}},
		creation,
	} {
		_, err := s.ask(request)
		require.NoError(t, err)
	}
	require.Equal(t, creation.CreateTopic.ID, s.topic("orders").ID)
}
