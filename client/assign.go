package client

import (
	"maps"
	"slices"

	"github.com/echolog/echolog/internal/assign"
)

// Assignor is a way to share partitions among a group's members. Each has the
// name and wire format that Kafka clients give it, so they can be in one group.
type Assignor string

const (
	// CooperativeSticky balances over all topics and moves as few partitions as
	// it can. Those that stay keep flowing during a rebalance.
	CooperativeSticky Assignor = "cooperative-sticky"
	// Range gives each member a run of each topic, so that topics with as many
	// partitions are split alike. All members stop during a rebalance.
	Range Assignor = "range"
	// AnyAssignor offers both, and so fits a group of Java, librdkafka, franz-go or Sarama
	// consumers as they come. It stops during a rebalance, since the group may choose Range.
	AnyAssignor Assignor = "any"
)

// offered lists what a member with this setting offers its group, best first.
func (a Assignor) offered() []Assignor {
	if a == AnyAssignor {
		return []Assignor{CooperativeSticky, Range}
	}
	return []Assignor{a}
}

// subscriber is a member as the group's leader sees it.
type subscriber struct {
	id, instanceID string
	// topics are sorted.
	topics []string
	// owned is what the member still holds, from the given generation.
	owned      []TopicPartition
	generation int32
}

func topicsOf(members []subscriber) []string {
	topics := map[string]bool{}
	for _, m := range members {
		for _, topic := range m.topics {
			topics[topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

// share is one member's part of an assignment.
type share struct {
	// partitions are sorted.
	partitions []TopicPartition
	// provisional says that the leader held partitions back for another round.
	provisional bool
}

// assign returns each member's share in wire format, by member id.
func (a Assignor) assign(members []subscriber, shapes topicShapes) map[string][]byte {
	slices.SortFunc(members, func(a, b subscriber) int { return assign.CompareMembers(a.instanceID, a.id, b.instanceID, b.id) })
	assignments := make(map[string][]byte, len(members))
	for i, s := range a.divide(members, shapes) {
		assignments[members[i].id] = appendShare(s)
	}
	return assignments
}

func (a Assignor) divide(subscribers []subscriber, shapes topicShapes) []share {
	counts := make(assign.Counts, len(shapes))
	for topic, shape := range shapes {
		counts[topic] = shape.partitions
	}
	members := make([]assign.Member, len(subscribers))
	for i, s := range subscribers {
		members[i] = assign.Member{Topics: s.topics, Generation: s.generation}
		for _, partition := range s.owned {
			members[i].Owned = append(members[i].Owned, assign.Partition(partition))
		}
	}
	var divided [][]assign.Partition
	var heldBack bool
	if a == Range {
		divided = assign.Ranges(members, counts)
	} else {
		divided, heldBack = assign.CooperativeSticky(members, counts)
	}
	shares := make([]share, len(members))
	for i, partitions := range divided {
		shares[i].provisional = heldBack
		for _, partition := range partitions {
			shares[i].partitions = append(shares[i].partitions, TopicPartition(partition))
		}
	}
	return shares
}
