package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheSlowestOfSeveralConsumersIsFollowed(t *testing.T) {
	var r slowestReader
	now := time.Now()
	require.EqualValues(t, maxOffset, r.wantedOffset(now))
	r.noteServed(1000, 1010, now)
	r.noteServed(0, 10, now)
	r.noteServed(1010, 1020, now)
	r.noteServed(10, 20, now)
	require.EqualValues(t, 20, r.wantedOffset(now.Add(readerTime)))

	later := now.Add(2 * readerTime)
	r.noteServed(1020, 1030, later)
	require.EqualValues(t, 1030, r.wantedOffset(later), "the slow one has left")
}
