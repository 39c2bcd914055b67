package broker

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

func (b *Broker) changeDirectives(ctx context.Context, change codec.DirectiveChange) (codec.ForgetReply, error) {
	reply, err := b.control(ctx, codec.ControlRequest{Directive: &change})
	return reply.Forget, err
}

// Forget makes the cluster stop waiting for a broker.
func (b *Broker) Forget(ctx context.Context, request codec.ForgetRequest) (codec.ForgetReply, error) {
	return b.changeDirectives(ctx, codec.DirectiveChange{Forget: &request})
}

// Undrain lets a broker take replicas again, and cancels the moves off it.
func (b *Broker) Undrain(ctx context.Context, id int32) error {
	if err := b.SyncView(ctx); err != nil {
		return err
	}
	view := b.View()
	if _, live := view.Brokers[id]; !live && !view.Directives.Bars(id) {
		return errcode.Errorf(errcode.InvalidAssignment, `broker %d neither runs nor is drained: "echolog cluster moves" lists the brokers`, id)
	}
	if !view.Directives.Bars(id) {
		return nil
	}
	// The bar goes last, so that a second try still finds something to undo.
	err := b.alterMoves(ctx, codec.AlterMovesRequest{Cancel: true}, func(state *tree.PartitionState) bool { return drainsOnly(id, view.Directives, state) })
	if err == nil {
		_, err = b.changeDirectives(ctx, codec.DirectiveChange{Undrain: id})
	}
	return err
}

// drainsOnly reports whether a move takes a replica off one broker, and off no other that is drained.
func drainsOnly(id int32, directives tree.Directives, state *tree.PartitionState) bool {
	removing := state.Removing()
	return slices.Contains(removing, id) && !slices.ContainsFunc(removing, directives.Without(id).Bars)
}

// AlterMoves cancels or re-paces all moves, and returns how they stood.
func (b *Broker) AlterMoves(ctx context.Context, request codec.AlterMovesRequest) (codec.LoadsReply, error) {
	if request.Cancel == (request.RateBytes != codec.DefaultRate) || request.RateBytes < codec.Unpaced {
		return codec.LoadsReply{}, errcode.Errorf(errcode.InvalidRequest, "ask either to cancel, or for a rate: bytes per second, or -1 for no limit")
	}
	before, err := b.Loads(ctx)
	if err != nil {
		return before, err
	}
	return before, b.alterMoves(ctx, request, func(*tree.PartitionState) bool { return true })
}

func (b *Broker) alterMoves(ctx context.Context, request codec.AlterMovesRequest, chosen func(*tree.PartitionState) bool) error {
	order := codec.MoveRequest{RateBytes: request.RateBytes}
	for p := range (&survey{View: b.View()}).partitions {
		if p.state.Move != nil && chosen(p.state) {
			order.Moves = append(order.Moves, codec.PartitionMove{Topic: p.topic, Partition: p.index, Cancel: request.Cancel})
		}
	}
	if len(order.Moves) == 0 {
		return nil
	}
	return b.Move(ctx, order)
}

// SetThrottle sets the rate of the moves that Kafka's clients start, and of all that are under way. 0 ends it for later ones.
func (b *Broker) SetThrottle(ctx context.Context, rateBytes int64) error {
	if err := b.View().FeatureLevel.Require(feature.Level2, "a throttle for moves"); err != nil {
		return err
	}
	if _, err := b.changeDirectives(ctx, codec.DirectiveChange{ThrottleBytes: &rateBytes}); err != nil || rateBytes == 0 {
		return err
	}
	return b.alterMoves(ctx, codec.AlterMovesRequest{RateBytes: rateBytes}, func(*tree.PartitionState) bool { return true })
}

// rejoinIfForgotten makes a new, empty broker of one that returns after it was forgotten.
// Nothing is placed on it meanwhile, so no log that it removes can be wanted.
func (b *Broker) rejoinIfForgotten(ctx context.Context) {
	for ctx.Err() == nil {
		cluster := b.Cluster()
		var retry <-chan time.Time
		if cluster.Directives.Returned(cluster.Self) {
			retry = time.After(maintenanceInterval)
			if err := b.rejoin(ctx); err != nil && ctx.Err() == nil {
				b.config.Logger.Warn("this broker was forgotten; removing its logs failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-cluster.Replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (b *Broker) rejoin(ctx context.Context) error {
	identities, err := b.config.Dir.Identities()
	if err != nil {
		return err
	}
	removed := 0
	for _, identity := range identities {
		id := identity.Partition
		if cluster := b.Cluster(); !cluster.Directives.Returned(cluster.Self) {
			return nil // An operator has taken it back.
		} else if cluster.Partitions[id] != nil {
			continue
		}
		if !b.writers.awaitClosed(ctx, func(open codec.PartitionID) bool { return open == id }) {
			return errcode.Errorf(errcode.TimedOut, "the log of %s/%d is still open", identity.Topic, id.Index)
		}
		if _, err := b.config.Dir.RemoveLog(id); err != nil {
			return err
		}
		removed++
	}
	b.config.Logger.Warn("this broker was forgotten, so it has removed its logs and joins as a new one", "logs", removed)
	_, err = b.changeDirectives(ctx, codec.DirectiveChange{Rejoin: new(b.View().Self)})
	return err
}
