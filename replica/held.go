package replica

// While a partition changes its leader, batches are held until the outcome is known. The next
// leader can then store those that came early, and the former can say where to send the others.

func (p *Partition) electing() bool {
	return !p.assignment.leads() && p.host.config.Replacing(p.assignment.State.Leader)
}

func (p *Partition) makingWay() bool {
	return p.leader != nil && !p.leader.Accepting() && p.leader.Holding(p.host.config.Now())
}

// holdQueuedAppends is for the writer, as a handover may begin while a batch is queued.
func (p *Partition) holdQueuedAppends() {
	if len(p.inbox.appends) > 0 && (p.makingWay() || p.electing()) {
		p.inbox.appends, p.heldAppends = nil, append(p.inbox.appends, p.heldAppends...)
	}
}

func (p *Partition) releaseHeldAppends() {
	if len(p.heldAppends) > 0 && (p.closed || !p.electing() && !p.makingWay()) {
		p.inbox.appends, p.heldAppends = append(p.inbox.appends, p.heldAppends...), nil
		p.post(serveInbox)
	}
}
