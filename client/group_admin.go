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

// Group describes a consumer group.
type Group struct {
	Name string
	// Protocol is "classic", or "consumer" if the coordinator assigns, as for the clients of Kafka 4.
	// Generation is then the group's epoch.
	Protocol string
	// State is Empty or Stable, or between those PreparingRebalance or CompletingRebalance
	// in the classic protocol, and Assigning or Reconciling in the consumer protocol.
	State      string
	Generation int32
	Assignor   string

	// Only DescribeGroup and DescribeGroups set the rest.
	Members []GroupMember
	// Partitions has all those of each topic that the group reads or has committed in.
	Partitions []GroupPartition
}

// GroupMember is a member of a group, of this or any Kafka client.
type GroupMember struct {
	ID, InstanceID, ClientID, Host string
	Partitions                     []TopicPartition
}

// GroupPartition is how far a group is in one partition.
type GroupPartition struct {
	TopicPartition
	// Committed is the next offset to read, and -1 if there is no commit.
	Committed                  int64
	StartOffset, HighWatermark int64
	// Lag counts the offsets that are left to read, and Skipped those that
	// retention or a trim removed before the group came to them. Lag reaches to
	// HighWatermark, so it includes open transactions, aborted records and markers.
	Lag, Skipped int64
	// MemberID is empty if no member has the partition.
	MemberID string
	// Err is why the leader did not answer. StartOffset, HighWatermark and Lag are then -1.
	Err error
}

func newGroup(d codec.GroupDescription) Group {
	return Group{Name: d.Group, Protocol: cmp.Or(d.Type, codec.ClassicGroup), State: d.State, Generation: d.Generation, Assignor: d.Protocol}
}

