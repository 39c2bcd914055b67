package rules

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
)

// Classic members exchange subscriptions and assignments as bytes. Those of
// consumerProtocolType have a known format, which later versions only add to:
//
//	subscription  | version | topics | user data | owned partitions, from version 1 | ...
//	assignment    | version | partitions | user data | ...
//
// They are read here and not by kmsg, which allocates whatever a count claims.
const consumerProtocolType = "consumer"

type subscription struct {
	// topics are sorted.
	topics []string
	// owned has only partitions that exist.
	owned report
}

func parseSubscription(metadata []byte, catalog *Catalog) (parsed subscription, ok bool) {
	in := embedded{decode.NewReader(metadata)}
	version := in.Int16()
	parsed = subscription{topics: in.topics(), owned: report{}}
	in.userData()
	if version >= 1 {
		parsed.owned = in.partitions(catalog)
	}
	return parsed, version >= 0 && !in.Failed()
}

// parseAssignment takes no bytes as no partitions: a leader may leave a member out.
func parseAssignment(assignment []byte, catalog *Catalog) (assigned report, hasUserData, ok bool) {
	if len(assignment) == 0 {
		return report{}, false, true
	}
	in := embedded{decode.NewReader(assignment)}
	version := in.Int16()
	assigned, hasUserData = in.partitions(catalog), len(in.userData()) > 0
	return assigned, hasUserData, version >= 0 && !in.Failed()
}

type embedded struct{ decode.Reader }

func (in *embedded) text() string { return string(in.Take(int(in.Int16()))) }

func (in *embedded) userData() []byte { return in.Take(max(int(in.Int32()), 0)) }

func (in *embedded) topics() (sorted []string) {
	count := in.Count(int64(in.Int32()), 2)
	if !in.Require(count <= maxMemberBytes/topicOverheadBytes) {
		return nil
	}
	for range count {
		sorted = append(sorted, in.text())
	}
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

func (in *embedded) partitions(catalog *Catalog) report {
	existing := report{}
	for range in.Count(int64(in.Int32()), 6) {
		topic := catalog.topics[in.text()]
		for range in.Count(int64(in.Int32()), 4) {
			if index := in.Int32(); index >= 0 && index < topic.Partitions {
				existing[slot{topic.ID, index}] = true
			}
		}
	}
	return existing
}

func appendSubscription(topics []string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
}

func (c *consumerGroup) classicAssignment(sorted []slot) []byte {
	return appendAssignment(c.group.shard.catalog.named(sorted))
}

func appendAssignment(topics []codec.TopicPartitions) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	for _, topic := range topics {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return assignment.AppendTo(nil)
}
