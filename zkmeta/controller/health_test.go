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
func (s *story) health(cuts ...[2]int32) controller.Health {
	said := map[codec.Member]tree.Health{}
	for _, member := range s.live {
		said[member] = tree.Health{}
	}
	for _, cut := range cuts {
		from := s.live[cut[0]]
		said[from] = tree.Health{Unreachable: append(said[from].Unreachable, s.live[cut[1]])}
	}
	return controller.Assess(said)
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
	s := tenCommitted(t)
	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Settings: map[string]string{"min-isr": "1"}}})
	require.NoError(t, err)
	clear(s.logs) // Nobody answers in time.
	s.cutForLong([2]int32{1, 2}, [2]int32{1, 3})
	require.Equal(t, []int32{1}, s.isr())

	s.logs[2], s.logs[3] = logOf(10, 0, 0), logOf(10, 0, 0)
	s.wait(time.Minute)
	s.cutForLong([2]int32{1, 2}, [2]int32{1, 3})
	require.Equal(t, []int32{2, 3}, s.isr())
}

func TestALeaderThatCommitsAloneFacesNoElection(t *testing.T) {
	s := tenCommitted(t)
	_, err := s.ask(codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Settings: map[string]string{"min-isr": "1"}}})
	require.NoError(t, err)
	s.shrinkISR(1)
	s.cutForLong([2]int32{2, 1}, [2]int32{3, 1})
	require.Zero(t, s.state().LeaderEpoch)
}
