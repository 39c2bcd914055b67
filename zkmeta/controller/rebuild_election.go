package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// electRebuilt elects without a checkpoint. A committed record is on min-isr
// replicas, so a log with all that so many may share has every committed record.
func (c *Controller) electRebuilt(e *election) {
	p, logs := e.partition, e.results()
	minISR := min(max(int(p.topic.record.Settings.MinISR), 1), len(logs))
	for _, log := range logs {
		if log.LowestMinISR > 0 { // The setting may have been raised since a record committed.
			minISR = min(minISR, int(log.LowestMinISR))
		}
	}
	sound := slices.DeleteFunc(slices.Clone(logs), func(log *codec.ProbeResult) bool { return log.Fault != "" })
	switch {
	case len(p.state.Replicas) == 0:
		c.explain(e, rebuildReason+", and no broker started with --rebuild-metadata has this partition")
		return
	case len(logs) < len(p.state.Replicas):
		c.explain(e, rebuildReason+", which needs every replica")
		return
	case len(sound) < len(logs) && countUnknown(logs) >= minISR:
		c.explain(e, rebuildReason+", and a faulty replica may have the only copy of committed records")
		return
	}
	quorumEnds := make([]int64, len(logs))
	for i, log := range logs {
		quorumEnds[i] = quorumEnd(log, logs, minISR)
	}
	complete := slices.DeleteFunc(slices.Clone(sound), func(log *codec.ProbeResult) bool { return !containsAll(log, logs, quorumEnds) })
	if len(complete) == 0 {
		c.explain(e, rebuildReason+", and no sound replica has all that may have been committed")
		return
	}
	leader := slices.MaxFunc(complete, compareRecency)
	start := trimmedStart(leader, logs)
	offset := max(quorumEnd(leader, logs, minISR), start)
	c.setCheckpoint(p, codec.Checkpoint{Offset: offset, Epoch: epochBefore(leader, offset), StartOffset: start})
	var isr []codec.Member
	for _, log := range sound {
		if sharedEnd(leader, log) >= offset {
			isr = append(isr, log.Replica)
		}
	}
	c.installLeader(p, leader.Replica, isr, e.highestEpoch())
}

// incomplete reports whether a replica may have had more than it shows: it is faulty, or may have been wiped.
func incomplete(log *codec.ProbeResult) bool {
	return log.Fault != "" || log.Log.Offset == 0 || log.Partial
}

func countUnknown(logs []*codec.ProbeResult) (count int) {
	for _, log := range logs {
		if incomplete(log) {
			count++
		}
	}
	return count
}

// quorumEnd returns how much of a log may have been on at least quorum of the logs.
func quorumEnd(log *codec.ProbeResult, logs []*codec.ProbeResult, quorum int) int64 {
	ends := make([]int64, len(logs))
	for i, other := range logs {
		ends[i] = sharedEnd(log, other)
		if incomplete(other) && ends[i] == other.Log.Offset {
			ends[i] = log.Log.Offset
		}
	}
	slices.Sort(ends)
	return ends[len(ends)-quorum]
}

func containsAll(log *codec.ProbeResult, logs []*codec.ProbeResult, ends []int64) bool {
	for i, other := range logs {
		if sharedEnd(log, other) < ends[i] {
			return false
		}
	}
	return true
}

// trimmedStart returns the start offset of a rebuilt partition. A replica trims only what a
// checkpoint told it to, so the furthest trim on any disk counts. That leaves out a log whose
// history a recovery gave up: its offsets have other records now.
func trimmedStart(leader *codec.ProbeResult, logs []*codec.ProbeResult) int64 {
	start := leader.Log.StartOffset
	for _, log := range logs {
		trimmed := min(log.Log.StartOffset, leader.Log.Offset)
		if trimmed > start && epochBefore(log, trimmed) == epochBefore(leader, trimmed) {
			start = trimmed
		}
	}
	return start
}
