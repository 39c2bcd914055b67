package session

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/server/transaction/rules"
)

// FindTransactionCoordinator returns a transactional id's coordinator, as the caller reaches it.
func (c *Call) FindTransactionCoordinator(request codec.TransactionRequest) (codec.BrokerAddress, error) {
	return c.core.config.Transactions.Find(c.ctx, c.Caller().Listener, request.TransactionalID)
}

// InitTransactions gives the caller a transactional id, and aborts what its last holder left open.
func (c *Call) InitTransactions(request codec.InitTransactionsRequest) (codec.Producer, error) {
	return c.core.config.Transactions.Init(c.ctx, request)
}

// AddToTransaction adds all the partitions and groups, or none.
func (c *Call) AddToTransaction(request codec.AddToTransactionRequest) (codec.Empty, error) {
	count := len(request.Partitions) + len(request.Groups)
	if err := checkCount(count, "partitions and groups"); err != nil {
		return codec.Empty{}, err
	}
	participants := make([]codec.Participant, 0, count)
	for _, id := range request.Partitions {
		if err := c.CheckParticipant(id); err != nil {
			return codec.Empty{}, err
		}
		participants = append(participants, codec.Participant{Partition: id})
	}
	for _, group := range request.Groups {
		if err := naming.CheckGroup(group); err != nil {
			return codec.Empty{}, err
		}
		participants = append(participants, codec.Participant{Group: group})
	}
	return codec.Empty{}, c.core.config.Transactions.Add(c.ctx, request.TransactionRef, participants)
}

// CheckParticipant says why AddToTransaction would refuse a request that held a partition.
func (c *Call) CheckParticipant(id codec.PartitionID) error {
	name, found := c.FindTopic(id.Topic)
	if !found {
		return errcode.Errorf(errcode.UnknownTopic, "there is no topic with the id %s; refresh the metadata", id.Topic)
	}
	_, err := c.Resolve(name, id.Index)
	if err != nil && c.refreshView() {
		_, err = c.Resolve(name, id.Index)
	}
	if err != nil {
		return err
	}
	return c.mayWrite(id.Topic)
}

// EndTransaction returns the producer to go on as, once the decision is committed.
func (c *Call) EndTransaction(request codec.EndTransactionRequest) (codec.Producer, error) {
	return c.core.config.Transactions.End(c.ctx, request)
}

// CommitOffsetsInTransaction is for the group's coordinator, which asks the transaction's.
func (c *Call) CommitOffsetsInTransaction(request codec.CommitOffsetsInTransactionRequest) (codec.Empty, error) {
	if err := naming.CheckGroup(request.Commit.Group); err != nil {
		return codec.Empty{}, err
	}
	if err := naming.CheckTransactionalID(request.Transaction.TransactionalID); err != nil {
		return codec.Empty{}, err
	}
	number, err := c.core.config.Transactions.Enlist(c.ctx, codec.EnlistRequest{
		TransactionRef: request.Transaction, Participants: []codec.Participant{{Group: request.Commit.Group}}, Add: !request.Added,
	})
	if err != nil {
		return codec.Empty{}, asParticipant(err)
	}
	return codec.Empty{}, c.core.config.Groups.CommitInTransaction(c.ctx, request.Commit, request.Transaction.Producer, number)
}

// ListTransactions returns the transactional ids that this broker coordinates.
func (c *Call) ListTransactions(codec.Empty) (codec.ListTransactionsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ListTransactionsReply{}, err
	}
	return c.core.config.Transactions.List(c.ctx)
}

// DescribeTransaction returns a transactional id and its latest transaction.
func (c *Call) DescribeTransaction(request codec.TransactionRequest) (codec.TransactionDescription, error) {
	if err := c.reserveListing(); err != nil {
		return codec.TransactionDescription{}, err
	}
	return c.core.config.Transactions.Describe(c.ctx, request)
}

// AbortTransaction aborts an id's open transaction as its timeout would. It returns
// the transaction as it stood before.
func (c *Call) AbortTransaction(request codec.TransactionRequest) (codec.TransactionDescription, error) {
	return c.core.config.Transactions.Abort(c.ctx, request)
}

// AbortOrphan aborts a producer's open transaction in a partition that this broker
// leads, but only if no coordinator is going to end it.
func (c *Call) AbortOrphan(id codec.PartitionID, producer codec.Producer) error {
	if err := c.mayWrite(id.Topic); err != nil {
		return err
	}
	return c.core.config.Transactions.AbortOrphan(c.ctx, id, producer)
}

// DescribeProducers returns the producers that a partition's leader remembers.
func (c *Call) DescribeProducers(id codec.PartitionID) ([]codec.ProducerState, error) {
	if err := c.reserveListing(); err != nil {
		return nil, err
	}
	return c.core.config.Broker.Producers(id)
}

// TransactionConfig returns the longest timeout, how long an unused id is kept, and the partitions of their topic.
func (c *Call) TransactionConfig() (maxTimeout, idRetention time.Duration, partitions int32) {
	return c.core.config.Transactions.MaxTimeout(), rules.IDRetention, transaction.Partitions
}
