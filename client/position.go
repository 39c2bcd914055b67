package client

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// Position is a place in a partition. The zero value is Start.
type Position struct {
	kind  positionKind
	value int64
	// topicID, if set, is the only topic in which an offset means anything.
	topicID     codec.TopicID
	uncommitted bool
}

type positionKind int8

const (
	positionStart positionKind = iota
	positionLast
	positionOffset
	positionTime
)

// Start is the oldest record that a partition still has.
func Start() Position { return Position{} }

// End is the offset after a partition's last committed record. While a
// transaction is open in the partition, End stays at its first record.
func End() Position { return Last(0) }

// Last is count offsets before End, but not before Start.
func Last(count int64) Position { return Position{kind: positionLast, value: max(count, 0)} }

// AtOffset is exactly that offset, whether or not the partition has it.
func AtOffset(offset int64) Position { return Position{kind: positionOffset, value: offset} }

// AtTime is the first record with a timestamp at or after t, or End if none is so late.
func AtTime(t time.Time) Position {
	if t.UnixMilli() < 0 {
		return Start()
	}
	return Position{kind: positionTime, value: t.UnixMilli()}
}

// Uncommitted is p as a consumer with [ConsumerConfig.Uncommitted] takes it: End,
// Last and AtTime look past open transactions, up to the high watermark.
func (p Position) Uncommitted() Position {
	p.uncommitted = true
	return p
}

// committedAt is AtOffset in the topic with that id, and Start in any later
// topic of the same name.
func committedAt(topicID codec.TopicID, offset int64) Position {
	return Position{kind: positionOffset, value: offset, topicID: topicID}
}

// times lists what a leader must look up to resolve p in the given topic.
func (p Position) times(topicID codec.TopicID) []int64 {
	switch {
	case p.kind == positionOffset && (p.topicID == topicID || p.topicID == codec.TopicID{}):
		return nil
	case p.kind == positionTime:
		return []int64{p.value}
	case p.kind == positionLast && p.value == 0:
		return []int64{codec.TimeEnd}
	case p.kind == positionLast:
		return []int64{codec.TimeStart, codec.TimeEnd}
	default:
		return []int64{codec.TimeStart}
	}
}

// offset resolves p from the answers to its times.
func (p Position) offset(found []codec.FoundOffset) (int64, error) {
	for _, answer := range found {
		if answer.Err != nil {
			return 0, answer.Err
		}
	}
	switch len(found) {
	case 0:
		return p.value, nil
	case 1:
		return found[0].Offset, nil
	default:
		return max(found[0].Offset, found[1].Offset-p.value), nil
	}
}

// Offsets resolves positions, by asking the partitions' leaders.
func (c *Client) Offsets(ctx context.Context, positions map[TopicPartition]Position) (map[TopicPartition]int64, error) {
	places, err := c.resolve(ctx, positions)
	if err != nil {
		return nil, err
	}
	offsets := make(map[TopicPartition]int64, len(places))
	for partition, at := range places {
		offsets[partition] = at.offset
	}
	return offsets, nil
}

// TopicOffsets resolves one position in each partition of a topic, in order.
func (c *Client) TopicOffsets(ctx context.Context, topic string, position Position) ([]int64, error) {
	places, err := c.resolveTopic(ctx, topic, position)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, len(places))
	for partition, at := range places {
		offsets[partition.Partition] = at.offset
	}
	return offsets, nil
}

func (c *Client) resolveTopic(ctx context.Context, topic string, position Position) (map[TopicPartition]place, error) {
	view, err := c.lookUp(ctx, topic)
	if err != nil {
		return nil, err
	}
	positions := make(map[TopicPartition]Position, len(view.Partitions))
	for index := range int32(len(view.Partitions)) {
		positions[TopicPartition{topic, index}] = position
	}
	return c.resolve(ctx, positions)
}

// place is an offset in the topic that view describes.
type place struct {
	view   *topicView
	offset int64
}

func (c *Client) resolve(ctx context.Context, positions map[TopicPartition]Position) (map[TopicPartition]place, error) {
	places := make(map[TopicPartition]place, len(positions))
	err := c.retry(ctx, func(ctx context.Context) error {
		var open []TopicPartition
		var topics []string
		for _, partition := range slices.SortedFunc(maps.Keys(positions), comparePartitions) {
			if _, done := places[partition]; !done {
				open, topics = append(open, partition), append(topics, partition.Topic)
			}
		}
		views, err := c.askViews(ctx, slices.Compact(topics))
		if err != nil {
			return err
		}
		lookups := map[string]*offsetLookup{}
		for _, partition := range open {
			view, position := views[partition.Topic], positions[partition]
			if err := view.checkPartition(partition.Partition); err != nil {
				return err
			}
			times := position.times(view.ID)
			if len(times) == 0 {
				places[partition] = place{view, position.value}
				continue
			}
			to, err := view.leader(partition.Partition)
			if err != nil {
				return &PartitionError{partition, err}
			}
			if lookups[to.address] == nil {
				lookups[to.address] = new(offsetLookup)
			}
			lookups[to.address].add(wantedOffset{partition, position, view}, to, times)
		}
		for address, lookup := range lookups {
			if err := lookup.ask(ctx, c, address, places); err != nil {
				return err
			}
		}
		return nil
	})
	return places, err
}

// maxItemsPerCall keeps a list of partitions within codec.MaxJSONRequestBytes.
const maxItemsPerCall = 4096

// offsetLookup is the questions for one leader.
type offsetLookup struct {
	wanted  []wantedOffset
	queries []codec.OffsetQuery
}

type wantedOffset struct {
	partition TopicPartition
	position  Position
	view      *topicView
}

func (l *offsetLookup) add(wanted wantedOffset, to leader, times []int64) {
	l.wanted = append(l.wanted, wanted)
	for _, millis := range times {
		l.queries = append(l.queries, codec.OffsetQuery{PartitionID: to.id, LeaderEpoch: to.epoch, TimeMillis: millis, Uncommitted: wanted.position.uncommitted})
	}
}

func (l *offsetLookup) ask(ctx context.Context, c *Client, address string, places map[TopicPartition]place) error {
	var found []codec.FoundOffset
	for queries := range slices.Chunk(l.queries, maxItemsPerCall) {
		reply, err := call[codec.ListOffsetsReply](ctx, c, address, codec.TypeListOffsets, codec.ListOffsetsRequest{Partitions: queries})
		if err != nil {
			return err
		}
		found = append(found, reply.Partitions...)
	}
	if len(found) != len(l.queries) {
		return errMiscount(len(l.queries), len(found))
	}
	for _, wanted := range l.wanted {
		count := len(wanted.position.times(wanted.view.ID))
		offset, err := wanted.position.offset(found[:count])
		if err != nil {
			return &PartitionError{wanted.partition, fromLeader(err)}
		}
		places[wanted.partition], found = place{wanted.view, offset}, found[count:]
	}
	return nil
}
