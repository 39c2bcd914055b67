package controller_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

func (s *story) direct(change codec.DirectiveChange) error {
	_, err := s.ask(codec.ControlRequest{Directive: &change})
	return err
}

func (s *story) forget(id int32, dropReplicas bool) error {
	return s.direct(codec.DirectiveChange{Forget: &codec.ForgetRequest{Broker: id, DropReplicas: dropReplicas}})
}

func (s *story) holders(topic string) (ids []int32) {
	for _, state := range s.topic(topic).Partitions {
		ids = append(ids, state.Replicas...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func TestNewPartitionsAreSpreadOverRacks(t *testing.T) {
	for _, layout := range []string{"aabbcc", "aaabc", "abab", "aaaab"} {
		s := newStory(t, 0)
		racks := map[int32]string{}
		for i, rack := range layout {
			id := int32(i + 1)
			s.live[id], racks[id] = codec.Member{ID: id, Epoch: 1}, string(rack)
		}
		s.step(controller.BrokersChanged{Live: slices.Collect(maps.Values(s.live)), Racks: racks})
		for replicas := int32(1); replicas <= 4; replicas++ {
			leaders := map[int32]int{}
			for _, state := range s.create(fmt.Sprint("t", replicas), int32(2*len(layout)), replicas).Partitions {
				used := map[string]bool{}
				for _, id := range state.Replicas {
					used[racks[id]] = true
				}
				require.Len(t, used, min(int(replicas), len(slices.Compact(slices.Sorted(maps.Values(racks))))), "%s: %v", layout, state.Replicas)
				leaders[state.Leader.ID]++
			}
			require.Equal(t, slices.Repeat([]int{2}, len(layout)), slices.Collect(maps.Values(leaders)))
		}
	}
}

func TestADrainedBrokerGetsNothingUntilThatIsUndone(t *testing.T) {
	s := newStory(t, 3)
	require.Equal(t, []int32{1}, s.create("orders", 1, 1).Partitions[0].Replicas)
	require.NoError(t, s.direct(codec.DirectiveChange{Drain: 2}))
	s.kill(2)
	s.start(2, replicaLog{})
	s.drain()
	s.newController()
	s.create("wide", 9, 2)
	require.Equal(t, []int32{1, 3}, s.holders("wide"))
	_, err := s.ask(s.creation("deep", 1, 3))
	require.ErrorContains(t, err, "only 2 are not drained")
	_, err = s.ask(codec.ControlRequest{Move: &codec.MoveRequest{Moves: []codec.PartitionMove{{Topic: "orders", To: []int32{2}}}}})
	require.ErrorContains(t, err, "broker 2 is drained")

	require.NoError(t, s.direct(codec.DirectiveChange{Drain: 3}))
	require.ErrorContains(t, s.direct(codec.DirectiveChange{Drain: 1}), "the last that takes replicas")
	require.NoError(t, s.direct(codec.DirectiveChange{Undrain: 2}))
	s.create("again", 9, 1)
	require.Equal(t, []int32{1, 2}, s.holders("again"))
}

func TestAForgottenBrokerBlocksNeitherDeletionNorUpgrade(t *testing.T) {
	s := newStory(t, 3)
	s.nodes = tree.Nodes{}
	require.NoError(t, s.nodes.Apply(tree.Bootstrap(tree.Cluster{ID: "story", FeatureLevel: feature.Level1})))
	s.newController()
	s.create("orders", 3, 3)
	deleted := s.create("scratch", 1, 3).ID
	require.ErrorContains(t, s.forget(3, true), "runs and holds 4 replicas")
	require.ErrorContains(t, s.forget(9, true), "knows nothing of a broker 9")

	delete(s.live, 3)
	newest := tree.BrokerLevels{Highest: feature.Highest}
	s.step(controller.BrokersChanged{Live: slices.Collect(maps.Values(s.live)), Levels: map[int32]tree.BrokerLevels{1: newest, 2: newest}})
	s.wait(time.Second)
	for _, request := range []codec.ControlRequest{
		{DeleteTopic: &codec.DeleteTopicRequest{Name: "scratch"}},
		{Removed: &codec.RemovedTopics{Broker: 1, Topics: []codec.TopicID{deleted}}},
		{Removed: &codec.RemovedTopics{Broker: 2, Topics: []codec.TopicID{deleted}}},
	} {
		_, err := s.ask(request)
		require.NoError(t, err)
	}
	require.Contains(t, s.nodes, tree.TopicPath(deleted))
	_, err := s.ask(codec.ControlRequest{Upgrade: true})
	require.ErrorContains(t, err, "cluster forget 3")

	require.ErrorContains(t, s.forget(3, false), "is down and holds 3 replicas")
	require.NoError(t, s.forget(3, true))
	require.NoError(t, s.forget(3, false), "a repeat")
	require.NotContains(t, s.nodes, tree.TopicPath(deleted))
	require.Equal(t, []int32{1, 2}, s.holders("orders"))
	reply, err := s.ask(codec.ControlRequest{Upgrade: true})
	require.NoError(t, err)
	require.Equal(t, feature.Highest, reply.Upgrade.To)
}

func TestForgettingKeepsTheLastCopyAndMinISR(t *testing.T) {
	s := newStory(t, 2)
	s.create("pair", 1, 2)
	s.create("single", 2, 1)
	s.kill(2)
	s.wait(5 * time.Second)
	require.ErrorContains(t, s.forget(2, true), "its min-isr is 2")
	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "pair", Settings: map[string]string{"min-isr": "1"}}})
	require.NoError(t, err)
	require.ErrorContains(t, s.forget(2, true), "may have its last copy")
	require.Equal(t, []int32{1, 2}, s.holders("pair"), "a refusal changes nothing")
}

