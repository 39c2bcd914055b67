package controller

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	// ZooKeeper drops the connection at a request of 1 MiB. The other half is
	// for the list of changes, and for the root that each path gets.
	maxWriteBytes = 512 << 10
	maxWriteOps   = 1000
	// maxWaiting bounds the answers that wait for a slow store.
	maxWaiting = 16384
)

// writeQueue groups changes into rounds. A round stores everything that had
// changed when it began, nearly always in one write. What changes meanwhile
// goes into the next, so load makes writes larger and not more frequent.
type writeQueue struct {
	exists  map[string]bool // as of the end of the round in progress
	changes tree.Changes

	// These wait for the next round.
	topics      []*topic
	pages       []*page
	garbage     []string
	inventories []string
	producerIDs bool
	level       bool
	directives  bool

	begun, finished            uint64      // counts of rounds
	unsent                     [][]tree.Op // the rest of the round in progress
	afterRound, afterNextRound []Answer
}

// page is the partitions whose states share a node, as do their checkpoints.
type page struct {
	topic                         *topic
	partitions                    []*partition
	statesPath, checkpointsPath   string
	statesDirty, checkpointsDirty bool
}

func newPage(t *topic, index int32) *page {
	return &page{topic: t, statesPath: tree.StatesPath(t.record.ID, index), checkpointsPath: tree.CheckpointsPath(t.record.ID, index)}
}

func (q *writeQueue) touchTopic(t *topic) {
	if !t.dirty {
		t.dirty = true
		q.topics = append(q.topics, t)
	}
}

func (q *writeQueue) touchState(p *partition) {
	q.enqueue(p.page)
	p.page.statesDirty = true
}

func (q *writeQueue) touchCheckpoint(p *partition) {
	q.enqueue(p.page)
	p.page.checkpointsDirty = true
}

func (q *writeQueue) enqueue(pg *page) {
	if !pg.statesDirty && !pg.checkpointsDirty {
		q.pages = append(q.pages, pg)
	}
}

func (q *writeQueue) dirty() bool {
	return len(q.topics)+len(q.pages)+len(q.garbage)+len(q.inventories) > 0 || q.producerIDs || q.level || q.directives
}

// coveringRound returns the round at whose end the store holds all changes so far.
func (q *writeQueue) coveringRound() uint64 {
	if q.dirty() {
		return q.begun + 1
	}
	return q.begun
}

// answer sends an answer once the store has caught up with the state that it was made from.
func (c *Controller) answer(answer Answer) {
	switch q := &c.writes; q.coveringRound() {
	case q.finished:
		c.effects.Answers = append(c.effects.Answers, answer)
	case q.begun:
		q.afterRound = append(q.afterRound, answer)
	default:
		q.afterNextRound = append(q.afterNextRound, answer)
	}
}

// fail answers at once, with an error that tells nothing of the state.
func (c *Controller) fail(id uint64, err error) {
	c.effects.Answers = append(c.effects.Answers, Answer{ID: id, Err: err})
}

// admit refuses a request if too many wait already.
func (c *Controller) admit(id uint64) bool {
	if len(c.writes.afterRound)+len(c.writes.afterNextRound) < maxWaiting {
		return true
	}
	c.fail(id, errcode.Errorf(errcode.TimedOut, "%d requests already wait for the metadata store: check its health, and try again", maxWaiting))
	return false
}

func (Written) applyTo(c *Controller) {
	if c.writes.begun > c.writes.finished {
		c.continueRound()
	}
}

func (c *Controller) beginRound() {
	q := &c.writes
	if q.begun > q.finished || !q.dirty() {
		return
	}
	q.begun++
	q.unsent = c.encodeRound()
	q.afterRound, q.afterNextRound = q.afterNextRound, q.afterRound
	c.continueRound()
}

func (c *Controller) continueRound() {
	q := &c.writes
	if len(q.unsent) > 0 {
		c.effects.Write, q.unsent = q.unsent[0], q.unsent[1:]
		return
	}
	q.finished++
	c.effects.Answers = append(c.effects.Answers, q.afterRound...)
	clear(q.afterRound)
	q.afterRound = q.afterRound[:0]
	c.elections.due = c.elections.due || c.elections.awaitRound
}

