package check

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyWhatWasGivenUpMayBeLost(t *testing.T) {
	var s Salvaged
	for offset, value := range []string{"kept", "given up"} {
		s.Sent(value)
		s.Seen(value, int64(offset))
	}
	short := Log{Records: []Record{{Value: "kept"}}}
	require.ErrorIs(t, s.Verify(short), ErrLost)
	s.GivenUp(1, 2)
	require.NoError(t, s.Verify(short))
	require.ErrorIs(t, s.Verify(Log{}), ErrLost)
	require.ErrorIs(t, s.Verify(Log{Records: []Record{{Value: "kept"}, {Offset: 1, Value: "stranger"}}}), ErrNeverSent)

	s.Sent("later")
	s.Seen("later", 1)
	require.ErrorIs(t, s.Verify(short), ErrLost, "the offset was used again")
}