func TestAForgottenBrokerIsNewOnlyOnceALaterRegistrationSaysSo(t *testing.T) {
	s := newStory(t, 3)
	deleted := s.create("scratch", 1, 3).ID
	_, err := s.ask(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "scratch"}})
	require.NoError(t, err)
	require.NoError(t, s.forget(3, false))
	require.NoError(t, s.direct(codec.DirectiveChange{Rejoin: new(s.live[3])}))
	require.Equal(t, []codec.TopicID{deleted}, s.catalog.Deleted(3), "while it runs, it removes its own files")
	s.kill(3)
	s.drain()
	require.Empty(t, s.catalog.Deleted(3))

	s.start(3, replicaLog{})
	s.create("before", 3, 1)
	require.Equal(t, []int32{1, 2}, s.holders("before"))
	require.NoError(t, s.direct(codec.DirectiveChange{Rejoin: new(s.live[3])}))
	s.create("after", 3, 1)
	require.Equal(t, []int32{1, 2, 3}, s.holders("after"))
}

func TestAClientMayChooseTheReplicasOfNewPartitions(t *testing.T) {
	s := newStory(t, 4)
	require.NoError(t, s.direct(codec.DirectiveChange{Drain: 4}))
	create := func(assignment ...[]int32) error {
		request := s.creation("orders", 0, 0)
		request.CreateTopic.Assignment = assignment
		_, err := s.ask(request)
		return err
	}
	grow := func(assignment ...[]int32) error {
		_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Partitions: 3, Assignment: assignment}})
		return err
	}
	for _, bad := range [][][]int32{{{}}, {{1, 1}}, {{1, 9}}, {{1, 4}}, {{1, 2}, {3}}} {
		require.ErrorIs(t, create(bad...), errcode.InvalidAssignment, "%v", bad)
	}
	require.NoError(t, create([]int32{3, 1}, []int32{3, 2}))
	for _, bad := range [][][]int32{{{1}}, {{1, 1}}, {{1, 2}, {1, 2}}} {
		require.ErrorIs(t, grow(bad...), errcode.InvalidAssignment, "%v", bad)
	}
	require.NoError(t, grow([]int32{2, 1}))
	for i, want := range [][]int32{{3, 1}, {3, 2}, {2, 1}} {
		state := s.topic("orders").Partitions[i]
		require.Equal(t, want, state.Replicas)
		require.Equal(t, want[0], state.Leader.ID)
	}
}
