package rules

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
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
	matches := matcher(regex)
	for _, name := range c.sorted {
		if matches(name) {
			names = append(names, name)
		}
	}
	return names
}

// matcher matches nothing for a regex that checkRegex would refuse.
func matcher(regex string) func(name string) bool {
	compiled, err := regexp.Compile(regex)
	if err != nil {
		return func(string) bool { return false }
	}
	// Anchors around the text would not do: \Q without its \E would quote them.
	compiled.Longest()
	return func(name string) bool {
		found := compiled.FindStringIndex(name)
		return found != nil && found[0] == 0 && found[1] == len(name)
	}
}

// checkRegex bounds the cost of compiling and matching, which all groups of a Shard wait for.
func checkRegex(regex string) error {
	if len(regex) > maxRegexSteps {
		return errcode.Errorf(errcode.InvalidRegex, "a subscription's regular expression has %d bytes, and the limit is %d; subscribe by name", len(regex), maxRegexSteps)
	}
	tree, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		return errcode.Errorf(errcode.InvalidRegex, "%.128q is not in RE2 syntax: %.128q", regex, err)
	}
	if regexSteps(tree) > maxRegexSteps {
		return errcode.Errorf(errcode.InvalidRegex, "%.128q has more than %d steps once its repeats are written out; use * or + for a large count", regex, maxRegexSteps)
	}
	return nil
}

func regexSteps(tree *syntax.Regexp) int {
	steps := 0
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		steps += regexSteps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		steps *= max(tree.Min, tree.Max, 1)
	}
	return max(steps, 1)
}
