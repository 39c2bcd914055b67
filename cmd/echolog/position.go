package main

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/position"
)

const positionHelp = `A POSITION applies to each partition: start, end, an offset, -20 (the last 20),
an RFC 3339 time such as 2026-01-31T09:00:00Z, or an age such as 15m.`

// positionFlag is a place in each partition. Its text is empty until it is set.
type positionFlag struct {
	text     string
	position client.Position
	// at is zero unless the position is a time or an age.
	at time.Time
}

func (f *positionFlag) Type() string   { return "POSITION" }
func (f *positionFlag) String() string { return f.text }

func (f *positionFlag) Set(text string) (err error) {
	*f, err = parsePosition(text, time.Now())
	return err
}

func parsePosition(text string, now time.Time) (positionFlag, error) {
	parsed, at, err := position.Parse(text, now)
	if err != nil {
		return positionFlag{}, err
	}
	return positionFlag{text: text, position: parsed, at: at}, nil
}

// allPartitions is the value of --partition when it is not given.
const allPartitions int32 = -1

// selectPartitions returns the partitions of topic that --partition names.
func selectPartitions(ctx context.Context, brokers *client.Client, topic string, only int32) ([]client.TopicPartition, error) {
	found, err := brokers.Topic(ctx, topic)
	if err != nil {
		return nil, err
	}
	if only != allPartitions {
		return []client.TopicPartition{{Topic: topic, Partition: only}}, checkPartition(topic, only, int32(len(found.Partitions)))
	}
	partitions := make([]client.TopicPartition, len(found.Partitions))
	for i := range partitions {
		partitions[i] = client.TopicPartition{Topic: topic, Partition: int32(i)}
	}
	return partitions, nil
}

func checkPartition(topic string, partition, count int32) error {
	if partition >= count {
		return fmt.Errorf("%w: topic %q has partitions 0 to %d, and no partition %d", client.ErrUnknownPartition, topic, count-1, partition)
	}
	return nil
}

// offsets has one offset for each of some partitions.
type offsets = map[client.TopicPartition]int64

func positionsAt(found offsets) map[client.TopicPartition]client.Position {
	positions := make(map[client.TopicPartition]client.Position, len(found))
	for partition, offset := range found {
		positions[partition] = client.AtOffset(offset)
	}
	return positions
}

func resolve(ctx context.Context, brokers *client.Client, partitions []client.TopicPartition, at client.Position) (offsets, error) {
	positions := make(map[client.TopicPartition]client.Position, len(partitions))
	for _, partition := range partitions {
		positions[partition] = at
	}
	return brokers.Offsets(ctx, positions)
}

// resolveUpToEnd refuses an offset that some partition has not come to.
func resolveUpToEnd(ctx context.Context, brokers *client.Client, partitions []client.TopicPartition, at client.Position) (offsets, error) {
	// In this order, a log that grows meanwhile cannot put its own end out of range.
	found, err := resolve(ctx, brokers, partitions, at)
	if err != nil {
		return nil, err
	}
	ends, err := resolve(ctx, brokers, partitions, client.End().Uncommitted())
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		if found[p] > ends[p] {
			return nil, fmt.Errorf(`%w: partition %d of topic %q ends at %d, before %d; give a lower offset, or "end"`,
				client.ErrOffsetOutOfRange, p.Partition, p.Topic, ends[p], found[p])
		}
	}
	return found, nil
}

// resolveInRange refuses an offset that some partition does not hold.
func resolveInRange(ctx context.Context, brokers *client.Client, partitions []client.TopicPartition, at client.Position) (offsets, error) {
	// In this order, a log that moves meanwhile cannot put start or end out of range.
	starts, err := resolve(ctx, brokers, partitions, client.Start())
	if err != nil {
		return nil, err
	}
	found, err := resolve(ctx, brokers, partitions, at)
	if err != nil {
		return nil, err
	}
	ends, err := resolve(ctx, brokers, partitions, client.End().Uncommitted())
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		if found[p] < starts[p] || found[p] > ends[p] {
			return nil, fmt.Errorf("%w: partition %d of topic %q starts at %d and ends at %d; %d lies outside",
				client.ErrOffsetOutOfRange, p.Partition, p.Topic, starts[p], ends[p], found[p])
		}
	}
	return found, nil
}
