package check_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/check"
)

// story is a run in which producers a and b each had their last record go unacknowledged,
// and a consumer read the first two records.
func story() *check.History {
	h := new(check.History)
	for _, value := range []string{"a1", "a2", "a3", "b1", "b2"} {
		h.Sent(value[:1], value)
	}
	h.Acknowledged("a1", 0)
	h.Acknowledged("a2", 2)
	h.Acknowledged("b1", 1)
	h.Read("reader", "a1", 0)
	h.Read("reader", "b1", 1)
	return h
}

func logOf(values string) check.Log {
	log := check.Log{Replica: "replica"}
	for i, value := range strings.Fields(values) {
		log.Records = append(log.Records, check.Record{Offset: int64(i), Value: value})
	}
	return log
}

func TestUnacknowledgedRecordsMayBeKeptOrNot(t *testing.T) {
	for _, values := range []string{"a1 b1 a2", "a1 b1 a2 b2", "a1 b1 a2 b2 a3", "a1 b1 a2 a3 b2"} {
		require.NoError(t, story().Verify(logOf(values), logOf(values), logOf(values)), values)
	}
	require.Equal(t, check.Counts{Sent: 5, Acknowledged: 3, Read: 2}, story().Counts())
}

func TestEachViolationIsCaughtAndNoOther(t *testing.T) {
	kinds := []error{
		check.ErrNoLog, check.ErrLost, check.ErrMoved, check.ErrDuplicated, check.ErrReordered, check.ErrNeverSent,
		check.ErrTwoValues, check.ErrReadLost, check.ErrConsumerJumps, check.ErrGap, check.ErrDiverged, check.ErrAmbiguous,
	}
	good := logOf("a1 b1 a2")
	gap := logOf("a1 b1 a2 a3")
	gap.Records[3].Offset++
	otherEpoch := logOf("a1 b1 a2")
	otherEpoch.Records[2].LeaderEpoch++

	cases := []struct {
		name string
		also func(*check.History)
		logs []check.Log
		want []error
	}{
		{name: "no log", want: []error{check.ErrNoLog}},
		{name: "lost", logs: []check.Log{logOf("a1 b1")}, want: []error{check.ErrLost}},
		{name: "moved", logs: []check.Log{logOf("a1 b1 b2 a2")}, want: []error{check.ErrMoved}},
		{name: "duplicated", logs: []check.Log{logOf("a1 b1 a2 a2")}, want: []error{check.ErrDuplicated}},
		{name: "invented", logs: []check.Log{logOf("a1 b1 a2 z")}, want: []error{check.ErrNeverSent}},
		{name: "gap", logs: []check.Log{gap}, want: []error{check.ErrGap}},
		{name: "tail left over", logs: []check.Log{good, logOf("a1 b1 a2 a3")}, want: []error{check.ErrDiverged}},
		{name: "different tails", logs: []check.Log{logOf("a1 b1 a2 b2"), logOf("a1 b1 a2 a3")}, want: []error{check.ErrDiverged}},
		{name: "different epochs", logs: []check.Log{good, otherEpoch}, want: []error{check.ErrDiverged}},
		{name: "lost on the last replica", logs: []check.Log{good, good, logOf("a1 b1")}, want: []error{check.ErrDiverged, check.ErrLost}},
		{
			name: "reordered", also: func(h *check.History) { h.Sent("a", "a4") },
			logs: []check.Log{logOf("a1 b1 a2 a4 a3")}, want: []error{check.ErrReordered},
		},
		{
			name: "read before it was committed", also: func(h *check.History) { h.Read("eager", "a3", 3) },
			logs: []check.Log{good}, want: []error{check.ErrReadLost},
		},
		{
			name: "two values read", also: func(h *check.History) { h.Read("x", "a3", 3); h.Read("y", "b2", 3) },
			logs: []check.Log{logOf("a1 b1 a2 b2 a3")}, want: []error{check.ErrTwoValues, check.ErrReadLost},
		},
		{
			name: "one offset acknowledged twice", also: func(h *check.History) { h.Acknowledged("b2", 2) },
			logs: []check.Log{good}, want: []error{check.ErrTwoValues, check.ErrLost},
		},
		{
			name: "consumer skips", also: func(h *check.History) { h.Read("reader", "a3", 3) },
			logs: []check.Log{logOf("a1 b1 a2 a3")}, want: []error{check.ErrConsumerJumps},
		},
		{
			name: "consumer repeats", also: func(h *check.History) { h.Read("reader", "b1", 1) },
			logs: []check.Log{good}, want: []error{check.ErrConsumerJumps},
		},
		{
			name: "value not unique", also: func(h *check.History) { h.Sent("b", "a3") },
			logs: []check.Log{good}, want: []error{check.ErrAmbiguous},
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			h := story()
			if c.also != nil {
				c.also(h)
			}
			err := h.Verify(c.logs...)
			var found []error
			for _, kind := range kinds {
				if errors.Is(err, kind) {
					found = append(found, kind)
				}
			}
			require.ElementsMatch(t, c.want, found, "%v", err)
		})
	}
}

func TestManyViolationsMakeAShortReport(t *testing.T) {
	var h check.History
	for offset := range int64(1000) {
		value := fmt.Sprint("v", offset)
		h.Sent("p", value)
		h.Acknowledged(value, offset)
	}
	require.EqualError(t, h.Verify(logOf("")), `acknowledged record lost: replica lacks "v0", acknowledged at offset 0
acknowledged record lost: replica lacks "v1", acknowledged at offset 1
acknowledged record lost: replica lacks "v2", acknowledged at offset 2
and 997 more of these kinds`)
}
