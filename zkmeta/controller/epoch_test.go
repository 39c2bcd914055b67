package controller_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// rebuilt loses the store at once, and rebuilds it from the logs of brokers 1 to 3.
// It uses a recovery if it must, and passes no more time than the rules ask for.
func (s *story) rebuilt(t *testing.T, logs map[int32]replicaLog) *story {
	next := newStory(t, 0)
	next.now = s.now
	for id := range int32(4) {
		if log, found := logs[id]; found {
			next.start(id, log)
		}
	}
	next.offer(storedOrders())
	for next.drain(); next.state().Leader == codec.NoMember; next.drain() {
		if _, err := next.ask(recovery(true)); err != nil {
			next.wait(next.wakeAt.Sub(next.now))
		}
	}
	return next
}

// failOver restarts the leader, and returns how long the election took.
func (s *story) failOver() time.Duration {
	began, leader := s.now, s.state().Leader.ID
	s.start(leader, s.logs[leader])
	for s.drain(); s.state().Leader == codec.NoMember; {
		s.wait(s.wakeAt.Sub(s.now))
	}
	return s.now.Sub(began)
}

func threeCopies(log replicaLog) map[int32]replicaLog {
	return map[int32]replicaLog{1: log, 2: log, 3: log}
}

func TestARebuildPassesEpochsThatLeftNoRecord(t *testing.T) {
	s := tenCommitted(t)
	for range 3 {
		require.Zero(t, s.failOver(), "a partition that was never rebuilt waited for the clock")
	}
	require.EqualValues(t, 3, s.state().LeaderEpoch)
	require.Greater(t, s.rebuilt(t, s.logs).state().LeaderEpoch, int32(3))
}

func TestEpochsOnlyRiseWhateverIsLost(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := tenCommitted(t)
		for step := range 30 {
			before := s.state().LeaderEpoch
			s.wait(time.Duration(random.IntN(2)*random.IntN(1500)) * time.Millisecond)
			if random.IntN(3) > 0 {
				s.failOver()
			} else {
				// No log tells of any epoch but the first. One replica is readable, so that the rebuild can end.
				logs := map[int32]replicaLog{}
				for id := range int32(3) {
					if fate := random.IntN(4); fate < 3 {
						logs[id+1] = []replicaLog{logOf(10, 0, 0), logOf(0), {unreadable: true}}[fate]
					}
				}
				logs[1+random.Int32N(3)] = []replicaLog{logOf(10, 0, 0), logOf(0)}[random.IntN(2)]
				s = s.rebuilt(t, logs)
			}
			require.Greater(t, s.state().LeaderEpoch, before, fmt.Sprintf("seed %d, step %d", seed, step))
		}
	}
}

func TestElectionsWaitForTheClockOnlyJustAfterARebuild(t *testing.T) {
	s := tenCommitted(t).rebuilt(t, threeCopies(logOf(10, 0, 0)))
	require.Equal(t, time.Second, s.failOver())
	s.wait(time.Minute)
	for range 60 {
		require.Zero(t, s.failOver())
	}
	require.Equal(t, time.Second, s.failOver())
}

func TestAClockThatWentBackStopsNoElection(t *testing.T) {
	s := tenCommitted(t).rebuilt(t, threeCopies(logOf(10, 0, 0)))
	written := s.state().LeaderEpoch
	s.now = s.now.AddDate(-1, 0, 0)
	require.Equal(t, time.Second, s.failOver())

	unwritten := s.state().LeaderEpoch
	s = s.rebuilt(t, threeCopies(logOf(20, 0, 0, int64(written), 10)))
	require.Greater(t, s.state().LeaderEpoch, unwritten)
}

func TestARebuildWaitsForAClockThatIsNotSet(t *testing.T) {
	for _, year := range []int{1970, 2100} {
		s := newStory(t, 3)
		today := s.now
		s.now = time.Date(year, time.June, 1, 0, 0, 0, 0, time.UTC)
		s.handIn(storedOrders())
		require.Contains(t, s.state().Offline, fmt.Sprintf("clock says %d: set that clock", year))
		_, err := s.ask(recovery(true))
		require.Error(t, err)

		s.now = today
		s.start(1, logOf(0))
		s.wait(time.Second)
		require.NotEqual(t, codec.NoMember, s.state().Leader)
	}
}

func TestPartitionsAddedAfterARebuildReuseNoEpoch(t *testing.T) {
	grow := codec.ControlRequest{AlterTopic: &codec.AlterTopicRequest{Name: "orders", Partitions: 2}}
	s := tenCommitted(t)
	s.failOver()
	_, err := s.ask(grow)
	require.NoError(t, err)
	require.Zero(t, s.topic("orders").Partitions[1].LeaderEpoch)

	// No disk that comes back knows of the second partition.
	s = newStory(t, 2)
	s.start(4, logOf(0))
	s.handIn(storedOrders())
	_, err = s.ask(grow)
	require.ErrorContains(t, err, "still being rebuilt")
	s.recover(true)
	_, err = s.ask(grow)
	require.NoError(t, err)
	require.Equal(t, s.state().LeaderEpoch, s.topic("orders").Partitions[1].LeaderEpoch)
}
