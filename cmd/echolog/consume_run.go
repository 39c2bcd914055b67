package main

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// recordSource is a consumer, on its own or in a group.
type recordSource interface {
	Poll(ctx context.Context, maxRecords int) ([]client.Record, error)
	Buffered() bool
	Pause(...client.TopicPartition)
	Seek(context.Context, client.TopicPartition, client.Position) error
	// Assignment is stable unless a rebalance is about to change it.
	Assignment() (progress map[client.TopicPartition]client.Progress, stable bool)
}

type loneConsumer struct{ *client.Consumer }

func (c loneConsumer) Assignment() (map[client.TopicPartition]client.Progress, bool) {
	return c.Consumer.Assignment(), true
}

// consumption is one run of consume.
type consumption struct {
	consumeOptions
	cmd *cobra.Command
	// ends has the first offset not to print, by partition. It is nil if there is none.
	ends    offsets
	printer recordPrinter
	meter   *meter
}

func newConsumption(cmd *cobra.Command, options consumeOptions, ends offsets) *consumption {
	if options.count == noCount {
		options.count = math.MaxInt64
	}
	return &consumption{
		consumeOptions: options, cmd: cmd, ends: ends,
		printer: recordPrinter{out: cmd.OutOrStdout(), separator: options.separator, asJSON: options.asJSON, format: options.format},
		meter:   newMeter(cmd, isTerminal(os.Stdout)),
	}
}

func (c *consumption) config() client.ConsumerConfig {
	return client.ConsumerConfig{OutOfRange: client.OutOfRangeNearest, OnSkip: c.reportSkip, Uncommitted: c.uncommitted, Rack: c.rack}
}

func (c *consumption) reportSkip(skip client.Skip) {
	c.meter.erase()
	switch {
	case skip.Recreated:
		notef(c.cmd, "partition %d: the topic was deleted and created again; reading the new one from its start", skip.Partition)
	case skip.To > skip.From:
		notef(c.cmd, "partition %d: offsets %d to %d were removed before they were read", skip.Partition, skip.From, skip.To-1)
	default:
		notef(c.cmd, "partition %d: offset %d is past the end; going on from %d", skip.Partition, skip.From, skip.To)
	}
}

func (c *consumption) readAlone(brokers *client.Client, topic string, partitions []client.TopicPartition) error {
	ctx := c.cmd.Context()
	starts, err := resolveInRange(ctx, brokers, partitions, c.from.position)
	if err != nil {
		return err
	}
	consumer, err := brokers.NewConsumer(c.config())
	if err != nil {
		return err
	}
	defer consumer.Close()
	if c.partition == allPartitions && c.ends == nil {
		err = consumer.Subscribe(ctx, topic, c.from.position)
	} else {
		err = consumer.Assign(ctx, positionsAt(starts))
	}
	if err != nil {
		return err
	}
	return c.printAll(loneConsumer{consumer})
}

// readAsMember relies on automatic commits, which cover only what came before
// the latest Poll: printAll has written all of that out.
func (c *consumption) readAsMember(brokers *client.Client, topic string, partitions []client.TopicPartition) error {
	// A start is committed, and one past the end would skip records to come. One
	// that retention has passed is no reason to stop a group that has moved on.
	if _, err := resolveUpToEnd(c.cmd.Context(), brokers, partitions, c.from.position); err != nil {
		return err
	}
	member, err := brokers.NewGroupConsumer(c.cmd.Context(), client.GroupConfig{
		Group: c.group, Topics: []string{topic}, Start: c.from.position, Assignor: client.Assignor(c.assignor), ConsumerConfig: c.config(),
	})
	if err != nil {
		return err
	}
	leaving := context.WithoutCancel(c.cmd.Context())
	stopped := c.printAll(member)
	if stopped == nil || errors.Is(stopped, context.Canceled) {
		if err := member.Commit(leaving); err != nil {
			stopped = errors.Join(err, errors.New("the last records printed are not committed, and the group will get them again"))
		}
	}
	if err := member.Close(leaving); stopped == nil {
		return err
	}
	return stopped
}

// printAll returns nil or context.Canceled only when each partition's position
// is just after what has been written out.
func (c *consumption) printAll(source recordSource) error {
	for c.meter.records < c.count && (!c.atEnd(source) || source.Buffered()) {
		if err := c.cmd.Context().Err(); err != nil {
			return err
		}
		wanted := min(c.count-c.meter.records, math.MaxInt32)
		if c.key != nil {
			wanted = math.MaxInt32 // Most are left out, and no group commits them.
		}
		records, err := source.Poll(c.cmd.Context(), int(wanted))
		if err != nil {
			return err
		}
		if err := c.print(source, records); err != nil {
			return err
		}
		c.meter.tick()
	}
	return nil
}

func (c *consumption) print(source recordSource, records []client.Record) error {
	var withheld offsets
	partition, end := client.TopicPartition{Partition: allPartitions}, int64(math.MaxInt64)
	for i := range records {
		record := &records[i]
		if record.Partition != partition.Partition && c.ends != nil {
			partition = client.TopicPartition{Topic: record.Topic, Partition: record.Partition}
			end = c.ends[partition]
		}
		if record.Offset < end {
			if c.leavesOut(record) {
				continue
			}
			if err := c.printer.print(record); err != nil {
				return err
			}
			c.meter.add(record.Key, record.Value)
		} else if _, noted := withheld[partition]; !noted {
			if withheld == nil {
				withheld = offsets{}
			}
			withheld[partition] = record.Offset
		}
	}
	if err := c.printer.flush(); err != nil {
		return err
	}
	// Records past the end go back, so that no commit covers them.
	for partition, first := range withheld {
		source.Pause(partition)
		err := source.Seek(context.WithoutCancel(c.cmd.Context()), partition, client.AtOffset(first))
		if err != nil && !errors.Is(err, client.ErrPartitionsLost) {
			return err
		}
	}
	return nil
}

func (c *consumption) leavesOut(record *client.Record) bool {
	return c.key != nil && (record.Key == nil || !bytes.Equal(record.Key, c.key) || c.meter.records == c.count)
}

func (c *consumption) atEnd(source recordSource) bool {
	if c.ends == nil {
		return false
	}
	assignment, stable := source.Assignment()
	for partition, progress := range assignment {
		end := c.ends[partition]
		if !c.follow && progress.HighWatermark >= 0 {
			// A topic that was created again meanwhile may never get so far.
			end = min(end, progress.HighWatermark)
		}
		// A commit past the end must meet the leader's refusal, or it would stay
		// and hide the records to come.
		unchecked := progress.Offset > end && progress.HighWatermark < 0 && !progress.Paused
		if progress.Offset < end || unchecked {
			return false
		}
	}
	return stable
}

// finish tells the ordinary ways to stop from failures, and prints the summary.
func (c *consumption) finish(stopped error) error {
	c.meter.erase()
	switch {
	case isClosedPipe(stopped):
		return nil
	case stopped == nil, c.follow && errors.Is(stopped, context.Canceled):
		notef(c.cmd, "printed %v", c.meter)
		return nil
	}
	return stopped
}
