// Package sim is a deterministic simulator of a cluster under faults.
//
// The brokers are the product's own, with all their goroutines: links, peer
// transport, replicas, storage, membership, controller and both coordinators.
// Time, the network, ZooKeeper, the disks and the clients are models, driven by
// one seed. test/check judges a run from what the clients saw and from the final logs.
//
// A run needs the runtime that package runner builds, on which one goroutine runs
// until it blocks. So the models need no locks, and a seed repeats exactly.
//
// This package is not a public Go API.
package sim

import (
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	faultTime = 30 * time.Second
	// healTime outlasts the longest fault by half a minute.
	healTime = 90 * time.Second
)

var began = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type cluster struct {
	*world
	story io.Writer
	// nature is the process of the faults, which no fault stops.
	nature    *process
	zooKeeper *zooKeeper
	machines  []*machine
	replicas  int32
	streams   []*stream
	producers []*producer
	offsets   *stream
	fragile   *stream
	group     check.Group

	producing, faulting, drilling bool
	// onlyHandovers says that no leader will fail from now on.
	onlyHandovers bool
	losses
	transactions
	// reassigned topics were given new replicas in a rebuild, so the former ones keep their files.
	reassigned []codec.TopicID
}

// Run simulates one seed inside a synctest bubble, and writes what happens to
// story. It counts the events of the run by name. An error is a violation of
// safety or liveness. The brokers are left running.
func Run(seed uint64, story io.Writer) (counts map[string]int, err error) {
	time.Sleep(time.Until(began))
	c := &cluster{story: story, nature: newProcess(new(host)), world: &world{
		random: rand.New(rand.NewPCG(seed, 0)), counts: make(map[string]int),
		cutUntil: make(map[route]time.Time), rejectUntil: make(map[route]time.Time),
	}}
	c.logger = c.newLogger(story)
	return c.counts, c.run()
}

func (*cluster) newLogger(story io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(story, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Duration("at", time.Since(began).Round(time.Millisecond))
		}
		return attr
	}}))
}

func (c *cluster) run() error {
	if err := c.setUp(); err != nil {
		return err
	}
	c.startClients()
	c.startOperator()
	c.every(c.nature, time.Second, c.checkAlarms)
	c.startFaults()
	c.await(faultTime, func() bool { return false })
	c.stopFaults()
	liveness := c.awaitRecovery()
	if c.violation != nil {
		return c.violation
	}
	if err := errors.Join(c.group.Verify(), liveness); err != nil {
		return err
	}
	return c.verify()
}

func (c *cluster) setUp() error {
	count := pick[int32](c.world, 1, 3, 3, 3, 3, 4, 4, 5)
	c.replicas = min(count, 3)
	c.zooKeeper = startZooKeeper(c.world, make(map[codec.PartitionID]leadership), c.checkMoves)
	upgraded := c.chance(0.3)
	if upgraded {
		c.require(c.zooKeeper.commit(0, tree.Bootstrap(tree.Cluster{ID: "upgraded", FeatureLevel: feature.Level1})))
	}
	for id := range count {
		c.machines = append(c.machines, &machine{cluster: c, id: id + 1, disk: &disk{FS: faultfs.New(c.random.Uint64())}})
	}
	for _, m := range c.machines {
		m.start()
	}
	if !c.await(time.Minute, func() bool { return !slices.ContainsFunc(c.machines, func(m *machine) bool { return !m.serving() }) }) {
		return errors.Join(errors.New("the brokers did not start"), c.violation)
	}
	c.createTopic(plainTopic, 2, c.replicas, map[string]string{"retention-time": "unlimited"})
	c.createTopic(retainedTopic, 1, c.replicas, map[string]string{"retention-bytes": "4KiB", "retention-time": "8s"})
	compaction := plainCompaction()
	if !upgraded {
		c.createLedger()
		compaction = c.pickCompaction()
	}
	c.createTopic(compactedTopic, 1, c.replicas, compaction).alsoRetained = compaction["cleanup"] != "compact"
	c.fragile = c.createTopic(fragileTopic, 1, 1+c.random.Int32N(c.replicas), map[string]string{"retention-time": "unlimited", "min-isr": "1"})
	// Made here and not by the first group, so that it is small enough to be compacted.
	c.offsets = c.createTopic(offsetsTopic, 1, c.replicas, map[string]string{"cleanup": "compact", "tombstone-time": "1s"})
	return c.violation
}

func plainCompaction() map[string]string {
	return map[string]string{"cleanup": "compact", "tombstone-time": "1s", "segment-time": "2s"}
}

// pickCompaction needs feature level 2.
func (c *cluster) pickCompaction() map[string]string {
	settings := plainCompaction()
	if c.chance(0.3) {
		settings["cleanup"], settings["retention-time"] = "compact,delete", pick(c.world, "4s", "15s")
	}
	if c.chance(0.3) {
		settings["min-compaction-lag"] = pick(c.world, "500ms", "2s")
	}
	if c.chance(0.3) {
		settings["max-compaction-lag"] = pick(c.world, "2s", "5s")
	}
	return settings
}

// createTopic returns the topic's last partition.
func (c *cluster) createTopic(name string, partitions, replicas int32, settings map[string]string) *stream {
	settings["segment-bytes"] = pickSegmentBytes(c.world)
	request := codec.CreateTopicRequest{Name: name, ID: codec.TopicID{name[0], byte(len(c.streams))}, Partitions: partitions, Replicas: replicas, Settings: settings}
	at := pick(c.world, c.machines...).running
	_, err := at.broker.CreateTopic(at.life, request)
	c.require(err)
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
	c.startTransactions()
	clients := map[string][]func(*stream){
		plainTopic:     {c.startConsumer, c.startProducer, c.startProducer, c.startCarelessProducer},
		retainedTopic:  {c.startConsumer, c.startProducer, c.startTrimmer},
		compactedTopic: {c.startConsumer, c.startProducer},
		fragileTopic:   {c.startConsumer, c.startLooseProducer},
	}
	for _, s := range c.streams {
		for _, start := range clients[s.topic] {
			start(s)
		}
		if len(clients[s.topic]) > 0 && c.chance(0.15) {
			c.planLull(s)
		}
	}
}

// planLull leaves a partition alone for a part of the faults' time, so that they meet quiesced followers and dozing replicas.
func (c *cluster) planLull(s *stream) {
	until := time.Now().Add(faultTime - c.upTo(faultTime/3))
	c.nature.after(c.upTo(faultTime/3), func() {
		c.count("lulls")
		s.quietUntil = until
	})
}

func (c *cluster) alone() bool { return len(c.machines) == 1 }

func (c *cluster) machineAt(address string) *machine {
	return c.machines[slices.IndexFunc(c.machines, func(m *machine) bool { return m.address() == address })]
}

func (c *cluster) stateOf(s *stream) tree.PartitionState { return s.stateIn(c.zooKeeper.topics) }

// inISR reports whether the machine's present process is in the ISR of a partition.
func (c *cluster) inISR(m *machine, s *stream) bool {
	return m.serving() && slices.Contains(c.stateOf(s).ISR, m.running.broker.View().Self)
}

// inSync reports whether that holds for all of its partitions.
func (c *cluster) inSync(m *machine) bool {
	return m.serving() && !slices.ContainsFunc(c.streams, func(s *stream) bool {
		state := c.stateOf(s)
		return tree.Rebuilding(state) || slices.Contains(state.Replicas, m.id) && !c.inISR(m, s)
	})
}
