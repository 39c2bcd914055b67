package drill

import (
	"context"
	"fmt"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/check"
)

// verify reads the topic afresh through a consumer and from each replica's files,
// and has the checker compare both with all that the clients saw. Writes must have ended.
func (r *run) verify(ctx context.Context) error {
	ends, err := r.awaitCommitted(ctx)
	if err != nil {
		return err
	}
	total := sum(ends)
	readCtx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := r.consume(readCtx, "final consumer", func(next []int64) bool { return allReached(next, ends) }); err != nil {
		return fmt.Errorf("read the topic back: %w", err)
	}

	logs := make([][]check.Log, len(r.histories))
	for _, id := range brokerIDs {
		replica, err := r.readReplica(ctx, id)
		if err != nil {
			return err
		}
		for partition, log := range replica {
			logs[partition] = append(logs[partition], log)
		}
	}
	for partition, history := range r.histories {
		if err := history.Verify(logs[partition]...); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	r.say("read back %d records: all %d that were acknowledged are there once, at their offsets, in order", total, r.totals().Acknowledged)
	r.say("compared the files of %s: the same %d records, offsets and leader epochs", nameBrokers(brokerIDs), total)
	return nil
}

// awaitCommitted waits until every replica is in sync and all is committed, and returns the end offsets.
func (r *run) awaitCommitted(ctx context.Context) (ends []int64, err error) {
	err = await(ctx, "the replicas to catch up", func(ctx context.Context) error {
		topic, err := r.client.DescribeTopic(ctx, r.topic)
		if err != nil {
			return err
		}
		ends = nil
		for _, p := range topic.Partitions {
			if p.Err != nil || len(p.ISR) != len(p.Replicas) || p.HighWatermark != p.EndOffset {
				return fmt.Errorf("%+v", p)
			}
			ends = append(ends, p.EndOffset)
		}
		return nil
	})
	return ends, err
}

// consume reads the topic from its start into the histories, until done or an error.
// It tells done how many records of each partition it has read.
func (r *run) consume(ctx context.Context, name string, done func(read []int64) bool) error {
	consumer, err := r.client.NewConsumer(client.ConsumerConfig{})
	if err != nil {
		return err
	}
	defer consumer.Close()
	if err := consumer.Subscribe(ctx, r.topic, client.Start()); err != nil {
		return err
	}
	for read := make([]int64, len(r.histories)); !done(read); {
		records, err := consumer.Poll(ctx, 0)
		if err != nil {
			return err
		}
		for _, record := range records {
			r.histories[record.Partition].Read(name, string(record.Value), record.Offset)
			read[record.Partition]++
		}
	}
	return nil
}

func allReached(offsets, ends []int64) bool {
	for partition, end := range ends {
		if offsets[partition] < end {
			return false
		}
	}
	return true
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (r *run) totals() (total check.Counts) {
	for _, history := range r.histories {
		counts := history.Counts()
		total.Sent += counts.Sent
		total.Acknowledged += counts.Acknowledged
		total.Read += counts.Read
	}
	return total
}
