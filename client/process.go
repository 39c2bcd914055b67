package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// ProcessConfig sets up [Client.Process]. Only Input's Group and Topics are required.
type ProcessConfig struct {
	// Input's CommitInterval (default 100ms) is how long a transaction goes on taking
	// records. It ends sooner when none is waiting. ManualCommit is ignored.
	Input GroupConfig
	// Output needs no TransactionalID: the group fences a process that lost its partitions.
	// The default is a new one for each call, or one that follows from Input's InstanceID.
	// Its TransactionTimeout defaults to 10s, which is how long a crash holds up the others.
	Output TransactionConfig
}

func (c ProcessConfig) complete() (ProcessConfig, error) {
	in, out := &c.Input, &c.Output
	in.ManualCommit, in.CommitInterval = true, cmp.Or(in.CommitInterval, 100*time.Millisecond)
	out.TransactionTimeout = cmp.Or(out.TransactionTimeout, 10*time.Second)
	if out.TransactionalID == "" {
		// A hash keeps long names within an id's length.
		suffix := rand.Text()
		if in.InstanceID != "" {
			suffix = fmt.Sprintf("%.13x", sha256.Sum256([]byte(in.Group+"\x00"+in.InstanceID)))
		}
		out.TransactionalID = fmt.Sprintf("%.50s-%s", in.Group, suffix)
	}
	switch {
	case in.Uncommitted:
		return c, errors.New("input that may be aborted cannot be processed exactly once: leave Uncommitted unset")
	case in.CommitInterval > out.TransactionTimeout/2:
		return c, fmt.Errorf("commits every %s would not keep within a transaction timeout of %s: use at most half of it", in.CommitInterval, out.TransactionTimeout)
	}
	_, err := in.complete()
	return c, err
}

// Output takes the records that one input record turns into. It is valid until
// the transform returns, and safe for concurrent use until then.
type Output struct{ transaction *Transaction }

// Send is [Transaction.Send]. After an error, return it.
func (o Output) Send(ctx context.Context, topic string, record *Record) error {
	return o.transaction.Send(ctx, topic, record, nil)
}

// SendTo is Send to a partition of the caller's choice.
func (o Output) SendTo(ctx context.Context, topic string, partition int32, record *Record) error {
	return o.transaction.SendTo(ctx, topic, partition, record, nil)
}

// maxAbortsInARow keeps work that can never commit from being repeated for ever.
const maxAbortsInARow = 10

// Process reads topics as a member of a group, and calls transform for each record,
// on the caller's goroutine and in order within a partition. What transform sends
// commits together with the group's offsets. So readers of committed records get each
// input's output exactly once, through crashes, rebalances and failovers. To share the
// work, run Process with the same group in several goroutines or programs.
//
// transform itself may run more than once for a record, so whatever else it does must
// be safe to repeat. The record is valid until it returns.
//
// A rebalance waits for the open transaction. If the member loses its partitions all
// the same, or a transaction times out, Process aborts it and goes back to its first record.
//
// When ctx ends, Process commits what is finished, leaves the group and returns ctx's
// error. It also stops at an error or a panic of transform, at ErrFenced or ErrTimeout,
// and at any error of [GroupConsumer.Poll]. It then aborts the open transaction, and the
// next member goes on from the last commit: it is always safe to call Process again.
func (c *Client) Process(ctx context.Context, config ProcessConfig, transform func(context.Context, *Record, Output) error) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	producer, err := c.NewTransactionalProducer(ctx, config.Output)
	if err != nil {
		return err
	}
	p := &processor{producer: producer, transform: transform, interval: config.Input.CommitInterval}
	defer p.close(ctx)
	if p.member, err = c.NewGroupConsumer(ctx, config.Input); err != nil {
		return err
	}
	return p.run(ctx)
}

// processor keeps one invariant: no transaction is open during the member's Poll,
// which is where partitions come and go.
type processor struct {
	member    *GroupConsumer
	producer  *TransactionalProducer
	transform func(context.Context, *Record, Output) error
	interval  time.Duration
	// trouble is an error of polling that waits for the open transaction to end.
	trouble error
}

