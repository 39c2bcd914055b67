//go:build long

package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var routingStories = []story{
	{"groups at the wrong node", on(
		kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups,
		kmsg.DeleteGroups, kmsg.OffsetDelete, kmsg.ListGroups, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe,
	).from(2), func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		coordinator := s.coordinatorOf(g)
		s.castNodes([]int32{coordinator})
		s.talkTo(coordinator)
		s.ask("a commit at the coordinator", s.commit(g, place{t, 0, 1}))
		s.askAll("the coordinator's groups", &kmsg.ListGroupsRequest{})
		s.talkTo(otherThan(coordinator)[0])
		m := s.member(g).stranger().inGeneration(1)
		for _, request := range []kmsg.Request{
			findCoordinator(0, g), s.member(g).joinRequest(), m.sync(), m.heartbeat(), m.leave(), describeGroups(g), deleteGroups(g),
			s.commit(g, place{t, 0, 1}), s.fetchOffsets(g, of(t, 0)), s.fetchOffsets(g, nil), deleteOffsets(g, t, 0),
			s.consumer(g, "a").first(t), describeConsumers(g),
		} {
			s.ask("at a node that is not the coordinator", request)
		}
		s.askAll("another node's groups", &kmsg.ListGroupsRequest{})
	}},
	{"a follower", on(kmsg.Fetch, kmsg.Metadata, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords, kmsg.DescribeCluster), func(s *scene) {
		t, replicas := s.replicated("min.insync.replicas=2")
		s.write(t, 0, batchOf("a"))
		s.ask("the leader's copy", s.fetch(place{t, 0, 0}))
		s.talkTo(replicas[1])
		s.ask("three replicas", metadata(t))
		s.ask("three replicas", describePartitions(10, nil, t))
		s.ask("three brokers", kmsg.NewPtrDescribeClusterRequest())
		s.ask("a fetch from a follower", s.fetch(place{t, 0, 0}))
		s.ask("a search at a follower", listOffsets(place{t, 0, latest}))
		s.ask("an epoch's end at a follower", epochEnd(t, 0, -1, 0))
		s.ask("a trim at a follower", deleteRecords(place{t, 0, 1}))
		s.atEachVersion(kmsg.Produce, max(3, s.version), func() { s.ask("a write to a follower", s.produce(t, 0, batchOf("b"))) })
		s.ask("acks=0 to a follower", withAcks(0, s.produce(t, 0, batchOf("b"))))
		s.ask("a follower's log directory", describeLogDirs(of(t, 0)))
	}},
	{"a node without the partition", on(kmsg.Fetch).newest(), func(s *scene) {
		t, holder := s.unreplicated()
		s.talkTo(otherThan(holder)[0])
		s.atEachVersion(kmsg.Produce, 3, func() { s.ask("a write to a stranger", s.produce(t, 0, batchOf("a"))) })
		s.atEachVersion(kmsg.Fetch, 0, func() { s.ask("a fetch from a stranger", s.fetch(place{t, 0, 0})) })
		s.ask("a search at a stranger", listOffsets(place{t, 0, latest}))
		s.ask("an epoch's end at a stranger", epochEnd(t, 0, -1, 0))
		s.ask("a trim at a stranger", deleteRecords(place{t, 0, 0}))
		s.ask("a stranger's log directory", describeLogDirs(of(t, 0)))
	}},
	{"any node takes admin requests", on(kmsg.CreateTopics).newest(), func(s *scene) {
		s.onEachNode(func() {
			t := s.name(fmt.Sprint("t", s.node))
			s.ask("a topic of three replicas", createTopics(newTopic(t, 1, 3)))
			s.ask("a config", alter(t, set, "retention.ms=3600000"))
			s.ask("more partitions", grow(t, 2))
			s.ask("no reassignments", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis})
			s.ask("a deletion", deleteTopics(t))
		})
		s.ask("four replicas", createTopics(newTopic(s.name("u"), 1, 4)))
		s.ask("the default number of replicas", validateOnly(newTopic(s.name("u"), 1, -1, "min.insync.replicas=1")))
		s.ask("another broker's configs", describeConfigs(brokerResource, "2", "auto.create.topics.enable"))
	}},
	{"topics are not created by asking", on(kmsg.Metadata), func(s *scene) {
		s.ask("an unknown topic", edited(metadata(s.name("absent")), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true }))
	}},
}

