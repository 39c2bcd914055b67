package sim

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	// scratchTopic is created, grown and deleted again and again. A rebuild may add to its name.
	scratchTopic = "scratch"
	// commandTime is how long the operator waits for a command.
	commandTime = 2 * sessionTimeout
)

// operator changes topics while they are in use, and recovers those that only it can bring back.
type operator struct {
	*process
	*cluster
	lastScratch byte
	producerIDs map[int64]bool
}

func (c *cluster) startOperator() {
	o := &operator{process: newProcess(new(host)), cluster: c, producerIDs: make(map[int64]bool)}
	c.every(o.process, 400*time.Millisecond, func() {
		if c.faulting {
			pick(c.world, o.changeScratch, o.changeScratch, o.changeSettings, o.takeProducerID)()
			o.writeScratch()
			o.maybeUpgrade()
		} else {
			o.deleteScratch()
			o.resetMinISR()
		}
	})
	c.every(o.process, time.Second+c.upTo(6*time.Second), func() {
		o.recoverFragile()
		o.recoverDiverged()
	})
	o.startMover()
}

// command runs on any broker. The outcome of most is not looked at: the checks hold either way.
func (o *operator) command(run func(ctx context.Context, at *instance)) {
	o.newClient(nil).request(func(at *instance) {
		ctx, cancel := context.WithTimeout(at.life, commandTime)
		defer cancel()
		run(ctx, at)
	})
}

func (o *operator) alter(request codec.AlterTopicRequest) {
	o.command(func(ctx context.Context, at *instance) { _, _ = at.broker.AlterTopic(ctx, request) })
}

func (o *operator) changeScratch() {
	switch topic := o.zooKeeper.topics[scratchTopic]; {
	case topic == nil:
		o.lastScratch++
		request := codec.CreateTopicRequest{Name: scratchTopic, ID: codec.TopicID{0, o.lastScratch}, Replicas: 1 + o.random.Int32N(o.replicas)}
		o.command(func(ctx context.Context, at *instance) { _, _ = at.broker.CreateTopic(ctx, request) })
	case o.chance(0.5):
		o.alter(codec.AlterTopicRequest{Name: scratchTopic, Partitions: int32(len(topic.Partitions)) + 1})
	default:
		o.deleteScratch()
	}
}

func (c *cluster) scratchTopics() (topics []*tree.Topic) {
	for _, name := range slices.Sorted(maps.Keys(c.zooKeeper.topics)) {
		if strings.HasPrefix(name, scratchTopic) {
			topics = append(topics, c.zooKeeper.topics[name])
		}
	}
	return topics
}

func (o *operator) deleteScratch() {
	for _, topic := range o.scratchTopics() {
		o.command(func(ctx context.Context, at *instance) {
			_ = at.broker.DeleteTopic(ctx, codec.DeleteTopicRequest{Name: topic.Name, ID: topic.ID})
		})
	}
}

// writeScratch gives a deletion files to remove, and writes to cut short.
func (o *operator) writeScratch() {
	for _, topic := range o.scratchTopics() {
		index := o.random.Int32N(int32(len(topic.Partitions)))
		writer := o.newClient(&stream{topic: topic.Name, id: codec.PartitionID{Topic: topic.ID, Index: index}})
		writer.refresh()
		writer.produce(looseBatch(scratchTopic), codec.NoEpoch, codec.AcksAll, func(int64) {})
		if state := topic.Partitions[index]; state.Offline != "" {
			if len(state.Replicas) == 0 {
				o.reassigned = append(o.reassigned, topic.ID)
			}
			o.command(func(ctx context.Context, at *instance) {
				_, _ = at.broker.Recover(ctx, codec.RecoverRequest{Topic: topic.Name, Partition: index, AcceptDataLoss: true})
			})
		}
	}
}

// changeSettings never lowers min-isr below its default, on which the checks rest.
func (o *operator) changeSettings() {
	request := codec.AlterTopicRequest{
		Name:     pick(o.world, plainTopic, retainedTopic, compactedTopic),
		Settings: map[string]string{"segment-bytes": pickSegmentBytes(o.world)},
	}
	if len(o.ledgered) > 0 && o.chance(0.3) {
		request.Name = pick(o.world, o.ledgered...).topic
	}
	if o.chance(0.1) {
		request.Settings["min-isr"] = fmt.Sprint(o.replicas)
	} else {
		request.Reset = []string{"min-isr"}
	}
	o.alter(request)
}

// strictTopics are those that take no writes while a broker is away.
func (c *cluster) strictTopics() (names []string) {
	for _, s := range c.streams {
		if topic := c.zooKeeper.topics[s.topic]; topic != nil && topic.Settings.MinISR > 2 {
			names = append(names, s.topic)
		}
	}
	return names
}

func (o *operator) resetMinISR() {
	for _, name := range o.strictTopics() {
		o.alter(codec.AlterTopicRequest{Name: name, Reset: []string{"min-isr"}})
	}
}

func (o *operator) maybeUpgrade() {
	if o.chance(0.02) {
		o.command(func(ctx context.Context, at *instance) {
			if reply, err := at.broker.Upgrade(ctx, codec.UpgradeRequest{}); err == nil && reply.To > reply.From {
				o.count("feature levels raised")
			}
		})
	}
}

func pickSegmentBytes(w *world) string { return pick(w, "1KiB", "2KiB", "8KiB") }

func (o *operator) takeProducerID() {
	o.command(func(ctx context.Context, at *instance) {
		id, err := at.broker.InitProducer(ctx)
		if err != nil || at.killed {
			return
		}
		if o.producerIDs[id] {
			o.require(fmt.Errorf("producer id %d was handed out twice", id))
		}
		o.producerIDs[id] = true
	})
}

// recoverFragile reads the plan and accepts it, even if a broker with a better log is only down.
func (o *operator) recoverFragile() {
	s := o.fragile
	if state := o.stateOf(s); state.Offline == "" && (state.Leader.ID == codec.NoBroker || o.statusOf(s, state.Leader.ID).Holes == 0) {
		return
	}
	o.command(func(ctx context.Context, at *instance) {
		b := at.broker
		plan, err := b.Recover(ctx, codec.RecoverRequest{Topic: s.topic})
		if err != nil || at.killed {
			return
		}
		o.giveUp(plan)
		o.recoveringUntil = time.Now().Add(2 * commandTime)
		done, err := b.Recover(ctx, codec.RecoverRequest{Topic: s.topic, AcceptDataLoss: true})
		if o.giveUp(done); err == nil {
			o.count("recoveries")
		}
	})
}

func (o *operator) giveUp(reply codec.RecoverReply) {
	o.logger.Info("recovery", "reply", fmt.Sprintf("%+v", reply))
	for _, lost := range reply.Lost {
		o.fragile.salvaged.GivenUp(lost.From, lost.Until)
	}
	if reply.Incomplete {
		o.fragile.salvaged.GivenUp(0, math.MaxInt64)
	}
}
