package client

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// ErrInvalidAssignment refuses a plan that cannot work. The message gives the reason.
var ErrInvalidAssignment error = errcode.InvalidAssignment

// Unpaced is the rate of moves that copy as fast as disks and network allow.
const Unpaced int64 = -1

// MoveOptions apply to a call that starts moves. Such a call starts all of its plan or
// nothing, waits for no copy, and may be repeated. The zero value works.
type MoveOptions struct {
	// Rate bounds the bytes per second that one broker sends for moves, and that one receives.
	// The default is each broker's --move-rate.
	Rate int64
	// DryRun only returns the plan, or why it would be refused.
	DryRun bool
}

// Plan is what a call has started, or would start.
type Plan struct {
	// Moves includes those under way that serve the same goal. Pass them to AwaitMoves.
	Moves []Move
	// Before and After list the same brokers.
	Before, After []BrokerLoad
	// Notes tell people what the plan leaves undone, and why.
	Notes []string
}

func (c *Client) plan(ctx context.Context, request codec.PlanRequest, options MoveOptions) (Plan, error) {
	request.RateBytes, request.DryRun = options.Rate, options.DryRun
	reply, err := callForMoves[codec.PlanReply](ctx, c, codec.TypePlan, request)
	return Plan{Moves: movesOf(reply.Moves), Before: loadsOf(reply.Before), After: loadsOf(reply.After), Notes: reply.Notes}, err
}

// Rebalance spreads each partition over racks, and evens out the brokers' replicas, bytes
// and leaders. A cluster that is balanced gets a plan with no moves.
func (c *Client) Rebalance(ctx context.Context, options MoveOptions) (Plan, error) {
	return c.plan(ctx, codec.PlanRequest{Rebalance: true}, options)
}

// Drain moves every replica off a broker, live or dead. It gets no new ones until Undrain.
func (c *Client) Drain(ctx context.Context, broker int32, options MoveOptions) (Plan, error) {
	if broker < 1 {
		return Plan{}, errcode.Errorf(errcode.InvalidAssignment, "there is no broker %d: ids count from 1", broker)
	}
	return c.plan(ctx, codec.PlanRequest{Drain: broker}, options)
}

// SetReplicas gives each partition of a topic so many replicas. It works for internal topics too.
func (c *Client) SetReplicas(ctx context.Context, topic string, count int32, options MoveOptions) (Plan, error) {
	if err := naming.CheckTopic(topic); err != nil {
		return Plan{}, err
	}
	return c.plan(ctx, codec.PlanRequest{Replicas: &codec.ReplicaCount{Topic: topic, Count: count}}, options)
}

// MovePartition gives a partition these replicas, the preferred leader first. It replaces a move under way.
func (c *Client) MovePartition(ctx context.Context, partition TopicPartition, to []int32, options MoveOptions) (Plan, error) {
	if err := naming.CheckTopic(partition.Topic); err != nil {
		return Plan{}, err
	}
	return c.plan(ctx, codec.PlanRequest{Moves: []codec.PartitionMove{{Topic: partition.Topic, Partition: partition.Partition, To: to}}}, options)
}

// CancelMoves takes every moving partition back to the replicas that it had, and returns those moves.
func (c *Client) CancelMoves(ctx context.Context) ([]Move, error) {
	reply, err := callForMoves[codec.LoadsReply](ctx, c, codec.TypeAlterMoves, codec.AlterMovesRequest{Cancel: true})
	return movesOf(reply.Moves), err
}

// PaceMoves gives all moves under way a rate, as in MoveOptions, and returns them.
func (c *Client) PaceMoves(ctx context.Context, rate int64) ([]Move, error) {
	reply, err := callForMoves[codec.LoadsReply](ctx, c, codec.TypeAlterMoves, codec.AlterMovesRequest{RateBytes: rate})
	return movesOf(reply.Moves), err
}

// Undrain lets a drained broker take replicas again, and cancels the moves off it.
// What has moved stays where it is until the next Rebalance.
func (c *Client) Undrain(ctx context.Context, broker int32) error {
	_, err := callForMoves[codec.Empty](ctx, c, codec.TypeUndrain, codec.UndrainRequest{Broker: broker})
	return err
}

// ForgetOptions apply to Forget. The zero value works.
type ForgetOptions struct {
	// DropReplicas gives up the replicas that a dead broker still has, so that their partitions
	// have one fewer. The last copy of a partition is never given up.
	DropReplicas bool
	DryRun       bool
}

// Forgotten says what Forget did, or would do.
type Forgotten struct {
	// Live says that the broker still runs.
	Live bool `json:"live"`
	// DroppedReplicas are of the ShortTopics.
	DroppedReplicas int      `json:"dropped_replicas"`
	ShortTopics     []string `json:"short_topics,omitempty"`
	// DeletedTopics counts those that waited for the broker to remove its files.
	DeletedTopics int `json:"deleted_topics"`
}

// Forget makes the cluster stop waiting for a broker that is drained. If the broker
// registers again, it removes the logs that it has, and is then a new, empty broker.
func (c *Client) Forget(ctx context.Context, broker int32, options ForgetOptions) (Forgotten, error) {
	reply, err := callForMoves[codec.ForgetReply](ctx, c, codec.TypeForget, codec.ForgetRequest{Broker: broker, DropReplicas: options.DropReplicas, DryRun: options.DryRun})
	return Forgotten(reply), err
}
