package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// writer is a partition with the goroutine that runs it.
type writer struct {
	partition *replica.Partition
	stop      context.CancelFunc
	stopped   chan error
}

// applyView makes this broker's replicas those of view, and then publishes it.
func (b *Broker) applyView(view *zkmeta.View) {
	before := b.Cluster()
	if before == nil {
		b.raiseDirLevel(view.FeatureLevel) // So that the logs of a new cluster begin in its formats.
	} else {
		b.failover.noteView(before.View, view)
	}
	partitions := make(map[codec.PartitionID]*replica.Partition, len(b.writers))
	topicsByID := make(map[codec.TopicID]*zkmeta.Topic, len(view.Topics))
	for name, topic := range view.Topics {
		topicsByID[topic.ID] = topic
		unchanged := before != nil && before.Self == view.Self && before.Topics[name] == topic
		for index, state := range topic.Partitions {
			if !slices.Contains(state.Replicas, view.Self.ID) {
				continue
			}
			id := codec.PartitionID{Topic: topic.ID, Index: int32(index)}
			if !unchanged {
				b.assign(id, replica.Assignment{
					Topic: name, Partitions: int32(len(topic.Partitions)), Settings: topic.Settings, State: state, Self: view.Self,
				})
			}
			partitions[id] = b.writers[id].partition
		}
	}
	// Their files stay: only a view that lists the topic as deleted removes those.
	if err := b.closeWriters(func(id codec.PartitionID) bool { return partitions[id] == nil }); err != nil {
		b.config.Logger.Warn("closing a log that is no longer assigned here", "error", err)
	}
	b.publish(&Cluster{View: view, Partitions: partitions, topicsByID: topicsByID})
}

func (b *Broker) assign(id codec.PartitionID, assignment replica.Assignment) {
	if w := b.writers[id]; w != nil {
		w.partition.Assign(assignment)
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &writer{partition: b.host.NewPartition(id, assignment), stop: stop, stopped: make(chan error, 1)}
	b.writers[id] = w
	go func() { w.stopped <- w.partition.Run(ctx) }()
}

func allWriters(codec.PartitionID) bool { return true }

func (b *Broker) closeWriters(chosen func(codec.PartitionID) bool) error {
	var closing []*writer
	for id, w := range b.writers {
		if chosen(id) {
			w.stop()
			closing = append(closing, w)
			delete(b.writers, id)
		}
	}
	var errs []error
	for _, w := range closing {
		errs = append(errs, <-w.stopped)
	}
	return errors.Join(errs...)
}
