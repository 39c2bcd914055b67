package session

import (
	"cmp"
	"log/slog"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
)

// Resolve is ResolveFor for a request that only describes.
func (s *Session) Resolve(topic string, index int32) (codec.PartitionID, error) {
	return s.ResolveFor(codec.OpDescribe, topic, index)
}

// ResolveFor turns a topic's name and a partition's index into its id. A caller that lacks
// the operation is not told whether there is such a topic. It does not block.
func (s *Session) ResolveFor(operation codec.Operation, topic string, index int32) (codec.PartitionID, error) {
	if err := s.Authorize(operation, Topic(topic)); err != nil {
		return codec.PartitionID{}, err
	}
	return s.core.config.Broker.Resolve(topic, index)
}

// ResolveAfresh is ResolveFor that also knows a partition which was just created through another broker.
func (c *Call) ResolveAfresh(operation codec.Operation, topic string, index int32) (codec.PartitionID, error) {
	if err := c.Authorize(operation, Topic(topic)); err != nil {
		return codec.PartitionID{}, err
	}
	return c.resolveAfresh(topic, index)
}

func (c *Call) resolveAfresh(topic string, index int32) (codec.PartitionID, error) {
	id, err := c.core.config.Broker.Resolve(topic, index)
	if err != nil && c.refreshView() {
		return c.core.config.Broker.Resolve(topic, index)
	}
	return id, err
}

// TopicName returns name as a string, and allocates only if there is no such topic.
func (s *Session) TopicName(name []byte) string {
	if topic := s.core.config.Broker.View().Topics[string(name)]; topic != nil {
		return topic.Name
	}
	return string(name)
}

// FindTopic returns the name of the topic that has an id. It catches up with the cluster before it says no.
// The name is for further calls. It is not for a caller that may not describe the topic.
func (c *Call) FindTopic(id codec.TopicID) (name string, found bool) {
	topic := c.core.config.Broker.Cluster().Topic(id)
	if topic == nil && c.refreshView() {
		topic = c.core.config.Broker.Cluster().Topic(id)
	}
	if topic == nil {
		return "", false
	}
	return topic.Name, true
}

// ListOffsets finds, in each partition, the first committed offset at or after a time.
func (c *Call) ListOffsets(request codec.ListOffsetsRequest) (codec.ListOffsetsReply, error) {
	found, err := eachPartition(request.Partitions, c.ListOffset)
	return codec.ListOffsetsReply{Partitions: found}, err
}

// ListOffset is ListOffsets for one partition.
func (c *Call) ListOffset(query codec.OffsetQuery) codec.FoundOffset {
	if err := c.AuthorizeByID(codec.OpDescribe, query.Topic); err != nil {
		return codec.FoundOffset{Err: errcode.AsError(err)}
	}
	return c.core.config.Broker.ListOffset(query)
}

// LatestRecord finds a partition's first committed record that has the highest timestamp.
func (c *Call) LatestRecord(id codec.PartitionID, leaderEpoch int32) codec.FoundOffset {
	if err := c.AuthorizeByID(codec.OpDescribe, id.Topic); err != nil {
		return codec.FoundOffset{Err: errcode.AsError(err)}
	}
	return c.core.config.Broker.LatestRecord(id, leaderEpoch)
}

// Leader returns a partition's live leader, as the caller reaches it, if this broker knows one. It does not block.
func (s *Session) Leader(id codec.PartitionID) (leader codec.BrokerAddress, leaderEpoch int32, known bool) {
	return s.core.config.Broker.Leader(id, s.Caller().Listener)
}

// AwaitPreferredLeader returns once a partition's first replica leads it.
func (c *Call) AwaitPreferredLeader(id codec.PartitionID) error {
	if err := c.Authorize(codec.OpAlter, Cluster); err != nil {
		return err
	}
	return c.core.config.Broker.AwaitPreferredLeader(c.ctx, id)
}

// DescribeDir lists the logs in this broker's data directory.
func (c *Call) DescribeDir() (broker.DirDescription, error) {
	if err := c.Authorize(codec.OpDescribe, Cluster); err != nil {
		return broker.DirDescription{}, err
	}
	if err := c.reserveListing(); err != nil {
		return broker.DirDescription{}, err
	}
	return c.core.config.Broker.DescribeDir(c.ctx)
}

// PartitionStatus says how partitions that this broker leads stand.
func (c *Call) PartitionStatus(request codec.PartitionStatusRequest) (codec.PartitionStatusReply, error) {
	statuses, err := eachPartition(request.Partitions, func(id codec.PartitionID) codec.PartitionStatus {
		if err := c.AuthorizeByID(codec.OpDescribe, id.Topic); err != nil {
			return codec.PartitionStatus{Err: errcode.AsError(err)}
		}
		return c.core.config.Broker.PartitionStatus(id)
	})
	return codec.PartitionStatusReply{Partitions: statuses}, err
}

func eachPartition[Query, Result any](queries []Query, serve func(Query) Result) ([]Result, error) {
	if err := checkCount(len(queries), "partitions"); err != nil {
		return nil, err
	}
	results := make([]Result, len(queries))
	for i, query := range queries {
		results[i] = serve(query)
	}
	return results, nil
}

// EpochEnd finds the latest epoch of a log that is not above epoch, and its end.
func (c *Call) EpochEnd(id codec.PartitionID, currentEpoch, epoch int32) (found int32, endOffset int64, err error) {
	if err := c.AuthorizeByID(codec.OpDescribe, id.Topic); err != nil {
		return codec.NoEpoch, codec.NoOffset, err
	}
	return c.core.config.Broker.EpochEnd(id, currentEpoch, epoch)
}

// Trim removes a partition's records before an offset, on every replica.
func (c *Call) Trim(request codec.TrimRequest) (codec.TrimReply, error) {
	if err := cmp.Or(c.AuthorizeByID(codec.OpDelete, request.Topic), c.refuseInternal(request.Topic)); err != nil {
		return codec.TrimReply{}, err
	}
	reply, err := c.core.config.Broker.Trim(c.ctx, request)
	c.Audit("trim", err, c.topicAttribute(request.Topic), slog.Int("partition", int(request.Index)), slog.Int64("before_offset", request.BeforeOffset))
	return reply, err
}

func (s *Session) topicAttribute(id codec.TopicID) slog.Attr {
	if topic := s.core.config.Broker.Cluster().Topic(id); topic != nil {
		return slog.String("topic", topic.Name)
	}
	return slog.String("topic_id", id.String())
}
