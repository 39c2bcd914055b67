package broker

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// Upgrade raises the cluster's feature level as far as every broker allows, or
// says how far it would. It asks its own view first, since the controller may
// run a release that does not know the request.
func (b *Broker) Upgrade(ctx context.Context, request codec.UpgradeRequest) (codec.UpgradeReply, error) {
	if err := b.SyncView(ctx); err != nil {
		return codec.UpgradeReply{}, err
	}
	plan, err := b.View().PlanUpgrade()
	if err != nil || request.DryRun || plan.To == plan.From {
		return plan, err
	}
	reply, err := b.control(ctx, codec.ControlRequest{Upgrade: true})
	return reply.Upgrade, err
}

// followFeatureLevel keeps the data directory at the cluster's level. It has a
// goroutine to itself, so that a slow disk cannot hold up the view.
func (b *Broker) followFeatureLevel(ctx context.Context) {
	for ctx.Err() == nil {
		cluster := b.Cluster()
		var retry <-chan time.Time
		if !b.raiseDirLevel(cluster.FeatureLevel) {
			retry = time.After(maintenanceInterval)
		}
		select {
		case <-cluster.Replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// raiseDirLevel may fail, as on a full disk. Storage then goes on in the older formats.
func (b *Broker) raiseDirLevel(level feature.Level) (raised bool) {
	err := b.config.Dir.RaiseFeatureLevel(level)
	if err != nil {
		b.config.Logger.Warn("raising the data directory's feature level failed, and will be tried again", "feature_level", level, "error", err)
	}
	return err == nil
}
