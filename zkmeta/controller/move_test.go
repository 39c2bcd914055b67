package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

func (s *story) tryMoves(rateBytes int64, moves ...codec.PartitionMove) error {
	_, err := s.ask(codec.ControlRequest{Move: &codec.MoveRequest{Moves: moves, RateBytes: rateBytes}})
	return err
}

func ordersTo(to ...int32) codec.PartitionMove { return codec.PartitionMove{Topic: "orders", To: to} }

func (s *story) move(to ...int32) { require.NoError(s.t, s.tryMoves(0, ordersTo(to...))) }

func (s *story) cancel() {
	require.NoError(s.t, s.tryMoves(0, codec.PartitionMove{Topic: "orders", Cancel: true}))
}

// proposeISR has the leader of "orders" ask for an ISR.
func (s *story) proposeISR(brokers ...int32) {
	report := s.leaderReport(s.checkpoint().Offset)
	for _, id := range brokers {
		report.ProposedISR = append(report.ProposedISR, s.live[id])
	}
	s.report(report)
}

// catchUp puts brokers into the ISR of "orders", with the leader's log.
func (s *story) catchUp(brokers ...int32) {
	for _, id := range brokers {
		s.logs[id] = s.logs[s.state().Leader.ID]
	}
	s.proposeISR(slices.Concat(s.isr(), brokers)...)
}

// catchUpAll puts every live replica of a topic into its ISR.
func (s *story) catchUpAll(name string) {
	topic := s.topic(name)
	for i, state := range topic.Partitions {
		report := codec.Report{
			Partition: codec.PartitionID{Topic: topic.ID, Index: int32(i)}, Leader: state.Leader, LeaderEpoch: state.LeaderEpoch, ISRVersion: state.ISRVersion,
		}
		for _, id := range state.Replicas {
			report.ProposedISR = append(report.ProposedISR, s.live[id])
		}
		s.report(report)
	}
}

func (s *story) requireSettled(replicas ...int32) {
	require.Equal(s.t, replicas, s.state().Replicas)
	require.Nil(s.t, s.state().Move)
}

// withSpares is tenCommitted with the empty brokers 4 and 5.
func withSpares(t *testing.T) *story {
	s := tenCommitted(t)
	s.start(4, replicaLog{})
	s.start(5, replicaLog{})
	return s
}

func TestAnOldReplicaGoesOnlyOnceTheNewOneIsInSync(t *testing.T) {
	s := withSpares(t)
	s.move(1, 2, 4)
	s.wait(time.Minute)
	require.Equal(t, []int32{1, 2, 3, 4}, s.state().Replicas)
	generation := s.state().Generation

	s.catchUp(4)
	s.requireSettled(1, 2, 4)
	require.Equal(t, []int32{1, 2, 4}, s.isr())
	require.Zero(t, s.state().LeaderEpoch, "clients notice nothing")
	require.Greater(t, s.state().Generation, generation)
	require.Equal(t, []tree.FormerReplica{{ID: 3}}, s.state().Former)
}

func TestALeaderThatIsMovedOffHandsOverFirst(t *testing.T) {
	s := withSpares(t)
	s.move(4, 2, 3)
	s.catchUp(4)
	s.wait(time.Minute)
	require.Equal(t, tree.HandingOver, s.state().Move.Phase)
	require.Equal(t, []int32{4, 2, 3, 1}, s.state().Replicas)
	require.EqualValues(t, 1, s.state().Leader.ID, "only the leader knows when it has committed all")

	resignation := s.leaderReport(10)
	resignation.Resign = true
	s.report(resignation)
	s.requireSettled(4, 2, 3)
	require.EqualValues(t, 4, s.state().Leader.ID)
}

func TestAnyControllerGoesOnWithAMove(t *testing.T) {
	for steps, finished := 0, false; !finished; steps++ {
		s := withSpares(t)
		s.move(1, 2, 4)
		s.logs[4] = s.logs[1]
		report := s.leaderReport(10)
		report.ProposedISR = []codec.Member{s.live[1], s.live[2], s.live[3], s.live[4]}
		s.sendReport(report)
		for range steps {
			if len(s.write) > 0 {
				s.commit()
			} else if len(s.probes) > 0 {
				s.answerProbe()
			}
		}
		finished = s.state().Move == nil
		s.newController()
		s.report(report)
		s.requireSettled(1, 2, 4)
	}
}

