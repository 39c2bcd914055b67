package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (w *world) noticed() (kinds []NoticeKind) {
	for _, n := range w.notices {
		kinds = append(kinds, n.Kind)
	}
	w.notices = nil
	return kinds
}

func TestMembersThatAreRemovedAreNoticed(t *testing.T) {
	w, leader, follower := pair(t)
	require.Equal(t, []NoticeKind{Rebalanced}, w.noticed())
	w.passAlive(session+time.Second, leader)
	require.Equal(t, follower.MemberID, w.notices[0].MemberID)
	require.Equal(t, []NoticeKind{SessionEnded}, w.noticed())
	w.passAlive(rebalance, leader)
	require.Equal(t, []NoticeKind{TooSlow, Emptied}, w.noticed())
}

func TestAResetIsToldFromTheCommitsOfALoneConsumer(t *testing.T) {
	w := newWorld(t)
	commit := func(e Commit) []NoticeKind {
		w.pass(time.Second)
		require.NoError(t, w.do(e))
		return w.noticed()
	}
	require.Empty(t, commit(commitOf(newcomer, 5)))
	require.Empty(t, commit(commitOf(newcomer, 9)))
	require.Equal(t, []NoticeKind{Reset}, commit(commitOf(newcomer, 2)), "it goes back")
	stated := commitOf(newcomer, 3)
	stated.Reset = true
	require.Equal(t, []NoticeKind{Reset}, commit(stated))

	member := w.form(newcomer)[0]
	require.Equal(t, []NoticeKind{Rebalanced}, commit(commitOf(member, 1)))
	require.NoError(t, w.do(Leave(member)))
	require.Equal(t, []NoticeKind{Emptied, Reset}, commit(commitOf(newcomer, 7)), "it follows members")
	require.Empty(t, commit(commitOf(newcomer, 8)))
}
