package client

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// TopicSpec describes a new topic. A count of 0 means the broker's default.
type TopicSpec struct {
	Name       string
	Partitions int32
	Replicas   int32
	// Settings are written as on the command line, such as "retention-time": "7d".
	Settings map[string]string
}

// CreateTopic returns the new topic with the settings in force, or
// ErrTopicExists. A retry of its own is never mistaken for another's topic.
func (c *Client) CreateTopic(ctx context.Context, spec TopicSpec) (Topic, error) {
	if err := naming.CheckTopic(spec.Name); err != nil {
		return Topic{}, err
	}
	created, err := callAny[codec.TopicMetadata](ctx, c, codec.TypeCreateTopic, codec.CreateTopicRequest{
		Name: spec.Name, Partitions: spec.Partitions, Replicas: spec.Replicas, Settings: spec.Settings, ID: codec.NewTopicID(),
	})
	if err != nil {
		return Topic{}, err
	}
	c.directory.suspect()
	return newTopic(&created), nil
}

// TopicChange describes a change to a live topic.
type TopicChange struct {
	// Partitions is the new count, which cannot be lower; 0 keeps it. Adding
	// partitions changes where keys go.
	Partitions int32
	// Settings change, and those named in Reset go back to their defaults.
	Settings map[string]string
	Reset    []string
}

// AlterTopic applies all of a change or none, and returns the topic as it then is.
func (c *Client) AlterTopic(ctx context.Context, name string, change TopicChange) (Topic, error) {
	altered, err := callAny[codec.TopicMetadata](ctx, c, codec.TypeAlterTopic, codec.AlterTopicRequest{
		Name: name, Partitions: change.Partitions, Settings: change.Settings, Reset: change.Reset,
	})
	if err != nil {
		return Topic{}, err
	}
	c.directory.suspect()
	return newTopic(&altered), nil
}

// DeleteTopic removes a topic and its records. Its retries spare a later topic
// of the same name.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	view, err := c.lookUp(ctx, name)
	if err != nil {
		return err
	}
	_, err = callAny[codec.Empty](ctx, c, codec.TypeDeleteTopic, codec.DeleteTopicRequest{Name: name, ID: view.ID})
	c.directory.suspect()
	return err
}

// Trim removes a partition's records before a position, which is at most End,
// and returns the partition's start offset. The trim holds across a failover.
func (c *Client) Trim(ctx context.Context, partition TopicPartition, before Position) (startOffset int64, err error) {
	places, err := c.resolve(ctx, map[TopicPartition]Position{partition: before})
	if err != nil {
		return 0, err
	}
	at := places[partition]
	if at.offset < 0 {
		return 0, &PartitionError{partition, errcode.Errorf(errcode.OffsetOutOfRange, "offset %d is negative", at.offset)}
	}
	err = c.retry(ctx, func(ctx context.Context) error {
		views, err := c.askViews(ctx, []string{partition.Topic})
		if err != nil {
			return err
		}
		to, err := views[partition.Topic].leader(partition.Partition)
		if err != nil {
			return err
		}
		if to.id.Topic != at.view.ID {
			return ErrTopicRecreated
		}
		reply, err := call[codec.TrimReply](ctx, c, to.address, codec.TypeTrim, codec.TrimRequest{PartitionID: to.id, BeforeOffset: at.offset})
		startOffset = reply.StartOffset
		return fromLeader(err)
	})
	if err != nil {
		return 0, &PartitionError{partition, err}
	}
	return startOffset, nil
}

// Recovery describes the return of an offline partition, planned or done.
type Recovery struct {
	// Offline is why the partition had no leader.
	Offline string
	// Broker has the replica that is kept.
	Broker int32
	Lost   []OffsetRange
	// Incomplete says that more than Lost may be lost, or replaced by records that were
	// never acknowledged: no running replica shows what was committed, or a log has lost its manifest.
	Incomplete bool
	Applied    bool
	// AsidePath is where Broker keeps the bytes that it removed.
	AsidePath string
}

// OffsetRange is the offsets from From up to, and not including, Until.
type OffsetRange struct{ From, Until int64 }

// Recover brings an offline partition back on its best replica. Without
// acceptDataLoss it changes nothing, and only says what would be lost.
func (c *Client) Recover(ctx context.Context, partition TopicPartition, acceptDataLoss bool) (Recovery, error) {
	reply, err := callAny[codec.RecoverReply](ctx, c, codec.TypeRecover, codec.RecoverRequest{
		Topic: partition.Topic, Partition: partition.Partition, AcceptDataLoss: acceptDataLoss,
	})
	if err != nil {
		return Recovery{}, err
	}
	recovery := Recovery{Offline: reply.Offline, Broker: reply.Broker, Incomplete: reply.Incomplete, Applied: reply.Applied, AsidePath: reply.AsidePath}
	for _, lost := range reply.Lost {
		recovery.Lost = append(recovery.Lost, OffsetRange(lost))
	}
	return recovery, nil
}
