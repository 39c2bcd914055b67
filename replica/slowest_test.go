package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheSlowestOfSeveralConsumersIsFollowed(t *testing.T) {
	var r slowestReaders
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

func TestAPausedConsumerIsNotForgottenForAnother(t *testing.T) {
	for name, otherOffset := range map[string]int64{"beside it": 20, "overtaking it": 0} {
		t.Run(name, func(t *testing.T) {
			var r slowestReaders
			now := time.Now()
			r.noteServed(20, 30, now)
			for offset := otherOffset; offset < 100; offset += 10 {
				r.noteServed(offset, offset+10, now)
			}
			r.noteServed(100, 110, now.Add(readerTime))
			require.EqualValues(t, 30, r.wantedOffset(now.Add(readerTime)))
			require.EqualValues(t, 110, r.wantedOffset(now.Add(readerTime+time.Second)))
		})
	}
}

func TestOfManyConsumersTheSlowestAreFollowed(t *testing.T) {
	var r slowestReaders
	now := time.Now()
	for _, offset := range []int64{500, 600, 700, 800, 900, 100, 400, 1000} {
		r.noteServed(offset, offset+10, now)
	}
	require.EqualValues(t, 110, r.wantedOffset(now))
	r.noteServed(110, 2000, now)
	require.EqualValues(t, 410, r.wantedOffset(now))
}
