package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

var errNoTransactions = errcode.Errorf(errcode.CoordinatorNotAvailable, "this broker has no transaction coordinator")

// FindTransactionCoordinator returns a transactional id's coordinator, as the caller reaches it.
func (c *Call) FindTransactionCoordinator(codec.TransactionRequest) (codec.BrokerAddress, error) {
	return codec.BrokerAddress{}, errNoTransactions
}

// InitTransactions gives the caller a transactional id, and aborts what its last holder left open.
func (c *Call) InitTransactions(codec.InitTransactionsRequest) (codec.Producer, error) {
	return codec.Producer{}, errNoTransactions
}

// AddToTransaction adds all the partitions and groups, or none.
func (c *Call) AddToTransaction(codec.AddToTransactionRequest) (codec.Empty, error) {
	return codec.Empty{}, errNoTransactions
}

// EndTransaction returns the producer to go on as, once the decision is committed.
func (c *Call) EndTransaction(codec.EndTransactionRequest) (codec.Producer, error) {
	return codec.Producer{}, errNoTransactions
}

// CommitOffsetsInTransaction is for the group's coordinator.
func (c *Call) CommitOffsetsInTransaction(codec.CommitOffsetsInTransactionRequest) (codec.Empty, error) {
	return codec.Empty{}, errNoTransactions
}

// ListTransactions returns the transactional ids that this broker coordinates.
func (c *Call) ListTransactions(codec.Empty) (codec.ListTransactionsReply, error) {
	return codec.ListTransactionsReply{}, errNoTransactions
}

// DescribeTransaction returns a transactional id and its latest transaction.
func (c *Call) DescribeTransaction(codec.TransactionRequest) (codec.TransactionDescription, error) {
	return codec.TransactionDescription{}, errNoTransactions
}

// AbortTransaction aborts an id's open transaction and fences its producer. It returns
// the transaction as it stood before.
func (c *Call) AbortTransaction(codec.TransactionRequest) (codec.TransactionDescription, error) {
	return codec.TransactionDescription{}, errNoTransactions
}

// AbortOrphan aborts a producer's open transaction in a partition that this broker
// leads, but only if no coordinator is going to end it.
func (c *Call) AbortOrphan(codec.PartitionID, codec.Producer) error { return errNoTransactions }

// DescribeProducers returns the producers that a partition's leader remembers.
func (c *Call) DescribeProducers(codec.PartitionID) ([]codec.ProducerState, error) {
	return nil, errNoTransactions
}
