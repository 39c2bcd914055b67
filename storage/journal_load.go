package storage

import (
	"sync/atomic"
	"time"
)

// A small group always takes the journal, and a large one never. A medium one costs less CPU there
// if many logs write such groups, but takes twice the bandwidth. So it does while the disk has that to spare.
const (
	maxSmallGroupBytes = 64 << 10
	minMediumLogs      = 32
	// The disk is the limit if rounds of fullRoundBytes take saturatedShare of the time, for saturatedTicks.
	fullRoundBytes = 1 << 20
	saturatedShare = 0.8
	saturatedTicks = 2
	// Medium groups then stay out for a time that doubles, so that trying again costs a slow disk little.
	minMediumPauseTicks, maxMediumPauseTicks = 4, 128
)

// journalLoad is what the last tick has seen of the journal's work.
type journalLoad struct {
	takesMedium atomic.Bool
	// heavy says that there were full rounds. Logs then settle often, to free the journal's files.
	heavy atomic.Bool
	// period numbers the time between two ticks, and mediumLogs counts the logs that wrote a medium group in it.
	period, mediumLogs atomic.Int64

	// The journal's mu guards the rest.
	fullTime                      time.Duration
	tickedAt                      time.Time
	saturated, pause, pausedUntil int64
}

// admits reports whether a group is of a size for the journal. lastPeriod belongs to the group's log.
func (load *journalLoad) admits(sizeBytes int64, lastPeriod *int64) bool {
	if sizeBytes <= maxSmallGroupBytes || sizeBytes >= largeWriteBytes {
		return sizeBytes <= maxSmallGroupBytes
	}
	if period := load.period.Load(); *lastPeriod != period {
		*lastPeriod = period
		load.mediumLogs.Add(1)
	}
	return load.takesMedium.Load()
}

// limitBytes is the largest group that is admitted now.
func (load *journalLoad) limitBytes() int64 {
	if load.takesMedium.Load() {
		return largeWriteBytes - 1
	}
	return maxSmallGroupBytes
}

func (load *journalLoad) noteRound(sizeBytes int, took time.Duration) {
	if sizeBytes >= fullRoundBytes {
		load.fullTime += took
	}
}

// tick is told whether the journal has run out of files, which also means that the disk is behind.
func (load *journalLoad) tick(now time.Time, outOfFiles bool) {
	period := load.period.Add(1)
	if load.saturated++; load.fullTime.Seconds() < saturatedShare*now.Sub(load.tickedAt).Seconds() {
		load.saturated = 0
	}
	switch {
	case !load.takesMedium.Load():
	case load.saturated >= saturatedTicks || outOfFiles:
		load.pause = min(max(2*load.pause, minMediumPauseTicks), maxMediumPauseTicks)
		load.pausedUntil = period + load.pause
	case load.saturated == 0:
		load.pause = max(0, load.pause-1)
	}
	load.takesMedium.Store(load.mediumLogs.Swap(0) >= minMediumLogs && period >= load.pausedUntil)
	load.heavy.Store(load.fullTime > 0)
	load.fullTime, load.tickedAt = 0, now
}
