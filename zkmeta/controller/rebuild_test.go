package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

func storedOrders() tree.StoredPartition {
	return tree.StoredPartition{
		Partition: codec.PartitionID{Topic: codec.TopicID{7}}, Topic: "orders", Partitions: 1, Replicas: []int32{1, 2, 3}, Settings: settings.Defaults(3),
	}
}

func (s *story) handIn(partitions ...tree.StoredPartition) {
	s.offer(partitions...)
	s.wait(time.Second) // for the clock to reach the new epoch
}

func (s *story) offer(partitions ...tree.StoredPartition) {
	s.last++
	found := controller.InventoryFound{Path: tree.InventoryPath(int64(s.last), 1), Inventory: tree.Inventory{Partitions: partitions}}
	s.nodes[found.Path] = tree.Encode(found.Inventory)
	s.step(found)
	s.step(found)
	s.drain()
	require.NotContains(s.t, s.nodes, found.Path)
}

func TestARebuildWaitsForEveryReplica(t *testing.T) {
	s := newStory(t, 0)
	s.start(1, logOf(10, 0, 0))
	s.start(2, logOf(20, 0, 0, 4, 10))
	s.handIn(storedOrders())
	require.Equal(t, storedOrders().Partition.Topic, s.topic("orders").ID)
	require.Contains(t, s.state().Offline, "broker 3 is down")

	s.newController()
	s.wait(time.Hour)
	require.Equal(t, codec.NoMember, s.state().Leader)

	s.start(3, logOf(18, 0, 0, 4, 10))
	s.drain()
	require.Equal(t, s.live[2], s.state().Leader)
	require.Greater(t, s.state().LeaderEpoch, int32(4))
	require.Equal(t, codec.Checkpoint{Offset: 18, Epoch: 4}, s.checkpoint())
	require.Equal(t, []int32{2, 3}, s.isr())
}

func TestARebuildKeepsWhatCommittedBeforeMinISRWasRaised(t *testing.T) {
	s, long, stored := newStory(t, 0), logOf(388, 0, 0), storedOrders()
	long.lowestMinISR, stored.Settings.MinISR = 2, 3
	s.start(1, long)
	s.start(2, long)
	s.start(3, logOf(64, 0, 0))
	s.handIn(stored)
	require.Equal(t, codec.Checkpoint{Offset: 388}, s.checkpoint())
	require.Equal(t, []int32{1, 2}, s.isr())
}

func TestWhoLeadsAfterARebuild(t *testing.T) {
	trimmed := logOf(90, 6, 70)
	trimmed.start = 80
	unreadable := replicaLog{unreadable: true}
	for name, c := range map[string]struct {
		logs       [3]replicaLog
		minISR     int32
		leader     int32
		checkpoint int64
	}{
		"not the longest, of an old epoch":     {[3]replicaLog{logOf(99, 0, 0), logOf(20, 0, 0, 1, 10), logOf(20, 0, 0, 1, 10)}, 2, 2, 20},
		"not the latest, lacking a commit":     {[3]replicaLog{logOf(12, 0, 0, 3, 10), logOf(20, 0, 0), logOf(25, 0, 0)}, 2, 3, 20},
		"the latest of those that have all":    {[3]replicaLog{logOf(30, 0, 0), logOf(12, 0, 0, 3, 10), logOf(10, 0, 0)}, 2, 2, 10},
		"not a damaged one":                    {[3]replicaLog{logOf(30, 0, 0).damaged(1, 2), logOf(20, 0, 0), logOf(5, 0, 0)}, 2, 2, 20},
		"the one disk that is left":            {[3]replicaLog{logOf(0), logOf(0), logOf(20, 2, 0)}, 2, 3, 20},
		"all that an unreadable one may have":  {[3]replicaLog{logOf(20, 0, 0), logOf(10, 0, 0), unreadable}, 2, 1, 20},
		"nobody, if an unreadable one decides": {[3]replicaLog{logOf(20, 0, 0), logOf(12, 0, 0, 3, 10), unreadable}, 2, codec.NoBroker, 0},
		"nobody, if a wiped one decides":       {[3]replicaLog{logOf(20, 0, 0), logOf(12, 0, 0, 3, 10), logOf(0)}, 2, codec.NoBroker, 0},
		"nobody, beside two unreadable ones":   {[3]replicaLog{logOf(20, 0, 0), unreadable, unreadable}, 2, codec.NoBroker, 0},
		"nobody, beside unreadable and wiped":  {[3]replicaLog{logOf(20, 0, 0), unreadable, logOf(0)}, 2, codec.NoBroker, 0},
		"one that trimmed past the others":     {[3]replicaLog{logOf(20, 0, 0), logOf(20, 0, 0), trimmed}, 2, 3, 80},
		"nobody, if either may be right":       {[3]replicaLog{logOf(30, 0, 0), logOf(12, 0, 0, 3, 10), logOf(10, 0, 0)}, 1, codec.NoBroker, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 0)
			for i, log := range c.logs {
				s.start(int32(i+1), log)
			}
			stored := storedOrders()
			stored.Settings.MinISR = c.minISR
			s.handIn(stored)
			require.Equal(t, c.leader, s.state().Leader.ID, s.state().Offline)
			require.Equal(t, c.checkpoint, s.checkpoint().Offset)
		})
	}
}

