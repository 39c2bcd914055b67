package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

// hungStopTime is how long a stop waits for a step that gets nowhere while the disk hangs.
const hungStopTime = 2 * time.Second

// HandOver passes on each leadership that another replica can take, and returns
// once that is done or ctx ends. The broker leads nothing by choice afterwards.
func (b *Broker) HandOver(ctx context.Context) {
	b.history.Stopping()
	b.pollPartitions(ctx, (*replica.Partition).HandOver)
}

// AwaitCommits follows the last request. It returns once the partitions that were
// not handed over have committed what they acknowledged, or ctx ends.
func (b *Broker) AwaitCommits(ctx context.Context) {
	b.pollPartitions(ctx, func(p *replica.Partition) bool {
		uncommitted, canCommit := p.Uncommitted()
		return uncommitted && canCommit
	})
	atRisk := 0
	for _, p := range b.Cluster().Partitions {
		if uncommitted, _ := p.Uncommitted(); uncommitted {
			atRisk++
		}
	}
	if atRisk > 0 {
		b.config.Logger.Warn("stopping with records that could not be committed; as after a crash, those written with acks=1 may be lost", "partitions", atRisk)
	}
}

// Close leaves the cluster, and closes the logs. It gives up on those whose
// files hang, and the data directory then stays locked until the process ends.
func (b *Broker) Close() error {
	defer func() { b.history.Flush(time.Now()) }()
	defer b.stopTicks()
	b.stopMaintenance()
	leaveErr := b.unlessHung(b.node.Load().Close)
	b.links.close()
	maintenanceErr := b.unlessHung(func() error {
		b.maintenance.Wait()
		return nil
	})
	return errors.Join(leaveErr, maintenanceErr, b.closeWriters())
}

func (b *Broker) closeWriters() error {
	open := b.writers.find(func(codec.PartitionID) bool { return true })
	for _, w := range open {
		w.stop()
	}
	var errs []error
	for _, w := range open {
		// The logs that do not hang get as long as they need.
		for left := b.writers.count(); ; left = b.writers.count() {
			hang := b.awaitUnlessHung(w.stopped)
			if hang == nil {
				break
			}
			if b.writers.count() == left {
				return errors.Join(append(errs, b.giveUp(hang))...)
			}
		}
		errs = append(errs, w.err)
	}
	return errors.Join(errs...)
}

func (b *Broker) unlessHung(step func() error) error {
	done := make(chan struct{})
	var stepErr error
	go func() {
		defer close(done)
		stepErr = step()
	}()
	if hang := b.awaitUnlessHung(done); hang != nil {
		return b.giveUp(hang)
	}
	return stepErr
}

func (b *Broker) awaitUnlessHung(done <-chan struct{}) (hang error) {
	for hang == nil {
		select {
		case <-done:
			return nil
		case <-time.After(hungStopTime):
			hang = b.host.DiskHang()
		}
	}
	return hang
}

func (b *Broker) giveUp(hang error) error {
	b.config.Dir.KeepLocked()
	return fmt.Errorf("stopped without closing all files: %w", hang)
}
