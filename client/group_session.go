package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A cooperative rebalance has a second round, which those who gave nothing up
// learn of by heartbeat. So heartbeats are quick for a while after each round.
const (
	quickHeartbeatInterval = 50 * time.Millisecond
	quickHeartbeatTime     = time.Second
)

func (g *GroupConsumer) keepSession() {
	var quickUntil time.Time
	for {
		interval := g.config.HeartbeatInterval
		if time.Now().Before(quickUntil) {
			interval = min(interval, quickHeartbeatInterval)
		}
		select {
		case <-time.After(interval):
			if err := g.client.retry(g.ctx, g.heartbeat); err != nil {
				g.report("sending a heartbeat", err)
			}
		case <-g.rebalanced:
			quickUntil = time.Now().Add(quickHeartbeatTime)
		case <-g.ctx.Done():
			return
		}
	}
}

func (g *GroupConsumer) heartbeat(ctx context.Context) error {
	g.mu.Lock()
	member, joining := g.member, g.joining
	g.mu.Unlock()
	if joining || member.Generation == codec.NoGeneration {
		return nil
	}
	_, err := tryCoordinator[codec.Empty](ctx, g.coordinator, codec.TypeHeartbeat, member)
	if !expelled(err) && !errors.Is(err, errcode.RebalanceInProgress) {
		return err
	}
	g.heed(member, err)
	return nil
}

// heed acts on a refusal of member, unless a later join has overtaken it.
func (g *GroupConsumer) heed(member codec.GroupMember, refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.joining || g.member != member:
	case expelled(refusal):
		g.loseAll(refusal)
	default:
		signal(g.rejoin)
	}
}

// topicShapes has the zero shape for a topic that does not exist.
type topicShapes map[string]topicShape

type topicShape struct {
	id         codec.TopicID
	partitions int32
}

func (c *Client) shapes(ctx context.Context, topics []string) (topicShapes, error) {
	shapes := make(topicShapes, len(topics))
	return shapes, c.retry(ctx, func(ctx context.Context) error {
		reply, err := c.askMetadata(ctx, codec.MetadataRequest{Topics: topics})
		for _, topic := range reply.Topics {
			if err := topic.Err.Err(); retriable(err) {
				return err
			}
			shapes[topic.Name] = topicShape{topic.ID, int32(len(topic.Partitions))}
		}
		return err
	})
}

// watchTopics asks for a rebalance when a topic grows, goes or comes. A leader
// watches the topics of all members.
func (g *GroupConsumer) watchTopics() {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-g.ctx.Done():
			return
		}
		g.mu.Lock()
		member, known := g.member, g.assignedFor
		g.mu.Unlock()
		if len(known) == 0 {
			continue
		}
		// Heartbeats report a cluster that does not answer.
		if current, err := g.client.shapes(g.ctx, slices.Sorted(maps.Keys(known))); err == nil && !maps.Equal(current, known) {
			g.heed(member, errcode.RebalanceInProgress)
		}
	}
}
