package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// health takes pairs of a broker and one that it cannot reach.
func (s *story) health(cuts ...[2]int32) controller.Health { return s.mixedHealth(nil, cuts...) }

func (s *story) mixedHealth(unreported []codec.Member, cuts ...[2]int32) controller.Health {
	said := map[codec.Member]tree.Health{}
	for _, member := range s.live {
		said[member] = tree.Health{}
	}
	for _, cut := range cuts {
		from := s.live[cut[0]]
		said[from] = tree.Health{Unreachable: append(said[from].Unreachable, s.live[cut[1]])}
	}
	return controller.Assess(said, unreported)
}

func (s *story) cutForLong(cuts ...[2]int32) {
	s.step(controller.HealthKnown{Health: s.health(cuts...), Lasting: true})
	s.wait(time.Second)
}

func (s *story) shrinkISR(to ...int32) {
	report := s.leaderReport(10)
	for _, id := range to {
		report.ProposedISR = append(report.ProposedISR, s.live[id])
	}
	s.report(report)
}

func TestTheBlameForBrokenLinksFallsOnTheBrokerThatHasMost(t *testing.T) {
	for name, c := range map[string]struct {
		brokers         int32
		cuts            [][2]int32
		fittest, cutOff []int32
	}{
		"no fault":              {3, nil, []int32{1, 2, 3}, nil},
		"nobody reaches 1":      {3, [][2]int32{{2, 1}, {3, 1}}, []int32{2, 3}, []int32{1}},
		"1 reaches nobody":      {3, [][2]int32{{1, 2}, {1, 3}}, []int32{2, 3}, []int32{1}},
		"one link, both ways":   {3, [][2]int32{{1, 2}, {2, 1}}, []int32{3}, nil},
		"of two, 1 is silent":   {2, [][2]int32{{2, 1}}, []int32{2}, []int32{1}},
		"two lose each other":   {2, [][2]int32{{1, 2}, {2, 1}}, []int32{1, 2}, []int32{1, 2}},
		"a cluster of only one": {1, nil, []int32{1}, nil},
	} {
		s := newStory(t, c.brokers)
		health := s.health(c.cuts...)
		var fittest, cutOff []int32
		for id := int32(1); id <= c.brokers; id++ {
			if health.Fittest(s.live[id]) {
				fittest = append(fittest, id)
			}
			if health.CutOff(s.live[id]) {
				cutOff = append(cutOff, id)
			}
		}
		require.Equal(t, c.fittest, fittest, name)
		require.Equal(t, c.cutOff, cutOff, name)
	}
}

func TestALeaderThatStaysCutOffIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		cuts   [][2]int32
		leader int32
	}{
		"nobody reaches it":       {[][2]int32{{2, 1}, {3, 1}}, 2},
		"it reaches nobody":       {[][2]int32{{1, 2}, {1, 3}}, 2},
		"one follower loses it":   {[][2]int32{{2, 1}}, 3},
		"a follower is at fault":  {[][2]int32{{2, 1}, {2, 3}}, 1},
		"followers lose touch":    {[][2]int32{{2, 3}}, 1},
		"all lose one link alike": {[][2]int32{{1, 2}, {2, 3}, {3, 1}}, 1},
	} {
		s := tenCommitted(t)
		s.step(controller.HealthKnown{Health: s.health(c.cuts...)})
		s.wait(time.Minute)
		require.Zero(t, s.state().LeaderEpoch, "%s: the fault was not yet known to last", name)

		s.cutForLong(c.cuts...)
		elected := s.state()
		require.Equal(t, c.leader, elected.Leader.ID, name)
		s.wait(time.Minute)
		s.cutForLong(c.cuts...)
		require.Equal(t, elected.LeaderEpoch, s.state().LeaderEpoch, "%s: elections go on", name)
	}
}

func TestALeaderThatDroppedTheFollowersItLostIsReplaced(t *testing.T) {
	s := tenCommitted(t)
	s.shrinkISR(1)
	delete(s.logs, 1)
	s.cutForLong([2]int32{2, 1}, [2]int32{3, 1})
	require.Equal(t, []int32{2, 3}, s.isr())
}

func TestALeaderThatIsCutOffStaysIfNoOtherHasTheLog(t *testing.T) {
	s := tenCommitted(t)
	s.shrinkISR(1)
	delete(s.logs, 1)
	s.logs[2], s.logs[3] = logOf(4, 0, 0), logOf(4, 0, 0)
	s.cutForLong([2]int32{2, 1}, [2]int32{3, 1})
	require.Equal(t, s.live[1], s.state().Leader)
}

func TestAnElectionDoesNotWaitForAReplicaThatItDoesNotNeed(t *testing.T) {
	s := newStory(t, 4)
	s.create("orders", 1, 4)
	s.kill(4)
	s.start(4, replicaLog{})
	delete(s.logs, 4) // It is still opening its logs.
	s.kill(1)
	s.drain()
	require.Equal(t, []int32{2, 3}, s.isr())
	require.Equal(t, s.live[2], s.state().Leader)
}

