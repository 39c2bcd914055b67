package replica

import (
	"fmt"
	"slices"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// placementFile is what the disk knows of the partition's moves. p.mu guards it.
type placementFile struct {
	stored codec.Placement
	// err is why the latest is not stored.
	err     error
	storing bool
	// stores is the one goroutine that may be storing. The writer waits for it before it closes the log.
	stores sync.WaitGroup
}

// loadPlacement comes before the log is opened.
func (p *Partition) loadPlacement() error {
	stored, err := p.host.config.Dir.Placement(p.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.placement.stored, p.placement.err = stored, nil
	return err
}

// updatePlacement is for the writer. It never goes back to an earlier generation, which only
// a store that has lost the later one can name.
//
// No commit needs the file, so it is stored beside the writer. Two wait for it, once, so that a rebuild learns of
// the move: a new replica, before it copies, and a leader that is to go, which does not vouch.
func (p *Partition) updatePlacement() {
	p.mu.Lock()
	file, state := &p.placement, p.assignment.State
	due := !file.storing && state.Generation > file.stored.Generation
	leaves := p.assignment.leads() && !slices.Contains(state.Wanted(), state.Leader.ID)
	waits := (leaves || state.Copying(p.assignment.Self.ID)) && !slices.Equal(file.stored.To, state.Wanted())
	file.storing = file.storing || due
	p.mu.Unlock()
	switch {
	case due && waits:
		p.storePlacement(state.Placement())
	case due:
		file.stores.Go(func() {
			p.host.writes.Enter()
			defer p.host.writes.Leave()
			p.storePlacement(state.Placement())
		})
	}
}

// storePlacement fails no write. A replica that stays cannot vouch until a later Tick succeeds.
func (p *Partition) storePlacement(placement codec.Placement) {
	err := p.host.config.Dir.StorePlacement(p.id, placement)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.placement.storing = false
	if err != nil {
		p.placement.err = fmt.Errorf("the list of replicas cannot be stored: %w", err)
	} else {
		p.placement.stored, p.placement.err = placement, nil
		if p.assignment.State.Generation > placement.Generation {
			p.post(reconfigure)
		}
	}
	p.releaseProbes()
	p.apply(rules.SendAnswers)
}

// placementPending is false after a failure, since a move may be what makes room on the disk.
func (p *Partition) placementPending() bool {
	return p.placement.stored.Generation < p.assignment.State.Generation && p.placement.err == nil
}

// laterPlacement returns what the disk knows, if that is news to the controller.
func (p *Partition) laterPlacement(probe *codec.Probe) *codec.Placement {
	if p.placement.stored.Generation <= probe.Generation {
		return nil
	}
	return new(p.placement.stored)
}