// encodeRound orders the changes so that the store is valid after each write:
// a deleted topic goes before its pages and before its namesake comes, pages
// come before the record that counts them, and an inventory goes last.
func (c *Controller) encodeRound() [][]tree.Op {
	q := &c.writes
	r := round{queue: q}
	if q.level {
		r.addLevel(c.cluster)
	}
	if q.directives {
		r.addDirectives()
	}
	for _, t := range q.topics {
		if c.topics[t.record.ID] != t {
			r.remove(tree.TopicPath(t.record.ID))
		} else if t.record.Deleted() {
			r.add(q.put(tree.TopicPath(t.record.ID), tree.Encode(t.record)))
		}
	}
	for _, path := range q.garbage {
		r.remove(path)
	}
	for _, pg := range q.pages {
		if c.names[pg.topic.record.Name] == pg.topic {
			r.addPage(pg)
		}
	}
	for _, t := range q.topics {
		t.dirty = false
		if c.names[t.record.Name] == t {
			r.add(q.put(tree.TopicPath(t.record.ID), tree.Encode(t.record)))
		}
	}
	if q.producerIDs {
		r.add(q.put(tree.ProducerIDsPath, tree.Encode(tree.ProducerIDs{Next: c.nextProducerID})))
	}
	for _, path := range q.inventories {
		r.add(tree.Op{Kind: tree.Delete, Path: path})
	}
	clear(q.pages)
	q.topics, q.pages, q.garbage, q.inventories, q.producerIDs = nil, q.pages[:0], nil, nil, false
	r.endWrite()
	return r.writes
}

func (q *writeQueue) put(path string, data []byte) tree.Op {
	if q.exists[path] {
		return tree.Op{Kind: tree.Set, Path: path, Data: data}
	}
	q.exists[path] = true
	return tree.Op{Kind: tree.Create, Path: path, Data: data}
}

// round cuts a sequence of operations into writes that ZooKeeper accepts.
type round struct {
	queue  *writeQueue
	writes [][]tree.Op
	ops    []tree.Op
	bytes  int
}

// addPage keeps states and checkpoints in one write, since a recovery changes both.
func (r *round) addPage(pg *page) {
	ops := make([]tree.Op, 0, 2)
	if pg.checkpointsDirty {
		checkpoints := make([]codec.Checkpoint, 0, tree.PagePartitions)
		for _, p := range pg.partitions {
			checkpoints = append(checkpoints, p.checkpoint)
		}
		ops = append(ops, r.queue.put(pg.checkpointsPath, tree.EncodeCheckpoints(checkpoints)))
	}
	if pg.statesDirty {
		states := make([]tree.PartitionState, len(pg.partitions))
		for i, p := range pg.partitions {
			states[i] = p.state
		}
		ops = append(ops, r.queue.put(pg.statesPath, tree.EncodeStates(states)))
	}
	pg.statesDirty, pg.checkpointsDirty = false, false
	r.add(ops...)
}

func (r *round) remove(path string) {
	if r.queue.exists[path] {
		delete(r.queue.exists, path)
		r.add(tree.Op{Kind: tree.Delete, Path: path})
	}
}

// add puts all of ops into the same write.
func (r *round) add(ops ...tree.Op) {
	bytes := 0
	for _, op := range ops {
		bytes += len(op.Path) + len(op.Data)
	}
	if r.bytes+bytes > maxWriteBytes || len(r.ops)+len(ops) > maxWriteOps {
		r.endWrite()
	}
	r.ops = append(r.ops, ops...)
	r.bytes += bytes
}

func (r *round) endWrite() {
	if len(r.ops) == 0 {
		return
	}
	var watched []string
	for _, op := range r.ops {
		if tree.In(tree.TopicsDir, op.Path) || tree.In(tree.StatesDir, op.Path) {
			watched = append(watched, op.Path)
		}
	}
	if len(watched) > 0 {
		r.queue.changes = r.queue.changes.With(watched)
		r.ops = append(r.ops, tree.Op{Kind: tree.Set, Path: tree.ChangesPath, Data: tree.Encode(r.queue.changes)})
	}
	r.writes = append(r.writes, r.ops)
	r.ops, r.bytes = nil, 0
}
