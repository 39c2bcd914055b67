package broker

import (
	"context"
	"time"

	"github.com/echolog/echolog/internal/feature"
)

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
