package feature

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

func TestALevelWritesTheNewestVersionThatItAllows(t *testing.T) {
	format := NewFormat("list", 1, 3, 3, 5)
	for level, version := range map[Level]int{0: 1, 1: 1, 2: 1, 3: 3, 4: 3, 5: 4, 6: 4} {
		require.Equal(t, version, format.At(level), "level %d", level)
	}
}

func TestANewerVersionIsToldFromDamage(t *testing.T) {
	format := NewFormat("list", Level1, Level2)
	require.NoError(t, format.Check(1))
	require.NoError(t, format.Check(2))
	require.ErrorIs(t, format.Check(3), ErrNewer)
	require.ErrorContains(t, format.Check(3), "the list has format version 3")
	require.Error(t, format.Check(0))
	require.NotErrorIs(t, format.Check(0), ErrNewer)

	require.NoError(t, Highest.Check())
	require.ErrorIs(t, (Highest + 1).Check(), ErrNewer)
}

func TestAFeatureSaysWhichLevelItNeeds(t *testing.T) {
	require.NoError(t, Level2.Require(Level2, "a journal"))
	err := Level1.Require(Level2, "a journal")
	require.ErrorIs(t, err, errcode.FeatureLevelTooLow)
	require.ErrorContains(t, err, "a journal needs feature level 2")
	require.ErrorContains(t, err, "echolog cluster upgrade")
}

func TestTwoEndsAgreeOnTheirHighestCommonVersion(t *testing.T) {
	protocol := Protocol{Name: "test protocol", Oldest: 2, Newest: 4}
	for theirs, want := range map[[2]uint8]uint8{{1, 2}: 2, {1, 3}: 3, {3, 9}: 4, {4, 4}: 4, {1, 1}: 0, {5, 6}: 0, {4, 3}: 0} {
		version, err := protocol.Agree(theirs[0], theirs[1])
		require.Equal(t, want, version, theirs)
		require.Equal(t, want == 0, errcode.Of(err) == errcode.UnsupportedVersion, theirs)
	}
}
