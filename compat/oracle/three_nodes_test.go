//go:build long

package oracle

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/test/harness"
)

func TestThreeNodes(t *testing.T) {
	u := &suite{kafka: startThreeKafkas(t), ours: startThreeEchoLogs(t)}
	// One at a time, since some stop a node.
	if u.run(t, slices.Concat(routingStories, outageStories), 1) && !*mirror {
		u.checkListed(t, true)
	}
}

func startThreeKafkas(t *testing.T) *side {
	t.Helper()
	properties := append(slices.Clone(kafkaProperties), "auto.create.topics.enable=false", "auto.leader.rebalance.enable=false", "broker.session.timeout.ms=20000")
	kafka, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir(), Nodes: 3, Properties: properties})
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	d := &side{
		name: "Kafka", isKafka: true, addrs: kafka.Addrs,
		stop: func(node int32) error {
			_ = kafka.Nodes[node-1].Terminate(t.Context()) // A JVM exits with the signal's code.
			return context.Cause(t.Context())
		},
		start: func(node int32) error { return kafka.Restart(t.Context(), int(node-1)) },
	}
	require.NoError(t, d.meet())
	return d
}

func startThreeEchoLogs(t *testing.T) *side {
	t.Helper()
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: patience / 3, ReplicaLag: patience / 3})
	d := &side{
		name: "EchoLog", addrs: cluster.Addrs(),
		stop:  func(node int32) error { return cluster.Broker(node).Terminate(t.Context()) },
		start: func(node int32) error { return cluster.Broker(node).Start(t.Context()) },
	}
	require.NoError(t, d.meet())
	return d
}

// otherThan returns the two other nodes.
func otherThan(node int32) []int32 {
	return slices.DeleteFunc([]int32{1, 2, 3}, func(n int32) bool { return n == node })
}

// replicated makes a topic of one partition, and names the nodes by their place among its replicas.
func (s *scene) replicated(configs ...string) (topic string, replicas []int32) {
	topic = s.topic("t", 1, configs...)
	replicas = s.partition(topic, 0).Replicas
	s.castNodes(replicas)
	s.talkTo(replicas[0])
	return topic, replicas
}

// unreplicated makes a topic that only one node has.
func (s *scene) unreplicated() (topic string, holder int32) {
	topic = s.name("single")
	s.do(createTopics(newTopic(topic, 1, 1)))
	s.awaitTopic(topic)
	holder = s.partition(topic, 0).Leader
	s.castNodes(append([]int32{holder}, otherThan(holder)...))
	return topic, holder
}

// awaitPartition waits until every running node sees a topic's first partition so.
func (s *scene) awaitPartition(topic, what string, holds func(kmsg.MetadataResponseTopicPartition) bool) {
	s.onEachNode(func() { s.until(what, func() bool { return holds(s.partition(topic, 0)) }) })
	s.unsettled = s.side.isKafka
}

func (s *scene) awaitBrokers() {
	s.onEachNode(func() {
		s.until("the running nodes are known", func() bool { return len(s.lookUp().Brokers) == len(s.side.addrs)-len(s.stopped) })
	})
	s.unsettled = s.side.isKafka
}

func (s *scene) stopNode(node int32) {
	s.check(s.side.stop(node))
	s.stopped[node] = true
	delete(s.conns, node)
	s.talkTo(otherThan(node)[0])
	s.awaitBrokers()
}

func (s *scene) startNode(node int32) {
	s.check(s.side.start(node))
	delete(s.stopped, node)
	s.awaitBrokers()
}

// atEachVersion is for a story that is too slow to be told once for each.
func (s *scene) atEachVersion(api kmsg.Key, from int16, act func()) {
	all := s.versions[api]
	for version := max(all.min, from); version <= all.max; version++ {
		s.versions[api] = versionRange{all.min, version}
		act()
	}
}