func TestAMoveWaitsWhileItWouldLeaveFewerHolders(t *testing.T) {
	s := withSpares(t)
	s.move(1, 2, 4)
	s.kill(2)
	s.drain()
	s.catchUp(4)
	s.wait(time.Minute)
	require.Equal(t, []int32{1, 3, 4}, s.isr())

	s.start(2, logOf(10, 0, 0))
	s.catchUp(2)
	s.requireSettled(1, 2, 4)
}

func TestReplicasMoveOffDeadBrokersOneAtATime(t *testing.T) {
	s := withSpares(t)
	s.kill(2, 3)
	s.move(1, 2, 4)
	s.catchUp(4)
	s.requireSettled(1, 2, 4)
	s.move(1, 5, 4)
	s.catchUp(5)
	s.requireSettled(1, 5, 4)

	_, err := s.ask(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}})
	require.NoError(t, err)
	require.Len(t, s.catalog.Deleted(2), 1, "it still has the log")
}

func TestAReplicaStaysWhileItMayHaveTheOnlySoundCopy(t *testing.T) {
	s := withSpares(t)
	s.logs[1] = s.logs[1].damaged(3, 4)
	s.move(1, 2)
	s.wait(time.Minute)
	require.Equal(t, []int32{1, 2, 3}, s.state().Replicas)

	s.logs[1] = logOf(10, 0, 0)
	s.wait(2 * time.Second)
	s.requireSettled(1, 2)
}

func TestOneReplicaThatStaysReadsItsWholeLog(t *testing.T) {
	s := withSpares(t)
	s.sendMove(ordersTo(2, 1))
	asked := map[int32]codec.Vouch{}
	for _, request := range s.probes {
		asked[request.To.ID] = request.Probes[0].Vouch
	}
	require.Equal(t, map[int32]codec.Vouch{1: codec.VouchRead, 2: codec.VouchKnown}, asked)
}

func (s *story) sendMove(move codec.PartitionMove) {
	s.send(codec.ControlRequest{Move: &codec.MoveRequest{Moves: []codec.PartitionMove{move}}})
}

func TestFewerReplicasMustAllBeInSync(t *testing.T) {
	s := newStory(t, 4)
	s.create("orders", 1, 4)
	replicas := s.state().Replicas
	s.proposeISR(replicas[:2]...)
	s.move(replicas[:3]...)
	s.wait(time.Minute)
	require.Equal(t, replicas, s.state().Replicas, "the fourth may hold the checkpoint, and the third may not")
	s.catchUp(replicas[2])
	s.requireSettled(replicas[:3]...)
}

func TestAMoveIsCancelledOrReplaced(t *testing.T) {
	s := withSpares(t)
	s.move(1, 2, 4)
	s.move(1, 2, 5)
	require.Equal(t, []int32{1, 2, 3, 5}, s.state().Replicas)
	require.NoError(t, s.tryMoves(1<<20, ordersTo()))
	require.Equal(t, &tree.Move{From: []int32{1, 2, 3}, To: []int32{1, 2, 5}, Phase: tree.Copying, RateBytes: 1 << 20, Holders: 3}, s.state().Move)

	s.kill(3)
	s.cancel()
	s.requireSettled(1, 2, 3)
	s.cancel()
	s.requireSettled(1, 2, 3)
}

func TestACancelKeepsACopyThatMayHaveCountedForACommit(t *testing.T) {
	s := withSpares(t)
	s.move(1, 4, 5)
	s.catchUp(4)
	s.kill(2, 3, 4)
	s.cancel()
	s.wait(time.Minute)
	require.Contains(t, s.state().Replicas, int32(4))
}

func TestABrokerThatComesBackToAPartitionMeetsANewLeaderEpoch(t *testing.T) {
	s := withSpares(t)
	s.move(1, 2)
	late := s.leaderReport(10)
	s.move(1, 2, 3)
	require.Equal(t, s.live[1], s.state().Leader)
	require.EqualValues(t, 1, s.state().LeaderEpoch)

	late.ProposedISR, late.ISRVersion = []codec.Member{s.live[1], s.live[2], s.live[3]}, s.state().ISRVersion
	require.Equal(t, codec.NoEpoch, s.report(late).LeaderEpoch, "that ack was of the log that broker 3 has removed")
}

