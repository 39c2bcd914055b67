package replica

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestAnIdlePartitionSeldomWakesItsWriter(t *testing.T) {
	leader, follower := pair(t)
	leader.commitUnknownTo(follower)
	require.NoError(t, errors.Join(leader.log.Sync(), follower.log.Sync()))
	wakes, answers := 0, 0
	for range 2 * time.Minute / TickInterval {
		for _, n := range []*node{leader, follower} {
			n.advance(TickInterval)
			n.host.Tick()
			n.Tick()
		}
		pull, _ := follower.TakePull(1)
		leader.Pull(pull)
		if answer, due := leader.TakeAnswer(2, new(Batches)); due {
			answers++
			require.NoError(t, follower.Pulled(answer, func() {}))
		}
		for _, n := range []*node{leader, follower} {
			if n.busy() {
				wakes++
				n.drain()
			}
		}
	}
	require.Greater(t, answers, 30)
	// Each writer is woken at every tick until its files are closed, 10 s after the write.
	require.InDelta(t, 2*(20+11), wakes, 8)

	ack := leader.produce(codec.AcksAll, "wakes it")
	leader.drain()
	follower.pullFrom(leader)
	leader.checkpoint()
	require.True(t, ack.answered)
	require.NoError(t, ack.err)
	require.Equal(t, leader.storedBytes(), follower.storedBytes())
}
