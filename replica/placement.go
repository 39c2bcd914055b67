package replica

import (
	"fmt"
	"sync"

	"github.com/echolog/echolog/codec"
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

// storePlacementSoon is for the writer. No commit needs the file, so none waits for its syncs.
// It never goes back to an earlier generation, which only a store that has lost the later one can name.
func (p *Partition) storePlacementSoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if file := &p.placement; !file.storing && p.assignment.State.Generation > file.stored.Generation {
		latest := p.assignment.State.Placement()
		file.storing = true
		file.stores.Go(func() { p.storePlacement(latest) })
	}
}

// storePlacement holds up the move and nothing else if it fails, and the next Tick tries again.
func (p *Partition) storePlacement(placement codec.Placement) {
	p.host.writes.Enter()
	err := p.host.config.Dir.StorePlacement(p.id, placement)
	p.host.writes.Leave()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.placement.storing = false; err == nil {
		p.placement.stored, p.placement.err = placement, nil
	} else {
		p.placement.err = fmt.Errorf("the list of replicas cannot be stored: %w", err)
	}
	if err == nil && p.assignment.State.Generation > placement.Generation {
		p.post(reconfigure)
	}
	p.releaseProbes()
}

// laterPlacement returns what the disk knows, if that is news to the controller.
func (p *Partition) laterPlacement(probe *codec.Probe) *codec.Placement {
	if p.placement.stored.Generation <= probe.Generation {
		return nil
	}
	return new(p.placement.stored)
}