func (p *processor) run(ctx context.Context) error {
	// The commit under way outlives ctx, for as long as it could succeed.
	ending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(p.producer.config.TransactionTimeout):
			cancel()
		case <-ending.Done():
		}
	})()

	var pause backoff
	for aborts := 0; ; {
		records, err := p.poll(ctx)
		if err != nil {
			return err
		}
		// With no records there may still be a position to commit: a start, or a gap.
		err = p.transact(ctx, ending, records)
		switch {
		case err == nil && len(records) == 0:
		case err == nil:
			aborts, pause = 0, backoff{}
		case !worthRepeating(err):
			return err
		case aborts == maxAbortsInARow-1:
			return fmt.Errorf("%d transactions in a row failed, the last so: %w", maxAbortsInARow, err)
		default:
			aborts++
			p.member.Rewind()
			_ = pause.wait(ctx) // The next poll returns ctx's error.
		}
	}
}

// poll takes one record at a time, so that the member's positions are always just after what is transformed.
func (p *processor) poll(ctx context.Context) ([]Record, error) {
	trouble := p.trouble
	p.trouble = nil
	if failed, ok := errors.AsType[*PartitionError](trouble); ok {
		return nil, p.member.followTopic(ctx, failed)
	}
	return p.member.Poll(ctx, 1)
}

// transact runs one transaction, over records and those that wait behind them.
func (p *processor) transact(ctx, ending context.Context, records []Record) error {
	t, err := p.producer.Begin(ending)
	if err != nil {
		return err
	}
	if len(records) == 0 && !p.member.hasMoved() {
		return t.Commit(ending)
	}
	taking, stop := context.WithTimeout(ctx, p.interval)
	defer stop()
	for len(records) > 0 {
		record := &records[0]
		from, offset := TopicPartition{record.Topic, record.Partition}, record.Offset
		if err := p.transform(ctx, record, Output{t}); err != nil {
			// An abort that fails is made up for by the next Begin, or by close.
			if err := t.Abort(ending); errors.Is(err, ErrFenced) {
				return err
			}
			return &PartitionError{from, fmt.Errorf("offset %d: %w", offset, err)}
		}
		// The plain consumer's Poll runs no rebalance, which so waits for the commit.
		for records = nil; len(records) == 0 && p.trouble == nil && p.member.canGoOn(); {
			records, p.trouble = p.member.consumer.Poll(taking, 1)
		}
	}
	_ = t.CommitOffsets(ending, p.member) // Commit returns its failure.
	return t.Commit(ending)
}

// worthRepeating reports whether a new transaction over the same input may commit where this one did not.
func worthRepeating(err error) bool {
	if !errors.Is(err, ErrTransactionAborted) || errors.Is(err, ErrFenced) || errors.Is(err, ErrTimeout) {
		return false
	}
	for _, cause := range []error{
		ErrPartitionsLost, ErrTopicRecreated, ErrTransactionTimeout,
		errcode.UnknownTopic, errcode.OutOfOrderSequence, errcode.UnknownProducer, errcode.ForgottenProducer,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return epochRefused(err)
}

// close also runs in a panic. It aborts before it leaves, so that the next owner need not wait.
// What it fails to do, the timeouts of the transaction and the session do.
func (p *processor) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.producer.config.TransactionTimeout)
	defer cancel()
	_ = p.producer.Close(ctx)
	if p.member != nil {
		_ = p.member.Close(ctx)
	}
}

// canGoOn reports whether records wait, and no rebalance does.
func (g *GroupConsumer) canGoOn() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.news.any() && g.consumer.Buffered()
}

// hasMoved reports whether any position differs from the group's offset.
func (g *GroupConsumer) hasMoved() bool {
	_, due, _ := g.dueInTransaction(time.Now(), nil)
	return len(due) > 0
}
