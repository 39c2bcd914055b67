package perf

import (
	"context"
	"math"
	"time"
)

// timerSlack is how late a Go timer may fire in an otherwise idle process.
const timerSlack = 2 * time.Millisecond

// schedule says when each of one sender's records is due.
type schedule struct {
	first time.Time
	// intervalNanos is 0 when every record is due at once.
	intervalNanos float64
}

// newSchedule staggers the senders, so that together they send evenly.
func newSchedule(began time.Time, recordsPerSecond float64, sender, senders int) schedule {
	if recordsPerSecond == 0 {
		return schedule{}
	}
	gapNanos := float64(time.Second) / recordsPerSecond
	return schedule{first: began.Add(time.Duration(gapNanos * float64(sender))), intervalNanos: gapNanos * float64(senders)}
}

func (s schedule) paced() bool             { return s.intervalNanos > 0 }
func (s schedule) interval() time.Duration { return time.Duration(s.intervalNanos) }

// await waits until the record after those sent is due. It returns that time and
// how many records are due by now, or 0 records once the load is over. A paced
// sender that is behind still owes the records that were due before the end.
func (s schedule) await(ctx context.Context, stop <-chan struct{}, sent int64, end time.Time) (time.Time, int64) {
	due := time.Now()
	if s.paced() {
		due = s.first.Add(time.Duration(float64(sent) * s.intervalNanos))
	}
	if !due.Before(end) || !sleepUntil(ctx, stop, due) {
		return due, 0
	}
	if !s.paced() {
		return due, math.MaxInt64
	}
	return due, 1 + int64(float64(min(time.Since(due), end.Sub(due)-1))/s.intervalNanos)
}

// sleepUntil reports whether it slept undisturbed. It sleeps the last stretch in
// the kernel, since a late timer would be measured as the broker's latency.
func sleepUntil(ctx context.Context, stop <-chan struct{}, due time.Time) bool {
	if coarse := time.Until(due) - timerSlack; coarse > 0 {
		select {
		case <-time.After(coarse):
		case <-stop:
		case <-ctx.Done():
		}
	}
	select {
	case <-stop:
		return false
	case <-ctx.Done():
		return false
	default:
	}
	for rest := time.Until(due); rest > 0; rest = time.Until(due) {
		sleepFinely(rest)
	}
	return true
}
