package group

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/zkmeta"
)

// ConsumerHeartbeat serves a member of the consumer protocol. One that joins with no id gets one.
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, heartbeat codec.ConsumerHeartbeatRequest) (codec.ConsumerHeartbeatReply, error) {
	if err := c.broker.View().FeatureLevel.Require(feature.Level2, "the consumer group protocol"); err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := c.shardOf(ctx, heartbeat.Group)
	if err != nil {
		return codec.ConsumerHeartbeatReply{}, err
	}
	if heartbeat.MemberID == "" && heartbeat.MemberEpoch == codec.JoinEpoch {
		heartbeat.MemberID = rand.Text()
	}
	reply, err := send(ctx, s, rules.ConsumerHeartbeat{ConsumerHeartbeatRequest: heartbeat, Unwritable: s.CheckReplicas()})
	c.logRefusal(heartbeat.Group, heartbeat.ClientID, heartbeat.ClientHost, err)
	return reply.Consumer, err
}

// DescribeConsumers returns a group of the consumer protocol. Any other is unknown.
func (c *Coordinator) DescribeConsumers(ctx context.Context, request codec.GroupRequest) (codec.ConsumerGroupDescription, error) {
	return queryGroup(ctx, c, request.Group, func(state *rules.Shard) (codec.ConsumerGroupDescription, error) {
		return state.DescribeConsumers(request.Group)
	})
}

// catalogCache keeps one Catalog for all shards. Most views change no topic's id or
// size, and then it stays the same one, which spares the groups a new look at their topics.
type catalogCache struct {
	mutex   sync.Mutex
	view    *zkmeta.View
	catalog *rules.Catalog
}

func (c *catalogCache) current(b Broker) *rules.Catalog {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if view := b.View(); view != c.view {
		topics := make(map[string]rules.Topic, len(view.Topics))
		for name, topic := range view.Topics {
			topics[name] = rules.Topic{ID: topic.ID, Partitions: int32(len(topic.Partitions))}
		}
		if c.view = view; c.catalog == nil || !c.catalog.Has(topics) {
			c.catalog = rules.NewCatalog(topics)
		}
	}
	return c.catalog
}
