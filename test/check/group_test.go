package check

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGroupOwners(t *testing.T) {
	var group Group
	group.Assigned("a", 1, 0)
	group.Assigned("a", 1, 0)
	group.Assigned("b", 2, 0)
	require.NoError(t, group.Verify())
	group.Assigned("a", 2, 0)
	require.ErrorIs(t, group.Verify(), ErrTwoOwners)
}

func TestGroupOffsets(t *testing.T) {
	var group Group
	answered := group.Asking(0)
	group.Committed(0, 10)
	answered(5)
	require.NoError(t, group.Verify(), "the question was older than the commit")
	group.Asking(0)(9)
	require.ErrorIs(t, group.Verify(), ErrOffsetWentBack)
}

func TestDeletedOffsets(t *testing.T) {
	var group Group
	group.Committed(0, 10)
	acknowledged := group.Deleting()
	group.Asking(0)(10)
	group.Asking(0)(0)
	acknowledged()
	group.Asking(0)(0)
	require.NoError(t, group.Verify())
	group.Asking(0)(10)
	require.ErrorIs(t, group.Verify(), ErrOffsetReturned)
}
