package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// timeCopy returns how long a backlog takes, with batches of a size, while the log grows at writeRate.
func timeCopy(backlogBytes, rateBytes, writeRate, batchBytes int64) time.Duration {
	var pace Pace
	began := time.Unix(1_800_000_000, 0)
	var elapsed time.Duration
	for sentBytes := int64(0); elapsed < time.Hour; elapsed += time.Millisecond {
		writtenBytes := writeRate * elapsed.Milliseconds() / 1000
		if sentBytes >= backlogBytes+writtenBytes {
			break
		}
		if wait, maxBytes := pace.Allow(began.Add(elapsed), rateBytes, writtenBytes); wait == 0 {
			sizeBytes := max(batchBytes, min(maxBytes, 1<<20)/batchBytes*batchBytes)
			pace.Spend(int(sizeBytes))
			sentBytes += sizeBytes
		}
	}
	return elapsed
}

func TestACopyGainsOnTheLogAtItsRate(t *testing.T) {
	for name, took := range map[string]time.Duration{
		"an idle log":                timeCopy(20<<20, 1<<20, 0, 1<<10),
		"written ten times as fast":  timeCopy(20<<20, 1<<20, 10<<20, 1<<10),
		"batches larger than a step": timeCopy(20<<20, 1<<20, 0, 512<<10),
	} {
		require.InDelta(t, 20, took.Seconds(), 1, name)
	}
}

func TestAPauseEarnsNoBurstAndANewRateAppliesAtOnce(t *testing.T) {
	var pace Pace
	now := time.Unix(1_800_000_000, 0)
	pace.Allow(now, 32<<10, 0)
	now = now.Add(time.Hour)
	_, maxBytes := pace.Allow(now, 32<<10, 0)
	require.EqualValues(t, minPacedBytes, maxBytes)

	pace.Spend(1 << 20)
	slow, _ := pace.Allow(now, 32<<10, 0)
	fast, _ := pace.Allow(now, 32<<20, 0)
	require.Greater(t, slow, 30*time.Second)
	require.Less(t, fast, 40*time.Millisecond)
}
