package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

const maintenanceInterval = time.Second

func (b *Broker) startMaintenance() {
	ctx, stop := context.WithCancel(context.Background())
	b.stopMaintenance = stop
	b.startTicks()
	b.startCompactors(ctx)
	b.maintenance.Go(func() { b.followFeatureLevel(ctx) })
	b.maintenance.Go(func() { b.keepPolicyCopy(ctx) })
	b.maintenance.Go(func() { b.mend(ctx) })
	b.maintenance.Go(func() { b.scrub(ctx) })
	b.maintenance.Go(func() { b.rejoinIfForgotten(ctx) })
	b.maintenance.Go(func() { every(ctx, maintenanceInterval, b.meterMoves) })
	b.maintenance.Go(func() { b.removeDeletedTopics(ctx) })
	b.maintenance.Go(func() { b.removeFormerLogs(ctx) })
	b.maintenance.Go(func() { b.readWholeLogs(ctx) })
}

func (b *Broker) startTicks() {
	ctx, stop := context.WithCancel(context.Background())
	var ticks sync.WaitGroup
	ticks.Go(func() { every(ctx, replica.TickInterval, b.tick) })
	b.stopTicks = func() {
		stop()
		ticks.Wait()
	}
}

func every(ctx context.Context, interval time.Duration, work func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			work(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (b *Broker) tick(context.Context) {
	b.host.Tick()
	b.history.NoteLease(b.Leased())
	b.history.Tick(time.Now())
	b.node.Load().SetDiskHung(b.DiskHang() != nil)
	for _, p := range b.Cluster().Partitions {
		p.Tick()
	}
}

func (b *Broker) removeDeletedTopics(ctx context.Context) {
	for ctx.Err() == nil {
		cluster := b.Cluster()
		var retry <-chan time.Time
		if len(cluster.Deleted) > 0 {
			retry = time.After(maintenanceInterval)
			if err := b.removeTopics(ctx, cluster.Deleted); err != nil && ctx.Err() == nil {
				b.config.Logger.Warn("removing a deleted topic failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-cluster.Replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (b *Broker) removeTopics(ctx context.Context, topics []codec.TopicID) error {
	var (
		removed []codec.TopicID
		errs    []error
	)
	for _, topic := range topics {
		if b.writers.awaitClosed(ctx, func(id codec.PartitionID) bool { return id.Topic == topic }) {
			removed, errs = append(removed, topic), append(errs, b.config.Dir.RemoveTopic(topic))
		}
	}
	if err := errors.Join(errs...); err != nil || len(removed) == 0 {
		return err
	}
	_, err := b.callController(ctx, codec.ControlRequest{Removed: &codec.RemovedTopics{Broker: b.config.Self.ID, Topics: removed}})
	if err == nil {
		b.Events().Info("removed the files of deleted topics", "topics", len(removed), "first_id", removed[0].String())
	}
	return err
}
