package replica

import "errors"

// Trouble is what ails a replica, apart from holes.
type Trouble struct {
	// Fault is why the log is gone, or cannot be opened or written.
	Fault error
	// Short says that a write has just failed for want of space, descriptors or memory.
	Short bool
	// Differs says that a follower has other committed records than this replica, which leads it.
	Differs bool
}

// Trouble does not block.
func (p *Partition) Trouble() Trouble {
	p.mu.Lock()
	defer p.mu.Unlock()
	trouble := Trouble{Fault: p.failure, Short: p.recentlyFull(p.host.config.Now()), Differs: p.leader != nil && len(p.repair.differences) > 0}
	switch {
	case p.vanished:
		trouble.Fault = errors.New("the log is gone")
	case p.log != nil:
		trouble.Fault = p.fault()
	}
	return trouble
}