func TestALeaderThatIsCutOffIsReplacedThoughTheOthersMissedOneElection(t *testing.T) {
	s := tenCommittedWithMinISROne(t)
	clear(s.logs) // Nobody answers in time.
	s.cutForLong([2]int32{1, 2}, [2]int32{1, 3})
	require.Equal(t, []int32{1}, s.isr())

	s.logs[2], s.logs[3] = logOf(10, 0, 0), logOf(10, 0, 0)
	s.wait(time.Minute)
	s.cutForLong([2]int32{1, 2}, [2]int32{1, 3})
	require.Equal(t, []int32{2, 3}, s.isr())
}

func tenCommittedWithMinISROne(t *testing.T) *story {
	s := tenCommitted(t)
	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Settings: map[string]string{"min-isr": "1"}}})
	require.NoError(t, err)
	return s
}

func TestALeaderThatCommittedAloneMakesWayOnlyForAHolder(t *testing.T) {
	behind, reluctant := logOf(4, 0, 0), logOf(10, 0, 0)
	reluctant.reluctant = true
	for name, c := range map[string]struct {
		logs          map[int32]replicaLog
		leader, epoch int32
	}{
		"another holds the checkpoint": {map[int32]replicaLog{2: behind, 3: logOf(10, 0, 0)}, 3, 1},
		"the others are behind":        {map[int32]replicaLog{2: behind, 3: behind}, 1, 0},
		"the holder is reluctant":      {map[int32]replicaLog{2: behind, 3: reluctant}, 1, 0},
		"the holder is damaged":        {map[int32]replicaLog{3: logOf(10, 0, 0).damaged(2, 3)}, 1, 0},
		"nobody answers":               {nil, 1, 0},
	} {
		s := tenCommittedWithMinISROne(t)
		s.shrinkISR(1)
		s.logs = c.logs
		for range 2 {
			s.cutForLong([2]int32{2, 1}, [2]int32{3, 1})
			require.Equal(t, s.live[c.leader], s.state().Leader, name)
			require.Equal(t, c.epoch, s.state().LeaderEpoch, name)
			s.wait(time.Minute)
		}
	}
}

func TestAHolderOutsideTheISRCountsOnlyWhileNothingHasChanged(t *testing.T) {
	for name, change := range map[string]func(*story){
		"the leader commits more": func(s *story) { s.sendReport(s.leaderReport(11)) },
		"the fault ends":          func(s *story) { s.step(controller.HealthKnown{Health: s.health()}) },
	} {
		s := tenCommittedWithMinISROne(t)
		s.shrinkISR(1)
		s.step(controller.HealthKnown{Health: s.health([2]int32{2, 1}, [2]int32{3, 1}), Lasting: true})
		require.Len(t, s.probes, 2, name)
		change(s)
		s.wait(time.Minute)
		require.Zero(t, s.state().LeaderEpoch, name)
	}
}

func TestReplicasOutsideTheISRAreAskedOnceAndOnlyAboutAStoredCheckpoint(t *testing.T) {
	s := tenCommittedWithMinISROne(t)
	s.shrinkISR(1)
	s.sendReport(s.leaderReport(11))
	cut := controller.HealthKnown{Health: s.health([2]int32{2, 1}, [2]int32{3, 1}), Lasting: true}
	s.step(cut)
	require.Empty(t, s.probes)
	s.commit()
	require.Len(t, s.probes, 2)
	s.now = s.now.Add(time.Minute)
	s.step(cut)
	require.Len(t, s.probes, 2)
}

func TestABrokerThatReportsNoLinksDoesNotPassForTheBestConnected(t *testing.T) {
	// Broker 2 is of the first release, and so does not say that it cannot reach 3 either.
	s := tenCommitted(t)
	health := s.mixedHealth([]codec.Member{s.live[2]}, [2]int32{1, 3})
	delete(s.logs, 3)
	s.step(controller.HealthKnown{Health: health, Lasting: true})
	s.wait(time.Second)
	require.Zero(t, s.state().LeaderEpoch)
	require.True(t, health.Fittest(s.live[1]))
}

func TestALeaderThatReportsNoLinksYieldsOnlyOnce(t *testing.T) {
	for _, preferredIsCutOff := range []bool{false, true} {
		s := tenCommitted(t)
		cut, successor := [2]int32{1, 3}, s.live[1]
		if preferredIsCutOff {
			cut, successor = [2]int32{3, 1}, s.live[3]
		}
		s.kill(1)
		s.start(1, logOf(10, 0, 0))
		s.wait(time.Second)
		s.shrinkISR(1, 2, 3)
		require.Equal(t, s.live[2], s.state().Leader)

		delete(s.logs, cut[1])
		s.step(controller.HealthKnown{Health: s.mixedHealth([]codec.Member{s.live[2]}, cut)})
		resignation := s.leaderReport(10)
		resignation.Resign = true
		s.report(resignation)
		s.wait(time.Second)
		require.Equal(t, successor.ID, s.state().Leader.ID)
	}
}

func TestABrokerThatReportsNoLinksStillReplacesOneThatIsCutOff(t *testing.T) {
	s := tenCommitted(t)
	health := s.mixedHealth([]codec.Member{s.live[2], s.live[3]}, [2]int32{1, 2}, [2]int32{1, 3})
	s.step(controller.HealthKnown{Health: health, Lasting: true})
	s.wait(time.Second)
	require.Equal(t, s.live[2], s.state().Leader)
}
