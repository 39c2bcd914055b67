package group

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/server/group/rules"
)

// Join returns once the group's next generation has gathered and is stored.
func (c *Coordinator) Join(ctx context.Context, request codec.JoinGroupRequest) (codec.JoinGroupReply, error) {
	reply, err := c.await(ctx, request.Group, rules.Join{JoinGroupRequest: request, Unique: rand.Text()})
	c.logRefusal(request.Group, request.ClientID, request.ClientHost, err)
	return reply.Join, err
}

// Sync returns a member's share, once the leader's assignment is stored.
func (c *Coordinator) Sync(ctx context.Context, request codec.SyncGroupRequest) (codec.SyncGroupReply, error) {
	reply, err := c.await(ctx, request.Group, rules.Sync(request))
	return reply.Sync, err
}

// Heartbeat renews a member's session, and tells it of a rebalance.
func (c *Coordinator) Heartbeat(ctx context.Context, member codec.GroupMember) (codec.Empty, error) {
	return codec.Empty{}, c.apply(ctx, member.Group, rules.Heartbeat(member))
}

// Leave removes a member at once.
func (c *Coordinator) Leave(ctx context.Context, member codec.GroupMember) (codec.Empty, error) {
	return codec.Empty{}, c.apply(ctx, member.Group, rules.Leave(member))
}

// Delete removes a group that has no members, and its offsets.
func (c *Coordinator) Delete(ctx context.Context, request codec.GroupRequest) (codec.Empty, error) {
	err := c.apply(ctx, request.Group, rules.Delete(request))
	if err == nil {
		c.config.Logger.Info("group deleted", "group", request.Group)
	}
	return codec.Empty{}, err
}

// Commit moves all the offsets or none, and returns nil once that is committed
// in the offsets topic. After a retriable error they may have moved or not.
func (c *Coordinator) Commit(ctx context.Context, request codec.CommitOffsetsRequest) (codec.Empty, error) {
	if err := c.checkPartitions(ctx, request.Offsets); err != nil {
		return codec.Empty{}, err
	}
	if c.broker.View().FeatureLevel < feature.Level2 {
		request.RetentionMillis = 0 // The first release takes such commits too, and has no format for it.
	}
	return codec.Empty{}, c.apply(ctx, request.Group, rules.Commit(request))
}

// DeleteOffsets removes some of a group's offsets.
func (c *Coordinator) DeleteOffsets(ctx context.Context, request codec.DeleteOffsetsRequest) (codec.DeleteOffsetsReply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.await(ctx, request.Group, rules.DeleteOffsets(request))
	if err == nil && len(request.Partitions) > len(reply.Deleted.Subscribed) {
		c.config.Events.Info("committed offsets deleted", "group", request.Group, "topics", len(request.Partitions)-len(reply.Deleted.Subscribed))
	}
	return reply.Deleted, err
}

// Offsets returns a group's committed offsets in the topics that exist today.
func (c *Coordinator) Offsets(ctx context.Context, request codec.FetchOffsetsRequest) (codec.FetchOffsetsReply, error) {
	// A lease is not enough: a broker can be evicted while it holds one, and its successor may
	// have newer offsets. A member that began from the older ones would read records again.
	if !request.ForDisplay {
		if err := c.syncView(ctx); err != nil {
			return codec.FetchOffsetsReply{}, err
		}
	}
	reply, err := queryGroup(ctx, c, request.Group, func(state *rules.Shard) (reply codec.FetchOffsetsReply, _ error) {
		if request.Member != nil {
			if err := state.CheckReader(*request.Member); err != nil {
				return reply, err
			}
		}
		if reply.Offsets = state.Offsets(request.Group); request.Stable {
			reply.Unstable = state.Unstable(request.Group)
		}
		return reply, nil
	})
	if err != nil {
		return codec.FetchOffsetsReply{}, err
	}
	wanted := slices.Sorted(slices.Values(request.Topics))
	hidden := func(topic string, id codec.TopicID) bool {
		_, found := slices.BinarySearch(wanted, topic)
		return len(wanted) > 0 && !found || !c.topicExists(topic, id)
	}
	reply.Offsets = slices.DeleteFunc(reply.Offsets, func(o codec.GroupOffset) bool { return hidden(o.Topic, o.TopicID) })
	reply.Unstable = slices.DeleteFunc(reply.Unstable, func(o codec.UnstableOffset) bool { return hidden(o.Topic, o.TopicID) })
	dropForeignEpochs(c.broker.View(), reply.Offsets)
	return reply, nil
}

// Describe returns a group and its members.
func (c *Coordinator) Describe(ctx context.Context, request codec.GroupRequest) (codec.GroupDescription, error) {
	return queryGroup(ctx, c, request.Group, func(state *rules.Shard) (codec.GroupDescription, error) {
		return state.Describe(request.Group)
	})
}

// List returns all groups that this broker coordinates, or a retriable error.
func (c *Coordinator) List(ctx context.Context, _ codec.Empty) (codec.ListGroupsReply, error) {
	shards, err := c.shards.Current(ctx)
	if err != nil {
		return codec.ListGroupsReply{}, err
	}
	reply := codec.ListGroupsReply{Groups: []codec.GroupDescription{}}
	for _, s := range shards {
		groups, err := query(ctx, s, func(state *rules.Shard) ([]codec.GroupDescription, error) { return state.List(), nil })
		if err != nil {
			return codec.ListGroupsReply{}, err
		}
		reply.Groups = append(reply.Groups, groups...)
	}
	return reply, nil
}

// Committed returns the offsets of the groups that this broker coordinates, for
// metrics. So that a scrape never hangs, it leaves out shards that are slow to answer.
func (c *Coordinator) Committed() map[string][]codec.GroupOffset {
	committed := make(map[string][]codec.GroupOffset)
	for _, s := range c.shards.Led() {
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		groups, _ := query(ctx, s, allOffsets)
		cancel()
		for name, offsets := range groups {
			committed[name] = slices.DeleteFunc(offsets, c.inDeletedTopic)
		}
	}
	return committed
}

func allOffsets(state *rules.Shard) (map[string][]codec.GroupOffset, error) {
	offsets := make(map[string][]codec.GroupOffset)
	for _, g := range state.List() {
		offsets[g.Group] = state.Offsets(g.Group)
	}
	return offsets, nil
}

// await waits for as long as the rules do, which bound that by the rebalance timeout.
func (c *Coordinator) await(ctx context.Context, group string, event rules.Event) (rules.Reply, error) {
	s, err := c.shardOf(ctx, group)
	if err != nil {
		return rules.Reply{}, err
	}
	// A write that is bound to fail would cost all groups of the shard a reload,
	// and a joining member its id, with which it would start over for ever.
	if _, writesNothing := event.(rules.Heartbeat); !writesNothing {
		if err := s.CheckReplicas(); err != nil {
			return rules.Reply{}, err
		}
	}
	return send(ctx, s, event)
}

func (c *Coordinator) apply(ctx context.Context, group string, event rules.Event) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.await(ctx, group, event)
	return err
}

func queryGroup[T any](ctx context.Context, c *Coordinator, group string, read func(*rules.Shard) (T, error)) (result T, err error) {
	s, err := c.shardOf(ctx, group)
	if err != nil {
		return result, err
	}
	return query(ctx, s, read)
}
