package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

// formerLog is a partition that was taken from this broker, if it ever was here.
type formerLog struct {
	id    codec.PartitionID
	topic string
	state *tree.PartitionState
	// givenUp says that "topic recover" gave it to other brokers during a rebuild. Otherwise it has moved.
	givenUp bool
	// forgotten says that the view knows of no move. A rebuild may have lost one that had just begun.
	forgotten bool
}

// removeFormerLogs removes the logs of partitions that have left this broker, also while it was
// away. A log that the view merely does not assign here stays: without the controller's or
// the operator's word, it may be the only copy of acknowledged records.
func (b *Broker) removeFormerLogs(ctx context.Context) {
	// settled has the generation at which each was found gone.
	settled := map[codec.PartitionID]int64{}
	found, _ := b.config.Dir.Logs() // Failing that, an unused log stays until the next start.
	foundAtStart := make(map[codec.PartitionID]bool, len(found))
	for _, id := range found {
		foundAtStart[id] = true
	}
	for ctx.Err() == nil {
		cluster := b.Cluster()
		var retry <-chan time.Time
		for former := range cluster.formerLogs {
			if former.forgotten && !foundAtStart[former.id] {
				continue
			}
			if generation, found := settled[former.id]; found && generation == former.state.Generation {
				continue
			}
			var err error
			ran := b.writers.whileClosed(ctx, former.id, func() { err = b.removeFormerLog(former) })
			if ran && err == nil {
				settled[former.id] = former.state.Generation
				continue
			}
			if retry = time.After(maintenanceInterval); err != nil {
				b.config.Logger.Warn("removing the log of a former replica failed, and will be tried again", "topic", former.topic, "partition", former.id.Index, "error", err)
			}
		}
		for id := range settled {
			if cluster.topicsByID[id.Topic] == nil {
				delete(settled, id)
			}
		}
		select {
		case <-cluster.Replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (b *Broker) removeFormerLog(former formerLog) error {
	dir, logger := b.config.Dir, b.config.Logger.With("topic", former.topic, "partition", former.id.Index)
	if found, err := dir.HasLog(former.id); !found {
		return err
	}
	stored, err := dir.Placement(former.id)
	if err != nil {
		return err
	}
	latest, unused := former.state.Placement(), dir.IsUnused(former.id)
	if stored.Generation > latest.Generation && !unused {
		logger.Warn("keeping a log that moved here after what the metadata knows; it may have records that the partition now lacks", "replicas", stored.Replicas)
		return nil
	}
	if former.forgotten && !unused {
		return nil
	}
	// The placement comes first: a rebuild must not take the missing log for a lost disk.
	var storeErr error
	if stored.Generation < latest.Generation {
		if storeErr = dir.StorePlacement(former.id, latest); storeErr != nil && !storage.IsPassing(storeErr) {
			return storeErr
		}
	}
	_, err = dir.RemoveLog(former.id)
	if storeErr != nil { // A full disk has room now.
		err = errors.Join(err, dir.StorePlacement(former.id, latest))
	}
	if err == nil && former.givenUp {
		logger.Warn("removed a log that topic recover gave up")
	} else if err == nil {
		logger.Info("removed the log of a replica that has moved", "replicas", latest.Replicas)
	}
	return err
}

// formerLogs leaves out a moved partition while it is offline, when any copy may be of use.
func (c *Cluster) formerLogs(yield func(formerLog) bool) {
	for name, topic := range c.Topics {
		for i := range topic.Partitions {
			state := &topic.Partitions[i]
			givenUp := slices.Contains(topic.Reassigned, int32(i))
			former := formerLog{
				id: codec.PartitionID{Topic: topic.ID, Index: int32(i)}, topic: name, state: state, givenUp: givenUp, forgotten: !givenUp && state.Generation == 0,
			}
			if (givenUp || state.Leader != codec.NoMember) && !slices.Contains(state.Replicas, c.Self.ID) && !yield(former) {
				return
			}
		}
	}
}

// whileClosed runs work on a log's files, unless the log stays open. It takes the place
// of a writer, so that a view which assigns the log here again has to wait for it.
func (ws *writers) whileClosed(ctx context.Context, id codec.PartitionID, work func()) (ran bool) {
	ws.mu.Lock()
	open := ws.open[id] != nil
	ws.mu.Unlock()
	if open && !ws.awaitClosed(ctx, func(other codec.PartitionID) bool { return other == id }) {
		return false
	}
	w := &writer{stop: func() {}, stopped: make(chan struct{})}
	ws.mu.Lock()
	if open = ws.open[id] != nil; !open {
		ws.open[id] = w
	}
	ws.mu.Unlock()
	if !open {
		work()
		ws.forget(id, w)
		close(w.stopped)
	}
	return !open
}
