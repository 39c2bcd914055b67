package replica

import "github.com/echolog/echolog/replica/rules"

// The writer never waits for the sync of what it writes. The log has that done
// in the background, and calls onSynced.

func (p *Partition) onSynced() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applySynced()
}

// applySynced tells the role how far the log is synced, and sends the acks that waited
// for that. It follows each Written too, since a sync may end before that is stepped.
func (p *Partition) applySynced() {
	if p.closed || p.log == nil || p.failure != nil {
		return
	}
	if err := p.log.Failure(); err != nil {
		p.fail(err)
		return
	}
	synced := p.log.SyncedOffset()
	if p.leader != nil && synced <= p.leader.SyncedOffset() {
		return
	}
	p.step(rules.Synced{Offset: synced})
	if p.host.config.Leased() {
		p.awaitingSync.acknowledgeUpTo(synced)
	} else {
		p.awaitingSync.failAll(p.leaseLapsed())
	}
}

// syncAll comes before all that needs a synced log: a new role, a probe, a cut, a repair.
func (p *Partition) syncAll() {
	if p.log != nil {
		_ = p.log.AwaitSynced() // applySynced finds the failure.
		p.onSynced()
	}
}
