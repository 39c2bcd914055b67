// Package controller holds the rules by which the cluster's one controller
// places topics, elects leaders and records checkpoints. It is not a public API.
//
// The rules are pure and deterministic: no clock, goroutine, I/O or
// randomness, and nothing depends on the order of a map. Whoever drives them
//
//  1. wins the election and raises the fence, so that no earlier controller can write;
//  2. reads the tree and calls Load;
//  3. calls Step with BrokersChanged, then with whatever happens, and carries out the Effects.
//
// The state in memory runs ahead of the store, but no answer or probe tells of
// a change before it is stored. So a failed write needs no undoing: the
// Controller is thrown away.
package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Controller is the state of one controller epoch. It is not safe for concurrent use.
type Controller struct {
	defaultReplicas int32
	cluster         tree.Cluster
	levels          map[int32]tree.BrokerLevels // of the live brokers
	racks           map[int32]string            // of the live brokers
	live            []codec.Member              // by id
	topics          map[codec.TopicID]*topic    // deleted ones too
	names           map[string]*topic
	partitionCount  int
	nextProducerID  int64
	inventories     map[string]bool // paths already taken in

	writes    writeQueue
	elections electionQueue
	moves     moveQueue
	probes    map[uint64]*probeCall
	lastProbe uint64
	deposed   error

	health       Health
	nextMoveAt   time.Time
	preElections preElectionQueue

	// These two belong to the Step in progress.
	now     time.Time
	effects Effects
}

type topic struct {
	record     tree.TopicRecord
	partitions []*partition
	pages      []*page
	dirty      bool
}

type partition struct {
	id    codec.PartitionID
	topic *topic
	page  *page
	// The slices of state are shared with answers: replace them, never change them.
	state      tree.PartitionState
	checkpoint codec.Checkpoint
	election   *election // set exactly while there is no leader
	recovery   *recovery
	moving     *moveWork // set while the partition is in the moveQueue
	// preElectionProbes counts those in flight.
	preElectionProbes int
}

// emptyLog is the checkpoint that every log holds.
var emptyLog = codec.Checkpoint{Epoch: codec.NoEpoch}

// Load returns a controller for the stored state: the nodes at
// tree.ClusterPath, tree.ChangesPath and tree.ProducerIDsPath, and in tree.TopicsDir,
// tree.StatesDir and tree.CheckpointsDir. It ignores other nodes.
func Load(nodes tree.Nodes, defaultReplicas int32) (*Controller, error) {
	cluster, err := tree.Decode[tree.Cluster](tree.ClusterPath, nodes[tree.ClusterPath])
	if err != nil {
		return nil, err
	}
	changes, err := tree.Decode[tree.Changes](tree.ChangesPath, nodes[tree.ChangesPath])
	if err != nil {
		return nil, err
	}
	producerIDs, err := tree.Decode[tree.ProducerIDs](tree.ProducerIDsPath, nodes[tree.ProducerIDsPath])
	if err != nil {
		return nil, err
	}
	c := &Controller{
		defaultReplicas: defaultReplicas,
		cluster:         cluster,
		topics:          map[codec.TopicID]*topic{},
		names:           map[string]*topic{},
		nextProducerID:  producerIDs.Next,
		inventories:     map[string]bool{},
		writes:          writeQueue{changes: changes, exists: map[string]bool{tree.ProducerIDsPath: true}},
		probes:          map[uint64]*probeCall{},
		moves:           moveQueue{copyBegunAt: map[int32]time.Time{}},
	}
	paths := slices.Sorted(maps.Keys(nodes))
	for _, path := range paths {
		if tree.In(tree.TopicsDir, path) {
			if err := c.loadTopic(nodes, path); err != nil {
				return nil, err
			}
		}
	}
	// Pages of no topic are what a controller left that died between two writes.
	for _, path := range paths {
		if (tree.In(tree.StatesDir, path) || tree.In(tree.CheckpointsDir, path)) && !c.writes.exists[path] {
			c.writes.exists[path] = true
			c.writes.garbage = append(c.writes.garbage, path)
		}
	}
	return c, nil
}

func (c *Controller) loadTopic(nodes tree.Nodes, path string) error {
	record, err := tree.DecodeTopic(path, nodes[path])
	if err != nil {
		return err
	}
	c.writes.exists[path] = true
	t := c.addTopic(record)
	if record.Deleted() {
		return nil
	}
	states, err := tree.ReadPages(nodes, record, tree.StatesPath, tree.DecodeStates)
	if err != nil {
		return err
	}
	checkpoints, err := tree.ReadPages(nodes, record, tree.CheckpointsPath, tree.DecodeCheckpoints)
	if err != nil {
		return err
	}
	for i, state := range states {
		p := c.addPartition(t, state, checkpoints[i])
		if state.Leader == codec.NoMember {
			c.openElection(p)
		}
		if state.Move != nil {
			c.moves.add(p)
		}
	}
	for _, page := range t.pages {
		c.writes.exists[page.statesPath], c.writes.exists[page.checkpointsPath] = true, true
	}
	return nil
}

