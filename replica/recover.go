package replica

import (
	"cmp"
	"context"
	"fmt"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
)

// Recover answers a Probe that comes of "topic recover". It first reads the whole
// log and mends what it can, so that only what no replica has is given up.
func (p *Partition) Recover(ctx context.Context, probe codec.Probe, ask AskRange) (codec.ProbeResult, error) {
	select {
	case p.mending <- struct{}{}:
		defer func() { <-p.mending }()
	case <-ctx.Done():
		return codec.ProbeResult{}, ctx.Err()
	}
	p.mu.Lock()
	result := codec.ProbeResult{Partition: p.id, Replica: p.assignment.Self, Checkpoint: probe.Checkpoint}
	usable := p.log != nil && p.failure == nil
	// A log that hangs cannot be mended first, and may have records that the others lack.
	err := cmp.Or(p.hang.writerErr, p.hang.reads.err)
	p.mu.Unlock()
	var asked []*storage.DamageError
	if usable && err == nil {
		if err = p.log.Scrub(func(int) error { return ctx.Err() }); err == nil {
			err = p.mend(ctx, ask)
		}
		// Only a hole that is known when a mend begins is sure to be asked about.
		if asked = p.log.Holes(); err == nil && len(asked) > 0 && probe.Salvage.KeepsLeader() {
			err = p.mend(ctx, ask)
		}
	}
	if err == nil && probe.Salvage.KeepsLeader() {
		err = p.giveUp(ctx, asked, probe.Salvage == codec.GiveUpApply, &result)
	}
	if err != nil {
		result.Fault, result.Unsure = err.Error(), true
	}
	if err != nil || probe.Salvage.KeepsLeader() {
		return result, nil
	}
	results := make(chan codec.ProbeResult, 1)
	p.Probe(probe, func(result codec.ProbeResult) { results <- result })
	select {
	case result := <-results:
		return result, nil
	case <-ctx.Done():
		return codec.ProbeResult{}, ctx.Err()
	}
}

// giveUp makes gaps of a leader's holes. Followers with the same holes then copy the gaps.
func (p *Partition) giveUp(ctx context.Context, asked []*storage.DamageError, apply bool, result *codec.ProbeResult) (err error) {
	p.mu.Lock()
	if err = p.checkLeader(codec.NoEpoch); err == nil && p.failure != nil {
		err = p.failure
	}
	if holes := p.repair.logged; len(holes) > 0 {
		result.Damage = fmt.Sprintf("%v; %s", holes[0], p.repair.unmended)
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	result.Lost, result.AsidePath, err = p.log.GiveUp(ctx, asked, apply, p.onWriter(ctx))
	if apply && (len(result.Lost) > 0 || err == nil && result.Damage != "") {
		p.logger().Warn("damaged offsets are given up", "lost", result.Lost, "aside", result.AsidePath)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteDamage()
	return err
}
