package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func recovery(accept bool) codec.ControlRequest {
	return codec.ControlRequest{Recover: &codec.RecoverRequest{Topic: "orders", AcceptDataLoss: accept}}
}

func (s *story) recover(accept bool) codec.RecoverReply {
	reply, err := s.ask(recovery(accept))
	require.NoError(s.t, err)
	require.Equal(s.t, accept, reply.Recover.Applied)
	return reply.Recover
}

// restartWith stops all three brokers, and starts those that are given a log.
func (s *story) restartWith(logs map[int32]replicaLog) {
	s.kill(1, 2, 3)
	for id := range int32(4) {
		if log, found := logs[id]; found {
			s.start(id, log)
		}
	}
	s.drain()
}

func lost(from, until int64) []codec.OffsetRange {
	return []codec.OffsetRange{{From: from, Until: until}}
}

func TestRecoveryChangesNothingUntilTheLossIsAccepted(t *testing.T) {
	s := tenCommitted(t)
	s.restartWith(map[int32]replicaLog{2: logOf(4, 0, 0), 3: logOf(7, 0, 0)})
	writes := len(s.writes)
	plan := s.recover(false)
	require.Equal(t, codec.RecoverReply{Offline: s.state().Offline, Broker: 3, Lost: lost(7, 10)}, plan)
	require.Len(t, s.writes, writes)
	require.Empty(t, s.applied)

	require.Equal(t, plan.Lost, s.recover(true).Lost)
	require.Equal(t, []int32{3}, s.applied)
	require.Equal(t, s.live[3], s.state().Leader)
	require.Equal(t, []int32{3}, s.isr())
	require.EqualValues(t, 1, s.state().LeaderEpoch)
	require.Equal(t, codec.Checkpoint{Offset: 7}, s.checkpoint())
	require.Equal(t, s.checkpoint(), s.state().Elected)
}

func TestRecoveryKeepsTheReplicaThatLosesLeast(t *testing.T) {
	committed := logOf(20, 0, 0, 1, 10)
	for name, c := range map[string]struct {
		logs   map[int32]replicaLog
		broker int32
		lost   []codec.OffsetRange
	}{
		"a small hole beats a short log":    {map[int32]replicaLog{1: logOf(8, 0, 0), 2: committed.damaged(2, 4)}, 2, lost(2, 4)},
		"the later of two holes":            {map[int32]replicaLog{1: committed.damaged(2, 4), 2: committed.damaged(6, 8)}, 2, lost(6, 8)},
		"an old leader's tail is no record": {map[int32]replicaLog{1: logOf(50, 0, 0), 2: logOf(12, 0, 0, 1, 10)}, 2, lost(12, 20)},
		"an old leader's tail is lost":      {map[int32]replicaLog{1: logOf(50, 0, 0), 2: committed.damaged(0, 19)}, 1, lost(10, 20)},
		"damage hides where a tail began":   {map[int32]replicaLog{1: logOf(50, 0, 0), 2: logOf(20, 0, 0, 1, 15).damaged(5, 15)}, 2, lost(5, 15)},
		"a tail that no other log judges":   {map[int32]replicaLog{1: logOf(50, 0, 0)}, 1, lost(10, 20)},
		"only a wiped disk":                 {map[int32]replicaLog{3: logOf(0)}, 3, lost(0, 20)},
	} {
		t.Run(name, func(t *testing.T) {
			s := tenCommitted(t)
			s.kill(1)
			s.drain()
			s.report(s.leaderReport(20))
			s.restartWith(c.logs)
			reply := s.recover(true)
			require.Equal(t, c.broker, reply.Broker)
			require.Equal(t, c.lost, reply.Lost)
			require.False(t, reply.Incomplete)
			require.Equal(t, s.live[c.broker], s.state().Leader)
			require.True(t, c.logs[c.broker].answer(s.live[c.broker], codec.Probe{Checkpoint: s.checkpoint()}).Holds)
		})
	}
}

func TestRecoveryPrefersALogThatKnowsAllThatItLacks(t *testing.T) {
	s := tenCommitted(t)
	doubtful := logOf(9, 0, 0).damaged(9, 10)
	doubtful.incomplete = true
	s.restartWith(map[int32]replicaLog{2: doubtful, 3: logOf(9, 0, 0)})
	reply := s.recover(true)
	require.EqualValues(t, 3, reply.Broker)
	require.False(t, reply.Incomplete)
}

