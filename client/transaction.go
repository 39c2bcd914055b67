package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Transaction is records in any topics, and offsets of groups, that take effect
// together or not at all. A partition stores its records in the order in which
// the transaction accepted them, each once.
//
// Send, SendTo, CommitOffsets and Failed may be called from any goroutine. If one
// of the first three fails, at once or in the background, the transaction cannot
// commit. Once Commit or Abort is called they are refused, so a straggler never
// becomes part of the next transaction.
type Transaction struct {
	producer *TransactionalProducer
	outlet   *outlet
	ref      codec.TransactionRef
	began    time.Time

	// phase, and cause, which is why it aborted, belong to the caller of Commit and Abort.
	phase transactionPhase
	cause error
	// asked says that a request to commit may have reached a coordinator.
	asked bool

	// writers counts the calls that are adding to the transaction.
	writers sync.WaitGroup
	// hasContent says that a record or an offset was added, and so that a coordinator has something to commit.
	hasContent atomic.Bool

	mu     sync.Mutex
	sealed bool
	// drained says that all is stored, and that the outlet may now be another transaction's.
	drained bool
	// timeout is nil until something is added.
	timeout *time.Timer
	offsets map[*GroupConsumer]map[*ownedPartition]cursor
}

type transactionPhase int8

const (
	phaseOpen transactionPhase = iota
	phaseInDoubt
	phaseCommitted
	phaseAborted
)

var (
	errTransactionEnded = errors.New("the transaction has ended: begin another")
	errAbortCalled      = errors.New("the program called Abort")
)

func notCommitted(cause error) error { return fmt.Errorf("%w: %w", ErrTransactionAborted, cause) }

// Send is [Producer.Send] to any topic. It also blocks to look up a topic that is
// new to the producer. An acknowledgement passed to done does not mean that the
// transaction has committed, and done must call no method of the transaction.
func (t *Transaction) Send(ctx context.Context, topic string, record *Record, done func(Ack, error)) error {
	return t.send(ctx, topic, record, placement{}, done)
}

// SendTo is Send to a partition of the caller's choice.
func (t *Transaction) SendTo(ctx context.Context, topic string, partition int32, record *Record, done func(Ack, error)) error {
	return t.send(ctx, topic, record, placement{explicit: true, partition: partition}, done)
}

func (t *Transaction) send(ctx context.Context, topic string, record *Record, to placement, done func(Ack, error)) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.writers.Done()
	t.hasContent.Store(true)
	p, err := t.outlet.producer(ctx, topic)
	if err == nil {
		err = p.accept(ctx, record, to, done)
	}
	return t.noteFailure(err)
}

// enter admits a writer, which must then call writers.Done.
func (t *Transaction) enter() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sealed {
		return errTransactionEnded
	}
	if cause := t.outlet.failure(); cause != nil {
		return notCommitted(cause)
	}
	if t.timeout == nil {
		// This clock starts before the coordinator's, and so names the cause that a broker could not.
		limit := t.producer.config.TransactionTimeout
		t.timeout = time.AfterFunc(limit, func() { t.interrupt(fmt.Errorf("%w of %s", ErrTransactionTimeout, limit)) })
	}
	t.writers.Add(1)
	return nil
}

// noteFailure dooms the transaction with a writer's error, and returns the first cause.
func (t *Transaction) noteFailure(err error) error {
	if err == nil {
		return nil
	}
	t.outlet.fail(err)
	return notCommitted(t.outlet.failure())
}

// interrupt dooms the transaction, unless it is too late for that.
func (t *Transaction) interrupt(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.drained {
		t.outlet.fail(cause)
	}
}

// Failed returns a channel that is closed once an open transaction can no longer
// commit. Commit then says why. The channel means nothing after Commit or Abort.
func (t *Transaction) Failed() <-chan struct{} { return t.outlet.ctx.Done() }

