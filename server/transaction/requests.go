package transaction

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
)

// Init gives a transactional id to its caller, once the last holder's transaction has its markers.
func (c *Coordinator) Init(ctx context.Context, request codec.InitTransactionsRequest) (codec.Producer, error) {
	return c.askForProducer(ctx, request.TransactionalID, func(freshID *int64) rules.Event {
		return rules.Init{InitTransactionsRequest: request, FreshID: freshID}
	})
}

// End returns the producer to go on as, once the decision is committed. The markers follow.
func (c *Coordinator) End(ctx context.Context, request codec.EndTransactionRequest) (codec.Producer, error) {
	return c.askForProducer(ctx, request.TransactionalID, func(freshID *int64) rules.Event {
		return rules.End{EndTransactionRequest: request, FreshID: freshID}
	})
}

func (c *Coordinator) askForProducer(ctx context.Context, transactionalID string, event func(freshID *int64) rules.Event) (codec.Producer, error) {
	key, err := c.keyOf(transactionalID)
	if err != nil {
		return codec.Producer{}, err
	}
	reply, err := c.send(ctx, key, event(nil))
	if err != nil || !reply.NeedsID {
		return reply.Producer, err
	}
	id, err := c.freshProducerID(ctx, key)
	if err != nil {
		return codec.Producer{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "no producer id can be had just now: %v", err)
	}
	reply, err = c.send(ctx, key, event(&id))
	return reply.Producer, err
}

// freshProducerID skips the ids of other shards. None is kept for later, since ids must rise with time.
func (c *Coordinator) freshProducerID(ctx context.Context, key shard.Key) (int64, error) {
	topic := c.broker.View().Topics[naming.TransactionsTopic]
	if topic == nil {
		return 0, errNoTopic(naming.TransactionsTopic)
	}
	for {
		id, err := c.broker.InitProducer(ctx)
		if partitions := len(topic.Partitions); err != nil || shard.Key(id).Partition(partitions) == key.Partition(partitions) {
			return id, err
		}
	}
}

// Add is a client's own request, and so fails if another broker coordinates its id.
func (c *Coordinator) Add(ctx context.Context, transaction codec.TransactionRef, participants []codec.Participant) error {
	key, err := c.keyOf(transaction.TransactionalID)
	if err == nil {
		_, err = c.send(ctx, key, rules.Enlist{TransactionRef: transaction, Participants: participants, Add: true})
	}
	return err
}

// Abort aborts an id's open transaction as a timeout would, and returns it as it stood.
func (c *Coordinator) Abort(ctx context.Context, request codec.TransactionRequest) (codec.TransactionDescription, error) {
	key, err := c.keyOf(request.TransactionalID)
	if err != nil {
		return codec.TransactionDescription{}, err
	}
	reply, err := c.send(ctx, key, rules.Abort(request))
	return reply.Description, err
}

// Describe returns an id and its latest transaction. It leaves out deleted topics.
func (c *Coordinator) Describe(ctx context.Context, request codec.TransactionRequest) (codec.TransactionDescription, error) {
	key, err := c.keyOf(request.TransactionalID)
	if err != nil {
		return codec.TransactionDescription{}, err
	}
	s, err := c.shards.Of(ctx, key)
	if err != nil {
		return codec.TransactionDescription{}, err
	}
	return query(ctx, s, func(state *rules.Shard) (codec.TransactionDescription, error) {
		description, participants, err := state.Describe(request.TransactionalID)
		cluster := c.broker.Cluster()
		for _, p := range participants {
			if p.Group != "" {
				description.Groups = append(description.Groups, p.Group)
			} else if topic := cluster.Topic(p.Partition.Topic); topic != nil {
				description.Partitions = append(description.Partitions, codec.TransactionPartition{Topic: topic.Name, Partition: p.Partition.Index})
			}
		}
		return description, err
	})
}

// List returns all ids that this broker coordinates, or a retriable error.
func (c *Coordinator) List(ctx context.Context) (codec.ListTransactionsReply, error) {
	shards, err := c.shards.Current(ctx)
	if err != nil {
		return codec.ListTransactionsReply{}, err
	}
	reply := codec.ListTransactionsReply{Transactions: []codec.TransactionDescription{}}
	for _, s := range shards {
		list, err := query(ctx, s, func(state *rules.Shard) ([]codec.TransactionDescription, error) { return state.List(), nil })
		if err != nil {
			return codec.ListTransactionsReply{}, err
		}
		reply.Transactions = append(reply.Transactions, list...)
	}
	return reply, nil
}