func TestRecoveryAdmitsThatItCannotJudgeALogFromTwoElectionsAgo(t *testing.T) {
	s := tenCommitted(t)
	for leader := range int32(2) {
		s.kill(leader + 1)
		s.drain()
		s.report(s.leaderReport(20 + int64(leader)))
		s.logs[3] = logOf(20, 0, 0, 1, 10)
	}
	require.Equal(t, codec.Checkpoint{Offset: 20, Epoch: 1}, s.state().Elected)
	s.restartWith(map[int32]replicaLog{1: logOf(50, 0, 0)})
	require.True(t, s.recover(false).Incomplete, "its offsets from 10 on were never committed")
}

func TestRecoveryOfASingleBroker(t *testing.T) {
	s := newStory(t, 1)
	s.create("orders", 1, 1)
	s.start(1, logOf(100, 0, 0).damaged(40, 45))
	s.drain()
	reply := s.recover(true)
	require.Equal(t, lost(40, 45), reply.Lost)
	require.Equal(t, "aside", reply.AsidePath)
	require.Equal(t, s.live[1], s.state().Leader)
}

func TestRecoveryRefusesToGuess(t *testing.T) {
	s := tenCommitted(t)
	s.restartWith(nil)
	_, err := s.ask(recovery(true))
	require.ErrorContains(t, err, "start one of the brokers [1 2 3]")

	s.restartWith(map[int32]replicaLog{1: logOf(2, 0, 0), 2: logOf(9, 0, 0)})
	delete(s.logs, 2)
	_, err = s.ask(recovery(true))
	require.ErrorContains(t, err, "broker 2 did not answer")

	s.logs[2] = logOf(9, 0, 0)
	id := s.send(recovery(true))
	plans := s.probes
	s.probes = nil
	s.start(3, logOf(10, 0, 0))
	s.wait(time.Second)
	s.probes = plans
	require.ErrorContains(t, s.await(id).Err, "not offline", "a holder came back meanwhile")
	require.Empty(t, s.applied)
	require.EqualValues(t, 10, s.checkpoint().Offset)
}

func TestRecoveryTrustsNoPlanOfABrokerThatHasLeftSince(t *testing.T) {
	kill := func(s *story) { s.kill(2) }
	restart := func(s *story) { s.start(2, logOf(0)) }
	for name, c := range map[string]struct {
		end    int64
		leave  func(*story)
		accept bool
	}{
		"the best replica dies":                 {9, kill, true},
		"the best replica dies in a dry run":    {9, kill, false},
		"the best replica restarts, wiped":      {9, restart, true},
		"a replica that the best may need dies": {4, kill, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := tenCommitted(t)
			s.restartWith(map[int32]replicaLog{2: logOf(c.end, 0, 0), 3: logOf(7, 0, 0)})
			id := s.send(recovery(c.accept))
			require.Equal(t, s.live[2], s.probes[0].To)
			s.answerProbe()
			c.leave(s)
			require.ErrorContains(t, s.await(id).Err, "broker 2 left")
			require.Empty(t, s.applied)
			require.Equal(t, lost(7, 10), s.recover(true).Lost)
		})
	}
}

func TestRecoveryOfATopicThatIsDeletedMeanwhileSalvagesNothing(t *testing.T) {
	s := tenCommitted(t)
	s.restartWith(map[int32]replicaLog{2: logOf(4, 0, 0)})
	id := s.send(recovery(true))
	s.send(codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: "orders"}})
	require.ErrorContains(t, s.await(id).Err, "deleted meanwhile")
	require.Empty(t, s.applied)
}

func TestRecoveryNamesEveryLostOffset(t *testing.T) {
	s := tenCommitted(t)
	s.kill(1)
	s.drain()
	s.report(s.leaderReport(20))
	// The damage lies in an old leader's tail, past the offsets that it lacks.
	s.restartWith(map[int32]replicaLog{1: logOf(50, 0, 0).damaged(30, 35)})
	require.Equal(t, slices.Concat(lost(10, 20), lost(30, 35)), s.recover(false).Lost)
}