// Each case has two pasts that leave the same logs, and commit different records at offset 10.
func TestARebuildLeavesTwoPossibleHistoriesToTheOperator(t *testing.T) {
	former, later := logOf(20, 0, 0), logOf(15, 0, 0, 1, 10)
	for name, c := range map[string]struct {
		target []int32
		logs   []replicaLog
	}{
		"a new replica is empty, or wiped": {[]int32{2, 3, 4}, []replicaLog{former, later, later, {}}},
		"each tail is on two replicas":     {[]int32{2, 4, 5}, []replicaLog{former, later, later, former, logOf(5, 0, 0)}},
	} {
		t.Run(name, func(t *testing.T) {
			parted := func() *story {
				s := withSpares(t)
				s.move(c.target...)
				s.kill(1, 4, 5)
				s.wait(time.Second)
				require.EqualValues(t, 1, s.state().LeaderEpoch)
				s.logs[2], s.logs[3] = later, later
				return s
			}
			s := parted()
			require.Equal(t, codec.Checkpoint{Offset: 15, Epoch: 1}, s.report(s.leaderReport(15)).Checkpoint)

			// The second leader dies before its report. The third commits the first one's tail, and writes nothing.
			s = parted()
			s.kill(2, 3)
			s.start(1, former)
			s.start(4, former)
			s.wait(time.Second)
			require.Equal(t, []int32{1, 4}, s.isr())
			inherited := s.leaderReport(20)
			inherited.Watermark.Epoch = 0
			require.Equal(t, codec.Checkpoint{Offset: 20}, s.report(inherited).Checkpoint)

			stored, state := storedOrders(), s.state()
			stored.Placement = new(state.Placement())
			rebuilt := func() *story {
				s := newStory(t, 0)
				for i, log := range c.logs {
					s.start(int32(i+1), log)
				}
				s.handIn(stored)
				s.wait(time.Hour)
				return s
			}
			s = rebuilt()
			require.Contains(t, s.state().Offline, "no sound replica has all that may have been committed")

			reply := s.recover(true)
			require.EqualValues(t, 2, reply.Broker, "the latest epoch is the best guess")
			require.Equal(t, lost(10, 20), reply.Lost)
			require.False(t, reply.Incomplete)
			require.Equal(t, codec.Checkpoint{Offset: 15, Epoch: 1}, s.checkpoint())
			require.Equal(t, c.target, s.state().Move.To, "the move goes on")

			s = rebuilt()
			s.kill(2, 3)
			require.EqualValues(t, 1, s.recover(true).Broker, "an operator who knows better stops the others")
			require.Equal(t, codec.Checkpoint{Offset: 20}, s.checkpoint())
		})
	}
}

func TestARebuildKeepsWhatDisksDisagreeAbout(t *testing.T) {
	s := newStory(t, 1)
	stale, current, namesake, impossible := storedOrders(), storedOrders(), storedOrders(), storedOrders()
	stale.Settings.RetentionTime = time.Minute
	current.Partitions = 2
	namesake.Partition.Topic = codec.TopicID{8}
	impossible.Partition, impossible.Topic = codec.PartitionID{Topic: codec.TopicID{9}}, "../x"
	s.handIn(stale)
	s.handIn(current, namesake, impossible)

	require.Len(t, s.catalog.Topics(), 2)
	require.Equal(t, current.Settings, s.topic("orders").Settings)
	require.Contains(t, s.topic("orders").Partitions[1].Offline, "no broker started with --rebuild-metadata")
	require.NotNil(t, s.topic("orders."+namesake.Partition.Topic.String()))
	require.Empty(t, s.catalog.Deleted(1))
}

func TestRecoveryInARebuildCountsTheDamagedEndOfAnotherReplica(t *testing.T) {
	for _, incomplete := range []bool{false, true} {
		s := newStory(t, 0)
		longer := logOf(16, 0, 0).damaged(16, 20)
		longer.incomplete = incomplete
		s.start(1, logOf(16, 0, 0))
		s.start(2, longer)
		s.start(3, logOf(0))
		s.handIn(storedOrders())
		plan := s.recover(false)
		require.Equal(t, lost(16, 20), plan.Lost)
		require.Equal(t, incomplete, plan.Incomplete)
	}
}

