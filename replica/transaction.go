package replica

import (
	"errors"

	"github.com/echolog/echolog/codec"
)

// InTransaction reports whether this replica leads, and has an open transaction of that producer and epoch.
func (p *Partition) InTransaction(codec.Producer) bool { return false }

// WriteMarker queues a marker for the writer.
func (p *Partition) WriteMarker(_ codec.Marker, done Acknowledger) {
	done.Acknowledge(codec.NoOffset, errors.ErrUnsupported)
}

// AbortOrphan aborts a transaction if it is still open.
func (p *Partition) AbortOrphan(_ codec.OpenTransaction, done Acknowledger) {
	done.Acknowledge(codec.NoOffset, errors.ErrUnsupported)
}

// OpenTransactions lists none unless this replica leads.
func (p *Partition) OpenTransactions() []codec.OpenTransaction { return nil }

// Producers lists what the leader remembers.
func (p *Partition) Producers() ([]codec.ProducerState, error) { return nil, errors.ErrUnsupported }
