package replica

import (
	"fmt"

	"github.com/echolog/echolog/codec"
)

// placementFile is what the disk knows of the partition's moves. Only the writer changes it, under p.mu.
type placementFile struct {
	stored codec.Placement
	// err is why the latest is not stored.
	err error
}

// loadPlacement comes before the log is opened.
func (p *Partition) loadPlacement() error {
	stored, err := p.host.config.Dir.Placement(p.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.placement = placementFile{stored: stored}
	return err
}

// storePlacement never goes back to an earlier generation, which only a store that has lost
// the later one can name. A failure holds up the move and nothing else, and the next Tick tries again.
func (p *Partition) storePlacement() {
	p.mu.Lock()
	latest := p.assignment.State.Placement()
	p.mu.Unlock()
	if latest.Generation <= p.placement.stored.Generation {
		return
	}
	err := p.host.config.Dir.StorePlacement(p.id, latest)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.placement = placementFile{stored: latest}
	} else {
		p.placement.err = fmt.Errorf("the list of replicas cannot be stored: %w", err)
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
