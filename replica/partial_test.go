package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// isPartial is what a probe is told, and what the disk says.
func (n *node) isPartial() bool {
	n.t.Helper()
	var result codec.ProbeResult
	n.Probe(codec.Probe{}, func(answer codec.ProbeResult) { result = answer })
	n.drain()
	require.Eventually(n.t, func() bool {
		identities, err := n.host.config.Dir.Identities()
		return err == nil && identities[0].Partial == result.Partial
	}, time.Minute, time.Millisecond)
	return result.Partial
}

func TestALogThatIsCopiedAnewSaysSoUntilItIsBackInSync(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		leader, follower := pair(t)
		leader.commitMany(40, follower)
		require.False(t, follower.isPartial())
		if trimmed {
			leader.Trim(35, new(outcome).Acknowledge)
			leader.checkpoint()
			leader.drain()
			require.Positive(t, leader.log.FirstOffset())
		}

		wiped := newNode(t, 2, false)
		wiped.member.Epoch++
		assignment := leader.assignment
		assignment.Self = wiped.member
		wiped.Assign(assignment)
		wiped.drain()
		wiped.pullFrom(leader)
		wiped.pass(TickInterval)
		require.EqualValues(t, 40, wiped.log.EndOffset())
		require.True(t, wiped.isPartial())

		assignment.State.ISR = []codec.Member{leader.member, wiped.member}
		wiped.Assign(assignment)
		wiped.pass(TickInterval)
		require.False(t, wiped.isPartial())
	}
}