// Commit waits until every record is stored, and then until the coordinator has
// committed for good. Readers get the records a moment later. It rides through
// failovers, and has one of three outcomes, which a further call repeats:
//
//   - nil: the transaction has committed.
//   - ErrTransactionAborted: it never will. Begin the next, unless the error is also ErrFenced.
//   - ErrCommitUnknown: ctx ended, or the client's timeout passed, after the request had left.
//     Call Commit again. If the error is also ErrFenced, nobody can tell any more.
func (t *Transaction) Commit(ctx context.Context) error {
	if t.phase == phaseOpen {
		t.drain(ctx)
	}
	if t.phase == phaseInDoubt {
		if err := t.decide(ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
		}
	}
	if t.phase == phaseCommitted {
		return nil
	}
	// Any other failure to settle is left to the next Begin.
	if err := t.settle(ctx); errors.Is(err, ErrFenced) {
		return notCommitted(err)
	}
	if epochRefused(t.cause) {
		return notCommitted(fmt.Errorf("its timeout passed, or an operator aborted it: %w", t.cause))
	}
	return notCommitted(t.cause)
}

// seal refuses further writers, and reports whether there were any.
func (t *Transaction) seal() (used bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sealed = true
	return t.timeout != nil
}

// drain leaves the open phase, once all that was added is stored or something has failed.
func (t *Transaction) drain(ctx context.Context) {
	if !t.seal() {
		t.phase = phaseCommitted // No broker has heard of it.
		return
	}
	defer context.AfterFunc(ctx, func() { t.interrupt(ctx.Err()) })()
	t.writers.Wait()
	t.outlet.flush()
	t.mu.Lock()
	cause := cmp.Or(t.outlet.failure(), ctx.Err())
	t.drained = cause == nil
	t.mu.Unlock()
	if cause != nil {
		t.abandon(cause)
		return
	}
	t.timeout.Stop()
	if t.phase = phaseCommitted; t.hasContent.Load() {
		t.phase = phaseInDoubt
	}
}

// decide asks for the commit until it has an answer. An error leaves the transaction in doubt.
func (t *Transaction) decide(ctx context.Context) error {
	p := t.producer
	if p.fatal != nil {
		return p.fatal
	}
	var next codec.Producer
	var repeated bool
	err := p.client.retry(ctx, func(ctx context.Context) (err error) {
		if _, err := p.coordinator.find(ctx); err != nil {
			return err
		}
		repeated, t.asked = t.asked, true
		next, err = tryCoordinator[codec.Producer](ctx, p.coordinator, codec.TypeEndTransaction, codec.EndTransactionRequest{TransactionRef: t.ref, Commit: true})
		return err
	})
	switch {
	case err == nil:
		p.as, t.phase = next, phaseCommitted
		t.markOffsetsCommitted()
	case errors.Is(err, errcode.MustAbort), errors.Is(err, errcode.InvalidTransactionState), epochRefused(err) && !repeated, !t.asked:
		t.abandon(err)
	case epochRefused(err):
		// An earlier request may have committed before the id was lost, and the coordinator no longer knows.
		p.fatal = fmt.Errorf("%w: transactional id %q went to another producer, or expired, before the commit was confirmed", ErrFenced, t.ref.TransactionalID)
		return p.fatal
	default:
		return err
	}
	return nil
}

// Abort fails the records that are not yet stored, and waits until the coordinator
// has aborted. If ctx ends first, the transaction still never commits: the next
// Begin, or the timeout, tells the brokers.
//
// It is safe to defer. After a Commit that succeeded it changes nothing and returns an
// error, and after one whose outcome is unknown it returns ErrCommitUnknown.
func (t *Transaction) Abort(ctx context.Context) error {
	switch t.phase {
	case phaseCommitted:
		return errors.New("the transaction has committed, and cannot be aborted")
	case phaseInDoubt:
		return fmt.Errorf("%w, so it cannot be aborted: call Commit again", ErrCommitUnknown)
	case phaseOpen:
		t.abandon(errAbortCalled)
	case phaseAborted:
	}
	return t.settle(ctx)
}

// abandon makes sure that the transaction sends no more, and never commits.
func (t *Transaction) abandon(cause error) {
	t.phase, t.cause = phaseAborted, cause
	if !t.seal() {
		return
	}
	t.timeout.Stop()
	t.outlet.fail(cause)
	t.writers.Wait()
	t.outlet.close(cause)
	t.producer.spent = true
}

// settle leaves alone a later transaction, which began only once this one was settled.
func (t *Transaction) settle(ctx context.Context) error {
	if t.producer.last != t {
		return nil
	}
	return t.producer.settle(ctx)
}
