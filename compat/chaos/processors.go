//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/harness"
)

// transactionTimeout is short enough for faults to outlast it.
const transactionTimeout = 5 * time.Second

// A fate is what a processor does with a transaction whose records are stored.
type fate int

const (
	toCommit fate = iota
	toAbort
	// toSuccessor leaves it open, for the next holder of the id to abort.
	toSuccessor
)

func pickFate() fate {
	switch dice := rand.IntN(20); {
	case dice == 0:
		return toSuccessor
	case dice < 4:
		return toAbort
	}
	return toCommit
}

// keepProcessing starts a processor again whenever it ends, as its supervisor would.
// One that never gets through its input fails verify.
func (l *ledger) keepProcessing(process func(ctx context.Context, id string) error) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		for id := l.idOf(name); harness.Sleep(ctx, groupInterval) == nil; {
			if err := process(ctx, id); err != nil && ctx.Err() == nil {
				l.Say("the %s starts again after: %v", name, err)
			}
		}
		return nil
	}
}

// consumed collects the input of one transaction: the offsets [from, until) of each partition.
type consumed map[int32][2]int64

func (c consumed) add(partition int32, offset int64) {
	span, found := c[partition]
	if !found {
		span[0] = offset
	}
	c[partition] = [2]int64{span[0], offset + 1}
}

// begin notes a transaction, and has send store a record of it in each partition of the output.
func (l *ledger) begin(holder *check.Holder, id string, input consumed, send func(partition int32, value []byte, acknowledged func(int64)) error) (*check.Transaction, error) {
	name := fmt.Sprint(id, "#", l.begun.Add(1))
	seen := holder.Begin(name)
	for partition, span := range input {
		seen.Consumed(sourceName(id, partition), span[0], span[1])
	}
	for partition := range int32(outputPartitions) {
		value := fmt.Sprint(name, "/", partition)
		if err := send(partition, []byte(value), seen.Sent(check.Write{Partition: partitionName(partition), Value: value})); err != nil {
			return seen, err
		}
	}
	return seen, nil
}

func (l *ledger) takeNative(ctx context.Context, id string) (*client.TransactionalProducer, *check.Holder, error) {
	granted := l.history.Taking(id)
	producer, err := l.Client.NewTransactionalProducer(ctx, client.TransactionConfig{TransactionalID: id, TransactionTimeout: transactionTimeout})
	if err != nil {
		return nil, nil, err
	}
	return producer, granted(), nil
}

func (l *ledger) processNative(ctx context.Context, id string) error {
	producer, holder, err := l.takeNative(ctx, id)
	if err != nil {
		return err
	}
	defer func() { _ = producer.Close(ctx) }() // Its successor ends what it leaves.
	member, err := l.Client.NewGroupConsumer(ctx, client.GroupConfig{
		Group: id, Topics: []string{l.Topic}, ManualCommit: true, SessionTimeout: memberSession, HeartbeatInterval: memberHeartbeat,
	})
	if err != nil {
		return err
	}
	defer func() { _ = member.Close(ctx) }() // Its session ends by itself.
	for harness.Sleep(ctx, groupInterval) == nil {
		records, err := member.Poll(ctx, 0)
		if err != nil {
			return err
		}
		input := make(consumed)
		for _, record := range records {
			input.add(record.Partition, record.Offset)
		}
		t, err := producer.Begin(ctx)
		if err != nil {
			return err
		}
		seen, err := l.begin(holder, id, input, func(partition int32, value []byte, acknowledged func(int64)) error {
			return t.SendTo(ctx, l.output.Name, partition, &client.Record{Value: value}, func(ack client.Ack, err error) {
				if err == nil {
					acknowledged(ack.Offset)
				}
			})
		})
		if err == nil {
			_ = t.CommitOffsets(ctx, member) // Commit repeats its error.
		}
		switch pickFate() {
		case toAbort:
			if err := t.Abort(ctx); err != nil {
				return err
			}
			seen.Ended(false)
			member.Rewind()
			continue
		case toSuccessor:
			// The zombie then tries to commit, and ends with that.
			successor, _, err := l.takeNative(ctx, id)
			if err != nil {
				return err
			}
			l.zombies.Add(1)
			_ = commitNative(ctx, t, seen) // The history judges it.
			return successor.Close(ctx)
		case toCommit:
		}
		if err := commitNative(ctx, t, seen); errors.Is(err, client.ErrTransactionAborted) {
			member.Rewind()
		} else if err != nil {
			return err
		}
	}
	return nil
}

func commitNative(ctx context.Context, t *client.Transaction, seen *check.Transaction) error {
	seen.Committing()
	err := t.Commit(ctx)
	if err == nil || errors.Is(err, client.ErrTransactionAborted) {
		seen.Ended(err == nil)
	}
	return err
}

func (l *ledger) processKafka(ctx context.Context, id string) error {
	session, err := kgo.NewGroupTransactSession(l.kafkaOptions(
		kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumerGroup(id), kgo.ConsumeTopics(l.Topic), kgo.SessionTimeout(memberSession), kgo.HeartbeatInterval(memberHeartbeat),
		kgo.Dialer(l.stragglers.dialer(ctx)),
	)...)
	if err != nil {
		return err
	}
	defer session.Close()
	granted := l.history.Taking(id)
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	for holder := granted(); harness.Sleep(ctx, groupInterval) == nil; {
		fetches := session.PollFetches(ctx)
		if err := errors.Join(fetches.Err(), session.Begin()); err != nil {
			return err
		}
		input := make(consumed)
		for record := range fetches.RecordsAll() {
			input.add(record.Partition, record.Offset)
		}
		seen, err := l.begin(holder, id, input, func(partition int32, value []byte, acknowledged func(int64)) error {
			stored, err := session.ProduceSync(ctx, &kgo.Record{Topic: l.output.Name, Partition: partition, Value: value}).First()
			if err == nil {
				acknowledged(stored.Offset)
			}
			return err
		})
		fate := pickFate()
		if fate == toSuccessor {
			return nil
		}
		commits := fate == toCommit && err == nil
		if commits {
			seen.Committing()
		}
		committed, err := session.End(ctx, kgo.TransactionEndTry(commits))
		if err != nil {
			return err
		}
		seen.Ended(committed)
	}
	return nil
}
