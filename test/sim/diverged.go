package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

// divergedReason is how a rebuild tells the operator that it cannot choose between logs.
const divergedReason = "no sound replica has all that may have been committed"

// recoverDiverged ends a rebuild that the disks cannot decide, as the manual says: with every
// replica running. The checker is told of no loss, so the log that is kept must have every committed record.
func (o *operator) recoverDiverged() {
	if o.faulting {
		return // A replica that died between the plan and its acceptance would be left out.
	}
	for _, s := range o.streams {
		state := o.stateOf(s)
		if s == o.fragile || !tree.Rebuilding(state) || !strings.Contains(state.Offline, divergedReason) {
			continue
		}
		// A rebuild that waits without cause must still fail the run.
		if !eitherMayBeCommitted(o.soundLogs(s)) {
			continue
		}
		o.command(func(ctx context.Context, at *instance) {
			request := codec.RecoverRequest{Topic: s.topic, Partition: s.id.Index}
			if plan, err := at.broker.Recover(ctx, request); err != nil || plan.Incomplete || at.killed {
				return
			}
			request.AcceptDataLoss = true
			if done, err := at.broker.Recover(ctx, request); err == nil {
				o.logger.Info("recovery of diverged logs", "partition", s, "reply", fmt.Sprintf("%+v", done))
				o.count("recoveries of diverged logs")
			}
		})
	}
}

// soundLogs returns where each replica's log stands, or nil if one is faulty or does not say.
func (c *cluster) soundLogs(s *stream) (logs []codec.ProbeResult) {
	for _, id := range c.stateOf(s).Replicas {
		if c.statusOf(s, id).Faulty {
			return nil
		}
		answer := make(chan codec.ProbeResult, 1)
		probe := codec.Probe{Partition: s.id, Checkpoint: codec.Checkpoint{Epoch: codec.NoEpoch}}
		c.machines[id-1].running.broker.Cluster().Partitions[s.id].Probe(probe, func(log codec.ProbeResult) { answer <- log })
		select {
		case log := <-answer:
			if log.Fault != "" {
				return nil
			}
			logs = append(logs, log)
		case <-time.After(commandTime):
			return nil
		}
	}
	return logs
}

// eitherMayBeCommitted reports whether some offset has two records, each of which may have been on two replicas.
// Logs can part only where an epoch begins.
func eitherMayBeCommitted(logs []codec.ProbeResult) bool {
	return slices.ContainsFunc(logs, func(log codec.ProbeResult) bool {
		return slices.ContainsFunc(log.Epochs, func(start codec.EpochStart) bool { return contenders(logs, start.Offset) > 1 })
	})
}

// contenders counts the records at an offset that may have been on two replicas. An empty or partial log may have had any that it lacks.
func contenders(logs []codec.ProbeResult, offset int64) (count int) {
	copiesByEpoch, empty := make(map[int32]int), 0
	for _, log := range logs {
		if log.Log.Offset == 0 || log.Partial && log.Log.Offset <= offset {
			empty++
		} else if log.Log.StartOffset <= offset && offset < log.Log.Offset {
			copiesByEpoch[storage.Epochs(log.Epochs).At(offset)]++
		}
	}
	for _, copies := range copiesByEpoch {
		if copies+empty >= 2 {
			count++
		}
	}
	return count
}
