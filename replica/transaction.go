package replica

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// InTransaction reports whether this replica leads, and has an open transaction of that producer and epoch.
func (p *Partition) InTransaction(producer codec.Producer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leader != nil && p.log.InTransaction(producer)
}

// OpenTransactions lists none unless this replica leads.
func (p *Partition) OpenTransactions() []codec.OpenTransaction {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil {
		return nil
	}
	return p.log.OpenTransactions()
}

// Producers lists those that this replica remembers. A follower answers too, since
// `kafka-transactions find-hanging` asks a broker about every replica that it has.
func (p *Partition) Producers() ([]codec.ProducerState, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == nil || p.closed {
		return nil, errcode.Errorf(errcode.NotLeader, "broker %d has no open log of %s; refresh the metadata", p.assignment.Self.ID, p.name)
	}
	return p.log.Producers(), nil
}

// WriteMarker ends a transaction. done hears once the marker is committed. If the
// transaction has ended already, that is the producer's last marker, and nothing is written.
func (p *Partition) WriteMarker(marker codec.Marker, done Acknowledger) {
	if marker.Number < 1 {
		done.Acknowledge(codec.NoOffset, errcode.Errorf(errcode.InvalidRequest, "a marker has the number %d, and transactions count from 1", marker.Number))
		return
	}
	p.enqueueMarker(codec.StoredMarker{Marker: marker, FirstOffset: codec.NoOffset}, done)
}

// AbortOrphan aborts the producer's transaction that begins at that offset. If that is not open, done gets NoOffset.
func (p *Partition) AbortOrphan(open codec.OpenTransaction, done Acknowledger) {
	marker := codec.Marker{Producer: open.Producer, CoordinatorEpoch: codec.NoEpoch}
	p.enqueueMarker(codec.StoredMarker{Marker: marker, FirstOffset: open.FirstOffset}, done)
}

func (p *Partition) enqueueMarker(marker codec.StoredMarker, done Acknowledger) {
	batch := codec.MarkerBatch(marker, p.host.config.Now().UnixMilli())
	owner := buffer.Get(len(batch))
	copy(owner.B, batch)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(&pendingAppend{
		batch: owner.B, owner: owner, leaderEpoch: codec.NoEpoch, acks: codec.AcksAll, done: done,
		appendTimed: p.assignment.Settings.LogAppendTime, appendMillis: NoAppendTime, isMarker: true,
	})
}

// makeWayForMarkers refuses the data beside a marker while the disk is full, since
// only a write of markers alone may use the room that is kept for them.
func (p *Partition) makeWayForMarkers(group []pendingAppend) {
	if p.fullAt.IsZero() || !p.recentlyFull(p.host.config.Now()) || !slices.ContainsFunc(group, func(a pendingAppend) bool { return a.isMarker }) {
		return
	}
	for i := range group {
		if a := &group[i]; a.err == nil && !a.isMarker {
			a.err = errcode.Errorf(errcode.DiskFull, "the disk of %s was just full, and the end of a transaction goes first; send the batch again", p.name)
		}
	}
}
