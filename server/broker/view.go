package broker

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// applyView makes this broker's replicas those of view, and then publishes it. It never
// waits for the disk once the broker has started, or a controller could elect nobody.
func (b *Broker) applyView(view *zkmeta.View) {
	b.history.Note(view, time.Now())
	before := b.Cluster()
	if before == nil {
		b.raiseDirLevel(view.FeatureLevel) // So that the logs of a new cluster begin in its formats.
	} else {
		b.failover.noteView(before.View, view)
	}
	topicsByID := make(map[codec.TopicID]*zkmeta.Topic, len(view.Topics))
	for _, topic := range view.Topics {
		topicsByID[topic.ID] = topic
	}
	b.leaders.Store(&Cluster{View: view, topicsByID: topicsByID})
	partitions := make(map[codec.PartitionID]*replica.Partition, len(b.assigned))
	compacted, moving := map[codec.PartitionID]*replica.Partition{}, map[codec.PartitionID]*replica.Partition{}
	for name, topic := range view.Topics {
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
			p := b.assigned[id].partition
			if partitions[id] = p; topic.Settings.Compact {
				compacted[id] = p
			}
			if state.Move != nil {
				moving[id] = p
			}
		}
	}
	// Their files stay: those go only if the topic is deleted, or the partition has moved.
	for id, w := range b.assigned {
		if partitions[id] == nil {
			w.stop()
			delete(b.assigned, id)
		}
	}
	b.notePolicy(view)
	b.publish(&Cluster{View: view, Partitions: partitions, topicsByID: topicsByID, compacted: compacted, moving: moving})
}

func (b *Broker) assign(id codec.PartitionID, assignment replica.Assignment) {
	if w := b.assigned[id]; w != nil {
		w.partition.Assign(assignment)
		return
	}
	b.assigned[id] = b.writers.start(b.host.NewPartition(id, assignment), func(err error) {
		b.config.Logger.Warn("closing a log failed", "topic", assignment.Topic, "partition", id.Index, "error", err)
	})
}
