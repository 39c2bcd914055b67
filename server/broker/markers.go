package broker

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

// InTransaction reports whether a partition that this broker leads has an open transaction
// of that producer and epoch. It does not block, and the partition's writer checks again.
func (b *Broker) InTransaction(id codec.PartitionID, producer codec.Producer) bool {
	p := b.Cluster().Partitions[id]
	return p != nil && p.InTransaction(producer)
}

// WriteMarker ends a transaction in a partition. It does not block, and done
// hears once the marker, or an earlier one that it repeats, is committed.
func (b *Broker) WriteMarker(id codec.PartitionID, marker codec.Marker, done replica.Acknowledger) {
	if p, err := b.partition(id); err != nil {
		done.Acknowledge(codec.NoOffset, err)
	} else {
		p.WriteMarker(marker, done)
	}
}

// AbortOrphan aborts exactly that transaction. If it is no longer open, done gets NoOffset and no error.
func (b *Broker) AbortOrphan(id codec.PartitionID, open codec.OpenTransaction, done replica.Acknowledger) {
	if p, err := b.partition(id); err != nil {
		done.Acknowledge(codec.NoOffset, err)
	} else {
		p.AbortOrphan(open, done)
	}
}

// OpenTransactions lists those of the partitions that this broker leads. It does not block.
func (b *Broker) OpenTransactions() []codec.OpenTransaction {
	var open []codec.OpenTransaction
	for _, p := range b.Cluster().Partitions {
		open = append(open, p.OpenTransactions()...)
	}
	return open
}

// Producers lists what this broker's replica of a partition remembers. It does not block.
func (b *Broker) Producers(id codec.PartitionID) ([]codec.ProducerState, error) {
	p, err := b.partition(id)
	if err != nil {
		return nil, err
	}
	return p.Producers()
}
