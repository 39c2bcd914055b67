package replica

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// idleWork counts what replicas do although nothing is written.
type idleWork struct{ pulls, answers, ticks, wakes int }

func (n *node) isDozing() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.dozing(n.now())
}

func stayIdle(leader, follower *node, duration time.Duration) (work idleWork) {
	for range duration / TickInterval {
		for _, n := range []*node{leader, follower} {
			n.advance(TickInterval)
			n.host.Tick()
			synctest.Wait() // For the journal and the syncs, which end long before the next tick.
			if !n.isDozing() {
				work.ticks++
			}
			n.Tick()
		}
		if follower.pulls.Swap(0) > 0 {
			work.pulls++
			pull, _ := follower.TakePull(1)
			leader.Pull(pull)
		}
		if answer, due := leader.TakeAnswer(2, new(Batches)); due {
			work.answers++
			require.NoError(leader.t, follower.Pulled(answer, func() {}))
		}
		for _, n := range []*node{leader, follower} {
			if n.busy() {
				work.wakes++
				n.drain()
			}
		}
	}
	return work
}

func onceDozing(t *testing.T, test func(t *testing.T, leader, follower *node)) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := pair(t)
		leader.commitUnknownTo(follower)
		require.NoError(t, errors.Join(leader.log.Sync(), follower.log.Sync()))
		stayIdle(leader, follower, 15*time.Second) // Files are closed 10 s after a write.
		require.True(t, leader.isDozing() && follower.isDozing())
		test(t, leader, follower)
	})
}

func TestAnIdlePartitionDoesNextToNothing(t *testing.T) {
	onceDozing(t, func(t *testing.T, leader, follower *node) {
		work := stayIdle(leader, follower, 2*time.Minute)
		require.InDelta(t, 2*12, work.wakes, 2)
		require.Less(t, work.ticks, 2*240/5)
		require.InDelta(t, 2, work.pulls, 1)
		require.InDelta(t, 2, work.answers, 1)

		ack := leader.produce(codec.AcksAll, "wakes it")
		leader.drain()
		follower.pullFrom(leader)
		leader.checkpoint()
		require.True(t, ack.answered)
		require.NoError(t, ack.err)
		require.Equal(t, leader.storedBytes(), follower.storedBytes())
	})
}

func TestDozingEndsWithWhateverNeedsATick(t *testing.T) {
	for name, happen := range map[string]func(leader *node){
		"a write":    func(n *node) { n.produce(codec.AcksAll, "a") },
		"a read":     func(n *node) { _, _ = n.read(0) },
		"a stop":     func(n *node) { n.HandOver() },
		"a trim":     func(n *node) { n.Trim(1, func(int64, error) {}) },
		"a new term": func(n *node) { elect(1, n) },
		"damage": func(n *node) {
			require.NoError(t, n.disk.Flip(n.find("committed")))
			n.scrub()
		},
		"a failed log": func(n *node) { require.NoError(t, n.log.Close()) },
		"a hung disk":  func(n *node) { n.host.hang.Store(new(diskHang)) },
	} {
		onceDozing(t, func(t *testing.T, leader, _ *node) {
			happen(leader)
			require.False(t, leader.isDozing(), name)
		})
	}
}

func TestAFollowerThatKnowsItIsOutOfTheISRGoesOnPulling(t *testing.T) {
	onceDozing(t, func(t *testing.T, leader, follower *node) {
		evicted := follower.assignment
		evicted.State.ISR = []codec.Member{leader.member}
		follower.Assign(evicted)
		require.Greater(t, stayIdle(leader, follower, 10*time.Second).pulls, 2)
	})
}
