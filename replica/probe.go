package replica

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

const (
	// fullTime is how long after a write ran short, as of space, a replica avoids leading.
	fullTime = 10 * time.Second
	// maxQueuedProbes bounds the probes behind a writer that hangs.
	maxQueuedProbes = 16
)

type pendingProbe struct {
	codec.Probe
	done func(codec.ProbeResult)
}

// Probe has the writer say where its synced log stands. done must not block. It
// may never be called: the controller asks again.
func (p *Partition) Probe(probe codec.Probe, done func(codec.ProbeResult)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.takeProbe(pendingProbe{probe, done})
}

func (p *Partition) takeProbe(probe pendingProbe) {
	switch {
	case p.hang.writerErr != nil:
		probe.done(codec.ProbeResult{Partition: p.id, Replica: p.assignment.Self, Checkpoint: probe.Checkpoint, Fault: p.hang.writerErr.Error()})
	case p.closed:
	case p.assignment.State.Generation < probe.Generation:
		p.holdProbe(probe)
	case probe.Vouch != codec.VouchNone:
		if result, answered := p.vouch(probe.Probe); answered {
			probe.done(result)
		} else {
			p.holdProbe(probe)
		}
	case len(p.inbox.probes) < maxQueuedProbes:
		p.inbox.probes = append(p.inbox.probes, probe)
		p.post(serveInbox)
	}
}

// holdProbe drops the oldest, for which the controller has stopped waiting.
func (p *Partition) holdProbe(probe pendingProbe) {
	p.heldProbes = append(p.heldProbes[max(0, len(p.heldProbes)+1-maxQueuedProbes):], probe)
}

func (p *Partition) releaseProbes() {
	held := p.heldProbes
	p.heldProbes = nil
	for _, probe := range held {
		p.takeProbe(probe)
	}
}

func (p *Partition) probe(probe codec.Probe) codec.ProbeResult {
	p.mu.Lock()
	result := codec.ProbeResult{
		Partition:  p.id,
		Replica:    p.assignment.Self,
		Checkpoint: probe.Checkpoint,
		Reluctant:  p.departure != staying || p.hung() || p.damaged() || p.recentlyFull(p.host.config.Now()),
		Later:      p.laterPlacement(&probe),
	}
	if p.log != nil {
		result.LowestMinISR, result.Partial = p.log.LowestMinISR(), p.log.Partial()
	}
	if p.departure == stopping {
		p.departure = declined
	}
	p.repair.probedOffset = probe.Checkpoint.Offset
	failure, fault := p.failure, p.fault()
	if fault == nil {
		fault = p.doubt(probe.Checkpoint)
	}
	// A replica that has a leader repairs itself from there, and loses nothing.
	leaderless := p.leader == nil && p.follower == nil
	p.mu.Unlock()
	if failure != nil {
		result.Fault = failure.Error()
		return result
	}

	log := p.currentLog()
	if probe.Salvage != codec.SalvageNone && leaderless {
		salvaged, err := p.log.Salvage(probe.Salvage == codec.SalvageApply)
		if fault = err; err == nil {
			log = rules.Log{StartOffset: min(salvaged.StartOffset, salvaged.EndOffset), EndOffset: salvaged.EndOffset, Epochs: salvaged.Epochs}
			result.Lost, result.AsidePath, result.Incomplete = salvaged.Lost, salvaged.AsidePath, salvaged.Incomplete
		}
	}
	result.Log = codec.Checkpoint{Offset: log.EndOffset, Epoch: log.End().Epoch, StartOffset: log.StartOffset}
	result.Epochs = log.Epochs
	p.mu.Lock()
	defer p.mu.Unlock()
	result.Holds = fault == nil && p.holds(log, probe.Checkpoint)
	if p.host.config.Alone && fault == nil && !result.Holds && len(result.Lost) == 0 {
		result.Vanished = true
		p.noteVanished()
	}
	if fault != nil {
		result.Fault = fault.Error()
	}
	return result
}

func (p *Partition) noteVanished() {
	if !p.vanished {
		p.logger().Error("log is gone; restore a backup, or give it up with topic recover")
	}
	p.vanished = true
}

// holds reports whether log has a place for every committed record, be it a hole.
//
// The single broker does not move its stored checkpoint, so its log may have been
// trimmed past that epoch. A lone replica has no other history that it could have
// followed, so it may lead even if damage has taken the checkpoint's epoch.
func (p *Partition) holds(log rules.Log, checkpoint codec.Checkpoint) bool {
	return log.Holds(checkpoint) || p.host.config.Alone && log.StartOffset > checkpoint.Offset ||
		p.lone() && log.EndOffset >= checkpoint.Offset && log.End().Epoch >= checkpoint.Epoch
}

func (p *Partition) recentlyFull(now time.Time) bool {
	return !p.fullAt.IsZero() && now.Sub(p.fullAt) < fullTime
}
