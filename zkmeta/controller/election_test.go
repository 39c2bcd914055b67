package controller_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestTheLeaderDiesWithAReportInFlight(t *testing.T) {
	s := tenCommitted(t)
	s.logs[3] = logOf(12, 0, 0)
	late := s.leaderReport(13)
	s.sendReport(s.leaderReport(12))
	s.kill(1)
	refused := s.sendReport(late)
	s.commit()
	require.Empty(t, s.probes, "replicas were asked before the writes had finished")

	s.commit()
	require.Equal(t, codec.NoMember, s.state().Leader)
	require.Equal(t, []int32{2, 3}, s.isr())
	require.Equal(t, codec.NoEpoch, s.answers[refused].Confirmations[0].LeaderEpoch)

	s.drain()
	require.Equal(t, s.live[3], s.state().Leader, "only broker 3 holds the last checkpoint")
	require.EqualValues(t, 1, s.state().LeaderEpoch)
	require.Equal(t, []int32{3}, s.isr())
	require.Equal(t, codec.Checkpoint{Offset: 12}, s.state().Elected)
	require.Equal(t, codec.NoEpoch, s.report(late).LeaderEpoch)
}

func TestARestartedLeaderNeverResumesItsEpoch(t *testing.T) {
	s := tenCommitted(t)
	s.start(1, logOf(10, 0, 0))
	s.drain()
	require.Equal(t, s.live[2], s.state().Leader, "a member of the ISR comes first")
	require.EqualValues(t, 1, s.state().LeaderEpoch)
	require.Equal(t, []int32{1, 2, 3}, s.isr())
}

func TestWithNoHolderThePartitionWaitsAndSaysWhy(t *testing.T) {
	s := tenCommitted(t)
	s.logs[3] = logOf(10, 0, 0).damaged(3, 5)
	s.kill(2)
	s.start(1, logOf(0))
	s.drain()
	require.Equal(t, codec.NoMember, s.state().Leader)
	for _, part := range []string{"offset 10", "broker 1 has an empty log", "broker 2 is down", "0.log at byte 77", "topic recover"} {
		require.Contains(t, s.state().Offline, part)
	}

	writes := len(s.writes)
	s.wait(time.Minute)
	s.newController()
	s.wait(time.Minute)
	require.Len(t, s.writes, writes, "an offline partition causes writes")

	s.logs[3] = logOf(10, 0, 0)
	s.wait(3 * time.Second)
	require.Equal(t, s.live[3], s.state().Leader)
	require.Empty(t, s.state().Offline)
}

func TestALongerLogOfAnOlderEpochDoesNotLead(t *testing.T) {
	s := tenCommitted(t)
	s.kill(1)
	s.drain()
	s.report(s.leaderReport(15))
	s.kill(2, 3)
	s.start(1, logOf(40, 0, 0))
	s.wait(time.Minute)
	require.Equal(t, codec.NoMember, s.state().Leader)

	s.start(3, logOf(15, 0, 0, 1, 10))
	s.drain()
	require.Equal(t, s.live[3], s.state().Leader)
	require.Equal(t, []int32{3}, s.isr())
}

func TestASilentReplicaDelaysAnElectionOnlyBriefly(t *testing.T) {
	s := tenCommitted(t)
	delete(s.logs, 2)
	s.kill(1)
	s.wait(499 * time.Millisecond)
	require.Equal(t, codec.NoMember, s.state().Leader)
	s.wait(time.Millisecond)
	require.Equal(t, s.live[3], s.state().Leader)
	require.Zero(t, s.wakeAt)
}

func TestAnAnswerDoesNotOutliveItsBroker(t *testing.T) {
	s := tenCommitted(t)
	s.kill(1)
	s.commit()
	s.answerProbe()
	s.start(2, logOf(0))
	s.drain()
	require.Equal(t, s.live[3], s.state().Leader)
	require.Equal(t, []int32{3}, s.isr())
}

