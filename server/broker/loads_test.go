package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestAMoveSaysWhichBrokerItWaitsFor(t *testing.T) {
	s := &survey{View: &zkmeta.View{Topics: map[string]*zkmeta.Topic{"orders": {}}}, usage: map[int32]codec.Usage{1: {}, 3: {}, 4: {}}}
	stateWith := func(holders int32, isr ...int32) string {
		state := &tree.PartitionState{
			Replicas: []int32{1, 2, 3, 4}, Leader: codec.Member{ID: 1, Epoch: 1},
			Move: &tree.Move{From: []int32{1, 2, 3}, To: []int32{1, 2, 4}, Phase: tree.Copying, Holders: holders},
		}
		for _, id := range isr {
			state.ISR = append(state.ISR, codec.Member{ID: id, Epoch: 1})
		}
		return s.stateOfMove(surveyed{topic: "orders", state: state})
	}
	require.Equal(t, codec.MoveCopying, stateWith(3, 1, 3))
	require.Equal(t, "waiting for broker 2", stateWith(3, 1, 3, 4))
	require.Equal(t, codec.MoveFinishing, stateWith(2, 1, 3, 4), "broker 2 was down before the move")
}

func TestUndoingOneDrainLeavesAnotherGoing(t *testing.T) {
	drained := tree.Directives{Drained: []int32{1, 2}}
	moving := func(to ...int32) *tree.PartitionState {
		return &tree.PartitionState{Replicas: []int32{1, 2, 3}, Move: &tree.Move{From: []int32{1, 2, 3}, To: to}}
	}
	require.True(t, drainsOnly(1, drained, moving(4, 2, 3)))
	require.False(t, drainsOnly(1, drained, moving(4, 5, 3)))
	require.False(t, drainsOnly(1, drained, moving(1, 2, 4)))
}
