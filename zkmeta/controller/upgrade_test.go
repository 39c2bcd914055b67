package controller_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

var (
	firstRelease = tree.BrokerLevels{}
	upgraded     = tree.BrokerLevels{InUse: feature.Level1, Highest: feature.Highest}
	raised       = tree.BrokerLevels{InUse: feature.Highest, Highest: feature.Highest}
)

// atLevel1 has "orders" on brokers 1 to 3, in a tree of the first release.
func atLevel1(t *testing.T) *story {
	s := newStory(t, 3)
	s.nodes = tree.Nodes{}
	require.NoError(t, s.nodes.Apply(tree.Bootstrap(tree.Cluster{ID: "story", FeatureLevel: feature.Level1})))
	s.newController()
	s.create("orders", 1, 3)
	return s
}

// runWith registers these brokers anew, and no others.
func (s *story) runWith(levels map[int32]tree.BrokerLevels) {
	clear(s.live)
	for _, id := range slices.Sorted(maps.Keys(levels)) {
		s.last++
		s.live[id] = codec.Member{ID: id, Epoch: int64(s.last)}
	}
	s.step(controller.BrokersChanged{Live: slices.Collect(maps.Values(s.live)), Levels: levels})
	s.drain()
}

func (s *story) storedLevel() feature.Level {
	cluster, err := tree.Decode[tree.Cluster](tree.ClusterPath, s.nodes[tree.ClusterPath])
	require.NoError(s.t, err)
	changes, err := tree.Decode[tree.Changes](tree.ChangesPath, s.nodes[tree.ChangesPath])
	require.NoError(s.t, err)
	require.Equal(s.t, tree.Cluster{ID: "story", FeatureLevel: changes.FeatureLevel}, cluster)
	return cluster.FeatureLevel
}

func TestTheLevelRisesOnlyOnceEveryBrokerCan(t *testing.T) {
	s, upgrade := atLevel1(t), codec.ControlRequest{Upgrade: true}
	blocked := func(obstacle string, levels map[int32]tree.BrokerLevels) {
		s.runWith(levels)
		_, err := s.ask(upgrade)
		require.ErrorIs(t, err, errcode.UpgradeBlocked)
		require.ErrorContains(t, err, obstacle)
		require.Equal(t, feature.Level1, s.storedLevel())
	}
	blocked("broker 3 runs a release", map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded, 3: firstRelease})
	blocked("broker 3 holds replicas and is down", map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded})
	blocked("broker 4 runs a release", map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded, 3: upgraded, 4: firstRelease})

	s.runWith(map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded, 3: upgraded})
	require.Equal(t, feature.Level1, s.storedLevel(), "only an operator raises it")
	id := s.send(upgrade)
	require.NotContains(t, s.answers, id, "the answer waits for the store")
	s.commit()
	require.Equal(t, feature.Highest, s.storedLevel(), "one write raises both copies")
	require.Equal(t, codec.UpgradeReply{From: feature.Level1, To: feature.Highest}, s.await(id).Reply.Upgrade)

	s.create("later", 1, 3)
	s.newController()
	reply, err := s.ask(upgrade)
	require.NoError(t, err)
	require.Equal(t, codec.UpgradeReply{From: feature.Highest, To: feature.Highest}, reply.Upgrade)
	require.Equal(t, feature.Highest, s.storedLevel())
}

func TestARestoredStoreRisesToTheLevelOfADirectory(t *testing.T) {
	s := atLevel1(t)
	s.runWith(map[int32]tree.BrokerLevels{1: raised, 2: firstRelease})
	require.Equal(t, feature.Level1, s.storedLevel())
	s.runWith(map[int32]tree.BrokerLevels{1: raised, 2: upgraded})
	require.Equal(t, feature.Highest, s.storedLevel())
}

func TestTheLevelWaitsForABrokerThatHoldsOnlyALaterTopic(t *testing.T) {
	s := atLevel1(t)
	s.start(4, replicaLog{})
	s.create("wide", 1, 4)
	s.runWith(map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded, 3: upgraded})
	_, err := s.ask(codec.ControlRequest{Upgrade: true})
	require.ErrorContains(t, err, "broker 4 holds replicas and is down")
}

func TestTheLevelWaitsUntilAUsersTopicGivesUpTheNameForTransactions(t *testing.T) {
	s, upgrade := atLevel1(t), codec.ControlRequest{Upgrade: true}
	deletion := codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: naming.TransactionsTopic}}
	s.create(naming.TransactionsTopic, 1, 3)
	s.runWith(map[int32]tree.BrokerLevels{1: upgraded, 2: upgraded, 3: upgraded})
	_, err := s.ask(upgrade)
	require.ErrorContains(t, err, naming.TransactionsTopic)
	_, err = s.ask(deletion)
	require.NoError(t, err)
	_, err = s.ask(upgrade)
	require.NoError(t, err)

	s.create(naming.TransactionsTopic, 1, 3)
	_, err = s.ask(deletion)
	require.ErrorIs(t, err, errcode.InvalidTopic)
}
