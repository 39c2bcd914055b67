package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestTheOperatorRecoversOnlyWhatTheDisksCannotDecide(t *testing.T) {
	former := codec.ProbeResult{Log: codec.Checkpoint{Offset: 20}, Epochs: []codec.EpochStart{{}}}
	short := codec.ProbeResult{Log: codec.Checkpoint{Offset: 10}, Epochs: former.Epochs}
	later := codec.ProbeResult{Log: codec.Checkpoint{Offset: 15, Epoch: 1}, Epochs: []codec.EpochStart{{}, {Epoch: 1, Offset: 10}}}
	var empty codec.ProbeResult

	require.True(t, eitherMayBeCommitted([]codec.ProbeResult{former, later, later, empty}))
	require.True(t, eitherMayBeCommitted([]codec.ProbeResult{former, former, later, later}))
	require.False(t, eitherMayBeCommitted([]codec.ProbeResult{former, later, later, short}), "one tail has a single copy")
	require.False(t, eitherMayBeCommitted([]codec.ProbeResult{short, later, empty, empty}), "the logs agree")
	require.False(t, eitherMayBeCommitted(nil))
}