func TestCopiesAreBoundedAndTheRestQueue(t *testing.T) {
	s := newStory(t, 1)
	s.create("orders", 20, 1)
	s.start(2, replicaLog{})
	var moves []codec.PartitionMove
	for i := range int32(20) {
		moves = append(moves, codec.PartitionMove{Topic: "orders", Partition: i, To: []int32{1, 2}})
	}
	require.NoError(t, s.tryMoves(0, moves...))
	for _, wanted := range []int{8, 8, 4, 0} {
		copying := slices.DeleteFunc(slices.Clone(s.topic("orders").Partitions), func(p tree.PartitionState) bool { return !p.Copying(2) })
		require.Len(t, copying, wanted)
		s.catchUpAll("orders")
	}
}

func TestABadMoveIsRefusedBeforeAnythingMoves(t *testing.T) {
	s := withSpares(t)
	s.create("other", 2, 3)
	s.kill(5)
	s.drain()
	good := codec.PartitionMove{Topic: "other", To: []int32{4, 3, 2, 1}}
	for reason, bad := range map[string]codec.PartitionMove{
		"broker 9":                      ordersTo(1, 2, 9),
		"broker 5":                      ordersTo(1, 2, 5),
		"broker 2 is named twice":       ordersTo(1, 2, 2),
		"1 to 16 replicas":              ordersTo(make([]int32, 17)...),
		"no partition 7":                {Topic: "orders", Partition: 7, To: []int32{1}},
		"no topic":                      {Topic: "none", To: []int32{1}},
		"one list of replicas":          good,
		"lower min-isr first":           {Topic: "other", Partition: 1, To: []int32{1}},
		"both cancelled and given repl": {Topic: "orders", To: []int32{1}, Cancel: true},
	} {
		require.ErrorContains(t, s.tryMoves(0, good, bad), reason)
	}
	require.ErrorContains(t, s.tryMoves(10, good), "give at least 1024")
	s.kill(1, 2, 3)
	require.ErrorIs(t, s.tryMoves(0, ordersTo(4, 1, 2)), errcode.PartitionOffline)
	require.Nil(t, s.topic("other").Partitions[0].Move)
}

func TestMovesNeedFeatureLevel2(t *testing.T) {
	s := withSpares(t)
	s.nodes[tree.ClusterPath] = tree.Encode(tree.Cluster{ID: "story", FeatureLevel: feature.Level1})
	s.newController()
	require.ErrorIs(t, s.tryMoves(0, ordersTo(1, 2, 4)), errcode.FeatureLevelTooLow)
}

func TestMinISRFollowsTheReplicaCountUnlessItIsStated(t *testing.T) {
	s := tenCommitted(t)
	s.move(1)
	require.EqualValues(t, 1, s.topic("orders").Settings.MinISR)
	s.move(1, 2, 3)
	require.EqualValues(t, 1, s.topic("orders").Settings.MinISR, "or writes would stop during the copy")
	s.catchUp(2, 3)
	require.EqualValues(t, 2, s.topic("orders").Settings.MinISR)

	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Settings: map[string]string{"min-isr": "2"}}})
	require.NoError(t, err)
	require.ErrorContains(t, s.tryMoves(0, ordersTo(1)), "lower min-isr first")
}

func TestInternalTopicsGainReplicasAsBrokersJoin(t *testing.T) {
	s := newStory(t, 1)
	s.create(naming.OffsetsTopic, 2, 1)
	s.create(naming.TransactionsTopic, 1, 1)
	s.create("orders", 1, 1)
	for id, minISR := range []int32{1, 2, 2} {
		s.start(int32(id)+2, replicaLog{})
		s.drain()
		if id == 0 {
			require.NoError(t, s.tryMoves(0, codec.PartitionMove{Topic: naming.TransactionsTopic, Cancel: true}))
		}
		s.catchUpAll(naming.OffsetsTopic)
		for _, state := range s.topic(naming.OffsetsTopic).Partitions {
			require.Len(t, state.Replicas, min(id+2, 3))
		}
		require.Equal(t, minISR, s.topic(naming.OffsetsTopic).Settings.MinISR)
	}
	s.newController()
	s.drain()
	require.Len(t, s.topic(naming.TransactionsTopic).Partitions[0].Replicas, 1, "an operator has said no")
	s.requireSettled(1)
}

