package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// The restart brings a state of generation 0, as a ZooKeeper from an old backup would.
func TestAProbeLearnsOfAMoveThatOnlyTheDiskKnows(t *testing.T) {
	n := single(t)
	moved := n.assignment
	moved.State.Generation, moved.State.Replicas = 3, []int32{n.member.ID, 7}
	n.Assign(moved)
	n.drain()

	var answer codec.ProbeResult
	n.Probe(codec.Probe{Generation: 3}, func(result codec.ProbeResult) { answer = result })
	n.drain()
	require.Equal(t, n.member, answer.Replica)
	require.Nil(t, answer.Later)

	n.restart()
	later := n.answerProbe(codec.Checkpoint{}).Later
	require.NotNil(t, later)
	require.EqualValues(t, 3, later.Generation)
	require.Equal(t, moved.State.Replicas, later.Replicas)
}