var outageStories = []story{
	{"a leader stops and returns", on(kmsg.Fetch).newest(), func(s *scene) {
		t, replicas := s.replicated("min.insync.replicas=2")
		strict := s.topic("strict", 1, "min.insync.replicas=3")
		s.write(t, 0, batchOf("a", "b"))
		s.stopNode(replicas[0])
		s.awaitPartition(t, "the second replica leads two", func(p kmsg.MetadataResponseTopicPartition) bool {
			return p.Leader == replicas[1] && len(p.ISR) == 2
		})
		s.awaitTopic(t)
		epoch := s.partition(t, 0).LeaderEpoch

		s.talkTo(replicas[2])
		s.atEachVersion(kmsg.Metadata, 0, func() { s.ask("a replica is offline", metadata(t)) })
		s.ask("a replica is offline", describePartitions(10, nil, t))
		s.ask("two brokers", kmsg.NewPtrDescribeClusterRequest())
		s.ask("stopped brokers too", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true})
		s.ask("a write to the other follower", s.produce(t, 0, batchOf("c")))
		s.ask("the preferred leader is away", elect(preferredElection, of(t, 0)))
		s.ask("three replicas on two running nodes", validateOnly(newTopic(s.name("u"), 1, 3)))

		s.talkTo(replicas[1])
		s.ask("a write to the new leader", s.produce(t, 0, batchOf("c")))
		s.ask("batches of two epochs", inEpoch(epoch, -1, s.fetch(place{t, 0, 0})))
		s.atEachVersion(kmsg.Fetch, 9, func() {
			s.ask("a fetch in the former epoch", inEpoch(0, -1, s.fetch(place{t, 0, 0})))
			s.ask("a fetch past the end of the former epoch", inEpoch(epoch, 0, s.fetch(place{t, 0, 3})))
		})
		s.ask("a search in the former epoch", listInEpoch(0, place{t, 0, latest}))
		s.ask("the epoch of the log's start", listInEpoch(epoch, place{t, 0, earliest}))
		s.ask("the epoch of the log's end", listInEpoch(epoch, place{t, 0, latest}))
		s.ask("the end of the former epoch", epochEnd(t, 0, epoch, 0))
		s.ask("the end of this epoch", epochEnd(t, 0, epoch, epoch))
		s.ask("an epoch's end, asked in the former epoch", epochEnd(t, 0, 0, 0))

		s.awaitPartition(strict, "two are in sync", func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader > 0 && len(p.ISR) == 2 })
		s.awaitTopic(strict)
		s.talkTo(s.partition(strict, 0).Leader)
		s.ask("acks=all with too few in sync", s.produce(strict, 0, batchOf("d")))
		s.ask("acks=1 with too few in sync", withAcks(1, s.produce(strict, 0, batchOf("e"))))
		s.readBack("a fetch with too few in sync", strict)

		s.startNode(replicas[0])
		s.awaitPartition(t, "all are in sync", func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == 3 })
		// EchoLog hands leadership back by itself, and may have done so already.
		code := s.do(elect(preferredElection, of(t, 0))).(*kmsg.ElectLeadersResponse).Topics[0].Partitions[0].ErrorCode
		s.note("the preferred leader is elected, or leads", fmt.Sprint(code == 0 || code == kerr.ElectionNotNeeded.Code))
		s.awaitPartition(t, "the preferred replica leads", func(p kmsg.MetadataResponseTopicPartition) bool {
			return p.Leader == replicas[0] && len(p.ISR) == 3
		})
		s.ask("after the election", metadata(t))
		s.ask("a second election", elect(preferredElection, of(t, 0)))
	}},
	{"a partition's only replica stops", on(kmsg.Metadata).newest(), func(s *scene) {
		t, holder := s.unreplicated()
		s.stopNode(holder)
		s.awaitPartition(t, "there is no leader", func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 && len(p.ISR) == 0 })
		s.atEachVersion(kmsg.Metadata, 0, func() { s.ask("an offline partition", metadata(t)) })
		s.ask("an offline partition", describePartitions(10, nil, t))
		s.ask("a write to an offline partition", s.produce(t, 0, batchOf("a")))
		s.ask("a fetch from an offline partition", s.fetch(place{t, 0, 0}))
		s.ask("a search in an offline partition", listOffsets(place{t, 0, latest}))
		s.ask("a preferred election with no replica", elect(preferredElection, of(t, 0)))
		s.ask("an unclean election with no replica", elect(uncleanElection, of(t, 0)))
		s.startNode(holder)
		s.awaitTopic(t)
		s.ask("the partition is back", metadata(t))
	}},
}