// Groups lists every group by name. It waits out a failover, since the list would miss some.
func (c *Client) Groups(ctx context.Context) ([]Group, error) {
	var groups []Group
	err := c.retry(ctx, func(ctx context.Context) error {
		groups = nil
		addresses, err := c.coordinators(ctx, naming.OffsetsTopic)
		for _, address := range addresses {
			reply, err := call[codec.ListGroupsReply](ctx, c, address, codec.TypeListGroups, codec.Empty{})
			if err != nil {
				return err
			}
			for _, description := range reply.Groups {
				groups = append(groups, newGroup(description))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(groups, func(a, b Group) bool { return a.Name == b.Name }), nil
}

// coordinators returns the addresses of an internal topic's leaders. A user who may not
// describe that topic gets those of all live brokers, and so cannot tell that one is missing.
func (c *Client) coordinators(ctx context.Context, topic string) ([]string, error) {
	if c.coordinatorsHidden.Load() {
		reply, err := c.askMetadata(ctx, codec.MetadataRequest{})
		return slices.Sorted(maps.Values(addressesOf(reply.Brokers))), err
	}
	views, err := c.askViews(ctx, []string{topic})
	switch {
	case errors.Is(err, errcode.TopicDenied):
		c.coordinatorsHidden.Store(true)
		return c.coordinators(ctx, topic)
	case errors.Is(err, errcode.UnknownTopic):
		return nil, nil
	case err != nil:
		return nil, err
	}
	var addresses []string
	view := views[topic]
	for index := range int32(len(view.Partitions)) {
		to, err := view.leader(index)
		if err != nil {
			return nil, &PartitionError{TopicPartition{topic, index}, err}
		}
		addresses = append(addresses, to.address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), nil
}

// DescribeGroup returns a group with its members, offsets and lag, or ErrUnknownGroup.
func (c *Client) DescribeGroup(ctx context.Context, name string) (Group, error) {
	k := c.coordinatorOf(name)
	description, err := k.describe(ctx)
	if err != nil {
		return Group{}, err
	}
	// Offsets are read before the ends, so that no lag comes out negative.
	committed, err := k.offsets(ctx, nil)
	if err != nil {
		return Group{}, err
	}
	state := newGroupState(description, committed)
	topics := map[string]Topic{}
	for _, name := range state.topics {
		topics[name], err = c.DescribeTopic(ctx, name)
		if err != nil && !errors.Is(err, ErrUnknownTopic) && !errors.Is(err, ErrInvalidTopic) {
			return Group{}, err
		}
	}
	return state.measured(topics), nil
}

func membersOf(description codec.GroupDescription) []GroupMember {
	var members []GroupMember
	for _, m := range description.Members {
		member := GroupMember{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}
		// Groups of other types, such as Kafka Connect's, share out other things.
		if s, err := parseShare(m.Assignment); err == nil && description.ProtocolType == consumerProtocol {
			member.Partitions = s.partitions
		}
		members = append(members, member)
	}
	return members
}

func (g *GroupPartition) measure(p Partition) {
	g.StartOffset, g.HighWatermark, g.Lag, g.Err = p.StartOffset, p.HighWatermark, -1, p.Err
	if p.Err != nil {
		return
	}
	g.Lag = max(p.HighWatermark-max(g.Committed, p.StartOffset), 0)
	if g.Committed != codec.NoOffset {
		g.Skipped = max(p.StartOffset-g.Committed, 0)
	}
}

// OffsetReset is what ResetGroup does in one partition.
type OffsetReset struct {
	TopicPartition
	// From is -1 if there was no commit.
	From, To int64
	// Clamped says that the partition does not have the offset that was asked
	// for, and To is its start or end.
	Clamped bool
}

// ResetGroup sets a group's offsets, all or none, and creates the group if need
// be. With dryRun it only says what it would do. Otherwise it fails with
// ErrGroupNotEmpty while the group has members.
func (c *Client) ResetGroup(ctx context.Context, name string, positions map[TopicPartition]Position, dryRun bool) ([]OffsetReset, error) {
	k := c.coordinatorOf(name)
	description, err := k.describe(ctx)
	if err != nil && !errors.Is(err, ErrUnknownGroup) {
		return nil, err
	}
	errActive := errcode.Errorf(errcode.GroupNotEmpty, "group %q has active members; stop them, or let their sessions end, before a reset", name)
	if len(description.Members) > 0 && !dryRun {
		return nil, errActive
	}
	committed, err := k.offsets(ctx, nil)
	if err != nil {
		return nil, err
	}
	var wanted, starts, ends map[TopicPartition]place
	if wanted, err = c.resolve(ctx, positions); err != nil {
		return nil, err
	}
	if starts, err = c.resolve(ctx, eachAt(positions, Start())); err != nil {
		return nil, err
	}
	if ends, err = c.resolve(ctx, eachAt(positions, End().Uncommitted())); err != nil {
		return nil, err
	}
	var resets []OffsetReset
	request := codec.CommitOffsetsRequest{GroupMember: codec.GroupMember{Group: name, Generation: codec.NoGeneration}, Reset: true}
	for _, partition := range sortedPartitions(wanted) {
		at := wanted[partition]
		reset := OffsetReset{TopicPartition: partition, From: codec.NoOffset, To: min(max(at.offset, starts[partition].offset), ends[partition].offset)}
		if from, found := committed[partition]; found {
			reset.From = from.offset
		}
		reset.Clamped = reset.To != at.offset
		resets = append(resets, reset)
		request.Offsets = append(request.Offsets, groupOffset(partition, cursor{at.view.ID, reset.To}))
	}
	if dryRun {
		return resets, nil
	}
	if _, err := askCoordinator[codec.Empty](ctx, k, codec.TypeCommitOffsets, request); expelled(err) {
		return nil, errActive
	} else if err != nil {
		return nil, err
	}
	return resets, nil
}

func eachAt(partitions map[TopicPartition]Position, position Position) map[TopicPartition]Position {
	positions := make(map[TopicPartition]Position, len(partitions))
	for partition := range partitions {
		positions[partition] = position
	}
	return positions
}

// DeleteGroup removes a group and its offsets. It fails with ErrUnknownGroup,
// or with ErrGroupNotEmpty while the group has members.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	k := c.coordinatorOf(name)
	// Once the group was seen, its absence is the work of an attempt whose reply was lost.
	if _, err := k.describe(ctx); err != nil {
		return err
	}
	if _, err := askCoordinator[codec.Empty](ctx, k, codec.TypeDeleteGroup, codec.GroupRequest{Group: name}); !errors.Is(err, ErrUnknownGroup) {
		return err
	}
	return nil
}
