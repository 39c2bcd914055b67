package replica

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
)

const (
	// readValidity is how long a read of the whole log counts. It outlasts a handover.
	readValidity = 30 * time.Second
	// A read costs far less than a copy, so it runs at readSpeedup times the move's rate, and at least at minReadRate.
	readSpeedup = 4
	minReadRate = 64 << 20
	// minReadSleep keeps a high rate from setting a timer for each read.
	minReadSleep = 5 * time.Millisecond
)

// wholeRead is the last read that the controller asked for, before other replicas are removed. p.mu guards it.
type wholeRead struct {
	running    bool
	generation int64
	endedAt    time.Time
	err        error
}

// readPace is shared by a broker's whole reads, so that more of them at once do not take more of the disk.
type readPace struct {
	mu     sync.Mutex
	paidAt time.Time
}

// pay returns how long a read has to wait.
func (r *readPace) pay(sizeBytes int, moveRate int64) time.Duration {
	if moveRate <= 0 {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A sleep that ran over is made up for, but no longer pause is.
	if earliest := time.Now().Add(-minReadSleep); r.paidAt.Before(earliest) {
		r.paidAt = earliest
	}
	r.paidAt = r.paidAt.Add(time.Duration(float64(sizeBytes) / max(readSpeedup*float64(moveRate), minReadRate) * float64(time.Second)))
	return time.Until(r.paidAt)
}

// vouch answers a Probe of a move, or reports false if that has to wait.
func (p *Partition) vouch(probe codec.Probe) (result codec.ProbeResult, answered bool) {
	now := p.host.config.Now()
	result = codec.ProbeResult{
		Partition: p.id, Replica: p.assignment.Self, Checkpoint: probe.Checkpoint,
		Reluctant: p.departure != staying || p.recentlyFull(now),
	}
	if probe.Generation < p.assignment.State.Generation {
		return result, true // Nobody waits for it any more.
	}
	if p.log == nil && p.failure == nil {
		return result, false
	}
	read := &p.wholeRead
	fresh := !read.running && read.generation == probe.Generation && now.Sub(read.endedAt) < readValidity
	switch fault := cmp.Or(p.fault(), p.hang.writerErr, p.hang.reads.err, p.placement.err); {
	case fault != nil:
		result.Fault = fault.Error()
	case p.damaged():
		result.Damage = p.log.Holes()[0].Error()
	case p.placement.stored.Generation < probe.Generation:
		return result, false // A rebuild must find the move on the disks that stay.
	case probe.Vouch == codec.VouchRead && !fresh:
		if !read.running {
			*read = wholeRead{running: true, generation: probe.Generation}
			p.host.config.ReadReady(p)
		}
		return result, false
	case probe.Vouch == codec.VouchRead && read.err != nil:
		result.Fault, *read = read.err.Error(), wholeRead{}
	default:
		result.Holds = p.holds(p.currentLog(), probe.Checkpoint)
	}
	return result, true
}

// ReadWhole answers Config.ReadReady. It reads the log from the disk, and has any damage mended.
func (p *Partition) ReadWhole(ctx context.Context) {
	err := p.log.Scrub(func(sizeBytes int) error {
		p.mu.Lock()
		rate, wanted := p.moveRate(), p.assignment.State.Generation == p.wholeRead.generation
		p.mu.Unlock()
		if !wanted {
			return context.Canceled
		}
		if wait := p.host.wholeReadPace.pay(sizeBytes, rate); wait >= minReadSleep {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wholeRead.running, p.wholeRead.endedAt, p.wholeRead.err = false, p.host.config.Now(), err
	if !p.closed {
		p.noteDamage()
		p.releaseProbes()
	}
}
