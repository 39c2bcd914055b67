package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// groupState is what a coordinator knows of a group. Its lag also needs the leaders' ends.
type groupState struct {
	group     Group
	committed map[TopicPartition]cursor
	owners    map[TopicPartition]string
	// topics are those that the group reads or has committed in, in order.
	topics []string
}

func newGroupState(description codec.GroupDescription, committed map[TopicPartition]cursor) groupState {
	state := groupState{group: newGroup(description), committed: committed, owners: map[TopicPartition]string{}}
	state.group.Members = membersOf(description)
	topics := map[string]bool{}
	for _, member := range state.group.Members {
		for _, partition := range member.Partitions {
			state.owners[partition], topics[partition.Topic] = member.ID, true
		}
	}
	for partition := range committed {
		topics[partition.Topic] = true
	}
	state.topics = slices.Sorted(maps.Keys(topics))
	return state
}

// measured returns the group with its lag in those of its topics that are described.
func (s groupState) measured(described map[string]Topic) Group {
	for _, name := range s.topics {
		topic := described[name]
		for _, p := range topic.Partitions {
			partition := TopicPartition{name, p.Partition}
			row := GroupPartition{TopicPartition: partition, Committed: codec.NoOffset, MemberID: s.owners[partition]}
			if at, found := s.committed[partition]; found && at.topicID.String() == topic.ID {
				row.Committed = at.offset
			}
			row.measure(p)
			s.group.Partitions = append(s.group.Partitions, row)
		}
	}
	return s.group
}

// DescribeGroups is DescribeGroup for every group, by name, in a few requests to each broker.
// It waits out a failover of a coordinator. Just after one, an offset may be out of date, so
// use it to watch groups, and not to choose where to read.
func (c *Client) DescribeGroups(ctx context.Context) ([]Group, error) {
	var states []groupState
	err := c.retry(ctx, func(ctx context.Context) error {
		states = nil
		addresses, err := c.coordinators(ctx, naming.OffsetsTopic)
		for _, address := range addresses {
			coordinated, err := c.groupStatesAt(ctx, address)
			if err != nil {
				return err
			}
			states = append(states, coordinated...)
		}
		return err
	})
	if err != nil || len(states) == 0 {
		return nil, err
	}
	// Offsets are read before the ends, so that no lag comes out negative.
	described := map[string]Topic{}
	for _, state := range states {
		for _, name := range state.topics {
			described[name] = Topic{}
		}
	}
	// A topic's name has up to 249 bytes, so fewer fit in a request than partitions do.
	for names := range slices.Chunk(slices.Sorted(maps.Keys(described)), maxItemsPerCall/2) {
		topics, err := c.describeTopics(ctx, codec.MetadataRequest{Topics: names})
		if err != nil {
			return nil, err
		}
		for _, topic := range topics {
			described[topic.Name] = topic
		}
	}
	groups := make([]Group, len(states))
	for i, state := range states {
		groups[i] = state.measured(described)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(groups, func(a, b Group) bool { return a.Name == b.Name }), nil
}

// groupStatesAt makes one attempt at all the groups of one coordinator.
func (c *Client) groupStatesAt(ctx context.Context, address string) ([]groupState, error) {
	var states []groupState
	for after := ""; ; {
		reply, err := call[codec.DescribeGroupsReply](ctx, c, address, codec.TypeDescribeGroups, codec.DescribeGroupsRequest{After: after})
		if errors.Is(err, errcode.InvalidRequest) {
			return c.groupStatesOneByOne(ctx, address)
		} else if err != nil {
			return nil, err
		}
		for _, group := range reply.Groups {
			states = append(states, newGroupState(group.GroupDescription, cursorsOf(codec.FetchOffsetsReply{Offsets: group.Offsets})))
		}
		if reply.Next <= after {
			return states, nil
		}
		after = reply.Next
	}
}

// groupStatesOneByOne is for the first release, which does not know DescribeGroups.
func (c *Client) groupStatesOneByOne(ctx context.Context, address string) ([]groupState, error) {
	listed, err := call[codec.ListGroupsReply](ctx, c, address, codec.TypeListGroups, codec.Empty{})
	if err != nil {
		return nil, err
	}
	var states []groupState
	for _, group := range listed.Groups {
		description, err := call[codec.GroupDescription](ctx, c, address, codec.TypeDescribeGroup, codec.GroupRequest{Group: group.Group})
		if errors.Is(err, ErrUnknownGroup) {
			continue
		} else if err != nil {
			return nil, err
		}
		offsets, err := call[codec.FetchOffsetsReply](ctx, c, address, codec.TypeFetchOffsets, codec.FetchOffsetsRequest{Group: group.Group})
		if err != nil {
			return nil, err
		}
		states = append(states, newGroupState(description, cursorsOf(offsets)))
	}
	return states, nil
}
