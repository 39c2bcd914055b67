package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Errors of transactions.
var (
	// ErrTransactionAborted says that a transaction has not committed and never
	// will, so its work may be done again. The error matches the cause too.
	ErrTransactionAborted = errors.New("the transaction is aborted")
	// ErrTransactionTimeout is the cause of an abort after TransactionTimeout. The producer stays usable.
	ErrTransactionTimeout = errors.New("it was open for longer than its timeout")
	// ErrCommitUnknown says that a transaction may have committed. Do not do its
	// work again: call Commit again, which answers once the coordinator does.
	ErrCommitUnknown = errors.New("the transaction may or may not have committed")
	// ErrFenced ends a TransactionalProducer for good: a newer one has taken its transactional id.
	ErrFenced = errors.New("the producer is fenced")

	ErrFeatureLevelTooLow error = errcode.FeatureLevelTooLow
	ErrTransactionLimit   error = errcode.TransactionLimit
	ErrUnknownTransaction error = errcode.UnknownTransaction
)

// TransactionConfig sets up a TransactionalProducer. Only TransactionalID is required.
type TransactionConfig struct {
	// ProducerConfig applies to each topic on its own. Acks must be AcksAll.
	ProducerConfig
	// TransactionalID has one producer at a time. Keep it across restarts, and the
	// new process aborts at once what the old one left open.
	TransactionalID string
	// TransactionTimeout (default 1m) aborts a transaction that has not ended so
	// long after its first record or offsets. It is also how long a producer that
	// died can hold up the readers of its partitions.
	TransactionTimeout time.Duration
}

func (c TransactionConfig) complete() (TransactionConfig, error) {
	c.TransactionTimeout = cmp.Or(c.TransactionTimeout, time.Minute)
	switch {
	case c.Acks != AcksAll:
		return c, errors.New("a transaction needs AcksAll: with less, a failover could lose part of it")
	case c.LeaderEpoch != nil:
		return c, errors.New("a transaction follows its partitions' leaders: leave LeaderEpoch unset")
	case c.TransactionTimeout < time.Millisecond || c.TransactionTimeout > math.MaxInt32*time.Millisecond:
		return c, errcode.Errorf(errcode.InvalidTransactionTimeout, "%s: give 1ms up to the broker's limit, or 0 for the default", c.TransactionTimeout)
	}
	if _, err := codec.ParseCompression(string(c.withDefaults().Compression)); err != nil {
		return c, err
	}
	return c, c.check()
}

// TransactionalProducer runs one [Transaction] after another. One goroutine at a
// time may call Begin, Close, and a transaction's Commit and Abort.
type TransactionalProducer struct {
	client      *Client
	config      TransactionConfig
	coordinator *coordinator

	// as is the epoch of the current or next transaction. Each has its own, so
	// brokers refuse a batch or an end that arrives after its transaction is over.
	as codec.Producer
	// spent says that as belongs to an aborted transaction, and the coordinator has yet to hear of it.
	spent  bool
	outlet *outlet
	last   *Transaction
	// fatal ends the producer.
	fatal error
}

// NewTransactionalProducer takes the transactional id: it fences the producer that
// had it, and waits until that one's open transaction has ended. ctx bounds only
// this call. Below feature level 2 it fails with ErrFeatureLevelTooLow.
func (c *Client) NewTransactionalProducer(ctx context.Context, config TransactionConfig) (*TransactionalProducer, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	p := &TransactionalProducer{client: c, config: config, coordinator: c.transactionCoordinatorOf(config.TransactionalID)}
	if p.as, err = p.askForEpoch(ctx, nil); err != nil {
		return nil, err
	}
	p.outlet = newOutlet(c, config.ProducerConfig)
	return p, nil
}

func (p *TransactionalProducer) askForEpoch(ctx context.Context, current *codec.Producer) (codec.Producer, error) {
	return askCoordinator[codec.Producer](ctx, p.coordinator, codec.TypeInitTransactions, codec.InitTransactionsRequest{
		TransactionalID: p.config.TransactionalID, TimeoutMillis: int32(p.config.TransactionTimeout.Milliseconds()), Current: current,
	})
}

// Begin starts a transaction, which must end with Commit or Abort before the next.
// It blocks only if the coordinator has yet to confirm the last one's abort.
func (p *TransactionalProducer) Begin(ctx context.Context) (*Transaction, error) {
	switch {
	case p.fatal != nil:
		return nil, p.fatal
	case p.client.ctx.Err() != nil:
		return nil, ErrClosed
	case p.last != nil && p.last.phase == phaseOpen:
		return nil, errors.New("a transaction is open: call its Commit or Abort first")
	case p.last != nil && p.last.phase == phaseInDoubt:
		return nil, fmt.Errorf("%w: call its Commit again before beginning the next", ErrCommitUnknown)
	}
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	if p.outlet.ctx.Err() != nil {
		p.outlet.close(ErrClosed)
		p.outlet = newOutlet(p.client, p.config.ProducerConfig)
	}
	p.outlet.begin(p.as)
	p.last = &Transaction{producer: p, outlet: p.outlet, ref: p.ref(), began: time.Now()}
	return p.last, nil
}

func (p *TransactionalProducer) ref() codec.TransactionRef {
	return codec.TransactionRef{TransactionalID: p.config.TransactionalID, Producer: p.as}
}

// settle has the coordinator abort a spent epoch's transaction, and give the next epoch.
func (p *TransactionalProducer) settle(ctx context.Context) error {
	if !p.spent || p.fatal != nil {
		return p.fatal
	}
	next, err := askCoordinator[codec.Producer](ctx, p.coordinator, codec.TypeEndTransaction, codec.EndTransactionRequest{TransactionRef: p.ref()})
	if epochRefused(err) {
		// After an expiry the id is still ours to go on with. After a successor it is not.
		next, err = p.askForEpoch(ctx, new(p.as))
	}
	switch {
	case err == nil:
		p.as, p.spent = next, false
	case epochRefused(err):
		p.fatal = fmt.Errorf("%w: another producer has taken transactional id %q; stop this one, or give each its own id", ErrFenced, p.config.TransactionalID)
		return p.fatal
	}
	return err
}

// epochRefused reports whether err is a broker's word that an epoch's transaction is over.
func epochRefused(err error) bool {
	code, _ := errors.AsType[errcode.Code](err)
	return code == errcode.FencedProducer || code == errcode.StaleProducerEpoch || code == errcode.UnknownTransactionProducer ||
		code == errcode.InvalidTransactionState || code == errcode.MustAbort
}

// Close aborts an open transaction, and leaves one whose commit is unknown as it is.
// The producer is closed even if ctx ends or there is an error; the transaction's
// timeout then aborts it.
func (p *TransactionalProducer) Close(ctx context.Context) error {
	if p.last != nil && p.last.phase == phaseOpen {
		p.last.abandon(ErrClosed)
	}
	p.outlet.close(ErrClosed)
	if p.fatal != nil {
		return nil
	}
	err := p.settle(ctx)
	p.fatal = cmp.Or(p.fatal, ErrClosed)
	if errors.Is(err, ErrFenced) {
		return nil // Whoever fenced it has aborted the transaction.
	}
	return err
}
