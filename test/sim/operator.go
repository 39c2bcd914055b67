package sim

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// scratchTopic is created, grown and deleted again and again. A rebuild may add to its name.
const scratchTopic = "scratch"

// operator changes topics while they are in use, and recovers the fragile one.
type operator struct {
	process
	*cluster
	lastScratch byte
	producerIDs []codec.ControlReply
}

func (c *cluster) startOperator() {
	o := &operator{cluster: c}
	c.every(&o.process, 400*time.Millisecond, func() {
		if c.faulting {
			pick(&c.world, o.changeScratch, o.changeScratch, o.changeSettings, o.takeProducerIDs)()
			o.writeScratch()
		} else {
			o.deleteScratch()
		}
	})
	c.every(&o.process, time.Second+c.upTo(6*time.Second), o.recoverFragile)
}

// control sends a request to the controller. answered runs there, so it misses no answer.
func (c *cluster) control(from *process, request codec.ControlRequest, answered func(controller.Answer)) {
	if c.zooKeeper.office == nil {
		return
	}
	at := c.zooKeeper.office.broker
	c.sendOnce(from, &at.process, func() {
		if o := at.office; o != nil {
			o.step(controller.Requested{ID: o.await(answered), Request: request})
		}
	})
}

func ignore(controller.Answer) {}

func (o *operator) changeScratch() {
	switch topic := o.zooKeeper.view.topics[scratchTopic]; {
	case topic == nil:
		o.lastScratch++
		request := codec.CreateTopicRequest{Name: scratchTopic, ID: codec.TopicID{0, o.lastScratch}, Replicas: 1 + o.random.Int32N(o.replicas)}
		o.control(&o.process, codec.ControlRequest{CreateTopic: &request}, ignore)
	case o.chance(0.5):
		request := codec.AlterTopicRequest{Name: scratchTopic, Partitions: int32(len(topic.Partitions)) + 1}
		o.control(&o.process, codec.ControlRequest{AlterTopic: &request}, ignore)
	default:
		o.deleteScratch()
	}
}

func (c *cluster) scratchTopics() (topics []*tree.Topic) {
	for _, name := range slices.Sorted(maps.Keys(c.zooKeeper.view.topics)) {
		if strings.HasPrefix(name, scratchTopic) {
			topics = append(topics, c.zooKeeper.view.topics[name])
		}
	}
	return topics
}

func (o *operator) deleteScratch() {
	for _, topic := range o.scratchTopics() {
		o.control(&o.process, codec.ControlRequest{DeleteTopic: &codec.DeleteTopicRequest{Name: topic.Name, ID: topic.ID}}, ignore)
	}
}

// writeScratch gives a deletion files to remove, and writes to cut short.
func (o *operator) writeScratch() {
	for _, topic := range o.scratchTopics() {
		index := o.random.Int32N(int32(len(topic.Partitions)))
		writer := o.newClient(&stream{topic: topic.Name, id: codec.PartitionID{Topic: topic.ID, Index: index}})
		writer.refresh()
		writer.produce(writer.buildLoose(scratchTopic), codec.NoEpoch, codec.AcksAll, func(int64, error) {})
		if state := topic.Partitions[index]; state.Offline != "" {
			if len(state.Replicas) == 0 {
				o.reassigned = append(o.reassigned, topic.ID)
			}
			o.control(&o.process, codec.ControlRequest{Recover: &codec.RecoverRequest{Topic: topic.Name, Partition: index, AcceptDataLoss: true}}, ignore)
		}
	}
}

// changeSettings never lowers min-isr below its default, on which the checks rest.
func (o *operator) changeSettings() {
	request := codec.AlterTopicRequest{
		Name:     pick(&o.world, plainTopic, retainedTopic, compactedTopic),
		Settings: map[string]string{"segment-bytes": pickSegmentBytes(&o.world)},
	}
	if o.chance(0.1) {
		request.Settings["min-isr"] = fmt.Sprint(o.replicas)
	} else {
		request.Reset = []string{"min-isr"}
	}
	o.control(&o.process, codec.ControlRequest{AlterTopic: &request}, ignore)
}

func pickSegmentBytes(w *world) string { return pick(w, "1KiB", "2KiB", "8KiB") }

func (o *operator) takeProducerIDs() {
	o.control(&o.process, codec.ControlRequest{ProducerIDs: true}, func(answer controller.Answer) {
		if answer.Err != nil {
			return
		}
		block := answer.Reply
		if slices.ContainsFunc(o.producerIDs, func(other codec.ControlReply) bool {
			return block.FirstProducerID < other.FirstProducerID+other.ProducerIDCount && other.FirstProducerID < block.FirstProducerID+block.ProducerIDCount
		}) {
			o.must(errors.New("producer ids were handed out twice"))
		}
		o.producerIDs = append(o.producerIDs, block)
	})
}

// recoverFragile reads the plan and accepts it, even if a broker with a better log is only down.
func (o *operator) recoverFragile() {
	s := o.fragile
	if o.stateOf(s).Offline == "" {
		return
	}
	recoverIt := func(accepted bool, next func()) {
		o.control(&o.process, codec.ControlRequest{Recover: &codec.RecoverRequest{Topic: s.topic, AcceptDataLoss: accepted}}, func(answer controller.Answer) {
			if answer.Err != nil {
				return
			}
			o.logger.Info("recovery", "reply", fmt.Sprintf("%+v", answer.Reply.Recover))
			for _, lost := range answer.Reply.Recover.Lost {
				s.salvaged.GivenUp(lost.From, lost.Until)
			}
			if answer.Reply.Recover.Incomplete {
				s.salvaged.GivenUp(0, math.MaxInt64)
			}
			next()
		})
	}
	recoverIt(false, func() {
		o.recoveringUntil = o.now.Add(2 * sessionTimeout)
		recoverIt(true, func() { o.result.Recoveries++ })
	})
}
