package rules

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// A slot is a partition of one topic, and not of a later one with the same name.
type slot struct {
	topicID codec.TopicID
	index   int32
}

func compareSlots(a, b slot) int {
	return cmp.Or(bytes.Compare(a.topicID[:], b.topicID[:]), cmp.Compare(a.index, b.index))
}

// A holding is a partition that a member may be reading.
type holding struct {
	// sinceEpoch is the member epoch in which the partition was given.
	sinceEpoch int32
	// revoking says that the member was told to give it up, and has not said that it did.
	revoking bool
}

// A consumer is a member of a consumerGroup.
type consumer struct {
	id, instanceID string
	profile

	// previousEpoch is the epoch before the last change of epoch or held. A member
	// that missed the reply about that change still speaks in it.
	epoch, previousEpoch int32
	held                 map[slot]holding
	// target is sorted. It is the member's share as of the group's assignmentEpoch.
	target []slot

	expires time.Time
	// deadline ends the wait for the member to revoke, or for a classic one to join or sync.
	deadline       time.Time
	commitSequence int64
}

// A profile is what a member says of itself.
type profile struct {
	rackID, clientID, clientHost string
	rebalanceTimeout             time.Duration
	// topics are sorted.
	topics          []string
	regex, assignor string
	// sight is not stored. It is nil until the member's first heartbeat here, and where no ACLs are enforced.
	sight codec.Sight
	// Only a member that speaks the classic protocol has these two.
	protocols      []codec.GroupProtocol
	sessionTimeout time.Duration
}

func (p *profile) classic() bool { return len(p.protocols) > 0 }

func (p *profile) subscribesAs(other *profile) bool {
	return slices.Equal(p.topics, other.topics) && p.regex == other.regex && p.assignor == other.assignor
}

func (p *profile) bytes() int {
	total := len(p.rackID) + len(p.clientID) + len(p.clientHost) + len(p.regex) + protocolBytes(p.protocols)
	for _, topic := range p.topics {
		total += topicOverheadBytes + len(topic)
	}
	return total
}

func (m *consumer) bytes() int {
	return consumerOverheadBytes + len(m.id) + len(m.instanceID) + m.profile.bytes() + len(m.target)*slotBytes
}

func (m *consumer) sortedHeld() []slot { return slices.SortedFunc(maps.Keys(m.held), compareSlots) }

// assigned returns, sorted, the partitions that the member may go on reading.
func (m *consumer) assigned() []slot {
	return slices.DeleteFunc(m.sortedHeld(), func(s slot) bool { return m.held[s].revoking })
}

func (m *consumer) isAssigned(s slot) bool {
	h, found := m.held[s]
	return found && !h.revoking
}

func (m *consumer) isTarget(s slot) bool {
	_, found := slices.BinarySearchFunc(m.target, s, compareSlots)
	return found
}

func (m *consumer) revoking() bool {
	for _, h := range m.held {
		if h.revoking {
			return true
		}
	}
	return false
}

// A report is what a member says that it reads. A nil one says nothing.
type report map[slot]bool

func reportOf(topics []codec.TopicPartitions) report {
	if topics == nil {
		return nil
	}
	r := report{}
	for _, topic := range topics {
		for _, index := range topic.Partitions {
			r[slot{topic.TopicID, index}] = true
		}
	}
	return r
}

func (r report) mayOwn(s slot) bool { return r == nil || r[s] }

// byTopic never returns nil.
func byTopic(sorted []slot) []codec.TopicPartitions {
	topics := []codec.TopicPartitions{}
	for i, s := range sorted {
		if i == 0 || s.topicID != sorted[i-1].topicID {
			topics = append(topics, codec.TopicPartitions{TopicID: s.topicID})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, s.index)
	}
	return topics
}
