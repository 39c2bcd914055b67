package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// Errors of groups.
var (
	// ErrPartitionsLost fails a commit or Seek in partitions that went to other
	// members first. Their records since the last commit come again; go on polling.
	ErrPartitionsLost = errors.New("the partitions are no longer this member's")

	ErrFencedInstance       error = errcode.FencedInstance
	ErrGroupFull            error = errcode.GroupFull
	ErrGroupNotEmpty        error = errcode.GroupNotEmpty
	ErrInconsistentAssignor error = errcode.InconsistentGroupProtocol
	ErrInvalidGroup         error = errcode.InvalidGroup
	ErrUnknownGroup         error = errcode.UnknownGroup
)

// GroupConfig sets up a GroupConsumer. Only Group and Topics are required.
type GroupConfig struct {
	ConsumerConfig
	Group  string
	Topics []string
	// Start is where to read a partition that has no committed offset. Partitions
	// and topics that are created while the consumer runs are read from their start.
	Start Position
	// Assignor must be one that all members offer. The default is CooperativeSticky.
	Assignor Assignor
	// InstanceID, unique in the group, makes the member static: if it restarts
	// within SessionTimeout it gets its partitions back, with no rebalance.
	InstanceID string

	// ManualCommit leaves all commits to the program. Otherwise the records of
	// a Poll count as finished at the next, and are committed within
	// CommitInterval (default 1s), and before their partition is given up.
	ManualCommit   bool
	CommitInterval time.Duration

	// SessionTimeout (default 10s) is how long the group waits for a silent member.
	SessionTimeout time.Duration
	// HeartbeatInterval (default 500ms, or a third of a shorter session) is also
	// how soon a member hears of a rebalance.
	HeartbeatInterval time.Duration
	// RebalanceTimeout (default 1m) is how long a rebalance waits for the
	// program to call Poll. After that the member loses its partitions.
	RebalanceTimeout time.Duration

	// The callbacks run inside Poll or Close, with its context, and may call
	// any other method. OnAssign comes before the partitions' first records, and
	// may Seek. OnRevoke comes after their last, and may still commit. OnLose
	// comes in its place if others have them already.
	OnAssign, OnRevoke, OnLose func(context.Context, []TopicPartition)
}

// complete returns the config with its defaults, or what is wrong with it.
func (c GroupConfig) complete() (GroupConfig, error) {
	if err := naming.CheckGroup(c.Group); err != nil {
		return c, err
	}
	if len(c.Topics) == 0 {
		return c, fmt.Errorf("group %q has no topic to read: give at least one", c.Group)
	}
	c.Topics = slices.Compact(slices.Sorted(slices.Values(c.Topics)))
	for _, topic := range c.Topics {
		if err := naming.CheckTopic(topic); err != nil {
			return c, err
		}
	}
	if c.Assignor = cmp.Or(c.Assignor, CooperativeSticky); !slices.Contains([]Assignor{CooperativeSticky, Range, AnyAssignor}, c.Assignor) {
		return c, fmt.Errorf("assignor %q is not %q, %q or %q", c.Assignor, CooperativeSticky, Range, AnyAssignor)
	}
	c.CommitInterval = cmp.Or(c.CommitInterval, time.Second)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.HeartbeatInterval = cmp.Or(c.HeartbeatInterval, min(500*time.Millisecond, c.SessionTimeout/3))
	c.RebalanceTimeout = cmp.Or(c.RebalanceTimeout, time.Minute)
	const longest = math.MaxInt32 * time.Millisecond
	for _, d := range []time.Duration{c.CommitInterval, c.SessionTimeout, c.HeartbeatInterval, c.RebalanceTimeout} {
		if d < time.Millisecond || d > longest {
			return c, fmt.Errorf("a group's timeout or interval is %s: give 1ms to %s, or 0 for the default", d, longest)
		}
	}
	if c.HeartbeatInterval > c.SessionTimeout/2 {
		return c, fmt.Errorf("heartbeats every %s would not keep a session of %s alive: use at most half of it", c.HeartbeatInterval, c.SessionTimeout)
	}
	return c, nil
}

func (c GroupConfig) newcomer() codec.GroupMember {
	return codec.GroupMember{Group: c.Group, InstanceID: c.InstanceID, Generation: codec.NoGeneration}
}
