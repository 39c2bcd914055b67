package tree

import (
	"bytes"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Catalog turns the nodes of TopicsDir and StatesDir into topics, and decodes
// a topic again only when one of its nodes has changed.
type Catalog struct {
	nodes   Nodes
	stale   map[codec.TopicID]bool
	live    map[codec.TopicID]*Topic
	deleted map[codec.TopicID][]int32
}

// NewCatalog returns a Catalog with no topics.
func NewCatalog() *Catalog {
	return &Catalog{
		nodes:   Nodes{},
		stale:   map[codec.TopicID]bool{},
		live:    map[codec.TopicID]*Topic{},
		deleted: map[codec.TopicID][]int32{},
	}
}

// Nodes returns a copy of the nodes that the Catalog holds.
func (c *Catalog) Nodes() Nodes { return maps.Clone(c.nodes) }

// Put notes a node's data, which is nil for a node that is gone. It ignores
// paths that are no topic's record or state.
func (c *Catalog) Put(path string, data []byte) {
	if !In(TopicsDir, path) && !In(StatesDir, path) {
		return
	}
	id, ok := topicOf(path)
	if !ok || bytes.Equal(data, c.nodes[path]) {
		return
	}
	c.stale[id] = true
	if data == nil {
		delete(c.nodes, path)
	} else {
		c.nodes[path] = data
	}
}

// Decode brings Topics and Deleted up to date, and reports whether any node
// had changed. The nodes must be as the store held them at one moment.
func (c *Catalog) Decode() (changed bool, err error) {
	changed = len(c.stale) > 0
	for id := range c.stale {
		if err := c.decodeTopic(id); err != nil {
			return false, err
		}
		delete(c.stale, id)
	}
	return changed, nil
}

func (c *Catalog) decodeTopic(id codec.TopicID) error {
	delete(c.live, id)
	delete(c.deleted, id)
	path := TopicPath(id)
	data, exists := c.nodes[path]
	if !exists {
		return nil
	}
	record, err := DecodeTopic(path, data)
	if err != nil {
		return err
	}
	if record.Deleted() {
		c.deleted[id] = record.RemoveFrom
		return nil
	}
	states, err := ReadPages(c.nodes, record, StatesPath, DecodeStates)
	if err != nil {
		return err
	}
	c.live[id] = &Topic{Name: record.Name, ID: id, Settings: record.Settings, Partitions: states, Reassigned: record.Reassigned}
	return nil
}

// Topics returns a new map of the topics by name.
func (c *Catalog) Topics() map[string]*Topic {
	topics := make(map[string]*Topic, len(c.live))
	for _, topic := range c.live {
		topics[topic.Name] = topic
	}
	return topics
}

// Deleted returns, in order, the deleted topics whose files a broker may still have.
func (c *Catalog) Deleted(broker int32) []codec.TopicID {
	var ids []codec.TopicID
	for id, brokers := range c.deleted {
		if slices.Contains(brokers, broker) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b codec.TopicID) int { return bytes.Compare(a[:], b[:]) })
	return ids
}

// Lacks reports whether a log on a broker's disk can tell the store something.
func (c *Catalog) Lacks(broker int32, id codec.PartitionID) bool {
	if removeFrom, deleted := c.deleted[id.Topic]; deleted {
		return !slices.Contains(removeFrom, broker)
	}
	topic := c.live[id.Topic]
	return topic == nil || id.Index < 0 || int(id.Index) >= len(topic.Partitions) || Rebuilding(topic.Partitions[id.Index])
}
