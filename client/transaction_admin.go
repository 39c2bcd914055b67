package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// TransactionStatus describes a transactional id, of this or any Kafka client, and its latest transaction.
type TransactionStatus struct {
	TransactionalID string
	// State is Empty before the first transaction, and Ongoing while one is open. It is
	// PrepareCommit or PrepareAbort once the outcome is decided, and CompleteCommit or
	// CompleteAbort once every partition and group has it.
	State         string
	ProducerID    int64
	ProducerEpoch int16
	Timeout       time.Duration
	// Started is zero if no transaction has begun.
	Started time.Time
	// Partitions and Groups have yet to learn the outcome. Transactions leaves them out.
	Partitions []TopicPartition
	Groups     []string
}

func newTransactionStatus(d codec.TransactionDescription) TransactionStatus {
	status := TransactionStatus{
		TransactionalID: d.TransactionalID, State: d.State, ProducerID: d.ID, ProducerEpoch: d.Epoch,
		Timeout: time.Duration(d.TimeoutMillis) * time.Millisecond, Groups: slices.Sorted(slices.Values(d.Groups)),
	}
	if d.StartMillis > 0 {
		status.Started = time.UnixMilli(d.StartMillis)
	}
	for _, p := range d.Partitions {
		status.Partitions = append(status.Partitions, TopicPartition(p))
	}
	slices.SortFunc(status.Partitions, comparePartitions)
	return status
}

func (c *Client) transactionCoordinatorOf(id string) *coordinator {
	locate := func(ctx context.Context, address string) (codec.BrokerAddress, error) {
		broker, err := call[codec.BrokerAddress](ctx, c, address, codec.TypeFindTransactionCoordinator, codec.TransactionRequest{TransactionalID: id})
		if errors.Is(err, errcode.InvalidRequest) {
			// That is the first release's answer to a request that it does not know.
			err = errcode.Errorf(errcode.FeatureLevelTooLow, "broker %s runs a release without transactions: upgrade every broker, and then run: echolog cluster upgrade", address)
		}
		return broker, err
	}
	return &coordinator{client: c, locate: locate, invalid: naming.CheckTransactionalID(id)}
}

// Transactions lists every transactional id in order. It waits out a failover, since the list would miss some.
func (c *Client) Transactions(ctx context.Context) ([]TransactionStatus, error) {
	var all []TransactionStatus
	err := c.retry(ctx, func(ctx context.Context) error {
		all = nil
		addresses, err := c.coordinators(ctx, naming.TransactionsTopic)
		for _, address := range addresses {
			reply, err := call[codec.ListTransactionsReply](ctx, c, address, codec.TypeListTransactions, codec.Empty{})
			if errors.Is(err, errcode.InvalidRequest) {
				return nil // In the first release, a topic of that name is a user's.
			} else if err != nil {
				return err
			}
			for _, description := range reply.Transactions {
				all = append(all, newTransactionStatus(description))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b TransactionStatus) int { return cmp.Compare(a.TransactionalID, b.TransactionalID) })
	return slices.CompactFunc(all, func(a, b TransactionStatus) bool { return a.TransactionalID == b.TransactionalID }), nil
}

// DescribeTransaction returns a transactional id's latest transaction, or ErrUnknownTransaction.
func (c *Client) DescribeTransaction(ctx context.Context, transactionalID string) (TransactionStatus, error) {
	return c.askAboutTransaction(ctx, codec.TypeDescribeTransaction, transactionalID)
}

// AbortTransaction aborts the id's open transaction, as its timeout would, and returns it
// as it stood before. Its producer may begin another. It fails if none is open.
func (c *Client) AbortTransaction(ctx context.Context, transactionalID string) (TransactionStatus, error) {
	return c.askAboutTransaction(ctx, codec.TypeAbortTransaction, transactionalID)
}

func (c *Client) askAboutTransaction(ctx context.Context, kind codec.Type, id string) (TransactionStatus, error) {
	description, err := askCoordinator[codec.TransactionDescription](ctx, c.transactionCoordinatorOf(id), kind, codec.TransactionRequest{TransactionalID: id})
	return newTransactionStatus(description), err
}
