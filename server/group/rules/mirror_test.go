package rules

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func mirrored(offsets ...int64) CommitMirrored {
	return CommitMirrored{Group: "g", Offsets: commitOf(newcomer, offsets...).Offsets}
}

func TestAMirrorReplacesOnlyItsOwnOffsets(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(mirrored(5, 6)))
	require.NoError(t, w.do(mirrored(5, 6)))
	require.Zero(t, w.writes)
	w.failOver()
	require.NoError(t, w.do(mirrored(7, 2)))
	require.Equal(t, []int64{7, 2}, w.offsets())

	member := w.form(newcomer)[0]
	require.ErrorIs(t, w.do(mirrored(8, 8)), errcode.GroupMoved)
	require.NoError(t, w.do(commitOf(member, 7)))
	require.NoError(t, w.do(Leave(member)))
	w.failOver()
	require.ErrorIs(t, w.do(mirrored(8, 8)), errcode.GroupMoved)
	require.Equal(t, []int64{7, 2}, w.offsets())

	// A topic that was deleted is restored under a new id.
	restored := mirrored(3)
	restored.Offsets[0].TopicID = codec.TopicID{2}
	require.NoError(t, w.do(restored))
}

func TestACommitFromOutsideMovesAGroupToo(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(mirrored(5)))
	require.NoError(t, w.do(commitOf(newcomer, 5)))
	require.ErrorIs(t, w.do(mirrored(6)), errcode.GroupMoved)
}
