package check

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCleanedLogs(t *testing.T) {
	a1, b1, a2, bGone := Entry{0, "a", "1"}, Entry{1, "b", "1"}, Entry{2, "a", "2"}, Entry{3, "b", ""}
	var history Cleaned
	for _, entry := range []Entry{a2, a1, b1, bGone} {
		history.Acknowledged(entry)
	}
	log := func(start int64, entries ...Entry) CleanedLog {
		return CleanedLog{StartOffset: start, Entries: entries}
	}

	require.NoError(t, history.VerifyCompacted(log(0, a2), log(0, a1, b1, a2, bGone)))
	require.ErrorIs(t, history.VerifyCompacted(log(0, b1, a2)), ErrResurrected)
	require.ErrorIs(t, history.VerifyCompacted(log(0, bGone)), ErrKeyLost)
	require.ErrorIs(t, history.VerifyCompacted(log(0, Entry{1, "a", "2"})), ErrTwoValues)
	require.ErrorIs(t, history.VerifyCompacted(), ErrNoLog)

	require.NoError(t, history.VerifyCompactedAndRetained(log(3, bGone), log(1, a2)))
	require.ErrorIs(t, history.VerifyCompactedAndRetained(log(2, bGone)), ErrKeyLost)

	history.Trimmed(2)
	require.NoError(t, history.VerifyRetained(log(2, a2, bGone), log(4)))
	require.ErrorIs(t, history.VerifyRetained(log(2, a2)), ErrLost)
	require.ErrorIs(t, history.VerifyRetained(log(1, b1, a2, bGone)), ErrResurrected)

	history.Acknowledged(Entry{9, "c", "1"})
	require.ErrorIs(t, history.VerifyRetained(log(4)), ErrGap)
}