// Broker 1 was dead while the partition moved from 1, 2 and 3 to 4 and 5, and is the first to start.
func TestAReplicaThatMissedItsRemovalDoesNotWinARebuild(t *testing.T) {
	moved := &codec.Placement{Generation: 7, Replicas: []int32{4, 5}}
	stored := tree.StoredPartition{Partition: codec.PartitionID{Topic: codec.TopicID{9}}, Topic: "orders", Partitions: 1, Replicas: []int32{1, 2, 3}}
	for name, tell := range map[string]func(*story){
		"a former replica tells": func(s *story) { s.start(2, replicaLog{placement: moved}) },
		"a new replica tells": func(s *story) {
			later := stored
			later.Placement = moved
			s.nodes[tree.InventoryPath(2, 1)] = []byte("{}")
			s.step(controller.InventoryFound{Path: tree.InventoryPath(2, 1), Inventory: tree.Inventory{Partitions: []tree.StoredPartition{later}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 0)
			s.start(1, logOf(5, 0, 0))
			s.start(3, replicaLog{})
			s.nodes[tree.InventoryPath(1, 1)] = []byte("{}")
			s.step(controller.InventoryFound{Path: tree.InventoryPath(1, 1), Inventory: tree.Inventory{Partitions: []tree.StoredPartition{stored}}})
			s.drain()
			tell(s)
			s.wait(time.Minute)
			require.Equal(t, codec.NoMember, s.state().Leader)

			s.start(4, logOf(20, 0, 0))
			s.start(5, logOf(20, 0, 0))
			s.wait(time.Minute)
			s.requireSettled(4, 5)
			require.EqualValues(t, 20, s.checkpoint().Offset)
		})
	}
}

func TestAStoreFromABackupLearnsOfALaterMoveFromTheDisks(t *testing.T) {
	s := withSpares(t)
	s.kill(1, 2, 3)
	s.logs[4], s.logs[5] = logOf(20, 0, 0), logOf(20, 0, 0)
	s.start(1, replicaLog{placement: &codec.Placement{Generation: 7, Replicas: []int32{4, 5}}})
	s.wait(time.Minute)
	s.requireSettled(4, 5)
	require.EqualValues(t, 4, s.state().Leader.ID)
}

func TestCopiesAreSpacedOnlyWhileThatSparesProducers(t *testing.T) {
	for name, c := range map[string]struct {
		rateBytes int64
		idleFor   time.Duration
		to        []int32
		begun     int
	}{
		"under load":     {to: []int32{4}, begun: 1},
		"idle":           {to: []int32{4}, idleFor: time.Second, begun: 3},
		"unpaced":        {to: []int32{4}, rateBytes: codec.Unpaced, begun: 3},
		"a replica more": {to: []int32{4, 5}, begun: 3},
	} {
		s := tenCommitted(t)
		s.create("small", 3, 1)
		s.start(4, replicaLog{})
		s.start(5, replicaLog{})
		s.wait(c.idleFor)
		var moves []codec.PartitionMove
		for index := range int32(3) {
			moves = append(moves, codec.PartitionMove{Topic: "small", Partition: index, To: c.to})
		}
		require.NoError(t, s.tryMoves(c.rateBytes, moves...))
		begun := func() int {
			queued := func(state tree.PartitionState) bool { return state.Move.Phase == tree.Queued }
			return len(slices.DeleteFunc(slices.Clone(s.topic("small").Partitions), queued))
		}
		require.Equal(t, c.begun, begun(), name)
		s.wait(200 * time.Millisecond)
		s.report(s.leaderReport(11))
		require.Equal(t, c.begun, begun(), name)
		s.wait(100 * time.Millisecond)
		require.Equal(t, min(3, c.begun+1), begun(), name)
	}
}
