package tree_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

var movingStates = []tree.PartitionState{
	{Replicas: []int32{1}, Leader: codec.NoMember},
	{
		Replicas: []int32{1, 2}, Leader: codec.NoMember, Generation: 9, CountChosen: true, Former: []tree.FormerReplica{{ID: 3, LeaderEpoch: 4}},
		Move: &tree.Move{From: []int32{1}, To: []int32{2}, Phase: tree.HandingOver, RateBytes: codec.Unpaced, Holders: 1},
	},
}

func TestAPageOfStatesHasVersion2OnlyOnceAPartitionMoves(t *testing.T) {
	const stored = "0404" + "02020100000000000000" + "01" + "00000001" + "0402040100000000000000" + "01" + "1202020608" + "04020202040102"
	page, err := hex.DecodeString(stored)
	require.NoError(t, err)
	decoded, err := tree.DecodeStates("/page", page)
	require.NoError(t, err)
	require.Equal(t, movingStates, decoded)
	require.Equal(t, page, tree.EncodeStates(movingStates))
	require.EqualValues(t, 2, tree.EncodeStates(movingStates[:1])[0], "version 1, as a zigzag varint")
}
