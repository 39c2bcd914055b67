package rules

import (
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/pattern"
)

// Topic is what an assignment depends on.
type Topic struct {
	ID         codec.TopicID
	Partitions int32
}

// Catalog is the cluster's topics at one time. It is immutable, so Shards can share
// one. As an Event it replaces the last; groups notice at their next heartbeat.
type Catalog struct {
	topics map[string]Topic
	names  map[codec.TopicID]string
	sorted []string
}

// NewCatalog keeps topics, which are by name.
func NewCatalog(topics map[string]Topic) *Catalog {
	c := &Catalog{topics: topics, names: make(map[codec.TopicID]string, len(topics)), sorted: slices.Sorted(maps.Keys(topics))}
	for name, topic := range topics {
		c.names[topic.ID] = name
	}
	return c
}

// Has reports whether topics are exactly those of c.
func (c *Catalog) Has(topics map[string]Topic) bool { return maps.Equal(c.topics, topics) }

func (c *Catalog) apply(s *Shard, _ Ticket) { s.catalog = c }

// named leaves out the partitions of topics that are gone.
func (c *Catalog) named(sorted []slot) []codec.TopicPartitions {
	topics := byTopic(sorted)
	for i := range topics {
		topics[i].Topic = c.names[topics[i].TopicID]
	}
	return slices.DeleteFunc(topics, func(t codec.TopicPartitions) bool { return t.Topic == "" })
}

// matching returns, sorted, the topics whose whole name matches regex.
func (c *Catalog) matching(regex string) (names []string) {
	matches := pattern.Matcher(regex)
	for _, name := range c.sorted {
		if matches(name) {
			names = append(names, name)
		}
	}
	return names
}
