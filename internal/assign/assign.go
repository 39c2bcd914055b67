// Package assign shares partitions among the members of a consumer group. In the
// classic protocol a client does that, and in the consumer protocol the
// coordinator. It is not a public API.
package assign

import (
	"cmp"
	"maps"
	"slices"
)

// Partition is one partition of a topic.
type Partition struct {
	Topic     string
	Partition int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Member is what an assignor knows of a member.
type Member struct {
	// Topics are sorted.
	Topics []string
	// Owned is what the member still holds, from the given Generation.
	Owned      []Partition
	Generation int32
}

// Counts has the number of partitions of each topic. A topic that is missing has none.
type Counts map[string]int32

// CompareMembers gives the order in which members are passed to an assignor. Static
// members come first and by instance id, so that restarts do not reorder them.
func CompareMembers(instanceA, idA, instanceB, idB string) int {
	if (instanceA == "") != (instanceB == "") {
		return cmp.Compare(instanceB, instanceA)
	}
	return cmp.Or(cmp.Compare(instanceA, instanceB), cmp.Compare(idA, idB))
}

// Ranges gives each member a run of each topic. It returns each member's sorted share.
func Ranges(members []Member, counts Counts) [][]Partition {
	readers := readersByTopic(members)
	shares := make([][]Partition, len(members))
	for _, topic := range slices.Sorted(maps.Keys(readers)) {
		count, next := counts[topic], int32(0)
		for i, reader := range readers[topic] {
			left := int32(len(readers[topic]) - i)
			for range (count - next + left - 1) / left {
				shares[reader] = append(shares[reader], Partition{topic, next})
				next++
			}
		}
	}
	return shares
}

func readersByTopic(members []Member) map[string][]int {
	readers := map[string][]int{}
	for i, m := range members {
		for _, topic := range m.Topics {
			readers[topic] = append(readers[topic], i)
		}
	}
	return readers
}
