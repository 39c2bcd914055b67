package group

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/zkmeta"
)

// sweepInterval is the least time for which the offsets of a deleted topic stay
// stored, though hidden. While lost metadata is being rebuilt, a topic is
// absent until one of its brokers is back, and its offsets must outlast that.
const sweepInterval = time.Hour

// checkPartitions ties each offset to the id of its topic. It refuses a
// partition only on the word of a view that is newer than the request.
func (c *Coordinator) checkPartitions(ctx context.Context, offsets []codec.GroupOffset) error {
	view := c.broker.View()
	if findPartitions(view, offsets) != nil {
		if err := c.syncView(ctx); err != nil {
			return err
		}
		view = c.broker.View()
		if err := findPartitions(view, offsets); err != nil {
			return err
		}
	}
	for i := range offsets {
		offsets[i].TopicID = view.Topics[offsets[i].Topic].ID
	}
	return nil
}

func findPartitions(view *zkmeta.View, offsets []codec.GroupOffset) error {
	for _, o := range offsets {
		topic := view.Topics[o.Topic]
		switch {
		case topic == nil:
			return errcode.Errorf(errcode.UnknownTopic, "there is no topic %.256q, so no offset was committed", o.Topic)
		case o.TopicID != codec.TopicID{} && o.TopicID != topic.ID:
			return errcode.Errorf(errcode.UnknownTopic, "topic %q was deleted and created again, so no offset was committed", o.Topic)
		case o.Partition < 0 || int(o.Partition) >= len(topic.Partitions):
			return errcode.Errorf(errcode.UnknownPartition, "topic %q has partitions 0 to %d and not %d, so no offset was committed", o.Topic, len(topic.Partitions)-1, o.Partition)
		}
	}
	return nil
}

// dropForeignEpochs hides a leader epoch that its partition has not reached. A consumer that commits
// by name can bring one from a deleted namesake. Told of it, a Java consumer would ignore
// all metadata with a lower epoch, and never read the partition again.
func dropForeignEpochs(view *zkmeta.View, offsets []codec.GroupOffset) {
	for i, o := range offsets {
		topic := view.Topics[o.Topic]
		if topic != nil && int(o.Partition) < len(topic.Partitions) && o.LeaderEpoch > topic.Partitions[o.Partition].LeaderEpoch {
			offsets[i].LeaderEpoch = codec.NoEpoch
		}
	}
}

func (c *Coordinator) syncView(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.broker.SyncView(ctx); err != nil {
		return errcode.Errorf(errcode.CoordinatorNotAvailable, "this broker cannot tell whether what it knows is current: %v", err)
	}
	return nil
}

func (c *Coordinator) inDeletedTopic(o codec.GroupOffset) bool {
	return !c.topicExists(o.Topic, o.TopicID)
}

func (c *Coordinator) topicExists(name string, id codec.TopicID) bool {
	topic := c.broker.View().Topics[name]
	return topic != nil && topic.ID == id
}

func (c *Coordinator) sweepDeletedTopics(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	var absent map[codec.TopicID]bool
	for {
		select {
		case <-ticker.C:
			absent = c.sweep(ctx, absent)
		case <-ctx.Done():
			return
		}
	}
}

// sweep drops the offsets of topics that were absent last time and still are.
// What fails is left for the next sweep.
func (c *Coordinator) sweep(ctx context.Context, wasAbsent map[codec.TopicID]bool) (absent map[codec.TopicID]bool) {
	if c.syncView(ctx) != nil {
		return nil
	}
	absent = make(map[codec.TopicID]bool)
	for _, s := range c.shards.Led() {
		topics, _ := query(ctx, s, func(state *rules.Shard) (map[codec.TopicID]string, error) { return state.Topics(), nil })
		var deleted rules.DropTopics
		for id, name := range topics {
			absent[id] = !c.topicExists(name, id)
			if absent[id] && wasAbsent[id] {
				deleted = append(deleted, id)
			}
		}
		if len(deleted) == 0 {
			continue
		}
		if _, err := send(ctx, s, deleted); err != nil {
			s.Logger.Warn("offsets of deleted topics stay until the next sweep", "error", err)
		}
	}
	return absent
}
