package session

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/server/transaction/rules"
)

// FindTransactionCoordinator returns a transactional id's coordinator, as the caller reaches it.
func (c *Call) FindTransactionCoordinator(request codec.TransactionRequest) (codec.BrokerAddress, error) {
	if err := c.Authorize(codec.OpDescribe, TransactionalID(request.TransactionalID)); err != nil {
		return codec.BrokerAddress{}, err
	}
	return c.core.config.Transactions.Find(c.ctx, c.Caller().Listener, request.TransactionalID)
}

// InitTransactions gives the caller a transactional id, and aborts what its last holder left open.
func (c *Call) InitTransactions(request codec.InitTransactionsRequest) (codec.Producer, error) {
	if err := c.Authorize(codec.OpWrite, TransactionalID(request.TransactionalID)); err != nil {
		return codec.Producer{}, err
	}
	return c.core.config.Transactions.Init(c.ctx, request)
}

// AddToTransaction adds all the partitions and groups, or none.
func (c *Call) AddToTransaction(request codec.AddToTransactionRequest) (codec.Empty, error) {
	if err := c.Authorize(codec.OpWrite, TransactionalID(request.TransactionalID)); err != nil {
		return codec.Empty{}, err
	}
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
		if err := cmp.Or(c.Authorize(codec.OpRead, Group(group)), naming.CheckGroup(group)); err != nil {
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
	if err := c.mayWrite(id.Topic); err != nil {
		return err
	}
	_, err := c.resolveAfresh(name, id.Index)
	return err
}

// EndTransaction returns the producer to go on as, once the decision is committed.
func (c *Call) EndTransaction(request codec.EndTransactionRequest) (codec.Producer, error) {
	if err := c.Authorize(codec.OpWrite, TransactionalID(request.TransactionalID)); err != nil {
		return codec.Producer{}, err
	}
	return c.core.config.Transactions.End(c.ctx, request)
}

// CommitOffsetsInTransaction is for the group's coordinator, which asks the transaction's.
func (c *Call) CommitOffsetsInTransaction(request codec.CommitOffsetsInTransactionRequest) (codec.Empty, error) {
	if err := c.Authorize(codec.OpWrite, TransactionalID(request.Transaction.TransactionalID)); err != nil {
		return codec.Empty{}, err
	}
	if err := c.mayCommit(&request.Commit); err != nil {
		return codec.Empty{}, err
	}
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

// ListTransactions returns the transactional ids that this broker coordinates, and that the caller may describe.
func (c *Call) ListTransactions(codec.Empty) (codec.ListTransactionsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ListTransactionsReply{}, err
	}
	reply, err := c.core.config.Transactions.List(c.ctx)
	reply.Transactions = slices.DeleteFunc(reply.Transactions, func(t codec.TransactionDescription) bool {
		return !c.Allowed(codec.OpDescribe, TransactionalID(t.TransactionalID))
	})
	return reply, err
}

// DescribeTransaction returns a transactional id and its latest transaction.
func (c *Call) DescribeTransaction(request codec.TransactionRequest) (codec.TransactionDescription, error) {
	if err := c.Authorize(codec.OpDescribe, TransactionalID(request.TransactionalID)); err != nil {
		return codec.TransactionDescription{}, err
	}
	if err := c.reserveListing(); err != nil {
		return codec.TransactionDescription{}, err
	}
	t, err := c.core.config.Transactions.Describe(c.ctx, request)
	return c.withVisibleParticipants(t), err
}

func (s *Session) withVisibleParticipants(t codec.TransactionDescription) codec.TransactionDescription {
	t.Partitions = slices.DeleteFunc(t.Partitions, func(p codec.TransactionPartition) bool { return s.hidesTopic(p.Topic) })
	t.Groups = slices.DeleteFunc(t.Groups, func(group string) bool { return !s.Allowed(codec.OpDescribe, Group(group)) })
	return t
}

// AbortTransaction aborts an id's open transaction as its timeout would. It returns
// the transaction as it stood before.
func (c *Call) AbortTransaction(request codec.TransactionRequest) (codec.TransactionDescription, error) {
	if err := c.Authorize(codec.OpWrite, TransactionalID(request.TransactionalID)); err != nil {
		return codec.TransactionDescription{}, err
	}
	t, err := c.core.config.Transactions.Abort(c.ctx, request)
	c.Audit("abort transaction", err, slog.String("transactional_id", request.TransactionalID))
	return c.withVisibleParticipants(t), err
}

// ResolveOrphan is Resolve for AbortOrphan, which needs no right to the topic.
func (c *Call) ResolveOrphan(topic string, index int32) (codec.PartitionID, error) {
	if err := c.AuthorizeMarkers(); err != nil {
		return codec.PartitionID{}, err
	}
	return c.core.config.Broker.Resolve(topic, index)
}

// AbortOrphan aborts a producer's open transaction in a partition that this broker
// leads, but only if no coordinator is going to end it.
func (c *Call) AbortOrphan(id codec.PartitionID, producer codec.Producer) error {
	if err := cmp.Or(c.AuthorizeMarkers(), c.refuseInternal(id.Topic)); err != nil {
		return err
	}
	err := c.core.config.Transactions.AbortOrphan(c.ctx, id, producer)
	c.Audit("abort transaction", err, c.topicAttribute(id.Topic), slog.Int("partition", int(id.Index)), slog.Int64("producer_id", producer.ID))
	return err
}

// DescribeProducers returns the producers that a partition's leader remembers.
func (c *Call) DescribeProducers(id codec.PartitionID) ([]codec.ProducerState, error) {
	if err := c.AuthorizeByID(codec.OpRead, id.Topic); err != nil {
		return nil, err
	}
	if err := c.reserveListing(); err != nil {
		return nil, err
	}
	return c.core.config.Broker.Producers(id)
}

// TransactionConfig returns the longest timeout, how long an unused id is kept, and the partitions of their topic.
func (c *Call) TransactionConfig() (maxTimeout, idRetention time.Duration, partitions int32) {
	return c.core.config.Transactions.MaxTimeout(), rules.IDRetention, transaction.Partitions
}