func TestRecoveryEndsARebuildThatCannotFinish(t *testing.T) {
	s := newStory(t, 0)
	s.start(1, logOf(30, 0, 0))
	s.start(2, logOf(12, 0, 0, 3, 10))
	s.start(4, logOf(0))
	stored := storedOrders()
	stored.Partitions = 2
	s.handIn(stored)

	reply := s.recover(true)
	require.EqualValues(t, 2, reply.Broker)
	require.Equal(t, lost(10, 30), reply.Lost)
	require.True(t, reply.Incomplete, "broker 3 may have more")
	require.Greater(t, s.state().LeaderEpoch, int32(1000), "broker 3 may have epochs above 3")

	for id := range s.logs {
		s.logs[id] = logOf(0)
	}
	_, err := s.ask(codec.ControlRequest{Recover: &codec.RecoverRequest{Topic: "orders", Partition: 1, AcceptDataLoss: true}})
	require.NoError(t, err)
	s.wait(time.Second)
	require.Len(t, s.topic("orders").Partitions[1].ISR, 3)
	require.Equal(t, []int32{1}, s.topic("orders").Reassigned)
}

func TestARebuildKeepsTrims(t *testing.T) {
	trimmed := func(log replicaLog, start int64) replicaLog {
		log.start = start
		return log
	}
	whole, recovered := logOf(50, 0, 0), logOf(50, 0, 0, 9, 12)
	for name, c := range map[string]struct {
		logs  []replicaLog
		start int64
	}{
		"that the leader missed":          {[]replicaLog{whole, trimmed(whole, 40), trimmed(whole, 40)}, 40},
		"the furthest of several":         {[]replicaLog{trimmed(whole, 10), whole, trimmed(whole, 40)}, 40},
		"that only a damaged replica has": {[]replicaLog{whole, whole, trimmed(whole.damaged(45, 46), 40)}, 40},
		"in a recovery":                   {[]replicaLog{whole, trimmed(logOf(45, 0, 0), 40)}, 40},
		"but not of offsets used again":   {[]replicaLog{recovered, recovered, trimmed(whole, 40)}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 0)
			for i, log := range c.logs {
				s.start(int32(i+1), log)
			}
			s.handIn(storedOrders())
			if len(c.logs) < 3 {
				s.recover(true)
			}
			require.Equal(t, s.live[1], s.state().Leader)
			require.Equal(t, c.start, s.checkpoint().StartOffset)
			require.EqualValues(t, 50, s.checkpoint().Offset)
		})
	}
}

func TestATopicDeletedDuringARebuildIsRemovedFromBrokersThatComeLater(t *testing.T) {
	s := newStory(t, 1)
	first, second := storedOrders(), storedOrders()
	first.Partitions, first.Replicas = 2, []int32{1}
	second.Partitions, second.Replicas, second.Partition.Index = 2, []int32{2}, 1
	s.handIn(first)
	_, err := s.ask(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}})
	require.NoError(t, err)

	require.True(t, s.catalog.Lacks(2, second.Partition))
	s.handIn(second)
	require.Equal(t, []codec.TopicID{second.Partition.Topic}, s.catalog.Deleted(2))
	require.False(t, s.catalog.Lacks(2, second.Partition))
}

func TestAReassignedTopicIsRemovedFromEveryRunningBroker(t *testing.T) {
	s := newStory(t, 3)
	stored := storedOrders()
	stored.Partitions, stored.Partition.Index, stored.Replicas = 2, 1, []int32{1}
	s.handIn(stored)
	s.recover(true)
	_, err := s.ask(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}})
	require.NoError(t, err)
	for id := range s.live {
		require.Equal(t, []codec.TopicID{stored.Partition.Topic}, s.catalog.Deleted(id))
	}
}

// Brokers 1 and 2 may have committed the older tail, before broker 2 was wiped.
func TestALogThatIsBeingCopiedAnewIsNoWitnessAgainstARecord(t *testing.T) {
	recopied := logOf(5, 0, 0)
	recopied.partial = true
	s := newStory(t, 0)
	s.start(1, logOf(20, 0, 0))
	s.start(2, recopied)
	s.start(3, logOf(12, 0, 0, 1, 10))
	s.handIn(storedOrders())
	require.Contains(t, s.state().Offline, "no sound replica has all that may have been committed")

	s.start(3, logOf(12, 0, 0))
	s.wait(time.Minute)
	require.Equal(t, s.live[1], s.state().Leader)
	require.EqualValues(t, 20, s.checkpoint().Offset)
}
