package session

import (
	"cmp"
	"log/slog"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

// Loads says what each broker holds, and how far the moves have come.
func (c *Call) Loads(codec.Empty) (codec.LoadsReply, error) {
	if err := c.beginListing(codec.OpDescribe); err != nil {
		return codec.LoadsReply{}, err
	}
	return c.core.config.Broker.Loads(c.ctx)
}

func (c *Call) beginListing(operation codec.Operation) error {
	if err := c.Authorize(operation, Cluster); err != nil {
		return err
	}
	return c.reserveListing()
}

// Moves lists the moves under way, without their progress.
func (c *Call) Moves() ([]codec.MoveStatus, error) {
	if err := c.beginListing(codec.OpDescribe); err != nil {
		return nil, err
	}
	c.refreshView()
	return c.core.config.Broker.Moves(), nil
}

// TopicToMove is DescribeTopic for a caller that may move replicas, which takes no right to the topic.
func (c *Call) TopicToMove(name string) (codec.TopicMetadata, error) {
	if err := c.beginListing(codec.OpAlter); err != nil {
		return codec.TopicMetadata{}, err
	}
	c.refreshView()
	topic := c.core.config.Broker.View().Topics[name]
	if topic == nil {
		return codec.TopicMetadata{}, errcode.Errorf(errcode.UnknownTopic, "there is no topic %.255q", name)
	}
	return topic.Metadata(), nil
}

// Plan plans the moves that meet a goal, and starts all of them or none.
func (c *Call) Plan(request codec.PlanRequest) (codec.PlanReply, error) {
	operation := codec.OpAlter
	if request.DryRun {
		operation = codec.OpDescribe
	}
	if err := cmp.Or(c.beginListing(operation), checkCount(len(request.Moves), "partitions")); err != nil {
		return codec.PlanReply{}, err
	}
	reply, err := c.core.config.Broker.Plan(c.ctx, request)
	details := []slog.Attr{slog.Int("moves", len(reply.Moves)), slog.Int64("rate_bytes", request.RateBytes)}
	switch {
	case request.DryRun:
	case request.Rebalance:
		c.Audit("rebalance", err, details...)
	case request.Drain != 0:
		c.Audit("drain broker", err, append(details, slog.Int("drained", int(request.Drain)))...)
	case request.Replicas != nil:
		c.Audit("set replicas", err, append(details, slog.String("topic", clip(request.Replicas.Topic)), slog.Int("replicas", int(request.Replicas.Count)))...)
	default:
		c.Audit("move replicas", err, append(details, asJSON("partitions", request.Moves))...)
	}
	return reply, err
}

// AlterMoves cancels or re-paces all moves.
func (c *Call) AlterMoves(request codec.AlterMovesRequest) (codec.LoadsReply, error) {
	if err := c.beginListing(codec.OpAlter); err != nil {
		return codec.LoadsReply{}, err
	}
	reply, err := c.core.config.Broker.AlterMoves(c.ctx, request)
	c.Audit("alter moves", err, slog.Int("moves", len(reply.Moves)), slog.Bool("cancel", request.Cancel), slog.Int64("rate_bytes", request.RateBytes))
	return reply, err
}

// Undrain lets a broker take replicas again.
func (c *Call) Undrain(request codec.UndrainRequest) (codec.Empty, error) {
	if err := c.Authorize(codec.OpAlter, Cluster); err != nil {
		return codec.Empty{}, err
	}
	err := c.core.config.Broker.Undrain(c.ctx, request.Broker)
	c.Audit("undrain broker", err, slog.Int("drained", int(request.Broker)))
	return codec.Empty{}, err
}

// Forget makes the cluster stop waiting for a broker.
func (c *Call) Forget(request codec.ForgetRequest) (codec.ForgetReply, error) {
	if err := c.beginListing(codec.OpAlter); err != nil {
		return codec.ForgetReply{}, err
	}
	reply, err := c.core.config.Broker.Forget(c.ctx, request)
	if !request.DryRun {
		c.Audit("forget broker", err, slog.Int("forgotten", int(request.Broker)), slog.Int("dropped_replicas", reply.DroppedReplicas))
	}
	return reply, err
}

// ThrottleBytes is the rate of the moves that Kafka's clients start, or 0 for the default.
func (c *Call) ThrottleBytes() int64 {
	c.refreshView()
	return c.core.config.Broker.View().Directives.ThrottleBytes
}

// SetThrottle sets ThrottleBytes, and gives that rate to the moves under way.
func (c *Call) SetThrottle(rateBytes int64, validateOnly bool) error {
	if err := c.Authorize(codec.OpAlterConfigs, Cluster); err != nil || validateOnly || c.ThrottleBytes() == rateBytes {
		return err
	}
	err := c.core.config.Broker.SetThrottle(c.ctx, rateBytes)
	c.Audit("throttle moves", err, slog.Int64("rate_bytes", rateBytes))
	return err
}

// checkAssignment keeps one from a controller of the first release, which would ignore it.
func (s *Session) checkAssignment(assignment [][]int32) error {
	if assignment == nil {
		return nil
	}
	return s.FeatureLevel().Require(feature.Level2, "choosing the replicas of a new partition")
}
