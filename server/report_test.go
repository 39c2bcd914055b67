package server_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

func TestLeaderThatCannotReachTheControllerSaysSo(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { log.Close() })
	controller, leader := configFor(t), configFor(t)
	controller.ZooKeeper, controller.PeerAdvertise = harness.NewZooKeeper(t, harness.ZooKeeperOptions{}).Addr(), harness.NewAddr(t)
	leader.ZooKeeper, leader.BrokerID, leader.Logger = controller.ZooKeeper, 2, slog.New(slog.NewTextHandler(log, nil))
	toController, toLeader := greet(t, start(t, controller).Addr()), greet(t, start(t, leader).Addr())

	ask[codec.MetadataReply](toController, codec.TypeMetadata, codec.MetadataRequest{AllTopics: true}) // It now knows both brokers.
	topic := ask[codec.TopicMetadata](toController, codec.TypeCreateTopic, codec.CreateTopicRequest{Name: "orders", Partitions: 2, Replicas: 1})
	ask[codec.MetadataReply](toLeader, codec.TypeMetadata, codec.MetadataRequest{AllTopics: true})
	for index := range int32(2) {
		toLeader.send(codec.TypeProduce, produceBody(goodProduce(codec.PartitionID{Topic: topic.ID, Index: index}, "a")))
	}
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(log.Name())
		return strings.Contains(string(text), "cannot reach the controller") && strings.Contains(string(text), controller.PeerAdvertise)
	}, patience, 10*time.Millisecond)
}