// Step applies an event that happened at now.
func (c *Controller) Step(now time.Time, event Event) Effects {
	c.now, c.effects = now, Effects{}
	if c.deposed != nil {
		c.turnAway(event)
		return c.effects
	}
	event.applyTo(c)
	if c.deposed == nil {
		c.runElections()
		c.runPreElections()
		c.runMoves()
		c.beginRound()
		c.effects.WakeAt = earliest(c.elections.wakeAt, c.moves.wakeAt)
	}
	return c.effects
}

func (Woke) applyTo(*Controller) {}

func (e Deposed) applyTo(c *Controller) {
	c.deposed = errcode.Errorf(errcode.NotController, "the controller stepped down, and the request may or may not have taken effect: %v", e.Cause)
	for _, answer := range slices.Concat(c.writes.afterRound, c.writes.afterNextRound) {
		c.fail(answer.ID, c.deposed)
	}
	for p := range c.allPartitions {
		c.abandonRecovery(p, c.deposed)
	}
}

func (c *Controller) turnAway(event Event) {
	switch e := event.(type) {
	case Reported:
		c.fail(e.ID, c.deposed)
	case Requested:
		c.fail(e.ID, c.deposed)
	}
}

func (e BrokersChanged) applyTo(c *Controller) {
	live := slices.SortedFunc(slices.Values(e.Live), func(a, b codec.Member) int { return cmp.Compare(a.ID, b.ID) })
	if slices.Equal(live, c.live) {
		return
	}
	c.live, c.racks = live, e.Racks
	c.noteLevels(e.Levels)
	c.finishForgetting()
	c.elections.due, c.moves.due = true, true
	gone := func(m codec.Member) bool { return !c.isLive(m) }
	for p := range c.allPartitions {
		if slices.ContainsFunc(p.state.ISR, gone) {
			c.setISR(p, slices.DeleteFunc(slices.Clone(p.state.ISR), gone))
		}
		if leader := p.state.Leader; leader != codec.NoMember && gone(leader) {
			c.revokeLeader(p, fmt.Sprintf("electing a leader, since broker %d left", leader.ID))
		}
	}
}

// liveMember returns a broker's registration, or codec.NoMember.
func (c *Controller) liveMember(id int32) codec.Member {
	i, found := slices.BinarySearchFunc(c.live, id, func(m codec.Member, id int32) int { return cmp.Compare(m.ID, id) })
	if !found {
		return codec.NoMember
	}
	return c.live[i]
}

func (c *Controller) isLive(m codec.Member) bool {
	return m != codec.NoMember && c.liveMember(m.ID) == m
}

func (c *Controller) liveReplicas(replicas []int32) []codec.Member {
	var members []codec.Member
	for _, id := range replicas {
		if member := c.liveMember(id); member != codec.NoMember {
			members = append(members, member)
		}
	}
	return members
}

func (c *Controller) setISR(p *partition, isr []codec.Member) {
	p.state.ISR = isr
	p.state.ISRVersion++
	c.moves.due = true
	c.writes.touchState(p)
}

// allPartitions goes by topic name, then by index.
func (c *Controller) allPartitions(yield func(*partition) bool) {
	for _, name := range slices.Sorted(maps.Keys(c.names)) {
		for _, p := range c.names[name].partitions {
			if !yield(p) {
				return
			}
		}
	}
}

func (c *Controller) findPartition(id codec.PartitionID) *partition {
	t := c.topics[id.Topic]
	if t == nil || id.Index < 0 || int(id.Index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[id.Index]
}

func (c *Controller) addTopic(record tree.TopicRecord) *topic {
	t := &topic{record: record}
	c.topics[record.ID] = t
	if !record.Deleted() {
		c.names[record.Name] = t
	}
	return t
}

func (c *Controller) addPartition(t *topic, state tree.PartitionState, checkpoint codec.Checkpoint) *partition {
	index := int32(len(t.partitions))
	if index%tree.PagePartitions == 0 {
		t.pages = append(t.pages, newPage(t, index/tree.PagePartitions))
	}
	p := &partition{
		id:    codec.PartitionID{Topic: t.record.ID, Index: index},
		topic: t, page: t.pages[len(t.pages)-1],
		state: state, checkpoint: checkpoint,
	}
	p.page.partitions = append(p.page.partitions, p)
	t.partitions = append(t.partitions, p)
	c.partitionCount++
	return p
}

// growTopic adds a partition that the store does not have yet.
func (c *Controller) growTopic(t *topic, state tree.PartitionState) *partition {
	p := c.addPartition(t, state, emptyLog)
	t.record.Partitions = int32(len(t.partitions))
	c.writes.touchTopic(t)
	c.writes.touchState(p)
	c.writes.touchCheckpoint(p)
	return p
}

func (c *Controller) notice(format string, args ...any) {
	c.effects.Notices = append(c.effects.Notices, fmt.Sprintf(format, args...))
}

func (p *partition) String() string {
	return fmt.Sprintf("partition %d of %q", p.id.Index, p.topic.record.Name)
}