func TestHandingOver(t *testing.T) {
	s := tenCommitted(t)
	resign := func() {
		report := s.leaderReport(s.checkpoint().Offset)
		report.Watermark.Epoch, report.Resign = 0, true
		require.Equal(t, report.LeaderEpoch, s.report(report).LeaderEpoch)
	}
	setReluctant := func(id int32, reluctant bool) {
		log := s.logs[id]
		log.reluctant = reluctant
		s.logs[id] = log
	}

	setReluctant(1, true)
	resign()
	require.Equal(t, s.live[2], s.state().Leader)
	require.Equal(t, []int32{2, 3}, s.isr(), "a stopping broker would stall commits")

	setReluctant(1, false)
	admit := s.leaderReport(10)
	admit.ProposedISR = []codec.Member{s.live[1], s.live[2], s.live[3]}
	s.report(admit)
	resign()
	require.Equal(t, s.live[1], s.state().Leader, "the preferred replica leads again")

	s.kill(2, 3)
	setReluctant(1, true)
	resign()
	require.Equal(t, s.live[1], s.state().Leader, "a reluctant leader is better than none")
	require.EqualValues(t, 3, s.state().LeaderEpoch)
}

func TestTheEpochRisesAboveLogsThatAreAheadOfTheStore(t *testing.T) {
	s := tenCommitted(t)
	s.logs[3] = logOf(30, 0, 0, 7, 20)
	s.kill(1)
	s.drain()
	require.EqualValues(t, 8, s.state().LeaderEpoch)
}

func TestAnElectionIsNotRepeatedAfterALostReply(t *testing.T) {
	s := tenCommitted(t)
	s.kill(1)
	s.commit()
	s.answerProbe()
	s.answerProbe()
	s.store()
	s.newController()
	s.wait(time.Minute)
	require.EqualValues(t, 1, s.state().LeaderEpoch)
}

func TestADeathThatTouchesFiveThousandPartitionsIsOneWrite(t *testing.T) {
	s := newStory(t, 3)
	s.create("orders", 5000, 3)
	s.kill(1)
	s.commit()
	for _, state := range s.topic("orders").Partitions {
		require.Len(t, state.ISR, 2)
	}
	s.drain()
	leads := map[int32]int{}
	for _, state := range s.topic("orders").Partitions {
		leads[state.Leader.ID]++
	}
	require.Len(t, leads, 2)
	require.InDelta(t, leads[2], leads[3], 2)
}

func TestNoWritePassesZooKeepersLimit(t *testing.T) {
	s := newStory(t, 16)
	s.create("orders", tree.MaxTopicPartitions, 16)
	require.Greater(t, len(s.writes), 1)
	s.kill(1)
	s.drain()
	for _, write := range s.writes {
		bytes := 0
		for _, op := range write {
			bytes += 256 + len(op.Path) + len(op.Data) + 64 // the longest root, and an operation's own fields
		}
		require.Less(t, bytes, 1<<20)
	}
}

// A controller may die between any two writes, so each must leave a tree that
// loads; and a simulator's seed replays only if equal events give equal writes.
func TestAnyHistoryIsDeterministicAndLoadable(t *testing.T) {
	play := func(t *rapid.T, moves []int) [][]tree.Op {
		s := newStory(t, 4)
		for _, move := range moves {
			name, broker := fmt.Sprint("topic", move/10%3), int32(1+move/10%4)
			switch move % 10 {
			case 0, 1:
				s.send(s.creation(name, int32(1+move/10), 2))
			case 2:
				s.send(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: name}})
			case 3:
				s.send(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: name, Partitions: int32(move / 5)}})
			case 4:
				s.send(codec.ControlRequest{Removed: &codec.RemovedTopics{Broker: broker, Topics: s.catalog.Deleted(broker)}})
			case 5:
				s.kill(broker)
			case 6:
				s.start(broker, logOf(0))
			case 7:
				s.newController()
			case 8:
				s.wait(time.Second)
			case 9:
				if len(s.write) > 0 {
					s.commit()
				}
			}
		}
		for id := range int32(4) {
			s.start(id+1, logOf(0))
		}
		s.wait(time.Minute)
		for _, topic := range s.catalog.Topics() {
			for _, state := range topic.Partitions {
				require.Equal(t, s.live[state.Leader.ID], state.Leader)
				require.Contains(t, state.ISR, state.Leader)
			}
		}
		return s.writes
	}
	rapid.Check(t, func(t *rapid.T) {
		moves := rapid.SliceOfN(rapid.IntRange(0, 999), 10, 60).Draw(t, "moves")
		require.Equal(t, play(t, moves), play(t, moves))
	})
}
