package controller

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

// A partition's leader epochs only rise. The store remembers the last one, but once the
// store is lost no disk can: an epoch without records is in no log, and any log may be
// gone or unreadable. The clock is the one thing left, so two rules tie epochs to it.
//
//  1. No epoch runs ahead of the clock, which counts seconds since 2020 (epochDue).
//  2. A rebuild goes on from the clock (highestEpoch).
//
// So a rebuild's epoch is above every earlier one, whatever the disks say.
const (
	clockOriginUnix = 1_577_836_800 // 2020-01-01 UTC
	// A clock outside this range, about 2025 to 2087, is not set. Lower epochs are
	// behind every clock that is, so a partition that was never rebuilt never waits.
	firstClockEpoch = 5 * 365 * 24 * 60 * 60
	lastClockEpoch  = math.MaxInt32 - 1<<24
	// unseenEpochs is the margin that is left for epochs in no log, if the clock is shown to be behind.
	unseenEpochs = 1 << 16
)

// clockEpoch returns the highest epoch that may be in use at a time, and false if that clock is not set.
func clockEpoch(at time.Time) (epoch int32, set bool) {
	seconds := at.Unix() - clockOriginUnix
	return int32(seconds), firstClockEpoch <= seconds && seconds <= lastClockEpoch
}

// highestEpoch is at least every epoch that the partition has had. It looks at the
// logs too, since a store restored from a backup is behind them.
func (e *election) highestEpoch() int32 {
	seen := max(e.partition.state.LeaderEpoch, highestEpoch(e.results()))
	if !tree.Rebuilding(e.partition.state) {
		return seen
	}
	if clock, _ := clockEpoch(e.began); seen <= clock {
		return clock
	}
	return seen + min(unseenEpochs, math.MaxInt32-1-seen)
}

// epochDue reports whether the clock has reached the election's epoch. It never takes
// over a second: an epoch that a faster clock gave out then gains nothing on that clock.
func (c *Controller) epochDue(e *election) bool {
	state := e.partition.state
	if !tree.Rebuilding(state) && state.LeaderEpoch < firstClockEpoch {
		return true
	}
	if _, set := clockEpoch(e.began); !set && tree.Rebuilding(state) {
		e.began = c.now
		if _, set := clockEpoch(c.now); !set {
			c.explain(e, fmt.Sprintf("%s, which needs the date, and the controller's clock says %d: set that clock", rebuildReason, c.now.Year()))
			return false
		}
	}
	due := time.Unix(clockOriginUnix+int64(e.highestEpoch())+1, 0)
	return c.reached(slices.MinFunc([]time.Time{due, e.began.Add(time.Second)}, time.Time.Compare))
}

// firstEpoch returns the epoch in which a topic's further partitions begin. The topic may
// have had them before a rebuild, on brokers that are absent, so it is above those epochs too.
func (t *topic) firstEpoch() (int32, error) {
	var first int32
	for _, p := range t.partitions {
		if tree.Rebuilding(p.state) {
			return 0, errcode.Errorf(errcode.InvalidPartitions, `%s is still being rebuilt: start its brokers, or use "echolog topic recover", and then add partitions`, p)
		}
		if p.state.LeaderEpoch >= firstClockEpoch {
			first = max(first, p.state.LeaderEpoch)
		}
	}
	return first, nil
}
