package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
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

// partition finds a replica without blocking.
func (b *Broker) partition(id codec.PartitionID) (*replica.Partition, error) {
	cluster := b.Cluster()
	if p := cluster.Partitions[id]; p != nil {
		return p, nil
	}
	topic := cluster.topicsByID[id.Topic]
	if topic == nil {
		return nil, errcode.Errorf(errcode.UnknownTopic, "broker %d knows no topic with the id %s; refresh the metadata", cluster.Self.ID, id.Topic)
	}
	if err := checkIndex(topic, id.Index); err != nil {
		return nil, err
	}
	return nil, errcode.Errorf(errcode.NotLeader, "broker %d has no replica of %s/%d; refresh the metadata", cluster.Self.ID, topic.Name, id.Index)
}

// readyPartition waits a little for a replica that is about to take its role,
// which spares a client that came straight from the metadata a retry.
func (b *Broker) readyPartition(ctx context.Context, id codec.PartitionID) (*replica.Partition, error) {
	p, err := b.partition(id)
	if err == nil && p.RolePending() != nil {
		ctx, cancel := context.WithTimeout(ctx, replica.TickInterval)
		defer cancel()
		awaitRole(ctx, p)
	}
	return p, err
}

func awaitRole(ctx context.Context, p *replica.Partition) {
	if rolePending := p.RolePending(); rolePending != nil {
		select {
		case <-rolePending:
		case <-ctx.Done():
		}
	}
}

// Resolve turns a topic's name and a partition's index into its id. It does not block.
func (b *Broker) Resolve(name string, index int32) (codec.PartitionID, error) {
	topic := b.View().Topics[name]
	if topic == nil {
		return codec.PartitionID{}, unknownTopic(name)
	}
	return codec.PartitionID{Topic: topic.ID, Index: index}, checkIndex(topic, index)
}

func checkIndex(topic *zkmeta.Topic, index int32) error {
	if index < 0 || int(index) >= len(topic.Partitions) {
		return errcode.Errorf(errcode.UnknownPartition, "topic %s has partitions 0 to %d, and no partition %d", topic.Name, len(topic.Partitions)-1, index)
	}
	return nil
}

func unknownTopic(name string) error {
	if err := naming.CheckTopic(name); err != nil {
		return err
	}
	return errcode.Errorf(errcode.UnknownTopic, "there is no topic %q; create it with: echolog topic create %s", name, name)
}
