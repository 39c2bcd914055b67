// Package sim is a deterministic simulator of a cluster under faults.
//
// The partitions, their rules, the controller's rules and the storage are the
// product's own. Time, the network, ZooKeeper, the disks and the clients are
// models, all driven by one seed on one goroutine. test/check judges a run
// from what the clients saw and from the final logs.
package sim

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	faultTime = 30 * time.Second
	healTime  = 2 * time.Minute
)

// Result says how much a run did.
type Result struct {
	Batches, Commits, Faults, Elections, Recoveries, Rebuilds int
}

type cluster struct {
	world
	// nature is the process of the faults, which no fault stops.
	nature    process
	zooKeeper *zooKeeper
	brokers   []*broker
	replicas  int32
	streams   []*stream
	producers []*producer
	offsets   *stream
	fragile   *stream
	group     check.Group

	producing, faulting bool
	// victim is the broker that last lost stored data. damaged says that some may be unnoticed.
	victim  *broker
	damaged bool
	// recoveringUntil is how long a recovery whose plan the operator has read may take.
	recoveringUntil time.Time
	// reassigned topics were given new replicas in a rebuild, so the former ones keep their files.
	reassigned []codec.TopicID
	result     Result
}

// Run simulates one seed and writes what happens to story. An error is a
// violation of safety or liveness.
func Run(seed uint64, story io.Writer) (result Result, err error) {
	c := &cluster{world: world{
		random:   rand.New(rand.NewPCG(seed, 0)),
		now:      time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		cutUntil: make(map[[2]*process]time.Time),
	}}
	c.logger = c.newLogger(story)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	err = c.run()
	return c.result, err
}

func (c *cluster) newLogger(story io.Writer) *slog.Logger {
	if story == io.Discard {
		return slog.New(slog.DiscardHandler)
	}
	began := c.now
	return slog.New(slog.NewTextHandler(story, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Duration("at", c.now.Sub(began).Round(time.Millisecond))
		}
		return attr
	}}))
}

func (c *cluster) must(err error) {
	if err != nil {
		panic(err)
	}
}

func (c *cluster) run() error {
	c.startBrokers()
	c.createTopic(plainTopic, 2, c.replicas, map[string]string{"retention-time": "unlimited"})
	c.createTopic(retainedTopic, 1, c.replicas, map[string]string{"retention-bytes": "4KiB", "retention-time": "8s"})
	c.createTopic(compactedTopic, 1, c.replicas, map[string]string{"cleanup": "compact", "tombstone-time": "1s", "segment-time": "2s"})
	c.fragile = c.createTopic(fragileTopic, 1, 1+c.random.Int32N(c.replicas), map[string]string{"retention-time": "unlimited", "min-isr": "1"})
	c.offsets = c.createTopic(offsetsTopic, 1, c.replicas, map[string]string{"cleanup": "compact", "tombstone-time": "1s"})
	c.startClients()

	c.startOperator()
	c.startFaults()
	c.runUntil(faultTime, func() bool { return false })
	c.stopFaults()
	liveness := c.awaitRecovery()
	c.result.Commits = c.offsets.acknowledgements
	for _, p := range c.producers {
		c.result.Batches += p.acknowledged
	}
	for _, s := range c.streams {
		c.result.Elections += int(uint16(c.stateOf(s).LeaderEpoch)) // A recovery may skip 65,536 epochs.
	}
	if err := errors.Join(c.group.Verify(), liveness); err != nil {
		return err
	}
	return c.verify()
}

func (c *cluster) startBrokers() {
	count := pick[int32](&c.world, 1, 3, 3, 3, 3, 3, 4, 5)
	c.replicas = min(count, 3)
	c.zooKeeper = startZooKeeper(c)
	for id := range count {
		c.brokers = append(c.brokers, &broker{cluster: c, id: id + 1, disk: faultfs.New(c.random.Uint64())})
	}
	for _, b := range c.brokers {
		b.boot()
	}
	c.runUntil(time.Second, func() bool { return false })
}

// createTopic returns the topic's last partition.
func (c *cluster) createTopic(name string, partitions, replicas int32, settings map[string]string) *stream {
	settings["segment-bytes"] = pickSegmentBytes(&c.world)
	request := codec.CreateTopicRequest{Name: name, ID: codec.TopicID{name[0]}, Partitions: partitions, Replicas: replicas, Settings: settings}
	outcome := errors.New("the controller did not answer")
	c.control(&c.nature, codec.ControlRequest{CreateTopic: &request}, func(answer controller.Answer) { outcome = answer.Err })
	c.runUntil(time.Second, func() bool { return outcome == nil })
	c.must(outcome)
	for index := range partitions {
		c.streams = append(c.streams, &stream{topic: name, id: codec.PartitionID{Topic: request.ID, Index: index}})
	}
	return c.streams[len(c.streams)-1]
}

func (c *cluster) startClients() {
	c.producing = true
	for _, instanceID := range []string{"", "", "static"} {
		c.startMember(instanceID)
	}
	c.startVisitor()
	for _, s := range c.streams {
		clients := map[string][]func(*stream){
			plainTopic:     {c.startConsumer, c.startProducer, c.startProducer, c.startCarelessProducer},
			retainedTopic:  {c.startConsumer, c.startProducer, c.startTrimmer},
			compactedTopic: {c.startConsumer, c.startProducer},
			fragileTopic:   {c.startConsumer, c.startLooseProducer},
		}
		for _, start := range clients[s.topic] {
			start(s)
		}
	}
}

func (c *cluster) stateOf(s *stream) tree.PartitionState {
	return c.zooKeeper.view.stateOf(s)
}

// inSync reports whether the broker's present life is in the ISR of all its partitions.
func (c *cluster) inSync(b *broker) bool {
	return b.running && !slices.ContainsFunc(c.streams, func(s *stream) bool {
		state := c.stateOf(s)
		return tree.Rebuilding(state) || slices.Contains(state.Replicas, b.id) && !slices.Contains(state.ISR, b.registered)
	})
}
